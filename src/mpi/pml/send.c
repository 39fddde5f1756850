#include "mpi/pml/send.h"

#include "base/alloc.h"
#include "mpi/link/connect.h"
#include "mpi/pml/frames.h"
#include "mpi/pml/lane.h"

enum {
    /* Frames sent between polls. A long backlog must hear of credit, or it turns into RTSs. */
    RESUME_BURST = 256
};

/* Pieces of data that is not one run pass through here, on their way into a frame. */
enum {
    STAGING_SIZE = 64 << 10
};
static char *staging;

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

    flow->credit -= (int64_t)size + CREDIT_OVERHEAD;
    struct frame frame = envelope(context, FRAME_EAGER, tag, size);
    if (likely(flow->credit >= 0 &&
               flow->channel->btl->send(flow->channel, &frame, first_byte(span))))
        return true;
    flow->credit += (int64_t)frame.size + CREDIT_OVERHEAD;
    return false;
}

bool pml_try_send(struct context *context, const struct span *span, int destination, int tag)
{
    return try_send(context, span, destination, tag);
}

static size_t frame_limit(const struct flow *flow, const struct request *request)
{
    size_t limit = flow->channel->frame_max;
    return request->layout ? min_size(limit, STAGING_SIZE) : limit;
}

/* Decided only at the head of the backlog, when the channel and the credit are known. */
static enum stage choose_protocol(struct flow *flow, struct request *request)
{
    int64_t cost = (int64_t)request->size + CREDIT_OVERHEAD;
    if (request->synchronous || request->size > flow->channel->eager_max || cost > flow->credit) {
        request->ticket = ++flow->last_ticket;
        return STAGE_RTS;
    }
    flow->credit -= cost;
    return request->size <= frame_limit(flow, request) ? STAGE_EAGER : STAGE_PUSH;
}

static bool send_data(struct flow *flow, struct request *request, uint8_t kind)
{
    size_t size = min_size(request->length - request->moved, frame_limit(flow, request));
    const char *data =
        request->moved && !request->layout ? request->data + request->moved : request->data;
    if (request->layout) {
        staging = staging ? staging : xmalloc(STAGING_SIZE);
        layout_pack(request->layout, request->data, request->moved, size, staging);
        data = staging;
    }
    struct frame frame = envelope(request->context, kind, request->tag, size);
    frame.continued = request->moved + size < request->length;
    if (!flow->channel->btl->send(flow->channel, &frame, data))
        return false;
    request->moved += size;
    if (request->moved == request->length)
        transfer_finish(request, MPI_SUCCESS);
    return true;
}

static bool send_terms(struct flow *flow, struct request *request, uint8_t kind)
{
    struct terms terms = {
        .length = request->size,
        .ticket = request->ticket,
        .bulk = !request->layout && request->size > flow->channel->eager_max,
    };
    struct frame frame = envelope(request->context, kind, request->tag, sizeof terms);
    frame.continued = kind == FRAME_PUSH;
    if (!flow->channel->btl->send(flow->channel, &frame, &terms))
        return false;
    request->stage = kind == FRAME_PUSH ? STAGE_MORE : STAGE_MOVING;
    if (kind == FRAME_RTS) {
        queue_remove(&request->item);
        queue_append(&flow->unanswered, &request->item, (int32_t)request->ticket);
    }
    return true;
}

static bool send_next_frame(struct flow *flow, struct request *request)
{
    if (request->stage == STAGE_UNSENT)
        request->stage = (uint8_t)choose_protocol(flow, request);
    switch (request->stage) {
    case STAGE_EAGER:
        return send_data(flow, request, FRAME_EAGER);
    case STAGE_MORE:
        return send_data(flow, request, FRAME_MORE);
    case STAGE_PUSH:
        return send_terms(flow, request, FRAME_PUSH);
    default:
        return send_terms(flow, request, FRAME_RTS);
    }
}

