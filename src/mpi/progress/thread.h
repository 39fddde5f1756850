/* The progress thread, which drives the engine while the program is outside MPI.
 *
 * It sleeps until the watchdog says that the program has stayed away. It then arms everything, and
 * wakes only for traffic until the program's next call. It shares the program's CPU, so it never
 * spins or yields. It runs none of the program's code, and takes none of its signals. */
#pragma once

/* Readies the lock, and starts the thread unless it is turned off. A process that cannot have the
 * thread says so, and goes without. */
int progress_open(void);

/* Ends the thread. */
void progress_close(void);
