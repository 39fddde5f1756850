/* All the hosts of a run, with what is known of each and how much of it is in use. A host's index
 * is its daemon's node number. */
#pragma once

#include "run/plan/hosts.h"
#include "run/plan/mapping.h"

/* This machine is always in the pool, though it may not be offered to any program. */
enum {
    LOCAL_NODE = 0
};

struct pool_node {
    const struct host *host;
    char *name;     /* as the user first gave it */
    char *binding;  /* its own value of --bind-to, or NULL */
    uint32_t slots; /* 0 for one a core */
    uint32_t max_slots;
    bool slots_implied; /* by a bare name in a list */
    bool offered;       /* to programs that name no hosts */
    bool by_srun;
    bool dead;
    bool known; /* its daemon has reported, so the next three hold */
    struct node_facts facts;
    uint32_t machine; /* the first node known to be the same machine */
    uint32_t kernel;  /* the first node known to share its CPUs */
    uint32_t names;   /* in that first node: the number of nodes that are its machine */
    uint32_t used;
    uint32_t kernel_used; /* in that first node: the ranks of all that share its CPUs */
    uint32_t machine_used;
};

struct pool {
    struct host_list hosts;
    struct pool_node *nodes; /* as many as hosts; they move when the pool grows */
    uint32_t *offer;         /* the offered nodes, in the order in which they were given */
    uint32_t offer_count;
    bool has_unstated_slots;
    struct map first_by_identity;
    struct host_list for_srun; /* these are started with srun, whenever they join */
    bool all_by_srun;
};

/* A host that one program may use. */
struct claim {
    uint32_t node;
    uint32_t slots; /* 0 for all of the host's */
};

struct claims {
    struct claim *items;
    uint32_t count;
};

void pool_init(struct pool *pool);
void pool_free(struct pool *pool);

/* Makes a host available, and gives its node. If it is already, its slots stay or add up. */
char *pool_offer(struct pool *pool, const struct host *host, bool add_up, uint32_t *node);

void claims_add(struct claims *claims, uint32_t node, uint32_t slots);

/* Whether mapping needs to know the hosts' cores, NUMA nodes or packages. */
bool pool_needs_survey(const struct pool *pool, const struct map_policy *policy);

/* Records a daemon's report. */
void pool_learn(struct pool *pool, uint32_t node, const struct node_facts *facts);

/* Counts a rank in (1) or out (-1). */
void pool_use(struct pool *pool, uint32_t node, int change);

/* A node's slots. Until its cores are known, a bare name counts as one. */
uint32_t pool_slots(const struct pool *pool, uint32_t node, const struct map_policy *policy);

/* All offered slots, or all placed ranks if those are more. A host that has not been asked is taken
 * to be like one that has. */
uint32_t pool_universe(const struct pool *pool, const struct map_policy *policy);

/* Describes the living hosts among the claims, or among all offered if there are no claims. The
 * caller frees the result. */
struct room *pool_rooms(const struct pool *pool, const struct claims *claims,
                        const struct map_policy *policy, uint32_t *count);
