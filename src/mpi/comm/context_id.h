/* How the members of a new communicator come to one id for its contexts. */
#pragma once

#include "mpi/comm/comm.h"

/* The id of the parent's next child: a hash of the parent's id and a count of its children. It
 * takes no message, so a dup is local. Every member of the parent, in both groups, must take it. */
uint64_t comm_next_id(struct comm *parent);

/* An id that the members of a group, and no others, take together under one tag. It waits for them.
 * The parent may be NULL. */
uint64_t comm_group_id(struct comm *parent, struct roster *group, const char *tag);

/* An id that a sender and a receiver come to with no message: the same for the nth that one takes
 * to send to the other under a tag, and the nth that the other takes to receive from it. */
uint64_t comm_pair_id(struct comm *comm, int rank, int tag, bool sending);
