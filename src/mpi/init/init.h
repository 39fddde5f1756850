/* The library's life. MPI_Init and each session are users of it: the first opens the PML and the
 * last closes it, any number of times. */
#pragma once

/* Adds a user who needs this thread level. */
int library_open(int thread_level);

void library_close(void);
