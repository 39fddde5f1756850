/* A rank's connection to a Skiff daemon: the one that started it, or one adopted later in order to
 * spawn, whatever the rank's source. Private to rte/. */
#pragma once

#include "mpi/rte/rte.h"

int daemon_adopt(void);
bool daemon_connected(void);

/* Starts a message in the buffer that it returns; daemon_send sends it. With no daemon, it goes
 * nowhere. */
struct buffer *daemon_begin(enum rank_message type);
void daemon_send(void);
