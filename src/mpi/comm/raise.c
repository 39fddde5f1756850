#include "mpi/comm/raise.h"

#include "base/alloc.h"
#include "gen/bodies.h"
#include "mpi/call/codes.h"
#include "mpi/call/library.h"
#include "mpi/comm/check.h"
#include "mpi/progress/lock.h"
#include "mpi/rte/rte.h"

#include <stdio.h>

/* A handler, and the object that it is told about. */
struct recipient {
    struct errhandler *handler;
    enum handle_kind kind;
    void *handle;
};

static _Thread_local struct comm *blamed;

/* MPI 4.0 moved errors that belong to no object from MPI_COMM_WORLD to MPI_COMM_SELF. Programs of
 * both ages work if the world has them until the user gives MPI_COMM_SELF a handler. */
static MPI_Comm default_owner = MPI_COMM_WORLD;

void raise_blame(struct comm *comm)
{
    if (comm && !blamed)
        blamed = comm_hold(comm);
}

/* As in MPICH, whose programs may give the world a handler only after they have duplicated it. */
static struct errhandler *handler_of(const struct comm *comm)
{
    const struct comm *world = handle_find(HANDLE_COMM, MPI_COMM_WORLD);
    return comm->follows_world && world ? world->object.errhandler : comm->object.errhandler;
}

static struct recipient recipient_for(enum handle_kind kind, void *handle)
{
    const struct object *object = blamed ? blamed->owner : NULL;
    if (kind == HANDLE_SESSION || kind == HANDLE_WIN || kind == HANDLE_FILE)
        object = handle_find(kind, handle);
    if (!object && kind == HANDLE_FILE)
        object = &object_file_null;
    if (object)
        return (struct recipient){object->errhandler, object->kind, object->handle};

    struct errhandler *handler = errhandler_find(handle);
    if (kind == HANDLE_ERRHANDLER && handler) {
        bool for_session = handler->serves == HANDLE_SESSION;
        return (struct recipient){handler, for_session ? HANDLE_SESSION : HANDLE_COMM,
                                  for_session ? (void *)MPI_SESSION_NULL : (void *)MPI_COMM_NULL};
    }

    const struct comm *comm = blamed;
    if (!comm && kind == HANDLE_COMM)
        comm = hold_find(HANDLE_COMM, handle); /* another thread may have freed it */
    if (!comm && kind == HANDLE_COMM)
        comm = handle_find(HANDLE_COMM, handle);
    if (!comm)
        comm = handle_find(HANDLE_COMM, default_owner);
    return (struct recipient){comm ? handler_of(comm) : errhandler_initial(), HANDLE_COMM,
                              comm_handle(comm)};
}

static _Noreturn void end_job(const char *call, int error)
{
    enum {
        STATUS_MAX = 125
    }; /* shells give meanings to those above */
    char name[32];
    code_name(error, name, sizeof name);
    char cause[2 * MPI_MAX_ERROR_STRING];
    snprintf(cause, sizeof cause, "%s: %s (%s)", call, failure_text(), name);
    rte_abort(error > 0 && error <= STATUS_MAX ? error : 1, cause);
}

static void remember(const char *call, int error)
{
    char *message = rte_self.size > 0
                        ? xasprintf("rank %d on %s: %s: %s", (int)rte_self.name.rank,
                                    library_host(), call, failure_text())
                        : xasprintf("on %s: %s: %s", library_host(), call, failure_text());
    code_remember(error, message);
    free(message);
}

int raise_error(const char *call, int error, enum handle_kind kind, void *handle)
{
    struct recipient to = recipient_for(kind, handle);
    if (to.handler == &errors_are_fatal || to.handler == &errors_abort)
        end_job(call, error);
    struct errhandler handler = *to.handler; /* it may go with its communicator */
    if (blamed)
        comm_release(blamed);
    blamed = NULL;
    remember(call, error);
    if (!handler.function)
        return face_code_out(error);
    lock_leave();
    int code = handler.call ? handler.call(&handler, to.kind, to.handle, error)
                            : face_call_errhandler(handler.function, to.kind, to.handle, error);
    lock_enter();
    return code;
}

