/* Communicators made from others. Each call is collective over the parent, which may be an
 * intercommunicator, and gives NULL to a process that is left out. */
#pragma once

#include "mpi/comm/comm.h"

/* Copies the topology and the attributes, but no hints. */
int comm_duplicate(struct comm *parent, struct comm **child);

/* A duplicate for a window's or a file's own messages, with no handle and no attributes. It is
 * local. Requests may outlive the owner, which therefore ends with comm_disown. */
struct comm *comm_create_private(struct comm *parent, struct object *owner);
void comm_disown(struct comm *comm);

/* What a process brings to a split. */
struct split_choice {
    uint64_t color;
    int key;
    int joins;
};

int comm_split(struct comm *parent, struct split_choice choice, struct comm **child);

/* The same, but each process first passes everyone's choices, of both groups, to settle. That may
 * change them, so long as the processes of each part still agree on who is in it. */
typedef void split_settler(struct split_choice *choices, int count, void *argument);
int comm_split_settling(struct comm *parent, struct split_choice choice, split_settler *settle,
                        void *argument, struct comm **child);

/* Fails with MPI_ERR_GROUP unless every member of the group is in the parent's local group. */
int comm_check_subset(const struct comm *parent, struct roster *group);

/* Makes the communicator of a subset. */
int comm_restrict(struct comm *parent, struct roster *group, struct comm **child);

/* The same for some members of an intracommunicator, releasing their roster; and for its first. */
struct comm *comm_of_members(struct comm *parent, struct roster *group);
struct comm *comm_first_ranks(struct comm *parent, int count);
