/* What an MPI_Session names, and the process sets that it makes groups from. */
#pragma once

#include "mpi/comm/errhandler.h"
#include "mpi/link/roster.h"

struct session {
    MPI_Session handle;
    int thread_level;
    struct errhandler *errhandler;
    struct send_buffer *send_buffer; /* or NULL */
};

/* Gives the caller a reference to the members of a process set. */
int session_pset(const char *name, struct roster **roster);
