#include "mpi/comm/check.h"

#include "mpi/comm/info_env.h"

static void release_comm(void *comm)
{
    comm_release(comm);
}

static void release_group(void *group)
{
    group_release(group);
}

static void release_errhandler(void *handler)
{
    errhandler_release(handler);
}

static void release_info(void *info)
{
    info_release(info);
}

void hold_comm_for_call(struct comm *comm)
{
    hold_for_call(HANDLE_COMM, comm_handle(comm), comm_hold(comm), release_comm);
}

void describe_bad_rank(const char *name, int rank, const struct comm *comm)
{
    failure_describe("%s is %d, but the %s has ranks 0 to %d", name, rank,
                     comm->remote ? "remote group" : "communicator", comm->peer_count - 1);
}

int check_intracomm(const char *name, MPI_Comm handle, struct comm **comm)
{
    TRY(check_comm(name, handle, comm));
    if ((*comm)->remote)
        return failure(MPI_ERR_COMM, "%s must not be an intercommunicator", name);
    return MPI_SUCCESS;
}

int check_intercomm(const char *name, MPI_Comm handle, struct comm **comm)
{
    TRY(check_comm(name, handle, comm));
    if (!(*comm)->remote)
        return failure(MPI_ERR_COMM, "%s must be an intercommunicator", name);
    return MPI_SUCCESS;
}

static int refuse(const char *name, enum handle_kind kind, const void *handle, int class)
{
    describe_bad_handle(name, kind, handle);
    return class;
}

int check_group(const char *name, MPI_Group handle, struct group **group)
{
    *group = handle == MPI_GROUP_EMPTY ? &group_empty : handle_find(HANDLE_GROUP, handle);
    if (!*group)
        return refuse(name, HANDLE_GROUP, handle, MPI_ERR_GROUP);
    if (lock_multiple)
        hold_for_call(HANDLE_GROUP, handle, group_hold(*group), release_group);
    return MPI_SUCCESS;
}

int check_errhandler(const char *name, MPI_Errhandler handle, struct errhandler **handler)
{
    *handler = errhandler_find(handle);
    if (!*handler)
        return refuse(name, HANDLE_ERRHANDLER, handle, MPI_ERR_ERRHANDLER);
    if (lock_multiple)
        hold_for_call(HANDLE_ERRHANDLER, handle, errhandler_hold(*handler), release_errhandler);
    return MPI_SUCCESS;
}

int check_session(const char *name, MPI_Session handle, struct session **session)
{
    *session = handle_find(HANDLE_SESSION, handle);
    return *session ? MPI_SUCCESS : refuse(name, HANDLE_SESSION, handle, MPI_ERR_SESSION);
}

int check_object(const char *name, enum handle_kind kind, void *handle, struct object **object)
{
    static const int classes[HANDLE_KINDS] = {
        [HANDLE_COMM] = MPI_ERR_COMM,
        [HANDLE_FILE] = MPI_ERR_FILE,
        [HANDLE_SESSION] = MPI_ERR_SESSION,
        [HANDLE_WIN] = MPI_ERR_WIN,
    };
    bool is_file_null = kind == HANDLE_FILE && handle == MPI_FILE_NULL;
    *object = is_file_null ? &object_file_null : handle_find(kind, handle);
    return *object ? MPI_SUCCESS : refuse(name, kind, handle, classes[kind]);
}

int check_info(const char *name, MPI_Info handle, struct info **info)
{
    *info = handle == MPI_INFO_ENV ? info_env() : handle_find(HANDLE_INFO, handle);
    if (!*info)
        return refuse(name, HANDLE_INFO, handle, MPI_ERR_INFO);
    if (lock_multiple)
        hold_for_call(HANDLE_INFO, handle, info_hold(*info), release_info);
    return MPI_SUCCESS;
}

int check_hints(const char *name, MPI_Info handle, struct info **info)
{
    *info = NULL;
    return handle == MPI_INFO_NULL ? MPI_SUCCESS : check_info(name, handle, info);
}

int check_errhandler_serves(const char *name, const struct errhandler *handler,
                            enum handle_kind kind)
{
    if (handler->serves != HANDLE_UNUSED && handler->serves != kind)
        return failure(MPI_ERR_ERRHANDLER, "%s was made for %s, not for %s", name,
                       handle_noun(handler->serves), handle_noun(kind));
    return MPI_SUCCESS;
}

int check_topology(const struct comm *comm, int kind)
{
    if (comm->topology && comm->topology->kind == kind)
        return MPI_SUCCESS;
    const char *graph = kind == MPI_GRAPH ? "graph" : "distributed graph";
    return failure(MPI_ERR_TOPOLOGY, "comm has no %s topology",
                   kind == MPI_CART ? "Cartesian" : graph);
}
