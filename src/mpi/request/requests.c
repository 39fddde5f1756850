/* Starting, cancelling and freeing requests, and the user's own requests. */
#include "base/alloc.h"
#include "gen/bodies.h"
#include "mpi/comm/raise.h"
#include "mpi/request/operation.h"

/* Generalised requests */

struct generalized {
    MPI_Grequest_query_function *query;
    MPI_Grequest_free_function *release;
    MPI_Grequest_cancel_function *cancel;
    void *state;
    bool freed; /* by MPI_Request_free, while MPI_Grequest_complete still needs the handle */
};

static int callback_result(const char *name, int error)
{
    return error ? failure(error, "the %s of a generalised request failed", name) : MPI_SUCCESS;
}

static int generalized_cancel(struct operation *operation)
{
    const struct generalized *user = operation->state;
    int code = user->cancel ? user->cancel(user->state, operation->request.done) : MPI_SUCCESS;
    return callback_result("cancel_fn", face_code_in(code));
}

static int generalized_result(struct operation *operation)
{
    const struct generalized *user = operation->state;
    struct status *status = &operation->request.status;
    *status = status_empty;
    if (!user->query)
        return MPI_SUCCESS;
    return callback_result("query_fn",
                           face_call_query((user_function *)user->query, user->state, status));
}

static int generalized_release(struct operation *operation)
{
    struct generalized *user = operation->state;
    int code = user->release ? user->release(user->state) : MPI_SUCCESS;
    free(user);
    return callback_result("free_fn", face_code_in(code));
}

static const struct operation_kind generalized = {
    .cancel = generalized_cancel,
    .result = generalized_result,
    .release = generalized_release,
};

int api_grequest_start(MPI_Grequest_query_function *query_fn, MPI_Grequest_free_function *free_fn,
                       MPI_Grequest_cancel_function *cancel_fn, void *extra_state,
                       MPI_Request *request)
{
    struct generalized user = {query_fn, free_fn, cancel_fn, extra_state, false};
    struct operation *operation = operation_create(&generalized, NULL, xmemdup(&user, sizeof user));
    request_start(&operation->request);
    *request = operation->handle;
    return MPI_SUCCESS;
}

int api_grequest_complete(MPI_Request request)
{
    struct operation *operation;
    TRY(check_operation("request", request, &operation));
    if (operation->kind != &generalized || operation->request.done)
        return failure(MPI_ERR_REQUEST, "request is not a generalised request that is under way");
    request_finish(&operation->request, MPI_SUCCESS);
    const struct generalized *user = operation->state;
    return user->freed ? operation_destroy(operation) : MPI_SUCCESS;
}

/* Any request */

static int blame(const struct operation *operation, int error)
{
    if (unlikely(error))
        raise_blame(operation->comm);
    return error;
}

static int start(const char *name, MPI_Request request)
{
    struct operation *operation = NULL;
    if (request != REQUEST_SENT)
        TRY(check_operation(name, request, &operation));
    if (!operation || !operation->kind->start)
        return failure(MPI_ERR_REQUEST, "%s is not persistent", name);
    if (operation->active)
        return blame(operation, failure(MPI_ERR_REQUEST, "%s is already active", name));
    TRY(blame(operation, operation->kind->start(operation)));
    operation->active = true;
    return MPI_SUCCESS;
}

int api_start(MPI_Request *request)
{
    return start("request", *request);
}

int api_startall(int count, struct handles *array_of_requests)
{
    TRY(check_array("array_of_requests", array_of_requests, count));
    for (int i = 0; i < count; i++)
        TRY(start("an element of array_of_requests",
                  face_handle_at(HANDLE_REQUEST, array_of_requests, i)));
    return MPI_SUCCESS;
}

int api_cancel(MPI_Request *request)
{
    struct operation *operation;
    if (*request == REQUEST_SENT)
        return MPI_SUCCESS;
    TRY(check_operation("request", *request, &operation));
    if (!operation->kind->cancel)
        return blame(operation, failure(MPI_ERR_REQUEST, "request is not a send or a receive"));
    return operation->active ? operation->kind->cancel(operation) : MPI_SUCCESS;
}

int api_request_free(MPI_Request *request)
{
    struct operation *operation = NULL;
    if (*request != REQUEST_SENT)
        TRY(check_operation("request", *request, &operation));
    *request = MPI_REQUEST_NULL;
    if (!operation)
        return MPI_SUCCESS;
    if (operation->kind != &generalized || operation->request.done)
        return operation_abandon(operation);
    ((struct generalized *)operation->state)->freed = true;
    return MPI_SUCCESS;
}
