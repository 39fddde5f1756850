#include "mpi/link/inquiry.h"

#include "base/alloc.h"
#include "mpi/link/connect.h"
#include "mpi/link/roster.h"
#include "mpi/rte/rte.h"

/* A rank that is exiting closes its sockets a moment before its daemon hears of it. */
enum {
    FIRST_PAUSE_MS = 1,
    LAST_PAUSE_MS = 1024,
};

struct inquiry {
    struct peer *peer;
    char *trouble;
    void (*redial)(struct peer *peer);
    uint64_t pause_ms;
    uv_timer_t timer;
};

static void on_closed(uv_handle_t *handle)
{
    struct inquiry *inquiry = container_of(handle, struct inquiry, timer);
    free(inquiry->trouble);
    free(inquiry);
}

void inquiry_cancel(struct peer *peer)
{
    if (peer->inquiry)
        uv_close((uv_handle_t *)&peer->inquiry->timer, on_closed);
    peer->inquiry = NULL;
}

static void inquire(uv_timer_t *timer)
{
    rte_inquire(container_of(timer, struct inquiry, timer)->peer->name);
}

void inquiry_start(struct peer *peer, const char *trouble, void (*redial)(struct peer *peer))
{
    inquiry_cancel(peer);
    struct inquiry *inquiry = xmalloc(sizeof *inquiry);
    *inquiry = (struct inquiry){
        .peer = peer, .trouble = xstrdup(trouble), .redial = redial, .pause_ms = FIRST_PAUSE_MS};
    peer->inquiry = inquiry;
    uv_timer_init(rte_loop, &inquiry->timer);
    inquire(&inquiry->timer);
}

static void judge(struct peer *peer, enum rank_state state)
{
    struct inquiry *inquiry = peer->inquiry;
    if (state == RANK_STATE_GONE) {
        rte_note_loss();
        peer_depart(peer, false, "has exited");
    } else if (state == RANK_STATE_UNKNOWN) {
        rte_note_loss();
        peer->may_be_alive = true;
        peer_depart(peer, false, "has exited, or %s", inquiry->trouble);
    } else if (state == RANK_STATE_BACKLOGGED && inquiry->redial) {
        inquiry_cancel(peer);
        inquiry->redial(peer);
    } else if (inquiry->pause_ms < LAST_PAUSE_MS) {
        uv_timer_start(&inquiry->timer, inquire, inquiry->pause_ms, 0);
        inquiry->pause_ms *= 2;
    } else if (inquiry->redial) {
        peer_depart(peer, true, "%s", inquiry->trouble);
    } else {
        struct buffer text = {0};
        peer_describe(peer, &text);
        buffer_printf(&text, " %s", inquiry->trouble);
        rte_abort(EXIT_FAILURE, buffer_text(&text));
    }
}

/* A receive from any source looks for the dead among the peers that rosters know. */
static void make_known(const struct peer *peer)
{
    if (peer_is_foreign(peer))
        return;
    struct roster *world = roster_world();
    roster_peer(world, (int)peer->name.rank);
    roster_release(world);
}

static void hear_death(struct peer *peer, enum rank_state state)
{
    make_known(peer);
    peer->failed = true;
    rte_note_loss();
    if (state == RANK_STATE_LOST)
        peer_depart(peer, true, "was lost with its host");
    else if (state == RANK_STATE_ABSENT)
        peer_depart(peer, true, "has exited before calling MPI_Init");
    else if (peer->state == PEER_GONE)
        peer_depart(peer, true, "has failed");
    else
        peer_connect(peer); /* what it sent is still to be received, so the link must end itself */
}

void inquiry_hear_state(struct name name, enum rank_state state)
{
    struct peer *peer = peer_find(name);
    if (!peer)
        return;
    bool is_news = peer->state != PEER_GONE || (state != RANK_STATE_LOST && !peer->died);
    if (state >= RANK_STATE_LOST && state <= RANK_STATE_ABSENT && is_news)
        hear_death(peer, state);
    else if (peer->inquiry)
        judge(peer, state);
    peer_release(peer);
}
