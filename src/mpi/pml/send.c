#include "mpi/pml/send.h"

#include "base/alloc.h"
#include "mpi/link/connect.h"
#include "mpi/pml/frames.h"
#include "mpi/pml/lane.h"
#include "mpi/pml/stall.h"

enum {
    /* What is sent between polls. A long backlog must hear of credit, or it turns into RTSs, and a
     * stream must not keep this rank from answering. */
    RESUME_BURST = 256,
    STREAM_BURST = 64 << 10,

    STAGING_SIZE = 64 << 10,
    SPELL_MAX = 127,
};

/* Data that is not one run is packed here on its way into a frame. A piece that found the channel
 * full stays, so that trying again is cheap. */
static struct {
    char *bytes;
    const struct request *request;
    size_t offset;
    size_t size;
} staging;

static ALWAYS_INLINE struct frame envelope(const struct context *context, uint8_t kind, int tag,
                                           size_t size)
{
    return (struct frame){.size = (uint32_t)size,
                          .kind = kind,
                          .context = context->id,
                          .label = label_of(context->rank, tag)};
}

static ALWAYS_INLINE bool try_send(struct context *context, const struct span *span,
                                   int destination, int tag)
{
    const struct lane *lane = lane_find(context, destination);
    if (unlikely(!lane || !span->layout->dense))
        return false;
    struct flow *flow = lane->flow;
    size_t size = packed_size(span);
    if (unlikely(size >= flow->direct_limit))
        return false;

    flow->credit -= credit_cost(size);
    struct frame frame = envelope(context, FRAME_EAGER, tag, size);
    if (likely(flow->credit >= 0 &&
               flow->channel->btl->send(flow->channel, &frame, first_byte(span))))
        return true;
    flow->credit += credit_cost(size);
    return false;
}

bool pml_try_send(struct context *context, const struct span *span, int destination, int tag)
{
    return try_send(context, span, destination, tag);
}

/* Sending the backlog and the streams */

static size_t piece_size(const struct flow *flow, const struct request *request)
{
    size_t size = min_size(request->length - request->moved, flow->channel->frame_max);
    return request->layout ? min_size(size, STAGING_SIZE) : size;
}

static const char *piece_of(const struct request *request, size_t size)
{
    if (!request->layout)
        return request->moved ? request->data + request->moved : request->data;
    if (staging.request != request || staging.offset != request->moved || staging.size != size) {
        staging.bytes = staging.bytes ? staging.bytes : xmalloc(STAGING_SIZE);
        layout_pack(request->layout, request->data, request->moved, size, staging.bytes);
        staging.request = request;
        staging.offset = request->moved;
        staging.size = size;
    }
    return staging.bytes;
}

/* Sends the next frame->size bytes. After the last piece, the request is finished. */
static bool send_piece(struct flow *flow, struct request *request, const struct frame *frame)
{
    if (!flow->channel->btl->send(flow->channel, frame, piece_of(request, frame->size)))
        return false;
    request->stage = STAGE_MOVING;
    request->moved += frame->size;
    if (request->moved == request->length)
        transfer_finish(request, MPI_SUCCESS);
    return true;
}

static bool send_envelope(struct flow *flow, const struct request *request, uint8_t kind,
                          const void *payload, size_t size)
{
    struct frame frame = envelope(request->context, kind, request->tag, size);
    frame.continued = kind == FRAME_PUSH;
    return flow->channel->btl->send(flow->channel, &frame, payload);
}

static bool is_small(const struct request *request)
{
    return !request->synchronous && request->size <= BUFFERABLE_MAX;
}

static void add_unanswered(struct rendezvous *rendezvous, struct request *request)
{
    request->stage = STAGE_UNANSWERED;
    queue_append(&rendezvous->unanswered, &request->item, (int32_t)request->ticket);
    flows_unanswered++;
    rendezvous->unanswered_count++;
    rendezvous->bufferable_count += request->bufferable;
}

static void remove_unanswered(struct rendezvous *rendezvous, struct request *request)
{
    queue_remove(&request->item);
    flows_unanswered--;
    rendezvous->out_of_room = false;
    if (--rendezvous->unanswered_count == 0)
        rendezvous->extra_room = 0;
    rendezvous->bufferable_count -= request->bufferable;
    if (!rendezvous->bufferable_count)
        rendezvous->waited = false;
}

