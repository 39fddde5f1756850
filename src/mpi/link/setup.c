#include "mpi/link/setup.h"

#include "base/alloc.h"
#include "mpi/link/channel.h"
#include "mpi/rte/rte.h"

enum {
    NOTE_BODY_MAX = 8 << 10,
    RETRIES_MAX = 100,
};

struct setup {
    struct peer *peer;
    struct wire *wire;
    void (*retry)(struct peer *peer); /* NULL once the other side has spoken */
    bool same_host;
    uint8_t transports; /* that both sides allow */

    int transport; /* the one being tried */
    struct channel *channel;
    bool we_are_ready;
    bool said_ready;
    bool they_are_ready;
    char *refusals[TRANSPORT_COUNT];
    bool refusal_is_news;

    /* A BTL reports from inside its own functions, so acting on its word is put off. */
    struct task settling;
};

static const struct btl *const btls[TRANSPORT_COUNT] = {
    [TRANSPORT_SHM] = &btl_shm,
    [TRANSPORT_VERBS] = &btl_verbs,
    [TRANSPORT_TCP] = &btl_tcp,
};

static struct setup *setup_of(struct channel *channel)
{
    return ((struct peer *)channel->owner)->setup;
}

static void say(struct setup *setup, enum link_message type, const struct buffer *rest,
                int descriptor)
{
    struct wire *wire = setup->wire;
    size_t start = message_begin(&wire->out, (uint8_t)type);
    put_u8(&wire->out, (uint8_t)setup->transport);
    buffer_append(&wire->out, rest->data, rest->size);
    message_end(&wire->out, start);
    wire_flush_with(wire, descriptor);
}

static void on_tell(struct channel *channel, const struct buffer *note, int descriptor)
{
    if (setup_of(channel))
        say(setup_of(channel), LINK_NOTE, note, descriptor);
}

static void on_ready(struct channel *channel)
{
    setup_of(channel)->we_are_ready = true;
    progress_defer(&setup_of(channel)->settling);
}

static void refuse(struct setup *setup, bool is_news, char *reason)
{
    if (setup->refusals[setup->transport]) {
        free(reason);
        return;
    }
    setup->refusals[setup->transport] = reason;
    setup->refusal_is_news = is_news;
}

static void on_decline(struct channel *channel, const char *reason)
{
    refuse(setup_of(channel), true, xasprintf("on %s, %s", rte_self.host, reason));
    progress_defer(&setup_of(channel)->settling);
}

static void drop_channel(struct setup *setup)
{
    if (setup->channel)
        setup->channel->btl->destroy(setup->channel);
    setup->channel = NULL;
    setup->we_are_ready = false;
    setup->said_ready = false;
    setup->they_are_ready = false;
}

static void end_setup(struct peer *peer)
{
    struct setup *setup = peer->setup;
    drop_channel(setup);
    if (setup->wire)
        wire_close(setup->wire);
    list_remove(&setup->settling.link);
    for (int i = 0; i < TRANSPORT_COUNT; i++)
        free(setup->refusals[i]);
    free(setup);
    peer->setup = NULL;
}

/* Once we have said ready, the other side may have opened its end, and would take a bare end of
 * file for a death. */
void setup_bid_goodbye(struct peer *peer)
{
    struct channel *channel = peer->setup->channel;
    if (peer->setup->said_ready)
        channel->btl->send(channel, &(struct frame){.kind = FRAME_GOODBYE}, NULL);
}

static void try_transport(struct setup *setup)
{
    static struct channel_events events = {.tell = on_tell,
                                           .ready = on_ready,
                                           .decline = on_decline,
                                           .broken = channel_broken,
                                           .watch = channel_watch};
    events.deliver = peer_listener.deliver;

    /* Both sides see these two refusals for themselves. */
    if (setup->transport == TRANSPORT_SHM && !setup->same_host) {
        refuse(setup, false, xstrdup("they are on different hosts"));
        return;
    }
    if (!(setup->transports & 1U << setup->transport)) {
        refuse(setup, false, xstrdup("--btl excludes it"));
        return;
    }

    struct peer *peer = setup->peer;
    const struct btl *btl = btls[setup->transport];
    struct buffer reason = {0};
    setup->channel = btl->create(&reason);
    if (setup->channel) {
        setup->channel->events = &events;
        setup->channel->owner = peer;
        setup->channel->socket = setup->wire->socket;
        setup->channel->leads = name_less(rte_self.name, peer->name);
        setup->channel->peer_host = peer->host;
        peer->end = END_NONE;
        btl->begin(setup->channel);
    } else {
        refuse(setup, true, xasprintf("on %s, %s", rte_self.host, buffer_text(&reason)));
    }
    buffer_free(&reason);
}

