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

static OUT_OF_LINE int post_and_wait(struct context *context, const struct span *span, int source,
                                     int tag, struct status *status)
{
    struct request request;
    start_receive(context, span, source, tag, &request);
    int error = request_wait(&request);
    *status = request.status;
    return error;
}

/* A wildcard tag makes a label that no frame has. */
int pml_recv(struct context *context, const struct span *span, int source, int tag,
             struct status *status)
{
    struct flow *flow = short_cut(context, span, source);
    long size = likely(flow) ? take(flow, context->id, label_of(source, tag), first_byte(span),
                                    packed_size(span), true)
                             : BTL_TAKE_OTHER;
    if (unlikely(size < 0))
        return post_and_wait(context, span, source, tag, status);
    *status = (struct status){.source = source, .tag = tag, .size = (size_t)size};
    return MPI_SUCCESS;
}
