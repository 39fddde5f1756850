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
    *group = (struct group){roster, session, handle_add(HANDLE_GROUP, group), {0}};
    return group->handle;
}

void group_free(struct group *group)
{
    if (group == &group_empty)
        return;
    handle_remove(group->handle);
    roster_release(group->roster);
    map_clear(&group->places, NULL);
    free(group);
}

/* A map's values cannot be 0, so it holds the address of each member's place in the roster. */
static void index_members(struct map *places, struct roster *roster)
{
    for (int rank = 0; rank < roster->size; rank++) {
        struct name name = roster_name(roster, rank);
        map_put(places, &name, sizeof name, &roster->peers[rank]);
    }
}

static int rank_in(const struct map *places, struct roster *roster, struct name name)
{
    struct peer **place = map_get(places, &name, sizeof name);
    return place ? (int)(place - roster->peers) : MPI_UNDEFINED;
}

int group_rank_of(struct group *group, struct name name)
{
    if (group->places.count == 0)
        index_members(&group->places, group->roster);
    return rank_in(&group->places, group->roster, name);
}

int *group_locate(struct roster *from, struct roster *to)
{
    struct map places = {0};
    index_members(&places, to);
    int *ranks = xcalloc(from->size + 1, sizeof *ranks);
    for (int rank = 0; rank < from->size; rank++)
        ranks[rank] = rank_in(&places, to, roster_name(from, rank));
    map_clear(&places, NULL);
    return ranks;
}

int group_compare(struct roster *a, struct roster *b)
{
    if (a == b)
        return MPI_IDENT;
    if (a->size != b->size)
        return MPI_UNEQUAL;
    int *ranks = group_locate(a, b);
    int result = MPI_IDENT;
    for (int rank = 0; rank < a->size && result != MPI_UNEQUAL; rank++)
        if (ranks[rank] != rank)
            result = ranks[rank] == MPI_UNDEFINED ? MPI_UNEQUAL : MPI_SIMILAR;
    free(ranks);
    return result;
}

/* Frees the array. */
static struct roster *roster_from(int count, struct peer **peers)
{
    struct roster *roster = count > 0 ? roster_create(count, peers) : roster_hold(&nobody);
    free(peers);
    return roster;
}

static struct peer **peers_allocate(int count)
{
    return xcalloc(count + 1, sizeof(struct peer *));
}

struct roster *group_select(struct roster *from, int count, const int *ranks)
{
    struct peer **peers = peers_allocate(count);
    for (int i = 0; i < count; i++)
        peers[i] = roster_peer(from, ranks[i]);
    return roster_from(count, peers);
}

/* Writes the members of from that are in other, or those that are not. Returns how many. */
static int filter(struct roster *from, struct roster *other, bool shared, struct peer **peers)
{
    int *ranks = group_locate(from, other);
    int count = 0;
    for (int rank = 0; rank < from->size; rank++)
        if ((ranks[rank] != MPI_UNDEFINED) == shared)
            peers[count++] = roster_peer(from, rank);
    free(ranks);
    return count;
}

struct roster *group_union(struct roster *a, struct roster *b)
{
    struct peer **peers = peers_allocate(a->size + b->size);
    for (int rank = 0; rank < a->size; rank++)
        peers[rank] = roster_peer(a, rank);
    return roster_from(a->size + filter(b, a, false, peers + a->size), peers);
}

struct roster *group_intersection(struct roster *a, struct roster *b)
{
    struct peer **peers = peers_allocate(a->size);
    return roster_from(filter(a, b, true, peers), peers);
}

struct roster *group_difference(struct roster *a, struct roster *b)
{
    struct peer **peers = peers_allocate(a->size);
    return roster_from(filter(a, b, false, peers), peers);
}
