#include "mpi/request/operation.h"

#include "base/alloc.h"
#include "mpi/call/check.h"

static struct operation *spares;

/* An operation's slot is never given up, only hidden. */
static void show_handle(const struct operation *operation, bool shown)
{
    handle_slot(operation->handle)->kind = shown ? HANDLE_REQUEST : HANDLE_UNUSED;
}

static void reap(struct task *task)
{
    operation_destroy(container_of(task, struct operation, reaper));
}

static OUT_OF_LINE struct operation *allocate(void)
{
    struct operation *operation = xcalloc(1, sizeof *operation);
    operation->handle = handle_add(HANDLE_REQUEST, operation);
    operation->reaper.run = reap;
    list_init(&operation->reaper.link);
    return operation;
}

struct operation *operation_create(const struct operation_kind *kind, struct comm *comm,
                                   void *state)
{
    struct operation *operation = likely(spares) ? spares : allocate();
    spares = operation->next_spare;
    show_handle(operation, true);
    operation->kind = kind;
    operation->comm = comm ? comm_hold(comm) : NULL;
    operation->state = state;
    operation->active = !kind->start;
    return operation;
}

int operation_result(struct operation *operation)
{
    if (unlikely(operation->kind->result))
        return operation->kind->result(operation);
    if (likely(operation->request.status.error == MPI_SUCCESS))
        return MPI_SUCCESS;
    return request_result(&operation->request);
}

int operation_destroy(struct operation *operation)
{
    show_handle(operation, false);
    int error = operation->kind->release ? operation->kind->release(operation) : MPI_SUCCESS;
    if (operation->comm)
        comm_release(operation->comm);
    operation->next_spare = spares;
    spares = operation;
    return error;
}

static void reap_later(struct request *request)
{
    progress_defer(&container_of(request, struct operation, request)->reaper);
}

int operation_abandon(struct operation *operation)
{
    if (!operation->active || operation->request.done)
        return operation_destroy(operation);
    show_handle(operation, false);
    operation->request.on_done = reap_later;
    return MPI_SUCCESS;
}

void request_finish_as(struct request *request, const struct status *status)
{
    request_start(request);
    request_finish(request, MPI_SUCCESS);
    request->status = *status;
}

int check_operation(const char *name, MPI_Request handle, struct operation **operation)
{
    if (unlikely(!handle_is(HANDLE_REQUEST, handle))) {
        describe_bad_handle(name, HANDLE_REQUEST, handle);
        return MPI_ERR_REQUEST;
    }
    *operation = handle_slot(handle)->object;
    return MPI_SUCCESS;
}

/* The PML may still point to it, so its memory stays. */
static void hide(void *operation)
{
    show_handle(operation, false);
}

void operations_close(void)
{
    handle_visit(HANDLE_REQUEST, hide);
    while (spares) {
        struct operation *operation = spares;
        spares = operation->next_spare;
        handle_remove(operation->handle);
        free(operation);
    }
}
