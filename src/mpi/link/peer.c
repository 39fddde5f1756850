#include "mpi/link/peer.h"

#include "base/alloc.h"
#include "base/map.h"
#include "mpi/rte/rte.h"

struct peer_listener peer_listener;
uint64_t peer_departures;
struct list peers_linked = LIST_INIT(peers_linked);

static struct map peers;

bool peer_is_foreign(const struct peer *peer)
{
    return peer->name.job != rte_self.name.job;
}

static bool resume(struct poller *poller)
{
    struct peer *peer = container_of(poller, struct peer, backlog);
    return peer->blocked && peer_listener.resume(peer);
}

/* The channel wakes the loop when it has room. */
static int arm_backlog(struct poller *poller)
{
    return container_of(poller, struct peer, backlog)->blocked ? POLL_WHILE_AWAKE
                                                               : POLL_WHEN_TOUCHED;
}

static struct peer *peer_create(struct name name)
{
    static const struct poller_operations backlog_operations = {.poll = resume, .arm = arm_backlog};
    struct peer *peer = xcalloc(1, sizeof *peer);
    peer->name = name;
    list_init(&peer->link);
    poller_init(&peer->backlog, &backlog_operations);
    list_init(&peer->ending.link);
    map_put(&peers, &name, sizeof name, peer);

    /* This job's peers are few enough to keep, and the world's roster relies on that. */
    if (!peer_is_foreign(peer)) {
        peer->node = rte_node_of((int)name.rank);
        peer_hold(peer);
    }
    return peer;
}

struct peer *peer_find(struct name name)
{
    if (name.job == rte_self.name.job && name.rank >= (uint64_t)rte_self.size)
        return NULL;
    struct peer *peer = map_get(&peers, &name, sizeof name);
    return peer_hold(peer ? peer : peer_create(name));
}

void peer_set_host(struct peer *peer, const char *host)
{
    if (!peer->host)
        peer->host = xstrdup(host);
}

struct peer *peer_import(const struct card *card)
{
    struct peer *peer = peer_find(card->name);
    if (!peer || !peer_is_foreign(peer))
        return peer;
    peer->node = card->node;
    peer_set_host(peer, card->host);
    /* A process that finalized may have begun a new session. If not, dialling will show it. */
    if (peer->state == PEER_GONE && !peer->died)
        peer_enter(peer, PEER_IDLE);
    if (peer->state == PEER_IDLE || peer->state == PEER_DIALLING) {
        free(peer->card);
        peer->card = xmemdup(card, sizeof *card);
    }
    return peer;
}

void peer_release(struct peer *peer)
{
    if (--peer->references > 0)
        return;
    peer_listener.freed(peer);
    map_remove(&peers, &peer->name, sizeof peer->name);
    list_remove(&peer->link);
    free(peer->card);
    free(peer->host);
    free(peer->fate);
    free(peer);
}

void peer_describe(const struct peer *peer, struct buffer *text)
{
    buffer_printf(text, "rank %d", (int)peer->name.rank);
    if (peer_is_foreign(peer))
        buffer_printf(text, " of another job");
    if (peer->host)
        buffer_printf(text, " on %s", peer->host);
}

int peer_failure(const struct peer *peer)
{
    struct buffer name = {0};
    peer_describe(peer, &name);
    failure_describe("%s %s", buffer_text(&name), peer->fate);
    buffer_free(&name);
    return MPI_ERR_PROC_ABORTED;
}

static bool is_linked(enum peer_state state)
{
    return state != PEER_IDLE && state != PEER_GONE;
}

void peer_begin_phase(struct peer *peer, void (*end_phase)(struct peer *peer))
{
    if (peer->end_phase)
        peer->end_phase(peer);
    peer->end_phase = end_phase;
}

void peer_enter(struct peer *peer, enum peer_state state)
{
    enum peer_state old = peer->state;
    peer->state = state;
    if (old == PEER_GONE || state == PEER_GONE)
        peer_departures++;
    if (old == PEER_GONE && state != PEER_GONE)
        peer->died = peer->may_be_alive = false;
    if (state == PEER_OPEN || state == PEER_GONE) {
        free(peer->card);
        peer->card = NULL;
    }
    if (!is_linked(old) || !is_linked(state))
        list_remove(&peer->link);
    if (!is_linked(old) && is_linked(state))
        list_append(&peers_linked, &peer_hold(peer)->link);

    peer_listener.changed(peer);
    if (state == PEER_GONE)
        progress_announce_to_all();
    else
        progress_announce();
    if (is_linked(old) && !is_linked(state))
        peer_release(peer);
}

void peer_depart(struct peer *peer, bool died, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *fate = xvasprintf(format, arguments);
    va_end(arguments);
    free(peer->fate);
    peer->fate = fate;
    peer->died = died || peer->failed;

    peer->wanted = false;
    peer->retries = 0;
    peer_begin_phase(peer, NULL);
    peer_enter(peer, PEER_GONE);
}
