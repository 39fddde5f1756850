/* A job's plan: its order, and what is needed to give each rank a host. The first job's comes from
 * the command line, and each later one's from a spawn request. */
#pragma once

#include "run/plan/options.h"
#include "run/plan/pool.h"

struct plan_program {
    struct claims claims; /* none for any offered host */
    uint32_t count;       /* 0 for one rank per slot */
    struct buffer pins; /* the u32 node of each rank, or none to go on with an earlier program's */
    char *soft;         /* the counts that will also do, or NULL */
    bool one_per_machine;
};

struct plan {
    struct order order;
    struct plan_program *programs; /* as many as the order's */
    struct map_policy policy;
    uint32_t universe_size; /* the user's, or 0 */
    struct words preload_files;
    bool display_map;
};

/* These add the hosts that they name to the pool. Whatever the result, the plan must be freed. */
char *plan_from_options(struct plan *plan, struct pool *pool, const struct options *options);
char *plan_from_spawn(struct plan *plan, struct pool *pool, const struct options *options,
                      const struct spawn_request *request);
void plan_free(struct plan *plan);

/* Maps the ranks, as well as can be done with what the pool knows so far, into the order's runs and
 * size. It takes no slots. */
char *plan_map(struct plan *plan, struct pool *pool);

/* Takes the slots of a mapped plan whose hosts are all known, and completes its runs. */
void plan_occupy(struct plan *plan, struct pool *pool);

/* For the two kinds of plan: starts one with what all jobs of a run have in common, and with
 * the policy of a spawned one. */
void plan_init(struct plan *plan, const struct options *options, uint32_t program_count);
