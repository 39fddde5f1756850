#include "base/alloc.h"
#include "mpi/link/link.h"
#include "mpi/pml/deliver.h"
#include "mpi/pml/departure.h"
#include "mpi/pml/send.h"
#include "mpi/pml/wait.h"
#include "mpi/rte/rte.h"

static void on_peer_changed(struct peer *peer)
{
    if (peer->state == PEER_GONE && peer->died)
        departure_fail_wildcards();
    struct flow *flow = peer->flow;
    if (!flow)
        return;
    if (peer->state == PEER_GONE) {
        flow_reset(flow);
        departure_fail_receives(flow);
    }
    flow_refresh(flow);
}

static void on_peer_freed(struct peer *peer)
{
    free(peer->flow);
}

int pml_open(void)
{
    peer_listener = (struct peer_listener){
        .deliver = deliver_frame,
        .resume = send_resume,
        .changed = on_peer_changed,
        .freed = on_peer_freed,
    };
    rte_listener.where = wait_describe;
    deliver_open();
    send_open();
    return link_open();
}

static bool all_finished(void *unused)
{
    (void)unused;
    return transfers_unfinished == 0;
}

void pml_close(void)
{
    contexts_closing = true;
    context_for_each(context_refuse_rendezvous);
    progress_wait(all_finished, NULL);
    link_close();
    contexts_closing = false;
}

static bool may_yet_match(const struct list *receives)
{
    return !list_empty(receives) &&
           !request_is_unmatchable(list_first(receives, struct request, link));
}

static bool is_quiet(void *argument)
{
    const struct context *context = argument;
    for (unsigned rank = 0; rank < context->lane_count; rank++) {
        const struct lane *lane = context->lanes[rank];
        if (lane && (may_yet_match(&lane->posted) || flow_carries(lane->flow, context)))
            return false;
    }
    return !may_yet_match(&context->wildcards);
}

void pml_flush(struct context *context)
{
    progress_wait(is_quiet, context);
    link_flush(context->roster);
}
