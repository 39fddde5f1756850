#include "mpi/link/link.h"
#include "mpi/pml/match.h"
#include "mpi/rte/rte.h"

bool pml_is_closing;
const struct request *pml_awaited;

static void describe_wait(struct buffer *text)
{
    if (!progress_is_waiting()) {
        buffer_printf(text, "polling, with MPI_Test, MPI_Iprobe or the like");
        return;
    }
    buffer_printf(text, "%s", progress_call);
    const struct request *request = pml_awaited;
    if (!request || request->done || request->stage == STAGE_FOREIGN ||
        request->context->id % CONTEXT_ID_STEP)
        return;
    buffer_printf(text, request->sending ? " to " : " from ");
    if (request->rank == MPI_ANY_SOURCE)
        buffer_printf(text, "any source");
    else
        buffer_printf(text, "%d", request->rank);
    if (request->tag == MPI_ANY_TAG)
        buffer_printf(text, ", any tag");
    else
        buffer_printf(text, ", tag %d", request->tag);
    if (request->context->id != CONTEXT_ID_WORLD)
        buffer_printf(text, ", not in MPI_COMM_WORLD");
}

int pml_open(void)
{
    peer_listener = (struct peer_listener){
        .deliver = deliver_frame,
        .resume = flow_resume,
        .changed = flow_changed,
        .freed = flow_freed,
    };
    rte_listener.where = describe_wait;
    return link_open();
}

static bool all_finished(void *unused)
{
    (void)unused;
    return flow_unfinished == 0;
}

void pml_close(void)
{
    pml_is_closing = true;
    context_for_each(context_refuse_rendezvous);
    progress_wait(all_finished, NULL);
    link_close();
    pml_is_closing = false;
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
