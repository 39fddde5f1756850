#include "mpi/link/channel.h"

#include "base/alloc.h"
#include "mpi/link/inquiry.h"
#include "mpi/rte/rte.h"

static void close_channel(struct peer *peer)
{
    inquiry_cancel(peer);
    if (peer->channel)
        peer->channel->btl->destroy(peer->channel);
    if (peer->wire)
        wire_close(peer->wire);
    poller_stop(&peer->backlog);
    list_remove(&peer->ending.link);
    peer->channel = NULL;
    peer->wire = NULL;
    peer->bidden_goodbye = false;
}

void channel_lose(struct peer *peer, struct wire *wire, const char *trouble)
{
    peer_begin_phase(peer, close_channel);
    peer->wire = wire;
    if (wire)
        wire_watch(wire, 0);
    peer_enter(peer, PEER_BROKEN);
    inquiry_start(peer, trouble, NULL);
}

static void run_ending(struct task *task)
{
    struct peer *peer = container_of(task, struct peer, ending);
    peer->channel->btl->drain(peer->channel);

    if (peer->end == END_GOODBYE) {
        peer_depart(peer, false, "has finalized");
    } else if (peer->end == END_OF_FILE) {
        /* Within a job, a process says no goodbye; the launcher judges how it ended. */
        rte_note_loss();
        peer_depart(peer, peer_is_foreign(peer),
                    peer_is_foreign(peer) ? "has died without finalizing" : "has exited");
    } else if (peer_is_foreign(peer)) {
        rte_note_loss();
        peer_depart(peer, true, "%s", peer->fate);
    } else {
        struct wire *wire = peer->wire;
        peer->wire = NULL;
        channel_lose(peer, wire, peer->fate);
    }
}

/* A goodbye may still be on its way when the socket ends, so it outranks what was seen before. */
static void note_end(struct peer *peer, enum channel_end end)
{
    if (peer->end == END_NONE || end == END_GOODBYE)
        peer->end = end;
    if (peer->channel)
        progress_defer(&peer->ending);
}

void peer_hear_goodbye(struct peer *peer)
{
    note_end(peer, END_GOODBYE);
}

void channel_broken(struct channel *channel, const char *reason)
{
    struct peer *peer = channel->owner;
    if (reason && peer->end == END_NONE) {
        free(peer->fate);
        peer->fate = xasprintf("has lost its link with %s: %s", rte_self.host, reason);
    }
    note_end(peer, reason ? END_BROKEN : END_OF_FILE);
}

void channel_watch(struct channel *channel, int conditions)
{
    const struct peer *peer = channel->owner;
    if (peer->channel)
        wire_watch(peer->wire, conditions);
}

static void on_stirred(struct wire *wire)
{
    struct channel *channel = ((struct peer *)wire->owner)->channel;
    channel->btl->stirred(channel);
}

void channel_open(struct peer *peer, struct channel *channel, struct wire *wire)
{
    static const struct wire_events events = {.stirred = on_stirred};
    peer_begin_phase(peer, close_channel);
    peer->channel = channel;
    peer->wire = wire;
    peer->ending.run = run_ending;
    if (wire) {
        wire_hand_over(wire, &events, peer);
        wire_watch(wire, UV_READABLE);
    }
    poller_touch(channel->poller);
    peer_enter(peer, PEER_OPEN);
    if (peer->end != END_NONE)
        progress_defer(&peer->ending);
}

void channel_adopt(struct peer *peer, struct channel *channel)
{
    static struct channel_events events = {.broken = channel_broken};
    events.deliver = peer_listener.deliver;
    channel->events = &events;
    channel->owner = peer;
    channel_open(peer, channel, NULL);
}
