/* A channel between two members of the segment, which needs no setting up and no descriptor.
 *
 * Each direction starts at home: in a small ring that the receiver looks at when the sender's bit
 * is set in its mailbox, with larger payloads in the sender's pool. A sender that is busy moves the
 * direction to one of its large rings, which the receiver polls as it would a pair's. */
#pragma once

#include "mpi/btl/btl.h"

/* The mailbox's poller stands for the channel while frames come at home. */
struct channel *local_create(int member, struct poller *mailbox_poller);

/* Returns the channel with a member, or NULL. */
struct channel *local_find(int member);

/* Attends to a channel whose member has signalled. */
void local_attend(struct channel *channel);
