/* The sender's half of the protocols. Private to pml/. */
#pragma once

#include "mpi/pml/flow.h"

/* Registers the frames that a sender hears. */
void send_open(void);

/* Sends some of what waits for room, and returns whether anything left. */
bool send_resume(struct peer *peer);

/* Ends the sends to a peer that has gone, but for those whose rendezvous had matched. */
void send_end_unmatched(struct flow *flow);

/* See pml_cancel. */
void send_cancel(struct request *request);
