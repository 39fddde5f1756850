/* The Wait and Test families, and the forms of Test that leave a request as it is. */
#include "gen/bodies.h"
#include "mpi/comm/raise.h"
#include "mpi/request/operation.h"

#include <stdio.h>

enum state {
    IDLE, /* MPI_REQUEST_NULL, or a persistent request that has not been started */
    PENDING,
    DONE,
};

/* What is done with a request that is done. */
enum effect {
    COMPLETE,
    INSPECT,
};

/* The user's array, whose handles have been checked. */
struct batch {
    int count;
    const struct handles *requests;
    enum effect effect;
};

static MPI_Request request_at(const struct batch *batch, int index)
{
    return face_handle_at(HANDLE_REQUEST, batch->requests, index);
}

static int check_request(const char *name, MPI_Request handle)
{
    struct operation *operation;
    if (handle == REQUEST_SENT || handle == MPI_REQUEST_NULL)
        return MPI_SUCCESS;
    return check_operation(name, handle, &operation);
}

static SLOW_PATH int refuse_element(const struct batch *batch, int index)
{
    char name[48];
    snprintf(name, sizeof name, "array_of_requests[%d]", index);
    return check_request(name, request_at(batch, index));
}

static int check_batch(const struct batch *batch)
{
    TRY(check_array("array_of_requests", batch->requests, batch->count));
    for (int i = 0; i < batch->count; i++) {
        MPI_Request handle = request_at(batch, i);
        if (handle != REQUEST_SENT && !handle_is(HANDLE_REQUEST, handle) &&
            handle != MPI_REQUEST_NULL)
            return refuse_element(batch, i);
    }
    return MPI_SUCCESS;
}

/* Returns NULL unless the handle names an operation that is active. */
static struct operation *active(MPI_Request handle)
{
    struct operation *operation = handle_find(HANDLE_REQUEST, handle);
    return operation && operation->active ? operation : NULL;
}

/* The request that the handle's operation is waiting for, or NULL. */
static struct request *pending(MPI_Request handle)
{
    struct operation *operation = active(handle);
    return operation ? operation_pending(operation) : NULL;
}

static enum state state_of(MPI_Request handle)
{
    if (handle == REQUEST_SENT)
        return DONE;
    struct operation *operation = active(handle);
    if (!operation)
        return IDLE;
    return operation_pending(operation) ? PENDING : DONE;
}

/* Returns the operation, or NULL if the handle names none that is active. */
static struct operation *await(MPI_Request handle)
{
    struct operation *operation = handle == REQUEST_SENT ? NULL : active(handle);
    struct request *request;
    while (operation && (request = operation_pending(operation))) {
        if (unlikely(operation->kind->blocking))
            operation->kind->blocking(operation);
        request_wait(request);
    }
    return operation;
}

static int conclude_operation(struct operation *operation, MPI_Request *handle, enum effect effect,
                              struct statuses *statuses, int index)
{
    int error = operation_result(operation);
    if (statuses)
        face_status_put(statuses, index, &operation->request.status);
    if (unlikely(error))
        raise_blame(operation->comm);
    if (effect == INSPECT)
        return error;
    operation->active = false;
    if (operation->kind->start)
        return error;
    *handle = MPI_REQUEST_NULL;
    int release_error = operation_destroy(operation);
    return error ? error : release_error;
}

/* Gives the result and status of a request that is not pending, and whose active operation, or
 * NULL, has been looked up. */
static int conclude_found(struct operation *operation, MPI_Request *handle, enum effect effect,
                          struct statuses *statuses, int index)
{
    if (operation)
        return conclude_operation(operation, handle, effect, statuses, index);
    if (statuses) {
        face_status_put(statuses, index, &status_empty);
        if (*handle != REQUEST_SENT)
            face_status_put_error(statuses, index, MPI_SUCCESS);
    }
    if (*handle == REQUEST_SENT && effect == COMPLETE)
        *handle = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
}

static OUT_OF_LINE int conclude(MPI_Request *handle, enum effect effect, struct statuses *statuses,
                                int index)
{
    return conclude_found(active(*handle), handle, effect, statuses, index);
}

static int conclude_element(const struct batch *batch, int element, struct statuses *statuses,
                            int index)
{
    MPI_Request handle = request_at(batch, element);
    int error = conclude(&handle, batch->effect, statuses, index);
    if (batch->effect == COMPLETE)
        face_handle_put(HANDLE_REQUEST, (struct handles *)batch->requests, element, handle);
    return error;
}