static bool send_rts(struct flow *flow, struct request *request)
{
    struct rendezvous *rendezvous = flow_rendezvous(flow);
    bool is_current = !flow->peer->first_release;
    if (is_current && rendezvous->unanswered_count >= RTS_ROOM + (size_t)rendezvous->extra_room) {
        rendezvous->out_of_room = true;
        stall_watch(rendezvous);
        return false;
    }
    bool is_long = request->size > flow->channel->eager_max;
    request->bufferable = is_current && (is_small(request) || (!is_long && !request->synchronous));
    request->ticket = ++rendezvous->last_ticket;
    struct announcement rts = {.terms = {request->size, request->ticket,
                                         is_long && !request->layout,
                                         request->bufferable ? RTS_BUFFERABLE : 0}};
    if (request->offering == OFFER_STANDS)
        rts.offer = request->bulk.offer;
    if (!send_envelope(flow, request, FRAME_RTS, &rts,
                       rts.offer.address ? sizeof rts : sizeof rts.terms))
        return false;
    queue_remove(&request->item);
    add_unanswered(rendezvous, request);
    if (request->bufferable)
        stall_watch(rendezvous);
    return true;
}

static bool may_go_eagerly(const struct flow *flow, const struct request *request)
{
    return !request->synchronous && credit_cost(request->size) <= flow->credit;
}

static bool is_under_eager_spell(const struct flow *flow, const struct request *request)
{
    return flow->rendezvous && flow->rendezvous->eager_left && is_small(request) &&
           may_go_eagerly(flow, request);
}

static bool goes_eagerly(const struct flow *flow, const struct request *request)
{
    return request->size <= flow->channel->eager_max ? may_go_eagerly(flow, request)
                                                     : is_under_eager_spell(flow, request);
}

static bool make_offer(struct flow *flow, struct request *request)
{
    struct channel *channel = flow->channel;
    if (!channel->btl->offer || request->layout || request->size <= channel->frame_max ||
        is_under_eager_spell(flow, request))
        return false;
    if (flow->rendezvous && flow->rendezvous->unoffered_left && goes_eagerly(flow, request)) {
        flow->rendezvous->unoffered_left--;
        return false;
    }
    request->bulk = (struct bulk){.data = request->data, .size = request->size};
    return channel->btl->offer(channel, &request->bulk);
}

/* A channel that is destroyed takes its offers with it. */
static void withdraw_offer(const struct flow *flow, struct request *request)
{
    if (request->offering == OFFER_STANDS && flow->peer->channel)
        flow->peer->channel->btl->withdraw(&request->bulk);
    request->offering = OFFER_NONE;
}

/* The protocol is chosen afresh until a frame has left, since the credit and the channel's limits
 * may change meanwhile. */
static bool send_message(struct flow *flow, struct request *request)
{
    size_t size = piece_size(flow, request);
    struct frame frame = envelope(request->context, FRAME_EAGER, request->tag, size);
    if (request->stage == STAGE_MOVING) {
        frame.kind = FRAME_MORE;
        frame.continued = request->moved + size < request->length;
        return send_piece(flow, request, &frame);
    }
    if (request->offering == OFFER_UNDECIDED)
        request->offering = make_offer(flow, request) ? OFFER_STANDS : OFFER_NONE;
    if (request->offering == OFFER_STANDS || !goes_eagerly(flow, request))
        return send_rts(flow, request);

    int64_t cost = credit_cost(request->size);
    if (size == request->size) {
        if (!send_piece(flow, request, &frame))
            return false;
    } else {
        struct terms terms = {.length = request->size};
        if (!send_envelope(flow, request, FRAME_PUSH, &terms, sizeof terms))
            return false;
        request->stage = STAGE_MOVING;
    }
    flow->credit -= cost;
    return true;
}

/* Returns how many bytes left. */
static size_t send_stream(struct flow *flow, struct request *request)
{
    struct rendezvous *rendezvous = flow->rendezvous;
    size_t size = piece_size(flow, request);
    bool is_current = !flow->peer->first_release;
    bool is_last = request->moved + size == request->length;
    struct frame frame = {.size = (uint32_t)size,
                          .kind = is_current ? FRAME_DATA : FRAME_MORE,
                          .tag = (int32_t)request->ticket};
    if (!send_piece(flow, request, &frame))
        return 0;
    if (is_current)
        rendezvous->unacknowledged += size;
    if (is_current && !is_last) {
        list_unlink(&request->item.link);
        list_append(&rendezvous->outgoing, &request->item.link);
    }
    return size;
}

