#include "mpi/comm/group.h"

#include "base/alloc.h"

/* Its first reference is never released. */
static struct roster nobody = {.references = 1, .rank = MPI_UNDEFINED};

struct group group_empty = {.roster = &nobody, .handle = MPI_GROUP_EMPTY};

MPI_Group group_create(struct roster *roster, MPI_Session session)
{
    if (roster->size == 0) {
        roster_release(roster);
        return MPI_GROUP_EMPTY;
    }
    struct group *group = xmalloc(sizeof *group);
    *group = (struct group){roster, session, .handle = handle_add(HANDLE_GROUP, group)};
    return group->handle;
}

void group_free(struct group *group)
{
    if (group == &group_empty)
        return;
    handle_remove(group->handle);
    group_release(group);
}

struct group *group_hold(struct group *group)
{
    group->holds++;
    return group;
}

void group_release(struct group *group)
{
    if (group->holds-- > 0)
        return;
    roster_release(group->roster);
    free(group);
}

int group_translate(const struct roster *from, int rank, struct roster *to)
{
    return roster_rank_of(to, roster_name(from, rank));
}

int group_compare(struct roster *a, struct roster *b)
{
    if (a == b)
        return MPI_IDENT;
    if (a->size != b->size)
        return MPI_UNEQUAL;
    int result = MPI_IDENT;
    for (int rank = 0; rank < a->size; rank++) {
        if (name_equal(roster_name(a, rank), roster_name(b, rank)))
            continue;
        if (group_translate(a, rank, b) == MPI_UNDEFINED)
            return MPI_UNEQUAL;
        result = MPI_SIMILAR;
    }
    return result;
}

/* Appends the members of from that are in other, or those that are not. */
static struct roster *filter(struct roster *result, const struct roster *from, struct roster *other,
                             bool shared)
{
    for (int rank = 0; rank < from->size; rank++)
        if ((group_translate(from, rank, other) != MPI_UNDEFINED) == shared)
            roster_append(result, from, rank);
    return result;
}

struct roster *group_first(struct roster *from, int count)
{
    struct roster *first = roster_create();
    for (int rank = 0; rank < count; rank++)
        roster_append(first, from, rank);
    return first;
}

struct roster *group_union(struct roster *a, struct roster *b)
{
    return filter(group_first(a, a->size), b, a, false);
}

struct roster *group_intersection(struct roster *a, struct roster *b)
{
    return filter(roster_create(), a, b, true);
}

struct roster *group_difference(struct roster *a, struct roster *b)
{
    return filter(roster_create(), a, b, false);
}
