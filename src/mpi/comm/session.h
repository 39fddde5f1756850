/* What an MPI_Session names, and the process sets that it makes groups from. */
#pragma once

#include "mpi/comm/object.h"
#include "mpi/link/roster.h"

struct session {
    struct object object;
    int thread_level;
    struct send_buffer *send_buffer; /* or NULL */
};

/* Gives the caller a reference to the members of a process set. */
int session_pset(const char *name, struct roster **roster);
