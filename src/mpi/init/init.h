/* The library's life. MPI_Init and each session are users of it: the first opens the PML and the
 * last closes it, any number of times. */
#pragma once

/* Adds a user who needs this thread level, for the MPI function of that name. On success the
 * caller, who must not have held the lock, holds it. */
int library_open(const char *call, int thread_level);

/* The caller holds the lock. */
void library_close(void);
