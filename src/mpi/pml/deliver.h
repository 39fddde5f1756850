/* What each frame of a message does when it arrives. Private to pml/. */
#pragma once

#include "mpi/btl/btl.h"

/* Registers the frames that a receiver hears. */
void deliver_open(void);

/* Takes in an eager message, and passes any other frame to its handler. */
void deliver_frame(struct channel *channel, const struct frame *frame, const void *payload);
