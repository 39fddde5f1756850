/* Groups: rosters that the user has a handle to, and the algebra on them. */
#pragma once

#include "mpi/call/handle.h"
#include "mpi/link/roster.h"

struct group {
    struct roster *roster;
    MPI_Session session; /* the one that it stems from, or NULL */
    MPI_Group handle;
    int holds; /* references besides the handle's */
};

extern struct group group_empty;

/* Takes over the caller's reference to the roster. With no members it gives MPI_GROUP_EMPTY. */
MPI_Group group_create(struct roster *roster, MPI_Session session);
void group_free(struct group *group);
struct group *group_hold(struct group *group);
void group_release(struct group *group);

/* Returns the rank in to of a member of from, or MPI_UNDEFINED. */
int group_translate(const struct roster *from, int rank, struct roster *to);

/* MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL. */
int group_compare(struct roster *a, struct roster *b);

/* Each of these gives the caller a reference to a roster. */
struct roster *group_first(struct roster *from, int count);
struct roster *group_union(struct roster *a, struct roster *b);
struct roster *group_intersection(struct roster *a, struct roster *b);
struct roster *group_difference(struct roster *a, struct roster *b);
