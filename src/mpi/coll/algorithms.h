/* The parts from which collectives are put together. Every member of the team calls each, and
 * they all choose alike, since they go only by what is the same on every member. */
#pragma once

#include "mpi/coll/collectives.h"

enum {
    /* Below this many bytes, rounds cost more than bytes do, so data travels whole. */
    LARGE_DATA = 32 * 1024,
    /* How many peers one rank deals with at once, when it deals with each directly. */
    PEERS_AT_ONCE = 32,
};

/* An array of which each member of a team has a share. */
struct division {
    struct span whole;
    const int64_t *starts; /* of each share, and then the count; NULL for shares near to equal */
};

/* From a division among hosts->sorted: those of the same array among hosts->here, and among
 * hosts->leaders, each of whom stands for its whole host. */
struct division division_here(struct schedule *schedule, const struct division *division);
struct division division_by_host(struct schedule *schedule, const struct division *division);

struct span division_share(const struct division *division, const struct team *team, int member);

/* These move shares between the members' copies of an array, in a logarithmic number of rounds. */
void division_gather(struct schedule *schedule, const struct team *team,
                     const struct division *division, int root);
void division_scatter(struct schedule *schedule, const struct team *team,
                      const struct division *division, int root);

/* owner is a member that has the whole array already, and so is sent nothing; or NOT_A_MEMBER. */
void division_allgather(struct schedule *schedule, const struct team *team,
                        const struct division *division, int owner);

/* Leaves each member's share of the result in its place in work. All of work may be overwritten,
 * and mine may be its base. */
void division_reduce(struct schedule *schedule, const struct team *team,
                     const struct reducer *reducer, const void *mine, const struct division *work);

/* Leaves all of the result in work, whose shares are near to equal. The operator must commute. */
void division_allreduce_by_ring(struct schedule *schedule, const struct team *team,
                                const struct reducer *reducer, const void *mine,
                                const struct division *work);

/* The teams for a collective whose root stands in for its host's leader. */
struct rooted_teams {
    struct team leaders;
    int leaders_root;
    int root_here;
};

struct rooted_teams rooted_teams_of(struct schedule *schedule, int root);

void team_bcast(struct schedule *schedule, const struct team *team, const struct span *data,
                int root);

/* Broadcasts within the local group, whether or not there is a remote one. */
void local_bcast(struct schedule *schedule, const struct span *data, int root);

/* Gathers the local group's pieces, which are of one size, as bytes at its rank 0. */
struct span local_gather_packed(struct schedule *schedule, const struct span *mine);

static inline struct span reduction_span(const struct reduction *reduction, const void *base)
{
    return (struct span){(void *)base, reduction->count, &reduction->reducer.type->layout};
}
