#include "mpi/comm/construct.h"

#include "base/alloc.h"
#include "mpi/call/attribute.h"
#include "mpi/comm/context_id.h"
#include "mpi/comm/group.h"

int comm_duplicate(struct comm *parent, struct comm **child)
{
    struct comm *copy = comm_create(comm_next_id(parent), parent->group, parent->remote, parent);
    copy->topology = topology_hold(parent->topology);
    int error = attributes_copy(parent->object.attributes, parent->object.handle,
                                &copy->object.attributes, copy->object.handle);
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

/* Gives the members who share our color, in order. */
static struct roster *part_of(const struct roster *members, struct split_choice *choices,
                              struct split_choice mine)
{
    int *ranks = xcalloc(members->size, sizeof *ranks);
    int count = 0;
    for (int rank = 0; rank < members->size && mine.joins; rank++)
        if (choices[rank].joins && choices[rank].color == mine.color)
            ranks[count++] = rank;
    qsort_r(ranks, count, sizeof *ranks, by_key_then_rank, choices);
    struct roster *part = roster_create();
    for (int i = 0; i < count; i++)
        roster_append(part, members, ranks[i]);
    free(ranks);
    return part;
}

/* The choices are the local group's, and then any remote one's. */
static struct comm *create_part(struct comm *parent, uint64_t id, struct split_choice *choices)
{
    struct split_choice mine = choices[parent->rank];
    struct roster *group = part_of(parent->group, choices, mine);
    struct roster *remote =
        parent->remote ? part_of(parent->remote, choices + parent->size, mine) : NULL;
    bool whole = group->size > 0 && (!remote || remote->size > 0);
    struct comm *child = whole ? comm_create(id, group, remote, parent) : NULL;
    roster_release(group);
    if (remote)
        roster_release(remote);
    return child;
}

int comm_split_settling(struct comm *parent, struct split_choice choice, split_settler *settle,
                        void *argument, struct comm **child)
{
    uint64_t id = comm_next_id(parent);
    int count = parent->size + (parent->remote ? parent->remote->size : 0);
    struct split_choice *choices = xcalloc(count, sizeof *choices);
    int error = coll_allgather(coll_local(&parent->coll), &choice, sizeof choice, choices, NULL);
    if (parent->remote) {
        /* The other group waits for this, even if ours has failed. */
        int remote_error =
            coll_allgather(&parent->coll, &choice, sizeof choice, choices + parent->size, NULL);
        error = error ? error : remote_error;
    }
    if (!error && settle)
        settle(choices, count, argument);
    *child = error ? NULL : create_part(parent, id, choices);
    free(choices);
    return error;
}

int comm_split(struct comm *parent, struct split_choice choice, struct comm **child)
{
    return comm_split_settling(parent, choice, NULL, NULL, child);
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

struct comm *comm_create_private(struct comm *parent, struct object *owner)
{
    struct comm *comm = comm_create(comm_next_id(parent), parent->group, NULL, parent);
    object_retire(&comm->object, MPI_COMM_NULL);
    comm->owner = owner;
    return comm;
}

void comm_disown(struct comm *comm)
{
    comm->owner = NULL;
    comm_release(comm);
}
