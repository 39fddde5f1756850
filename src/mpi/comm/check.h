/* Checks of communicators, their ranks, and the objects that go with them, in the manner of
 * call/check.h. */
#pragma once

#include "mpi/call/check.h"
#include "mpi/call/hold.h"
#include "mpi/comm/comm.h"
#include "mpi/comm/group.h"
#include "mpi/comm/session.h"

struct file;
struct win;

OUT_OF_LINE void hold_comm_for_call(struct comm *comm);
SLOW_PATH void describe_bad_rank(const char *name, int rank, const struct comm *comm);

static inline int check_peer(const char *name, int rank, const struct comm *comm)
{
    if (likely((unsigned)rank < (unsigned)comm->peer_count))
        return MPI_SUCCESS;
    describe_bad_rank(name, rank, comm);
    return MPI_ERR_RANK;
}

static inline int check_destination(const char *name, int rank, const struct comm *comm)
{
    return unlikely(rank == MPI_PROC_NULL) ? MPI_SUCCESS : check_peer(name, rank, comm);
}

static inline int check_source(const char *name, int rank, const struct comm *comm)
{
    return rank == MPI_ANY_SOURCE ? MPI_SUCCESS : check_destination(name, rank, comm);
}

static inline int check_root(const char *name, int root, const struct comm *comm)
{
    if (unlikely(root < 0) && comm->remote && (root == MPI_ROOT || root == MPI_PROC_NULL))
        return MPI_SUCCESS;
    return check_peer(name, root, comm) ? MPI_ERR_ROOT : MPI_SUCCESS;
}

static inline int check_comm(const char *name, MPI_Comm handle, struct comm **comm)
{
    if (unlikely(!handle_is(HANDLE_COMM, handle))) {
        describe_bad_handle(name, HANDLE_COMM, handle);
        return MPI_ERR_COMM;
    }
    *comm = handle_slot(handle)->object;
    if (unlikely(lock_multiple))
        hold_comm_for_call(*comm);
    return MPI_SUCCESS;
}

/* Freeing a window or a file is collective, and may not overlap its use, so neither is held. */
static inline int check_win(const char *name, MPI_Win handle, struct win **win)
{
    if (unlikely(!handle_is(HANDLE_WIN, handle))) {
        describe_bad_handle(name, HANDLE_WIN, handle);
        return MPI_ERR_WIN;
    }
    *win = handle_slot(handle)->object;
    return MPI_SUCCESS;
}

/* The header of a communicator, session, window or file, or of MPI_FILE_NULL. */
int check_object(const char *name, enum handle_kind kind, void *handle, struct object **object);

int check_intracomm(const char *name, MPI_Comm handle, struct comm **comm);
int check_intercomm(const char *name, MPI_Comm handle, struct comm **comm);
int check_group(const char *name, MPI_Group handle, struct group **group);
int check_errhandler(const char *name, MPI_Errhandler handle, struct errhandler **handler);
int check_session(const char *name, MPI_Session handle, struct session **session);
int check_info(const char *name, MPI_Info handle, struct info **info);

/* As check_info, but MPI_INFO_NULL gives NULL. */
int check_hints(const char *name, MPI_Info handle, struct info **info);

/* Fails unless the handler can serve that kind of object. */
int check_errhandler_serves(const char *name, const struct errhandler *handler,
                            enum handle_kind kind);

/* Fails unless the communicator has a topology of this kind. */
int check_topology(const struct comm *comm, int kind);
