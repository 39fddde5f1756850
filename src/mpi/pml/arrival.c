#include "mpi/pml/arrival.h"

#include "base/alloc.h"

void arrival_join_lane(struct context *context, struct arrival *arrival)
{
    if (context->roster && (unsigned)arrival->source < (unsigned)context->roster->size)
        queue_append(&lane_of(context, arrival->source)->arrivals, &arrival->in_lane, arrival->tag);
}

struct arrival *arrival_create(struct context *context, struct flow *flow,
                               const struct frame *frame, size_t room)
{
    struct arrival *arrival = xmalloc(sizeof *arrival + room);
    *arrival = (struct arrival){.flow = flow, .source = frame->source, .tag = frame->tag};
    peer_hold(flow->peer);
    queue_item_init(&arrival->in_lane);
    queue_append(&context->arrivals, &arrival->in_context, frame->tag);
    arrival_join_lane(context, arrival);
    progress_announce();
    return arrival;
}

void arrival_free(struct arrival *arrival)
{
    queue_remove(&arrival->in_context);
    queue_remove(&arrival->in_lane);
    if (arrival->flow->filling == arrival)
        arrival->flow->filling = NULL;
    peer_release(arrival->flow->peer);
    free(arrival);
}

void arrival_discard(struct arrival *arrival)
{
    if (arrival->is_rts)
        flow_send_terms(arrival->flow, FRAME_REFUSE,
                        (struct terms){.ticket = arrival->terms.ticket});
    else
        flow_repay(arrival->flow, arrival->terms.length);
    arrival_free(arrival);
}
