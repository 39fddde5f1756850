#include "base/alloc.h"
#include "mpi/link/link.h"
#include "mpi/pml/contexts.h"
#include "mpi/pml/deadlock.h"
#include "mpi/pml/deliver.h"
#include "mpi/pml/departure.h"
#include "mpi/pml/frames.h"
#include "mpi/pml/send.h"
#include "mpi/pml/stall.h"
#include "mpi/pml/wait.h"
#include "mpi/rte/rte.h"

static void use_first_release_tags(struct list *requests)
{
    list_each(request, requests, struct request, item.link) {
        if (request->first_release_tag >= 0)
            request->tag = request->first_release_tag;
        queue_rekey(&request->item, request->tag);
    }
}

static void on_peer_changed(struct peer *peer)
{
    if (peer->state == PEER_GONE && peer->died)
        departure_hear_death(peer);
    if (peer->state == PEER_GONE)
        frames_note_departure();
    struct flow *flow = peer->flow;
    if (!flow)
        return;
    if (peer->state == PEER_GONE) {
        send_end_unmatched(flow);
        flow_reset(flow);
        departure_fail_receives(flow);
    } else if (peer->first_release) {
        use_first_release_tags(&flow->backlog);
        list_each(lane, &flow->lanes, struct lane, in_flow)
            use_first_release_tags(&lane->posted);
    }
    flow_refresh(flow);
}

static void on_peer_freed(struct peer *peer)
{
    if (peer->flow)
        free(peer->flow->rendezvous);
    free(peer->flow);
}

int pml_open(void)
{
    const char *limit = setting_get(SETTING_UNEXPECTED_MAX);
    const struct setting_entry *entry = &settings[SETTING_UNEXPECTED_MAX];
    if (limit && !setting_parse_size(limit, 0, &(uint64_t){0}))
        return failure(MPI_ERR_OTHER, "%s: \"%s\" is not of the form %s", entry->variable, limit,
                       entry->form);
    peer_listener = (struct peer_listener){
        .deliver = deliver_frame,
        .resume = send_resume,
        .changed = on_peer_changed,
        .freed = on_peer_freed,
    };
    rte_listener.where = wait_describe;
    deliver_open();
    send_open();
    stall_open();
    deadlock_open();
    return link_open();
}

void pml_heed_profiler(void)
{
    list_each(peer, &peers_linked, struct peer, link) {
        if (peer->flow)
            flow_refresh(peer->flow);
    }
}

static bool all_finished(void *unused)
{
    (void)unused;
    return transfers_unfinished == 0;
}

void pml_close(void)
{
    contexts_begin_closing();
    progress_wait(all_finished, NULL);
    link_close();
    contexts_closing = false;
}

static bool may_yet_match(const struct list *receives)
{
    return !list_empty(receives) && !request_is_unmatchable(request_first(receives));
}

struct flushing {
    const struct context *context;
    const struct lane *busy; /* where the last look stopped, and the next begins */
};

static bool has_busy_lane(struct flushing *flushing, const struct lane *lane)
{
    while (lane && !may_yet_match(&lane->posted))
        lane = lane_next(flushing->context, lane);
    flushing->busy = lane;
    return lane != NULL;
}

static bool is_quiet(void *argument)
{
    struct flushing *flushing = argument;
    const struct context *context = flushing->context;
    return !context->unfinished && !may_yet_match(&context->wildcards) &&
           !has_busy_lane(flushing, flushing->busy) &&
           !has_busy_lane(flushing, lane_next(context, NULL));
}

void pml_flush(struct context *context)
{
    progress_wait(is_quiet, &(struct flushing){.context = context});
    link_flush(context->roster);
}

void pml_cancel(struct request *request)
{
    if (request->stage == STAGE_UNSENT || request->stage == STAGE_UNANSWERED) {
        send_cancel(request);
    } else if (!request->done && request->stage == STAGE_POSTED) {
        queue_remove(&request->item);
        request->status.cancelled = true;
        request_complete(request, MPI_SUCCESS);
    }
}