int raise_absent(const char *call)
{
    failure_describe("this is another MPI's extension, which Skiff lacks (try --abi native)");
    lock_enter();
    int code = raise_error(call, MPI_ERR_UNSUPPORTED_OPERATION, HANDLE_UNUSED, NULL);
    lock_leave();
    return code;
}

/* The user's handlers */

/* Hands the user a reference. */
static int give(struct errhandler *handler, MPI_Errhandler *errhandler)
{
    handler->given++;
    *errhandler = handler->handle;
    return MPI_SUCCESS;
}

static const char type_names[HANDLE_KINDS][8] = {
    [HANDLE_COMM] = "Comm",
    [HANDLE_FILE] = "File",
    [HANDLE_SESSION] = "Session",
    [HANDLE_WIN] = "Win",
};

static int create(const char *name, enum handle_kind serves, user_function *function,
                  MPI_Errhandler *errhandler)
{
    if (!function)
        return failure(MPI_ERR_ARG, "%s is NULL", name);
    return give(errhandler_create(serves, function), errhandler);
}

int api_comm_create_errhandler(MPI_Comm_errhandler_function *comm_errhandler_fn,
                               MPI_Errhandler *errhandler)
{
    return create("comm_errhandler_fn", HANDLE_COMM, (user_function *)comm_errhandler_fn,
                  errhandler);
}

int api_file_create_errhandler(MPI_File_errhandler_function *file_errhandler_fn,
                               MPI_Errhandler *errhandler)
{
    return create("file_errhandler_fn", HANDLE_FILE, (user_function *)file_errhandler_fn,
                  errhandler);
}

int api_session_create_errhandler(MPI_Session_errhandler_function *session_errhandler_fn,
                                  MPI_Errhandler *errhandler)
{
    return create("session_errhandler_fn", HANDLE_SESSION, (user_function *)session_errhandler_fn,
                  errhandler);
}

int api_win_create_errhandler(MPI_Win_errhandler_function *win_errhandler_fn,
                              MPI_Errhandler *errhandler)
{
    return create("win_errhandler_fn", HANDLE_WIN, (user_function *)win_errhandler_fn, errhandler);
}

int api_errhandler_free(struct errhandler *errhandler)
{
    if (errhandler->given == 0)
        return errhandler->function ? failure(MPI_ERR_ERRHANDLER, "errhandler has been freed")
                                    : MPI_SUCCESS;
    errhandler->given--;
    errhandler_release(errhandler);
    return MPI_SUCCESS;
}

int api_comm_get_errhandler(struct comm *comm, MPI_Errhandler *errhandler)
{
    return give(errhandler_hold(handler_of(comm)), errhandler);
}

int api_object_get_errhandler(struct object *object, MPI_Errhandler *errhandler)
{
    return give(errhandler_hold(object->errhandler), errhandler);
}

int api_comm_set_errhandler(struct comm *comm, struct errhandler *errhandler)
{
    TRY(check_errhandler_serves("errhandler", errhandler, HANDLE_COMM));
    if (comm->object.handle == MPI_COMM_SELF)
        default_owner = MPI_COMM_SELF;
    comm_set_errhandler(comm, errhandler);
    return MPI_SUCCESS;
}

int api_object_set_errhandler(struct object *object, struct errhandler *errhandler)
{
    TRY(check_errhandler_serves("errhandler", errhandler, object->kind));
    object_set_errhandler(object, errhandler);
    return MPI_SUCCESS;
}

int api_object_call_errhandler(struct object *object, int errorcode)
{
    char call[32];
    snprintf(call, sizeof call, "MPI_%s_call_errhandler", type_names[object->kind]);
    const char *string = code_user_string(errorcode);
    failure_describe("%s", *string ? string : "the program raised an error");
    raise_error(call, errorcode, object->kind, object->handle);
    return MPI_SUCCESS;
}
