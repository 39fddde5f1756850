/* A process that a fault is about to kill writes out its stdout and tells where it was. It then
 * dies of the same signal, so its status and its core file are as they would have been.
 *
 * Only signals that nobody else handles are taken. Under a daemon that happens as the library is
 * loaded, so a crash before MPI_Init is explained too. */
#pragma once

/* Starts watching, if it has not. The stack goes to the daemon at that socket, or with NULL to
 * stderr. The calling thread gets a spare stack, on which its own can be seen to have overflowed.
 */
void crash_watch(const char *daemon_socket);
