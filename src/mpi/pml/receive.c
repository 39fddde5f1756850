#include "base/copy.h"
#include "mpi/pml/match.h"

/* Stores bytes of the message from this offset on, leaving out any that the buffer cannot hold. */
static void store(const struct request *request, size_t offset, const void *bytes, size_t size)
{
    if (offset >= request->size)
        return;
    size = min_size(size, request->size - offset);
    if (request->layout)
        layout_unpack(request->layout, request->data, offset, size, bytes);
    else
        copy_bytes(request->data + offset, bytes, size);
}

static ALWAYS_INLINE void note_match(struct request *request, int source, int tag, size_t size)
{
    request->status = (struct status){.source = source, .tag = tag, .size = size};
}

int receive_outcome(struct request *request)
{
    size_t sent = request->status.size;
    if (sent <= request->size)
        return MPI_SUCCESS;
    request->status.size = request->size;
    return failure(MPI_ERR_TRUNCATE,
                   "the message from rank %d with tag %d has %zu bytes, but the buffer holds %zu",
                   request->status.source, request->status.tag, sent, request->size);
}

static OUT_OF_LINE void take_awkward(struct request *request, const void *payload)
{
    store(request, 0, payload, request->status.size);
    request_complete(request, receive_outcome(request));
}

static ALWAYS_INLINE void take_whole(struct request *request, int source, int tag,
                                     const void *payload, size_t size)
{
    note_match(request, source, tag, size);
    if (unlikely(request->layout || size > request->size)) {
        take_awkward(request, payload);
        return;
    }
    copy_bytes(request->data, payload, size);
    context_release(request->context);
    request_finish(request, MPI_SUCCESS);
}

/* Readies a matched receive whose data is still to come. */
static void begin_moving(struct request *request, size_t length, size_t moved)
{
    list_init(&request->link);
    request->stage = STAGE_MOVING;
    request->length = length;
    request->moved = moved;
    flow_unfinished++;
}

static void take_offer(struct flow *flow, struct request *request, const struct terms *terms)
{
    begin_moving(request, min_size(terms->length, request->size), 0);
    if (flow->peer->state == PEER_GONE) {
        flow_finish(request, flow_failure(flow));
        return;
    }
    request->ticket = terms->ticket;
    request->by_bulk = terms->bulk && !request->layout && request->length && flow->channel;
    if (request->by_bulk)
        flow_start_bulk(flow, request);
    flow_enqueue(flow, request, STAGE_GRANT);
}

void receive_granted(struct flow *flow, struct request *request)
{
    request->stage = STAGE_MOVING;
    if (request->length == 0)
        flow_finish(request, MPI_SUCCESS);
    else
        list_append(request->by_bulk ? &flow->transfers : &flow->streams, &request->link);
}

static OUT_OF_LINE void take_arrival(struct arrival *arrival, struct request *request)
{
    struct flow *flow = arrival->flow;
    size_t length = arrival->terms.length;
    note_match(request, arrival->source, arrival->tag, length);
    if (arrival->is_offer) {
        take_offer(flow, request, &arrival->terms);
    } else if (arrival->filled == length) {
        take_whole(request, arrival->source, arrival->tag, arrival->data, length);
    } else if (flow->filling == arrival) {
        store(request, 0, arrival->data, arrival->filled);
        begin_moving(request, length, arrival->filled);
        flow->taking = request;
    } else {
        request_complete(request, flow_failure(flow));
    }
    if (!arrival->is_offer)
        flow_repay(flow, length);
    arrival_free(arrival);
}

static ALWAYS_INLINE struct request *first_wanting(const struct list *receives, int tag)
{
    list_each(request, receives, struct request, link) {
        if (tag_matches(request->tag, tag))
            return request;
    }
    return NULL;
}

/* Takes the oldest receive that wants this message out of its queue. */
static ALWAYS_INLINE struct request *match_receive(struct context *context,
                                                   const struct frame *frame)
{
    if (unlikely((unsigned)frame->source >= context->lane_count))
        return NULL;
    const struct lane *lane = context->lanes[frame->source];
    struct request *request = likely(lane) ? first_wanting(&lane->posted, frame->tag) : NULL;
    if (unlikely(!list_empty(&context->wildcards))) {
        struct request *wildcard = first_wanting(&context->wildcards, frame->tag);
        if (wildcard && (!request || wildcard->order < request->order))
            request = wildcard;
    }
    if (likely(request))
        list_unlink(&request->link);
    return request;
}

