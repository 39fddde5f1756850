/* Groups: rosters that the user has a handle to, and the algebra on them. */
#pragma once

#include "base/map.h"
#include "mpi/call/handle.h"
#include "mpi/link/roster.h"

struct group {
    struct roster *roster;
    MPI_Session session; /* the one that it stems from, or NULL */
    MPI_Group handle;
    struct map places; /* of the members, by name; made on first use */
};

extern struct group group_empty;

/* Takes over the caller's reference to the roster. With no members it gives MPI_GROUP_EMPTY. */
MPI_Group group_create(struct roster *roster, MPI_Session session);
void group_free(struct group *group);

/* Returns MPI_UNDEFINED if the process is not a member. */
int group_rank_of(struct group *group, struct name name);

/* Returns, for each member of from, its rank in to or else MPI_UNDEFINED. The caller frees it. */
int *group_locate(struct roster *from, struct roster *to);

/* MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL. */
int group_compare(struct roster *a, struct roster *b);

/* Each of these gives the caller a reference to a roster. */
struct roster *group_select(struct roster *from, int count, const int *ranks);
struct roster *group_union(struct roster *a, struct roster *b);
struct roster *group_intersection(struct roster *a, struct roster *b);
struct roster *group_difference(struct roster *a, struct roster *b);
