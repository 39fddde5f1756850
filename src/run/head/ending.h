/* How a run ends: its jobs, then its daemons, then its output, and then mpirun exits. */
#pragma once

#include <stdbool.h>

/* Ends every job with the signal, and makes this the exit status. Only the first call counts. */
void ending_begin(int status, int signal);

/* The user has sent a signal that ends the run. A second one is less patient. */
void ending_interrupt(int signal, bool typed);

/* Sets the exit status, unless it is a failure already. */
void ending_set_status(int status);

/* The first is for when a job has gone, and the second for when all output has been written. */
void ending_check_jobs(void);
void ending_exit_if_done(void);
