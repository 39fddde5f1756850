#include "mpi/pml/deliver.h"

#include "mpi/link/channel.h"
#include "mpi/pml/contexts.h"
#include "mpi/pml/fill.h"
#include "mpi/pml/frames.h"

static struct request *older(struct request *one, struct request *other)
{
    return !one || (other && other->order < one->order) ? other : one;
}

static OUT_OF_LINE struct request *look_up_wanting(const struct list *receives, int tag)
{
    return older(request_of(queue_look_up(receives, tag)),
                 request_of(queue_look_up(receives, MPI_ANY_TAG)));
}

static ALWAYS_INLINE struct request *first_wanting(const struct list *receives, int tag)
{
    int steps = QUEUE_WALK_MAX;
    list_each(request, receives, struct request, item.link) {
        if (likely(request->item.key == tag) || request->item.key == MPI_ANY_TAG)
            return request;
        if (--steps == 0)
            return look_up_wanting(receives, tag);
    }
    return NULL;
}

/* Takes the oldest receive that wants this message out of its queue. */
static ALWAYS_INLINE struct request *match_receive(struct context *context,
                                                   const struct frame *frame)
{
    const struct lane *lane = lane_find(context, frame->source);
    struct request *request = likely(lane) ? first_wanting(&lane->posted, frame->tag) : NULL;
    if (unlikely(!list_empty(&context->wildcards)) &&
        (unsigned)frame->source < (unsigned)context->roster->size)
        request = older(request, first_wanting(&context->wildcards, frame->tag));
    if (likely(request))
        queue_unlink(&request->item);
    return request;
}

static void hear_push(struct peer *peer, const struct frame *frame, const void *payload)
{
    struct flow *flow = peer->flow;
    struct terms terms = terms_of(frame, payload);
    struct context *context = context_find(frame->context);
    struct request *request = match_receive(context, frame);
    flow->push_left = terms.length;
    if (request) {
        note_match(request, frame->source, frame->tag, terms.length);
        fill_begin(request, terms.length, 0);
        flow->taking = request;
        flow_repay(flow, terms.length);
    } else {
        flow->filling = arrival_create(context, flow, frame, terms.length);
    }
}

static void hear_rts(struct peer *peer, const struct frame *frame, const void *payload)
{
    struct flow *flow = peer->flow;
    struct announcement rts = announcement_of(frame, payload);
    struct context *context = context_find(frame->context);
    struct request *request = match_receive(context, frame);
    if (request) {
        note_match(request, frame->source, frame->tag, rts.terms.length);
        fill_from_rts(flow, request, &rts);
    } else if (context_refuses(context, flow)) {
        flow_send_terms(flow, FRAME_REFUSE, (struct terms){.ticket = rts.terms.ticket});
    } else {
        rts_create(context, flow, frame, &rts);
    }
}

/* The bytes go to the receive, or else to the arrival, or else nowhere. */
static void store(struct request *request, struct arrival *arrival, const void *bytes, size_t size)
{
    if (request) {
        fill_at(request, request->moved, bytes, size);
        request->moved += size;
        if (request->moved >= request->length)
            transfer_finish(request, MPI_SUCCESS);
    } else if (arrival) {
        size = min_size(size, arrival->length - arrival->filled);
        memcpy(arrival->data + arrival->filled, bytes, size);
        arrival->filled += size;
    }
}

static void hear_more(struct peer *peer, const struct frame *frame, const void *payload)
{
    struct flow *flow = peer->flow;
    if (!flow->push_left) {
        store(request_first(&flow_rendezvous(flow)->incoming), NULL, payload, frame->size);
        return;
    }
    size_t size = min_size(frame->size, flow->push_left);
    store(flow->taking, flow->filling, payload, size);
    flow->push_left -= size;
    if (!flow->push_left) {
        flow->filling = NULL;
        flow->taking = NULL;
    }
}

static void hear_data(struct peer *peer, const struct frame *frame, const void *payload)
{
    struct flow *flow = peer->flow;
    struct rendezvous *rendezvous = flow_rendezvous(flow);
    rendezvous->ack_owed += frame->size;
    if (rendezvous->ack_owed >= STREAM_ACK_BATCH) {
        flow_send_terms(flow, FRAME_ACK, (struct terms){.length = rendezvous->ack_owed});
        rendezvous->ack_owed = 0;
    }
    struct request *request = request_of(queue_find(&rendezvous->incoming, frame->tag));
    struct rts *rts = request ? NULL : rts_find(flow, (uint32_t)frame->tag);
    struct arrival *arrival = rts && rts->arrival.data ? &rts->arrival : NULL;
    store(request, arrival, payload, frame->size);
    if (arrival && arrival->filled == arrival->length)
        queue_remove(&rts->announced);
}

/* One that a matching probe has taken is in no context's queue, and counts as matched. */
static void hear_cancel(struct peer *peer, const struct frame *frame, const void *payload)
{
    struct terms terms = terms_of(frame, payload);
    struct rts *rts = rts_find(peer->flow, terms.ticket);
    if (!rts || rts->arrival.data || list_empty(&rts->arrival.in_context.link))
        return;
    flow_send_terms(peer->flow, FRAME_CANCELLED, (struct terms){.ticket = terms.ticket});
    arrival_free(&rts->arrival);
}

static void hear_goodbye(struct peer *peer, const struct frame *frame, const void *payload)
{
    (void)frame;
    (void)payload;
    peer_hear_goodbye(peer);
}

void deliver_open(void)
{
    frames_register(FRAME_GOODBYE, hear_goodbye);
    frames_register(FRAME_PUSH, hear_push);
    frames_register(FRAME_MORE, hear_more);
    frames_register(FRAME_RTS, hear_rts);
    frames_register(FRAME_DATA, hear_data);
    frames_register(FRAME_CANCEL, hear_cancel);
}

static OUT_OF_LINE void keep_whole(struct context *context, struct flow *flow,
                                   const struct frame *frame, const void *payload)
{
    struct arrival *arrival = arrival_create(context, flow, frame, frame->size);
    copy_bytes(arrival->data, payload, frame->size);
    arrival->filled = frame->size;
}

void deliver_frame(struct channel *channel, const struct frame *frame, const void *payload)
{
    struct flow *flow = flow_of(channel->owner);
    if (unlikely(frame->kind != FRAME_EAGER)) {
        frames_dispatch(flow->peer, frame, payload);
        return;
    }
    struct context *context = context_find(frame->context);
    struct request *request = match_receive(context, frame);
    if (unlikely(!request)) {
        keep_whole(context, flow, frame, payload);
        return;
    }
    fill_whole(request, frame->source, frame->tag, payload, frame->size);
    flow_repay(flow, frame->size);
}