/* Returns false if nothing could be sent. A push is never broken into by a stream. */
static bool send_next(struct flow *flow, size_t *streamed)
{
    if (!list_empty(&flow->control))
        return flow_resume_control(flow);
    struct request *request = flow_next_message(flow);
    if (request)
        return send_message(flow, request);
    request = flow_next_stream(flow);
    size_t size = request ? send_stream(flow, request) : 0;
    *streamed += size;
    return size > 0;
}

bool send_resume(struct peer *peer)
{
    struct flow *flow = peer->flow;
    int sent = 0;
    size_t streamed = 0;
    while (flow->channel && sent < RESUME_BURST && streamed < STREAM_BURST &&
           send_next(flow, &streamed))
        sent++;
    flow_refresh(flow);
    return sent > 0;
}

/* Sends that will never be received */

/* The stage stays as it is, so that the program may still cancel one that has ended so. A small
 * message is lost in silence if its receiver left in good order, as it would have been if it had
 * been sent a moment sooner. */
static void end_unmatched(struct flow *flow, struct request *request)
{
    const struct peer *peer = flow->peer;
    int error = MPI_SUCCESS;
    withdraw_offer(flow, request);
    if (request->stage == STAGE_CANCELLING)
        request->status.cancelled = true;
    else if (peer->state == PEER_GONE && (peer->died || peer->may_be_alive || !is_small(request)))
        error = peer_failure(flow->peer);
    else if (!is_small(request))
        error = failure(MPI_ERR_PROC_ABORTED,
                        "rank %d finalized or disconnected without receiving the message "
                        "with tag %d",
                        request->rank, request->tag);
    transfer_finish(request, error);
}

void send_end_unmatched(struct flow *flow)
{
    struct request *request;
    while (flow->rendezvous && (request = request_first(&flow->rendezvous->unanswered))) {
        remove_unanswered(flow->rendezvous, request);
        end_unmatched(flow, request);
    }
    while ((request = request_first(&flow->backlog)))
        end_unmatched(flow, request);
}

static void free_copy(struct request *copy)
{
    free(copy);
}

/* The first release cannot take an RTS back. The send completes at once instead, and a copy of the
 * message waits for the receive. */
static void complete_by_copying(struct flow *flow, struct request *request)
{
    struct request *copy = xmalloc(sizeof *copy + request->size);
    *copy = *request;
    copy->on_done = free_copy;
    copy->data = (char *)(copy + 1);
    copy->layout = NULL;
    if (request->layout)
        layout_pack(request->layout, request->data, 0, request->size, copy->data);
    else
        copy_bytes(copy->data, request->data, request->size);
    context_hold(copy->context);
    transfer_begin(copy);
    add_unanswered(flow->rendezvous, copy);

    remove_unanswered(flow->rendezvous, request);
    request->stage = STAGE_MOVING;
    transfer_finish(request, MPI_SUCCESS);
}

void send_cancel(struct request *request)
{
    if (request->done) {
        request->status.error = MPI_SUCCESS;
        request->status.cancelled = true;
        return;
    }
    struct flow *flow = lane_find(request->context, request->rank)->flow;
    if (request->stage == STAGE_UNSENT) {
        withdraw_offer(flow, request);
        request->status.cancelled = true;
        transfer_finish(request, MPI_SUCCESS);
        if (flow->rendezvous)
            flow->rendezvous->out_of_room = false;
        flow_refresh(flow);
    } else if (flow->peer->first_release) {
        complete_by_copying(flow, request);
    } else {
        request->stage = STAGE_CANCELLING;
        flow_send_terms(flow, FRAME_CANCEL, (struct terms){.ticket = request->ticket});
    }
}

/* What a sender hears */

static uint8_t doubled(uint8_t spell)
{
    return (uint8_t)min_size(2U * spell + 1, SPELL_MAX);
}

static void act_on_fin(struct flow *flow, struct request *request)
{
    request->stage = STAGE_MOVING;
    flow->rendezvous->offer_pause = 0;
    withdraw_offer(flow, request);
    transfer_finish(request, MPI_SUCCESS);
}