/* Statuses carry errors only once one request has failed, and then they all do. */
static SLOW_PATH int note_error(int so_far, int element, int error, struct statuses *statuses,
                                int index)
{
    for (int earlier = 0; statuses && !so_far && earlier < index; earlier++)
        face_status_put_error(statuses, earlier, MPI_SUCCESS);
    if (statuses)
        face_status_put_error(statuses, index, error);
    if (error)
        failure_describe("array_of_requests[%d]: %s", element, failure_text());
    return MPI_ERR_IN_STATUS;
}

/* Concludes the elements in places first to count of the list, or with no list of the array. */
static int conclude_many(const struct batch *batch, int first, int count, const int *elements,
                         struct statuses *statuses)
{
    int result = MPI_SUCCESS;
    for (int index = first; index < count; index++) {
        int element = elements ? elements[index] : index;
        int error = conclude_element(batch, element, statuses, index);
        if (unlikely(error || result))
            result = note_error(result, element, error, statuses, index);
    }
    return result;
}

/* Returns the first element in this state, or MPI_UNDEFINED. */
static int first_in(const struct batch *batch, enum state state)
{
    for (int i = 0; i < batch->count; i++)
        if (state_of(request_at(batch, i)) == state)
            return i;
    return MPI_UNDEFINED;
}

static bool any_in(const struct batch *batch, enum state state)
{
    return first_in(batch, state) != MPI_UNDEFINED;
}

/* A wait for any of a batch. The requests tell it when they are done, so other news costs it
 * nothing, however many they are. */
struct waiter {
    const struct batch *batch;
    bool woken;
    int first_matchable; /* no pending request before this one can complete */
};

static void watch(struct operation *operation, struct waiter *waiter);

static void on_watched_done(struct request *request)
{
    struct operation *operation = container_of(request, struct operation, request);
    watch(operation, operation->waiter);
}

static void watch(struct operation *operation, struct waiter *waiter)
{
    struct request *request = operation_pending(operation);
    if (request) {
        container_of(request, struct operation, request)->waiter = waiter;
        request->on_done = on_watched_done;
    } else {
        waiter->woken = true;
        progress_announce_to(waiter);
    }
}

/* Whether one is done, or none ever will be. */
static bool wait_is_over(void *argument)
{
    struct waiter *waiter = argument;
    const struct batch *batch = waiter->batch;
    for (; !waiter->woken && waiter->first_matchable < batch->count; waiter->first_matchable++) {
        struct request *request = pending(request_at(batch, waiter->first_matchable));
        if (request && !request_is_unmatchable(request))
            return false;
    }
    return true;
}

static void await_any(const struct batch *batch)
{
    if (any_in(batch, DONE))
        return;
    struct waiter waiter = {.batch = batch};
    for (int i = 0; i < batch->count; i++) {
        struct operation *operation = active(request_at(batch, i));
        if (operation)
            watch(operation, &waiter);
    }
    progress_wait_on(&waiter, wait_is_over, &waiter);
    for (int i = 0; i < batch->count; i++) {
        struct request *request = pending(request_at(batch, i));
        if (request)
            request->on_done = NULL;
    }

    /* A request that is unmatchable fails when it alone is waited for. */
    if (!waiter.woken && any_in(batch, PENDING))
        await(request_at(batch, first_in(batch, PENDING)));
}

/* One request */

FLATTEN int api_wait(MPI_Request *request, struct statuses *status)
{
    TRY(check_request("request", *request));
    return conclude_found(await(*request), request, COMPLETE, status, 0);
}

static int test_one(MPI_Request *request, enum effect effect, int *flag, struct statuses *status)
{
    TRY(check_request("request", *request));
    if (state_of(*request) == PENDING)
        progress_poll();
    *flag = state_of(*request) != PENDING;
    return *flag ? conclude(request, effect, status, 0) : MPI_SUCCESS;
}

int api_test(MPI_Request *request, int *flag, struct statuses *status)
{
    return test_one(request, COMPLETE, flag, status);
}

int api_request_get_status(MPI_Request request, int *flag, struct statuses *status)
{
    return test_one(&request, INSPECT, flag, status);
}

/* All */

static bool is_sure_to_succeed(const struct operation *operation)
{
    return !operation || (!operation->kind->result && !operation->request.status.error);
}

