/* A refused call or a reset connection looks the same whether the other rank has exited or the
 * network has failed. Its daemon knows. If the rank lives on, a call that failed is the error of
 * whatever needed it; but a link that broke may have lost messages that some other process is
 * waiting for, so that ends the job. */
#include "base/alloc.h"
#include "mpi/link/private.h"
#include "mpi/rte/rte.h"

/* A rank that is exiting closes its sockets a moment before its daemon hears of it. */
enum {
    FIRST_PAUSE_MS = 1,
    LAST_PAUSE_MS = 1024,
};

struct doubt {
    struct peer *peer;
    char *trouble;
    uint64_t pause_ms;
    uv_timer_t timer;
};

static void on_closed(uv_handle_t *handle)
{
    struct doubt *doubt = container_of(handle, struct doubt, timer);
    free(doubt->trouble);
    free(doubt);
}

void doubt_cancel(struct peer *peer)
{
    if (peer->doubt)
        uv_close((uv_handle_t *)&peer->doubt->timer, on_closed);
    peer->doubt = NULL;
}

static void inquire(uv_timer_t *timer)
{
    rte_inquire(container_of(timer, struct doubt, timer)->peer->name);
}

void doubt_raise(struct peer *peer, const char *trouble)
{
    doubt_cancel(peer);
    struct doubt *doubt = xmalloc(sizeof *doubt);
    *doubt = (struct doubt){.peer = peer, .trouble = xstrdup(trouble), .pause_ms = FIRST_PAUSE_MS};
    peer->doubt = doubt;
    uv_timer_init(rte_loop, &doubt->timer);
    inquire(&doubt->timer);
}

static void judge(struct peer *peer, enum rank_state state)
{
    struct doubt *doubt = peer->doubt;
    if (state == RANK_STATE_GONE) {
        rte_note_loss();
        peer_depart(peer, false, "has exited");
    } else if (state == RANK_STATE_UNKNOWN) {
        rte_note_loss();
        peer_depart(peer, false, "has exited, or %s", doubt->trouble);
    } else if (state == RANK_STATE_BACKLOGGED && peer->state == PEER_DIALLING) {
        doubt_cancel(peer);
        approach_cancel(peer);
        peer_connect(peer);
    } else if (doubt->pause_ms < LAST_PAUSE_MS) {
        uv_timer_start(&doubt->timer, inquire, doubt->pause_ms, 0);
        doubt->pause_ms *= 2;
    } else if (peer->state == PEER_DIALLING) {
        peer_depart(peer, true, "%s", doubt->trouble);
    } else {
        struct buffer text = {0};
        peer_describe(peer, &text);
        buffer_printf(&text, " %s", doubt->trouble);
        rte_abort(EXIT_FAILURE, buffer_text(&text));
    }
}

void doubt_hear_state(struct name name, enum rank_state state)
{
    struct peer *peer = peer_find(name);
    if (!peer)
        return;
    if (state == RANK_STATE_LOST && peer->state != PEER_GONE) {
        rte_note_loss();
        peer_depart(peer, true, "was lost with its host");
    } else if (peer->doubt) {
        judge(peer, state);
    }
    peer_release(peer);
}
