/* The calls on groups. */
#include "base/alloc.h"
#include "gen/bodies.h"
#include "mpi/comm/check.h"

#include <limits.h>

/* Distinct ranks of a group, in the order in which the user named them. */
struct selection {
    struct group *group;
    struct roster *members;
    uint8_t *chosen; /* a bit for each rank */
};

static int check_member(const char *name, int index, int64_t rank, const struct group *group)
{
    if (rank < 0 || rank >= group->roster->size)
        return failure(MPI_ERR_RANK, "%s[%d] names rank %lld, but the group has %d members", name,
                       index, (long long)rank, group->roster->size);
    return MPI_SUCCESS;
}

static struct selection selection_begin(struct group *group)
{
    return (struct selection){
        .group = group,
        .members = roster_create(),
        .chosen = xcalloc(group->roster->size / CHAR_BIT + 1, 1),
    };
}

static bool is_chosen(const struct selection *selection, int64_t rank)
{
    return selection->chosen[rank / CHAR_BIT] >> rank % CHAR_BIT & 1;
}

static int choose(struct selection *selection, const char *name, int index, int64_t rank)
{
    TRY(check_member(name, index, rank, selection->group));
    if (is_chosen(selection, rank))
        return failure(MPI_ERR_RANK, "%s[%d] names rank %d again", name, index, (int)rank);
    selection->chosen[rank / CHAR_BIT] |= 1 << rank % CHAR_BIT;
    roster_append(selection->members, selection->group->roster, (int)rank);
    return MPI_SUCCESS;
}

static int choose_listed(struct selection *selection, int count, const int *ranks)
{
    TRY(check_array("ranks", ranks, count));
    for (int i = 0; i < count; i++)
        TRY(choose(selection, "ranks", i, ranks[i]));
    return MPI_SUCCESS;
}

static int choose_ranges(struct selection *selection, int count, int ranges[][3])
{
    TRY(check_array("ranges", ranges, count));
    for (int i = 0; i < count; i++) {
        int first = ranges[i][0];
        int last = ranges[i][1];
        int stride = ranges[i][2];
        if (stride == 0 || (stride > 0 ? first > last : first < last))
            return failure(MPI_ERR_ARG, "ranges[%d] cannot go from %d to %d in steps of %d", i,
                           first, last, stride);
        for (int64_t rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride)
            TRY(choose(selection, "ranges", i, rank));
    }
    return MPI_SUCCESS;
}

static void invert(struct selection *selection)
{
    roster_release(selection->members);
    selection->members = roster_create();
    for (int rank = 0; rank < selection->group->roster->size; rank++)
        if (!is_chosen(selection, rank))
            roster_append(selection->members, selection->group->roster, rank);
}

/* Makes the group, unless choosing failed, and frees the selection. */
static int selection_end(struct selection *selection, int error, MPI_Group *newgroup)
{
    if (error)
        roster_release(selection->members);
    else
        *newgroup = group_create(selection->members, selection->group->session);
    free(selection->chosen);
    return error;
}

int api_group_incl(struct group *group, int n, const int ranks[], MPI_Group *newgroup)
{
    struct selection selection = selection_begin(group);
    return selection_end(&selection, choose_listed(&selection, n, ranks), newgroup);
}

int api_group_excl(struct group *group, int n, const int ranks[], MPI_Group *newgroup)
{
    struct selection selection = selection_begin(group);
    int error = choose_listed(&selection, n, ranks);
    invert(&selection);
    return selection_end(&selection, error, newgroup);
}

int api_group_range_incl(struct group *group, int n, int ranges[][3], MPI_Group *newgroup)
{
    struct selection selection = selection_begin(group);
    return selection_end(&selection, choose_ranges(&selection, n, ranges), newgroup);
}

int api_group_range_excl(struct group *group, int n, int ranges[][3], MPI_Group *newgroup)
{
    struct selection selection = selection_begin(group);
    int error = choose_ranges(&selection, n, ranges);
    invert(&selection);
    return selection_end(&selection, error, newgroup);
}

int api_group_union(struct group *group1, struct group *group2, MPI_Group *newgroup)
{
    *newgroup = group_create(group_union(group1->roster, group2->roster),
                             group1->session ? group1->session : group2->session);
    return MPI_SUCCESS;
}

int api_group_intersection(struct group *group1, struct group *group2, MPI_Group *newgroup)
{
    *newgroup = group_create(group_intersection(group1->roster, group2->roster), group1->session);
    return MPI_SUCCESS;
}

int api_group_difference(struct group *group1, struct group *group2, MPI_Group *newgroup)
{
    *newgroup = group_create(group_difference(group1->roster, group2->roster), group1->session);
    return MPI_SUCCESS;
}

int api_group_free(struct group *group)
{
    group_free(group);
    return MPI_SUCCESS;
}

int api_group_size(struct group *group, int *size)
{
    *size = group->roster->size;
    return MPI_SUCCESS;
}

int api_group_rank(struct group *group, int *rank)
{
    *rank = group->roster->rank;
    return MPI_SUCCESS;
}

int api_group_compare(struct group *group1, struct group *group2, int *result)
{
    *result = group_compare(group1->roster, group2->roster);
    return MPI_SUCCESS;
}

int api_group_translate_ranks(struct group *group1, int n, const int ranks1[], struct group *group2,
                              int ranks2[])
{
    TRY(check_array("ranks1", ranks1, n));
    TRY(check_array("ranks2", ranks2, n));
    int nobody = face_rank_out(MPI_PROC_NULL);
    for (int i = 0; i < n; i++)
        if (ranks1[i] != nobody)
            TRY(check_member("ranks1", i, ranks1[i], group1));
    for (int i = 0; i < n; i++)
        ranks2[i] = ranks1[i] == nobody
                        ? nobody
                        : group_translate(group1->roster, ranks1[i], group2->roster);
    return MPI_SUCCESS;
}