FLATTEN int api_waitall(int count, struct handles *array_of_requests,
                        struct statuses *array_of_statuses)
{
    struct batch batch = {count, array_of_requests, COMPLETE};
    TRY(check_batch(&batch));
    /* Each is concluded while it is still in the cache. One that may fail stops that, since nothing
     * may wait between an error and its raising. */
    int concluded = 0;
    for (int i = 0; i < count; i++) {
        MPI_Request handle = request_at(&batch, i);
        struct operation *operation = await(handle);
        if (likely(concluded == i && is_sure_to_succeed(operation))) {
            conclude_found(operation, &handle, COMPLETE, array_of_statuses, i);
            face_handle_put(HANDLE_REQUEST, array_of_requests, concluded++, handle);
        }
    }
    return conclude_many(&batch, concluded, count, NULL, array_of_statuses);
}

static int check_and_poll(const struct batch *batch)
{
    TRY(check_batch(batch));
    if (any_in(batch, PENDING))
        progress_poll();
    return MPI_SUCCESS;
}

static int test_all(struct batch batch, int *flag, struct statuses *statuses)
{
    TRY(check_and_poll(&batch));
    *flag = !any_in(&batch, PENDING);
    return *flag ? conclude_many(&batch, 0, batch.count, NULL, statuses) : MPI_SUCCESS;
}

int api_testall(int count, struct handles *array_of_requests, int *flag,
                struct statuses *array_of_statuses)
{
    return test_all((struct batch){count, array_of_requests, COMPLETE}, flag, array_of_statuses);
}

int api_request_get_status_all(int count, const struct handles *array_of_requests, int *flag,
                               struct statuses *array_of_statuses)
{
    return test_all((struct batch){count, array_of_requests, INSPECT}, flag, array_of_statuses);
}

/* Any */

static int conclude_any(const struct batch *batch, int *index, int *flag, struct statuses *status)
{
    *index = first_in(batch, DONE);
    *flag = *index != MPI_UNDEFINED || !any_in(batch, PENDING);
    if (*index != MPI_UNDEFINED)
        return conclude_element(batch, *index, status, 0);
    MPI_Request none = MPI_REQUEST_NULL;
    return *flag ? conclude(&none, INSPECT, status, 0) : MPI_SUCCESS;
}

int api_waitany(int count, struct handles *array_of_requests, int *index, struct statuses *status)
{
    struct batch batch = {count, array_of_requests, COMPLETE};
    int flag;
    TRY(check_batch(&batch));
    await_any(&batch);
    return conclude_any(&batch, index, &flag, status);
}

int api_testany(int count, struct handles *array_of_requests, int *index, int *flag,
                struct statuses *status)
{
    struct batch batch = {count, array_of_requests, COMPLETE};
    TRY(check_and_poll(&batch));
    return conclude_any(&batch, index, flag, status);
}

int api_request_get_status_any(int count, const struct handles *array_of_requests, int *index,
                               int *flag, struct statuses *status)
{
    struct batch batch = {count, array_of_requests, INSPECT};
    TRY(check_and_poll(&batch));
    return conclude_any(&batch, index, flag, status);
}

/* Some */

static int conclude_some(const struct batch *batch, int *outcount, int *indices,
                         struct statuses *statuses)
{
    TRY(check_array("array_of_indices", indices, batch->count));
    int done = 0;
    for (int i = 0; i < batch->count; i++)
        if (state_of(request_at(batch, i)) == DONE)
            indices[done++] = i;
    *outcount = done > 0 || any_in(batch, PENDING) ? done : MPI_UNDEFINED;
    return conclude_many(batch, 0, done, indices, statuses);
}

int api_waitsome(int incount, struct handles *array_of_requests, int *outcount,
                 int array_of_indices[], struct statuses *array_of_statuses)
{
    struct batch batch = {incount, array_of_requests, COMPLETE};
    TRY(check_and_poll(&batch));
    await_any(&batch);
    return conclude_some(&batch, outcount, array_of_indices, array_of_statuses);
}

int api_testsome(int incount, struct handles *array_of_requests, int *outcount,
                 int array_of_indices[], struct statuses *array_of_statuses)
{
    struct batch batch = {incount, array_of_requests, COMPLETE};
    TRY(check_and_poll(&batch));
    return conclude_some(&batch, outcount, array_of_indices, array_of_statuses);
}

int api_request_get_status_some(int incount, const struct handles *array_of_requests, int *outcount,
                                int array_of_indices[], struct statuses *array_of_statuses)
{
    struct batch batch = {incount, array_of_requests, INSPECT};
    TRY(check_and_poll(&batch));
    return conclude_some(&batch, outcount, array_of_indices, array_of_statuses);
}
