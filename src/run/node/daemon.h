/* The daemon: one on each host of a run. It starts, binds, serves and reaps that host's ranks, and
 * starts further daemons when the head says so. */
#pragma once

#include <sys/types.h>

/* "mpirun --daemon", with the arguments that run/tree/standby.h describes. */
_Noreturn void daemon_main(char *const *arguments);

/* Forks the daemon of the head's own host, before the head has a loop. Adopted is the socket of a
 * program that ran alone, which the daemon shares, or -1. Returns the pid and gives the head's end
 * of the link, or returns -1 with errno set. */
pid_t daemon_fork(int adopted, int *link);
