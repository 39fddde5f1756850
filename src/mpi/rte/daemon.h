/* A rank's connection to a Skiff daemon: the one that started it, or one adopted later in order to
 * spawn, whatever the rank's source. Private to rte/. */
#pragma once

#include "mpi/rte/rte.h"

int daemon_adopt(void);
bool daemon_connected(void);

/* Whether the daemon has refused this process as a rank's offspring, which is to run alone. */
bool daemon_sent_away(void);

/* Tells an adopted mpirun, if there is one, that this process is exiting, and waits until it has
 * written what the children printed. */
void daemon_leave_adopted(void);

/* Starts a message in the buffer that it returns; daemon_send sends it. With no daemon, it goes
 * nowhere. */
struct buffer *daemon_begin(enum rank_message type);
void daemon_send(void);
