#include "mpi/comm/construct.h"

#include "base/alloc.h"
#include "mpi/call/attribute.h"
#include "mpi/comm/context_id.h"
#include "mpi/comm/group.h"

int comm_duplicate(struct comm *parent, struct comm **child)
{
    struct comm *copy = comm_create(comm_next_id(parent), parent->group, parent->remote, parent);
    copy->topology = topology_hold(parent->topology);
    int error =
        attributes_copy(parent->attributes, parent->handle, &copy->attributes, copy->handle);
    if (error)
        comm_discard(copy);
    *child = error ? NULL : copy;
    return error;
}

static int by_key_then_rank(const void *left, const void *right, void *context)
{
    const struct split_choice *choices = context;
    int a = *(const int *)left;
    int b = *(const int *)right;
    if (choices[a].key != choices[b].key)
        return choices[a].key < choices[b].key ? -1 : 1;
    return a - b;
}

/* Learns what the members of a roster chose, and gives those who share our color, in order. */
static int gather_part(struct coll *coll, struct roster *members, struct split_choice mine,
                       struct roster **part)
{
    struct split_choice *choices = xcalloc(members->size, sizeof *choices);
    int error = coll_allgather(coll, &mine, sizeof mine, choices, NULL);
    int *ranks = xcalloc(members->size, sizeof *ranks);
    int count = 0;
    for (int rank = 0; rank < members->size && mine.joins && !error; rank++)
        if (choices[rank].joins && choices[rank].color == mine.color)
            ranks[count++] = rank;
    qsort_r(ranks, count, sizeof *ranks, by_key_then_rank, choices);
    *part = roster_create_empty();
    for (int i = 0; i < count; i++)
        roster_append(*part, members, ranks[i]);
    free(ranks);
    free(choices);
    return error;
}

int comm_split(struct comm *parent, struct split_choice choice, struct comm **child)
{
    uint64_t id = comm_next_id(parent);
    struct roster *group = NULL;
    struct roster *remote = NULL;
    int error = gather_part(coll_local(&parent->coll), parent->group, choice, &group);
    if (parent->remote) {
        /* The other group waits for this, even if ours has failed. */
        int remote_error = gather_part(&parent->coll, parent->remote, choice, &remote);
        error = error ? error : remote_error;
    }
    bool whole = !error && group->size > 0 && (!remote || remote->size > 0);
    *child = whole ? comm_create(id, group, remote, parent) : NULL;
    roster_release(group);
    if (remote)
        roster_release(remote);
    return error;
}

int comm_check_subset(const struct comm *parent, struct roster *group)
{
    for (int rank = 0; rank < group->size; rank++)
        if (group_translate(group, rank, parent->group) == MPI_UNDEFINED)
            return failure(MPI_ERR_GROUP, "rank %d of group is not in the communicator", rank);
    return MPI_SUCCESS;
}

int comm_restrict(struct comm *parent, struct roster *group, struct comm **child)
{
    bool joins = group->rank != MPI_UNDEFINED;
    if (parent->remote)
        return comm_split(parent, (struct split_choice){.key = group->rank, .joins = joins}, child);
    uint64_t id = comm_next_id(parent);
    *child = joins ? comm_create(id, group, NULL, parent) : NULL;
    return MPI_SUCCESS;
}

struct comm *comm_of_members(struct comm *parent, struct roster *group)
{
    struct comm *child = NULL;
    comm_restrict(parent, group, &child);
    roster_release(group);
    return child;
}

struct comm *comm_first_ranks(struct comm *parent, int count)
{
    return comm_of_members(parent, group_first(parent->group, count));
}
