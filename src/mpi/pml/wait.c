#include "mpi/pml/wait.h"

#include "mpi/pml/departure.h"
#include "mpi/pml/take.h"

/* It lives on the stack of the thread that waits. */
struct waiter {
    struct list link;
    const struct request *request;
    const char *call;
};

uint64_t waits_begun;

static struct list waiters = LIST_INIT(waiters);

void wait_blocked_on(struct request *request, bool (*ready)(void *request))
{
    struct waiter waiter = {.request = request, .call = progress_call};
    waits_begun++;
    list_append(&waiters, &waiter.link);
    progress_wait_on(request, ready, request);
    list_unlink(&waiter.link);
}

static const struct waiter *latest_waiter(void)
{
    return list_empty(&waiters) ? NULL : container_of(waiters.previous, struct waiter, link);
}

const struct request *wait_request(void)
{
    const struct waiter *waiter = latest_waiter();
    return waiter && !waiter->request->done ? waiter->request : NULL;
}

void wait_describe(struct buffer *text)
{
    if (!progress_is_waiting()) {
        buffer_printf(text, progress_in_background()
                                ? "computing"
                                : "polling, with MPI_Test, MPI_Iprobe or the like");
        return;
    }
    const struct request *request = wait_request();
    buffer_printf(text, "%s", request ? latest_waiter()->call : progress_call);
    if (!request || request->stage == STAGE_FOREIGN || request->context->id % CONTEXT_ID_STEP)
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

/* The oldest receive of a lane has the first claim on what comes, if there is no wildcard. */
static bool receive_try_finish(struct request *request)
{
    struct context *context = request->context;
    if (request->stage != STAGE_POSTED || request->layout || !list_empty(&context->wildcards))
        return false;
    struct lane *lane = lane_find(context, request->rank);
    struct flow *flow = lane->flow;
    if (lane->posted.next != &request->item.link || !flow->take || !progress_may_skip_turn())
        return false;

    uint64_t label = label_of(request->rank, request->tag);
    long size = take(flow, context->id, label, request->data, request->size, !transfers_unfinished);
    if (size < 0)
        return false;
    queue_unlink(&request->item);
    request->status.size = (size_t)size;
    context_release(context);
    request_finish(request, MPI_SUCCESS);
    return true;
}

static bool is_settled(void *argument)
{
    const struct request *request = argument;
    return request->done || request_is_unmatchable(request);
}

static OUT_OF_LINE void wait_long(struct request *request)
{
    wait_blocked_on(request, is_settled);
    if (unlikely(!request->done)) {
        queue_remove(&request->item);
        request_complete(request, departure_check(request->context, request->rank, true));
    }
}

int request_wait(struct request *request)
{
    if (!request->done && !receive_try_finish(request))
        wait_long(request);
    return request_result(request);
}