static void act_on_cts(struct flow *flow, struct request *request, const struct terms *terms)
{
    struct rendezvous *rendezvous = flow->rendezvous;
    request->stage = STAGE_MOVING;
    request->length = min_size(terms->length, request->size);
    if ((terms->flags & CTS_BUFFERED) && !rendezvous->eager_left)
        rendezvous->eager_left = rendezvous->eager_spell = doubled(rendezvous->eager_spell);
    if (request->offering == OFFER_STANDS && !rendezvous->unoffered_left)
        rendezvous->unoffered_left = rendezvous->offer_pause = doubled(rendezvous->offer_pause);
    withdraw_offer(flow, request);
    if (request->length == 0)
        transfer_finish(request, MPI_SUCCESS);
    else if (terms->bulk)
        flow_start_bulk(flow, request);
    else
        list_append(&rendezvous->outgoing, &request->item.link);
}

static void hear_answer(struct peer *peer, const struct frame *frame, const void *payload)
{
    struct flow *flow = peer->flow;
    struct rendezvous *rendezvous = flow_rendezvous(flow);
    struct terms terms = terms_of(frame, payload);
    struct request *request =
        request_of(queue_find(&rendezvous->unanswered, (int32_t)terms.ticket));
    if (!request)
        return;
    remove_unanswered(rendezvous, request);
    if (frame->kind == FRAME_CTS)
        act_on_cts(flow, request, &terms);
    else if (frame->kind == FRAME_FIN)
        act_on_fin(flow, request);
    else
        end_unmatched(flow, request);
    send_resume(peer);
}

static void hear_credit(struct peer *peer, const struct frame *frame, const void *payload)
{
    struct flow *flow = peer->flow;
    struct rendezvous *rendezvous = flow->rendezvous;
    struct terms terms = terms_of(frame, payload);
    flow->credit += (int64_t)terms.length;
    if (!rendezvous)
        return;
    if (rendezvous->eager_left && terms.length && !(terms.flags & CREDIT_EXTENDED))
        rendezvous->eager_left--;
    rendezvous->extra_room += terms.ticket;
    rendezvous->out_of_room = false;
    stall_hear_answer(rendezvous);
    flow_refresh(flow);
}

static void hear_ack(struct peer *peer, const struct frame *frame, const void *payload)
{
    flow_rendezvous(peer->flow)->unacknowledged -= terms_of(frame, payload).length;
    flow_refresh(peer->flow);
}

void send_open(void)
{
    frames_register(FRAME_CTS, hear_answer);
    frames_register(FRAME_FIN, hear_answer);
    frames_register(FRAME_REFUSE, hear_answer);
    frames_register(FRAME_CANCELLED, hear_answer);
    frames_register(FRAME_CREDIT, hear_credit);
    frames_register(FRAME_ACK, hear_ack);
}

/* Starting */

static OUT_OF_LINE void start_send(struct context *context, const struct span *span,
                                   int destination, int tag, enum send_mode mode,
                                   struct request *request)
{
    struct flow *flow = lane_of(context, destination)->flow;
    struct peer *peer = flow->peer;
    request_start(request);
    request_prepare(request, context, span, destination, tag, true);
    request->stage = STAGE_UNSENT;
    request->offering = OFFER_UNDECIDED;
    request->synchronous = mode == SEND_SYNCHRONOUS;
    request->length = request->size;
    request->moved = 0;
    if (staging.request == request)
        staging.request = NULL;
    transfer_begin(request);
    if (peer->state == PEER_GONE) {
        end_unmatched(flow, request);
        return;
    }
    bool is_first = list_empty(&flow->backlog);
    list_append(&flow->backlog, &request->item.link);
    peer_touch(peer);
    if (!flow->channel)
        peer_connect(peer);
    if (is_first)
        send_resume(peer);
}

void pml_isend(struct context *context, const struct span *span, int destination, int tag,
               enum send_mode mode, struct request *request)
{
    if (likely(mode == SEND_STANDARD && try_send(context, span, destination, tag))) {
        request_start(request);
        request->done = true;
    } else {
        start_send(context, span, destination, tag, mode, request);
    }
}

int pml_send(struct context *context, const struct span *span, int destination, int tag,
             enum send_mode mode)
{
    if (likely(mode == SEND_STANDARD && try_send(context, span, destination, tag)))
        return MPI_SUCCESS;
    struct request request;
    start_send(context, span, destination, tag, mode, &request);
    return request_wait(&request);
}