static void fail(struct setup *setup)
{
    struct buffer reasons = {0};
    for (int i = 0; i < TRANSPORT_COUNT; i++)
        buffer_printf(&reasons, "%s%s: %s", i ? "; " : "", transport_names[i], setup->refusals[i]);
    peer_depart(setup->peer, true, "has no transport in common with %s (%s)", rte_self.host,
                buffer_text(&reasons));
    buffer_free(&reasons);
}

static void succeed(struct setup *setup)
{
    struct peer *peer = setup->peer;
    if (setup->transport == TRANSPORT_TCP && !setup->same_host && btl_verbs_present())
        rte_notice("adapter-unused", "%s has an active RDMA adapter, but reaches %s over TCP: %s",
                   rte_self.host, peer->host, setup->refusals[TRANSPORT_VERBS]);
    struct channel *channel = setup->channel;
    struct wire *wire = setup->wire;
    setup->channel = NULL;
    setup->wire = NULL;
    channel_open(peer, channel, wire);
}

/* Acts on all that has been said. Returns false if that ended the setup, and freed it. */
static bool settle(struct setup *setup)
{
    while (setup->refusals[setup->transport]) {
        if (setup->refusal_is_news) {
            struct buffer reason = {0};
            put_string(&reason, setup->refusals[setup->transport]);
            say(setup, LINK_DECLINE, &reason, -1);
            buffer_free(&reason);
        }
        drop_channel(setup);
        if (++setup->transport == TRANSPORT_COUNT) {
            fail(setup);
            return false;
        }
        try_transport(setup);
    }
    if (setup->we_are_ready && !setup->said_ready) {
        say(setup, LINK_READY, &(struct buffer){0}, -1);
        setup->said_ready = true;
    }
    if (!setup->said_ready || !setup->they_are_ready)
        return true;
    succeed(setup);
    return false;
}

static void run_settling(struct task *task)
{
    settle(container_of(task, struct setup, settling));
}

static void on_message(struct wire *wire, struct message *message)
{
    struct setup *setup = wire->owner;
    setup->retry = NULL;
    if (!settle(setup) || get_u8(&message->body) != setup->transport)
        return;
    if (message->type == LINK_NOTE)
        setup->channel->btl->hear(setup->channel, message->body, inbox_take_descriptor(&wire->in));
    else if (message->type == LINK_READY)
        setup->they_are_ready = true;
    else if (message->type == LINK_DECLINE)
        refuse(setup, false, xstrdup(get_string(&message->body)));
    settle(setup);
}

/* No message has passed yet, so none can have been lost. */
static void on_ended(struct wire *wire, int error)
{
    (void)error;
    struct setup *setup = wire->owner;
    if (!settle(setup))
        return;
    struct peer *peer = setup->peer;
    if (setup->retry && ++peer->retries <= RETRIES_MAX)
        setup->retry(peer);
    else if (peer_is_foreign(peer))
        peer_depart(peer, false, "has exited");
    else
        channel_lose(peer, NULL, "hung up while a link was being made");
}

void setup_begin(struct peer *peer, struct wire *wire, const struct card *own,
                 const struct introduction *other, void (*retry)(struct peer *peer))
{
    static const struct wire_events events = {.message = on_message, .ended = on_ended};
    struct setup *setup = xcalloc(1, sizeof *setup);
    setup->peer = peer;
    setup->same_host = other->host_id == rte_self.host_id;
    setup->wire = wire;
    setup->retry = retry;
    setup->transports = own->transports & other->transports;
    setup->settling.run = run_settling;
    list_init(&setup->settling.link);

    peer->first_release = other->version == HANDSHAKE_FIRST_VERSION;
    peer_begin_phase(peer, end_setup);
    peer->setup = setup;
    peer_enter(peer, PEER_SETTING_UP);
    wire->body_max = NOTE_BODY_MAX;
    wire_hand_over(wire, &events, setup);
    wire_flush(wire);
    try_transport(setup);
    settle(setup);
}
