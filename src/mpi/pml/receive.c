#include "mpi/pml/departure.h"
#include "mpi/pml/fill.h"
#include "mpi/pml/take.h"

/* Posts a receive from any source, or from one that has no channel. */
static OUT_OF_LINE void post_watching(struct context *context, struct request *request)
{
    int error = departure_expect(context, request->rank);
    if (error)
        request_complete(request, error);
    else if (request->rank == MPI_ANY_SOURCE)
        queue_append(&context->wildcards, &request->item, request->tag);
    else
        queue_append(&lane_of(context, request->rank)->posted, &request->item, request->tag);
}

static ALWAYS_INLINE void start_receive(struct context *context, const struct span *span,
                                        int source, int tag, struct request *request)
{
    request_prepare(request, context, span, source, tag, false);
    note_match(request, source, tag, 0);
    struct arrival *arrival = find_arrival(context, source, tag);
    if (unlikely(arrival)) {
        fill_from_arrival(arrival, request);
        return;
    }
    request->stage = STAGE_POSTED;
    request->order = ++context->posted;
    struct lane *lane = lane_find(context, source);
    if (unlikely(!lane || !lane->flow->channel)) {
        post_watching(context, request);
        return;
    }
    queue_append(&lane->posted, &request->item, tag);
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
    const struct lane *lane = lane_find(context, source);
    if (unlikely(!lane || !span->layout->dense || !list_empty(&lane->posted) ||
                 !list_empty(&lane->arrivals) || !list_empty(&context->wildcards) ||
                 !lane->flow->take || !progress_may_skip_turn()))
        return NULL;
    return lane->flow;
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
    long size = flow ? take_soon(flow, context->id, label_of(source, tag), first_byte(&span),
                                 packed_size(&span))
                     : BTL_TAKE_OTHER;
    if (size >= 0)
        return report_taken(flow, source, tag, size, status);

    struct request request;
    start_receive(context, &span, source, tag, &request);
    int error = request_wait(&request);
    *status = request.status;
    return error;
}

/* A wildcard tag makes a label that no frame has. */
bool pml_try_recv(struct context *context, const struct span *span, int source, int tag,
                  struct status *status)
{
    struct flow *flow = short_cut(context, span, source);
    if (unlikely(!flow))
        return false;
    long size = flow->take(flow->channel, context->id, label_of(source, tag), first_byte(span),
                           packed_size(span));
    if (unlikely(size < 0))
        return false;
    report_taken(flow, source, tag, size, status);
    return true;
}

FLATTEN int pml_recv(struct context *context, const struct span *span, int source, int tag,
                     struct status *status)
{
    if (likely(pml_try_recv(context, span, source, tag, status)))
        return MPI_SUCCESS;
    struct status later;
    int error = receive_later(context, span->base, span->count, span->layout, source, tag, &later);
    *status = later;
    return error;
}
