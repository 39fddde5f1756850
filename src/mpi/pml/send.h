/* The sender's half of the protocols. Private to pml/. */
#pragma once

#include "mpi/link/peer.h"

/* Registers the frames that a sender hears. */
void send_open(void);

/* Sends some of what waits for room, and returns whether anything left. */
bool send_resume(struct peer *peer);
