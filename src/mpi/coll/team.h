/* A team is the list of peers over which an algorithm runs: all of a communicator's ranks, those on
 * one host, or one from each host. Every member works out the same teams, with no messages. */
#pragma once

#include "mpi/call/body.h"
#include "mpi/coll/coll.h"

enum {
    NOT_A_MEMBER = -1
};

struct team {
    struct context *context;
    const struct ranges *ranks; /* each member's rank in the context; NULL if the two are equal */
    int replaced;               /* with ranks: NOT_A_MEMBER, or a member whose rank is instead: */
    int replacement;
    int size;
    int rank;
    bool one_host;
    bool crowded; /* on one host, and taking turns on its CPUs */
};

/* Exists where it pays to work within hosts and between them in separate phases: if several hosts
 * take part and some hold several ranks, or if there is just one and it is crowded. */
struct hosts {
    struct team sorted;  /* everyone, host by host */
    struct team here;    /* this host's part of sorted */
    struct team leaders; /* the first rank of each host */
    bool in_rank_order;  /* sorting moved nobody */
    int own;             /* the number of this host */

    struct ranges sorted_ranks;
    struct ranges ranks_here;
    struct ranges first_ranks; /* by host */
    struct ranges last_ranks;
    struct ranges starts; /* by host, and one more: where it begins in sorted */
};

/* Where a rank is in sorted, and which host has such a place. */
int hosts_place_of(struct hosts *hosts, int rank);
int hosts_holding(const struct hosts *hosts, int place);

struct teams {
    struct team all; /* an intercommunicator's is the remote group */
    struct hosts *hosts;
    uint32_t calls[FORM_PERSISTENT + 1]; /* how many of each form have begun, for their tags */
    struct coll local;
};

SLOW_PATH struct teams *teams_create(struct coll *coll);

static inline struct teams *teams_of(struct coll *coll)
{
    return likely(coll->teams) ? coll->teams : teams_create(coll);
}

static inline int team_rank_in_context(const struct team *team, int member)
{
    if (!team->ranks)
        return member;
    return member == team->replaced ? team->replacement : ranges_at(team->ranks, member);
}

/* The member so many places on, going round. The distance is between -size and size. */
static inline int team_step(const struct team *team, int member, int distance)
{
    int sum = member + distance;
    if (sum < 0)
        return sum + team->size;
    return sum < team->size ? sum : sum - team->size;
}

/* One member's place in a tree in which every subtree is a range of members, counted from the root
 * and going round. It is binomial, except in a crowded team: there each level costs a turn on a CPU
 * and a message costs far less, so the tree is wide. */
enum {
    TREE_CROWDED_BITS = 5,
    TREE_CHILDREN_MAX = (31 / TREE_CROWDED_BITS + 1) << TREE_CROWDED_BITS,
};

struct tree {
    int parent; /* NOT_A_MEMBER at the root */
    int reach;  /* the members of this subtree, its own root among them */
    int child_count;
    struct {
        int member;
        int reach;
    } children[TREE_CHILDREN_MAX]; /* nearest and smallest first */
};

void tree_init(struct tree *tree, const struct team *team, int root);
