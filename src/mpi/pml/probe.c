#include "mpi/pml/departure.h"
#include "mpi/pml/fill.h"
#include "mpi/pml/stall.h"
#include "mpi/pml/wait.h"

static bool is_woken(void *argument)
{
    const struct request *probe = argument;
    return list_empty(&probe->item.link) || request_is_unmatchable(probe);
}

/* Another thread may take the message that woke this one. */
static void await_arrival(struct context *context, int source, int tag)
{
    struct request probe = {.stage = STAGE_POSTED, .context = context, .rank = source, .tag = tag};
    while (!find_arrival(context, source, tag) && !request_is_unmatchable(&probe)) {
        arrival_expect(&probe);
        wait_blocked_on(&probe, is_woken);
        queue_remove(&probe.item);
    }
}

int pml_probe(struct context *context, int source, int tag, bool wait, bool *found,
              struct status *status, struct arrival **taken)
{
    if (!find_arrival(context, source, tag) && !departure_expect(context, source)) {
        stall_note_probe();
        if (wait)
            await_arrival(context, source, tag);
        else
            progress_poll();
    }
    struct arrival *arrival = find_arrival(context, source, tag);
    *found = arrival != NULL;
    if (!arrival)
        return departure_check(context, source, wait);

    *status = (struct status){
        .source = arrival->source, .tag = arrival_tag(arrival), .size = arrival->length};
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
    request_prepare(request, taken->context, span, taken->source, arrival_tag(taken), false);
    context_release(taken->context);
    fill_from_arrival(taken, request);
}