static void hear_push(struct flow *flow, const struct frame *frame, const struct terms *terms)
{
    struct context *context = context_find(frame->context);
    struct request *request = match_receive(context, frame);
    flow->push_left = terms->length;
    if (request) {
        note_match(request, frame->source, frame->tag, terms->length);
        begin_moving(request, terms->length, 0);
        flow->taking = request;
        flow_repay(flow, terms->length);
    } else {
        flow->filling = arrival_create(context, flow, frame, terms->length);
        flow->filling->terms = *terms;
    }
}

static void hear_offer(struct flow *flow, const struct frame *frame, const struct terms *terms)
{
    struct context *context = context_find(frame->context);
    struct request *request = match_receive(context, frame);
    if (request) {
        note_match(request, frame->source, frame->tag, terms->length);
        take_offer(flow, request, terms);
    } else if (context_refuses(context, flow)) {
        flow_post_letter(flow, STAGE_REFUSE, terms->ticket, 0);
    } else {
        struct arrival *arrival = arrival_create(context, flow, frame, 0);
        arrival->is_offer = true;
        arrival->terms = *terms;
    }
}

static void hear_more(struct flow *flow, const void *bytes, size_t size)
{
    struct request *request = flow->taking;
    if (flow->push_left) {
        size = min_size(size, flow->push_left);
        flow->push_left -= size;
        if (flow->filling) {
            memcpy(flow->filling->data + flow->filling->filled, bytes, size);
            flow->filling->filled += size;
        }
        if (!flow->push_left) {
            flow->filling = NULL;
            flow->taking = NULL;
        }
    } else if (!list_empty(&flow->streams)) {
        request = list_first(&flow->streams, struct request, link);
    }
    if (!request)
        return;
    store(request, request->moved, bytes, size);
    request->moved += size;
    if (request->moved >= request->length)
        flow_finish(request, MPI_SUCCESS);
}

static OUT_OF_LINE void hear_other(struct flow *flow, const struct frame *frame,
                                   const void *payload)
{
    if (frame->kind == FRAME_MORE) {
        hear_more(flow, payload, frame->size);
        return;
    }
    struct terms terms = {0};
    copy_bytes(&terms, payload, min_size(frame->size, sizeof terms));
    if (frame->kind == FRAME_PUSH)
        hear_push(flow, frame, &terms);
    else if (frame->kind == FRAME_OFFER)
        hear_offer(flow, frame, &terms);
    else if (frame->kind == FRAME_GRANT || frame->kind == FRAME_REFUSE)
        send_hear_answer(flow, frame->kind, &terms);
    else if (frame->kind == FRAME_CREDIT)
        flow->credit += (int64_t)terms.length;
    else if (frame->kind == FRAME_GOODBYE)
        peer_hear_goodbye(flow->peer);
}

static OUT_OF_LINE void keep_whole(struct context *context, struct flow *flow,
                                   const struct frame *frame, const void *payload)
{
    struct arrival *arrival = arrival_create(context, flow, frame, frame->size);
    copy_bytes(arrival->data, payload, frame->size);
    arrival->terms.length = frame->size;
    arrival->filled = frame->size;
}

void receive_deliver(struct channel *channel, const struct frame *frame, const void *payload)
{
    struct flow *flow = flow_of(channel->owner);
    if (unlikely(frame->kind != FRAME_EAGER)) {
        hear_other(flow, frame, payload);
        return;
    }
    struct context *context = context_find(frame->context);
    struct request *request = match_receive(context, frame);
    if (unlikely(!request)) {
        keep_whole(context, flow, frame, payload);
        return;
    }
    take_whole(request, frame->source, frame->tag, payload, frame->size);
    flow_repay(flow, frame->size);
}

static ALWAYS_INLINE struct arrival *find_arrival(struct context *context, int source, int tag)
{
    if (likely(list_empty(&context->arrivals)))
        return NULL;
    if (source == MPI_ANY_SOURCE) {
        list_each(arrival, &context->arrivals, struct arrival, in_context) {
            if (tag_matches(tag, arrival->tag))
                return arrival;
        }
    } else {
        list_each(arrival, &lane_of(context, source)->arrivals, struct arrival, in_lane) {
            if (tag_matches(tag, arrival->tag))
                return arrival;
        }
    }
    return NULL;
}

