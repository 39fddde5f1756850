#include "mpi/pml/departure.h"
#include "mpi/pml/fill.h"
#include "mpi/pml/wait.h"

/* A probe is described by a request that is never posted. */
static bool probe_is_settled(void *argument)
{
    const struct request *probe = argument;
    return find_arrival(probe->context, probe->rank, probe->tag) || request_is_unmatchable(probe);
}

int pml_probe(struct context *context, int source, int tag, bool wait, bool *found,
              struct status *status, struct arrival **taken)
{
    if (!find_arrival(context, source, tag) && !departure_expect(context, source)) {
        struct request probe = {
            .stage = STAGE_POSTED, .context = context, .rank = source, .tag = tag};
        pml_awaited = &probe;
        if (wait)
            progress_wait(probe_is_settled, &probe);
        else
            progress_poll();
        pml_awaited = NULL;
    }
    struct arrival *arrival = find_arrival(context, source, tag);
    *found = arrival != NULL;
    if (!arrival)
        return departure_check(context, source, wait);

    *status = (struct status){
        .source = arrival->source, .tag = arrival->tag, .size = arrival->terms.length};
    if (taken) {
        queue_remove(&arrival->in_context);
        queue_remove(&arrival->in_lane);
        arrival->context = context_hold(context);
        *taken = arrival;
    }
    return MPI_SUCCESS;
}

void pml_irecv_taken(struct arrival *taken, const struct span *span, struct request *request)
{
    request_prepare(request, taken->context, span, taken->source, taken->tag, false);
    context_release(taken->context);
    fill_from_arrival(taken, request);
}
