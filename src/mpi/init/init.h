/* The library's life. MPI_Init and each session are users of it: the first opens the PML and the
 * last closes it, any number of times. */
#pragma once

#include "mpi/comm/info.h"

/* Adds a user who needs this thread level, for the MPI function of that name. On success the
 * caller, who must not have held the lock, holds it. */
int library_open(const char *call, int thread_level);

/* The caller holds the lock. */
void library_close(void);

bool library_is_open(void);

/* Says why MPI_COMM_WORLD does not exist. */
const char *library_absence(void);

/* The host as the user named it; before the first opening, as it names itself. */
const char *library_host(void);

/* MPI_INFO_ENV. */
struct info *library_environment(void);

/* The name of a thread level, such as "MPI_THREAD_SINGLE"; and the reverse, or MPI_UNDEFINED. */
const char *thread_level_name(int level);
int thread_level_named(const char *name);