/* Posts a receive from any source, or from one that has no channel. */
static OUT_OF_LINE void post_warily(struct context *context, struct request *request)
{
    int error = departure_expect(context, request->rank);
    if (error)
        request_complete(request, error);
    else if (request->rank == MPI_ANY_SOURCE)
        list_append(&context->wildcards, &request->link);
    else
        list_append(&lane_of(context, request->rank)->posted, &request->link);
}

static ALWAYS_INLINE void start_receive(struct context *context, const struct span *span,
                                        int source, int tag, struct request *request)
{
    request_prepare(request, context, span, source, tag, false);
    note_match(request, source, tag, 0);
    struct arrival *arrival = find_arrival(context, source, tag);
    if (unlikely(arrival)) {
        take_arrival(arrival, request);
        return;
    }
    request->stage = STAGE_POSTED;
    request->order = ++context->posted;
    struct lane *lane = source == MPI_ANY_SOURCE ? NULL : context->lanes[source];
    if (unlikely(!lane || !lane->flow->channel)) {
        post_warily(context, request);
        return;
    }
    list_append(&lane->posted, &request->link);
    peer_touch(lane->flow->peer);
}

void pml_irecv(struct context *context, const struct span *span, int source, int tag,
               struct request *request)
{
    start_receive(context, span, source, tag, request);
}

/* With nothing queued that could claim a message first, a receive can take it straight from the
 * channel. Returns NULL if that is not so. */
static ALWAYS_INLINE struct flow *short_cut(const struct context *context, const struct span *span,
                                            int source)
{
    const struct lane *lane = source == MPI_ANY_SOURCE ? NULL : context->lanes[source];
    if (unlikely(!lane || !span->layout->dense || !list_empty(&lane->posted) ||
                 !list_empty(&lane->arrivals) || !list_empty(&context->wildcards) ||
                 !lane->flow->take || !progress_may_skip_turn()))
        return NULL;
    return lane->flow;
}

/* A wildcard tag makes a label that no frame has. */
static ALWAYS_INLINE long take_next(struct flow *flow, const struct context *context,
                                    const struct span *span, int source, int tag)
{
    return flow->take(flow->channel, context->id, label_of(source, tag), first_byte(span),
                      packed_size(span));
}

static ALWAYS_INLINE int report_taken(struct flow *flow, int source, int tag, long size,
                                      struct status *status)
{
    flow_repay(flow, (size_t)size);
    *status = (struct status){.source = source, .tag = tag, .size = (size_t)size};
    return MPI_SUCCESS;
}

/* It takes the span apart, so that the caller need never build one in memory. */
static OUT_OF_LINE int receive_later(struct context *context, void *base, int64_t count,
                                     struct layout *layout, int source, int tag,
                                     struct status *status)
{
    const struct span span = {base, count, layout};
    struct flow *flow = short_cut(context, &span, source);
    long size = BTL_TAKE_EMPTY;
    for (int spins = flow ? progress_spins_allowed() : 0; spins && size == BTL_TAKE_EMPTY;
         spins--) {
        progress_relax();
        size = take_next(flow, context, &span, source, tag);
    }
    if (size >= 0)
        return report_taken(flow, source, tag, size, status);

    struct request request;
    start_receive(context, &span, source, tag, &request);
    int error = request_wait(&request);
    *status = request.status;
    return error;
}

int pml_recv(struct context *context, const struct span *span, int source, int tag,
             struct status *status)
{
    struct flow *flow = short_cut(context, span, source);
    long size = flow ? take_next(flow, context, span, source, tag) : BTL_TAKE_OTHER;
    if (likely(size >= 0))
        return report_taken(flow, source, tag, size, status);
    struct status later;
    int error = receive_later(context, span->base, span->count, span->layout, source, tag, &later);
    *status = later;
    return error;
}

void pml_cancel(struct request *request)
{
    if (request->done || request->stage != STAGE_POSTED)
        return;
    list_remove(&request->link);
    request->status.cancelled = true;
    request_complete(request, MPI_SUCCESS);
}

/* A probe is described by a request that is never posted. */
static bool probe_is_settled(void *argument)
{
    const struct request *probe = argument;
    return find_arrival(probe->context, probe->rank, probe->tag) || request_is_hopeless(probe);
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
        list_remove(&arrival->in_context);
        list_remove(&arrival->in_lane);
        arrival->context = context_hold(context);
        *taken = arrival;
    }
    return MPI_SUCCESS;
}

void pml_irecv_taken(struct arrival *taken, const struct span *span, struct request *request)
{
    request_prepare(request, taken->context, span, taken->source, taken->tag, false);
    context_release(taken->context);
    take_arrival(taken, request);
}
