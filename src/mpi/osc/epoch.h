/* The rules of epochs, for the calls that are made inside them. epoch.c has the calls that begin
 * and end them. */
#pragma once

#include "mpi/osc/win.h"

SLOW_PATH void describe_bad_target(const char *name, int rank, const struct win *win);

/* MPI_PROC_NULL passes. */
static inline int check_target(const char *name, int rank, const struct win *win)
{
    if (likely((unsigned)rank < (unsigned)win->comm->size) || rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    describe_bad_target(name, rank, win);
    return MPI_ERR_RANK;
}

/* Fails unless an access epoch is open to the rank. */
int epoch_admit(struct win *win, int rank);

/* Whether that is known without a closer look. */
static inline bool epoch_is_known_open(const struct win *win, int rank)
{
    return win->epochs.known_open == MPI_ANY_SOURCE || win->epochs.known_open == rank;
}

/* Gives a target that is no neighbour, ready for an access. MPI_Win_lock_all locks it only now. */
int epoch_reach(struct win *win, int rank, struct target **target);

/* Takes a window. Ends the access epochs that a program has left open as it finalizes, for which
 * others may wait. */
void epochs_abandon(void *argument);

/* Fails if any epoch is open. */
int epoch_check_none(const struct win *win);
