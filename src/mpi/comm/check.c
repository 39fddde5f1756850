#include "mpi/comm/check.h"

#include "mpi/comm/info_env.h"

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
    return *group ? MPI_SUCCESS : refuse(name, HANDLE_GROUP, handle, MPI_ERR_GROUP);
}

int check_errhandler(const char *name, MPI_Errhandler handle, struct errhandler **handler)
{
    *handler = errhandler_find(handle);
    return *handler ? MPI_SUCCESS : refuse(name, HANDLE_ERRHANDLER, handle, MPI_ERR_ERRHANDLER);
}

int check_session(const char *name, MPI_Session handle, struct session **session)
{
    *session = handle_find(HANDLE_SESSION, handle);
    return *session ? MPI_SUCCESS : refuse(name, HANDLE_SESSION, handle, MPI_ERR_SESSION);
}

int check_info(const char *name, MPI_Info handle, struct info **info)
{
    *info = handle == MPI_INFO_ENV ? info_env() : handle_find(HANDLE_INFO, handle);
    return *info ? MPI_SUCCESS : refuse(name, HANDLE_INFO, handle, MPI_ERR_INFO);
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