bool send_resume(struct peer *peer)
{
    struct flow *flow = peer->flow;
    int sent = 0;
    for (; sent < RESUME_BURST && flow->channel; sent++) {
        /* A frame that the channel has refused comes first. */
        struct request *request = list_empty(&flow->backlog)
                                      ? NULL
                                      : list_first(&flow->backlog, struct request, item.link);
        bool begun = request && request->stage != STAGE_UNSENT && flow->backlog_refused;
        if (!begun && !list_empty(&flow->control)) {
            if (!flow_resume_control(flow))
                break;
        } else if (!request || (flow->backlog_refused = !send_next_frame(flow, request))) {
            break;
        }
    }
    flow_refresh(flow);
    return sent > 0;
}

/* Puts a request at the end of the backlog, and sends what can be sent. */
static void enqueue(struct flow *flow, struct request *request, enum stage stage)
{
    struct peer *peer = flow->peer;
    bool is_first = list_empty(&flow->backlog);
    request->stage = (uint8_t)stage;
    list_append(&flow->backlog, &request->item.link);
    peer_touch(peer);
    if (!flow->channel)
        peer_connect(peer);
    if (is_first)
        send_resume(peer);
}

static void act_on_cts(struct flow *flow, struct request *request, const struct terms *terms)
{
    request->length = min_size(terms->length, request->size);
    queue_remove(&request->item);
    if (request->length == 0) {
        transfer_finish(request, MPI_SUCCESS);
    } else if (terms->bulk) {
        list_append(&flow->transfers, &request->item.link);
        flow_start_bulk(flow, request);
    } else {
        enqueue(flow, request, STAGE_MORE);
    }
}

static void hear_answer(struct peer *peer, const struct frame *frame, const void *payload)
{
    struct flow *flow = peer->flow;
    struct terms terms = terms_of(frame, payload);
    struct request *request = request_of(queue_find(&flow->unanswered, (int32_t)terms.ticket));
    if (!request)
        return;
    if (frame->kind == FRAME_CTS)
        act_on_cts(flow, request, &terms);
    else
        transfer_finish(request,
                        failure(MPI_ERR_PROC_ABORTED,
                                "rank %d finalized or disconnected without receiving the message "
                                "with tag %d",
                                request->rank, request->tag));
}

static void hear_credit(struct peer *peer, const struct frame *frame, const void *payload)
{
    peer->flow->credit += (int64_t)terms_of(frame, payload).length;
}

void send_open(void)
{
    frames_register(FRAME_CTS, hear_answer);
    frames_register(FRAME_REFUSE, hear_answer);
    frames_register(FRAME_CREDIT, hear_credit);
}

static OUT_OF_LINE void start_send(struct context *context, const struct span *span,
                                   int destination, int tag, enum send_mode mode,
                                   struct request *request)
{
    struct flow *flow = lane_of(context, destination)->flow;
    request_start(request);
    request_prepare(request, context, span, destination, tag, true);
    request->synchronous = mode == SEND_SYNCHRONOUS;
    request->ticket = 0;
    request->length = request->size;
    request->moved = 0;
    if (flow->peer->state == PEER_GONE) {
        request_complete(request, flow_failure(flow));
        return;
    }
    transfer_begin(request);
    enqueue(flow, request, STAGE_UNSENT);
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

/* It takes the span apart, so that the caller need never build one in memory. */
static OUT_OF_LINE int send_and_wait(struct context *context, void *base, int64_t count,
                                     struct layout *layout, int destination, int tag,
                                     enum send_mode mode)
{
    struct request request;
    start_send(context, &(struct span){base, count, layout}, destination, tag, mode, &request);
    return request_wait(&request);
}

int pml_send(struct context *context, const struct span *span, int destination, int tag,
             enum send_mode mode)
{
    if (likely(mode == SEND_STANDARD && try_send(context, span, destination, tag)))
        return MPI_SUCCESS;
    return send_and_wait(context, span->base, span->count, span->layout, destination, tag, mode);
}
