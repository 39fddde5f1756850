#include "mpi/call/check.h"

#include "mpi/call/library.h"

static const struct {
    char noun[16];
    char null_name[24];
    void *null;
} kinds[HANDLE_KINDS] = {
    [HANDLE_COMM] = {"a communicator", "MPI_COMM_NULL", MPI_COMM_NULL},
    [HANDLE_DATATYPE] = {"a datatype", "MPI_DATATYPE_NULL", MPI_DATATYPE_NULL},
    [HANDLE_ERRHANDLER] = {"a handler", "MPI_ERRHANDLER_NULL", MPI_ERRHANDLER_NULL},
    [HANDLE_FILE] = {"a file", "MPI_FILE_NULL", MPI_FILE_NULL},
    [HANDLE_GROUP] = {"a group", "MPI_GROUP_NULL", MPI_GROUP_NULL},
    [HANDLE_INFO] = {"an info", "MPI_INFO_NULL", MPI_INFO_NULL},
    [HANDLE_MESSAGE] = {"a message", "MPI_MESSAGE_NULL", MPI_MESSAGE_NULL},
    [HANDLE_OP] = {"an operator", "MPI_OP_NULL", MPI_OP_NULL},
    [HANDLE_REQUEST] = {"a request", "MPI_REQUEST_NULL", MPI_REQUEST_NULL},
    [HANDLE_SESSION] = {"a session", "MPI_SESSION_NULL", MPI_SESSION_NULL},
    [HANDLE_WIN] = {"a window", "MPI_WIN_NULL", MPI_WIN_NULL},
};

const char *handle_noun(enum handle_kind kind)
{
    return kinds[kind].noun;
}

void describe_bad_handle(const char *name, enum handle_kind kind, const void *handle)
{
    bool needs_library = kind == HANDLE_COMM || kind == HANDLE_REQUEST || kind == HANDLE_MESSAGE;
    bool needs_world = kind == HANDLE_COMM && (handle == MPI_COMM_WORLD || handle == MPI_COMM_SELF);
    if (handle == kinds[kind].null)
        failure_describe("%s is %s", name, kinds[kind].null_name);
    else if (needs_world || (needs_library && !library_is_open()))
        failure_describe("%s cannot be used: %s", name, library_absence());
    else
        failure_describe("%s is not %s, or has been freed", name, kinds[kind].noun);
}

int check_initialized(void)
{
    return library_is_open() ? MPI_SUCCESS : failure(MPI_ERR_OTHER, "%s", library_absence());
}
