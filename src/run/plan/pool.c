#include "run/plan/pool.h"

#include "base/alloc.h"
#include "run/plan/binding.h"
#include "run/plan/cpu_list.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

static char *add_node(struct pool *pool, const struct host *host)
{
    uint32_t node = pool->hosts.count;
    char *error = hosts_add(&pool->hosts, host);
    if (error)
        return error;
    if ((node & (node - 1)) == 0) {
        pool->nodes = xreallocarray(pool->nodes, 2 * node + 1, sizeof *pool->nodes);
        pool->offer = xreallocarray(pool->offer, 2 * node + 1, sizeof *pool->offer);
    }
    pool->nodes[node] = (struct pool_node){
        .host = pool->hosts.items[node],
        .name = xstrdup(host->name),
        .by_srun = pool->all_by_srun || hosts_find(&pool->for_srun, host),
        .machine = node,
        .kernel = node,
    };
    return NULL;
}

void pool_init(struct pool *pool)
{
    char name[HOST_NAME_MAX + 1] = "";
    char no_user[] = "";
    gethostname(name, sizeof name);
    *pool = (struct pool){0};
    free(add_node(pool, &(struct host){.name = name, .user = no_user}));
}

void pool_free(struct pool *pool)
{
    for (uint32_t i = 0; i < pool->hosts.count; i++) {
        free(pool->nodes[i].name);
        free(pool->nodes[i].binding);
    }
    hosts_free(&pool->hosts);
    hosts_free(&pool->for_srun);
    free(pool->nodes);
    free(pool->offer);
    map_clear(&pool->first_by_identity, free);
}

char *pool_offer(struct pool *pool, const struct host *host, bool add_up, uint32_t *node)
{
    const struct host *known = hosts_find(&pool->hosts, host);
    *node = known ? known->index : host_is_local(host) ? LOCAL_NODE : pool->hosts.count;
    char *error = *node == pool->hosts.count ? add_node(pool, host) : NULL;
    if (error)
        return error;

    struct pool_node *entry = &pool->nodes[*node];
    if (!entry->offered) {
        entry->offered = true;
        entry->slots = host->slots;
        entry->max_slots = host->max_slots;
        pool->has_unstated_slots = pool->has_unstated_slots || !host->slots;
        free(entry->name);
        entry->name = xstrdup(host->name);
        entry->binding = host->binding ? xstrdup(host->binding) : NULL;
        pool->offer[pool->offer_count++] = *node;
    } else if (add_up && entry->slots && host->slots) {
        entry->slots = (uint32_t)min_size((size_t)entry->slots + host->slots, SLOTS_MAX);
        entry->max_slots += entry->max_slots ? (uint32_t)max_size(host->max_slots, host->slots) : 0;
    }
    return NULL;
}

void claims_add(struct claims *claims, uint32_t node, uint32_t slots)
{
    /* Only this machine can be claimed twice, under two of its names. */
    for (uint32_t i = 0; node == LOCAL_NODE && i < claims->count; i++) {
        if (claims->items[i].node == node) {
            claims->items[i].slots += claims->items[i].slots ? slots : 0;
            return;
        }
    }
    if ((claims->count & (claims->count - 1)) == 0)
        claims->items = xreallocarray(claims->items, 2 * claims->count + 1, sizeof *claims->items);
    claims->items[claims->count++] = (struct claim){node, slots};
}

bool pool_needs_survey(const struct pool *pool, const struct map_policy *policy)
{
    return pool->has_unstated_slots || policy->quota_level != LEVEL_DEFAULT ||
           policy->order == MAP_SPAN || policy->ranking == RANKING_SPAN;
}

static uint32_t first_with(struct pool *pool, uint64_t identity, uint32_t node)
{
    const uint32_t *first = map_get(&pool->first_by_identity, &identity, sizeof identity);
    if (!first)
        map_put(&pool->first_by_identity, &identity, sizeof identity, xmemdup(&node, sizeof node));
    return first ? *first : node;
}

void pool_learn(struct pool *pool, uint32_t node, const struct node_facts *facts)
{
    struct pool_node *entry = &pool->nodes[node];
    entry->facts = *facts;
    if (entry->known)
        return;
    entry->known = true;
    entry->machine = first_with(pool, facts->identity, node);
    entry->kernel = first_with(pool, facts->kernel, node);
    pool->nodes[entry->machine].names += entry->offered;
}

void pool_use(struct pool *pool, uint32_t node, int change)
{
    struct pool_node *entry = &pool->nodes[node];
    entry->used += (uint32_t)change;
    pool->nodes[entry->machine].machine_used += (uint32_t)change;
    pool->nodes[entry->kernel].kernel_used += (uint32_t)change;
}

/* How many of a machine's parts fall to one of its names. The whole is one. */
static uint32_t share_of(const struct pool *pool, uint32_t node, enum level level)
{
    const struct pool_node *entry = &pool->nodes[node];
    const uint32_t parts[LEVEL_COUNT] = {
        [LEVEL_THREAD] = entry->facts.threads,   [LEVEL_CORE] = entry->facts.cores,
        [LEVEL_L1] = entry->facts.caches[0],     [LEVEL_L2] = entry->facts.caches[1],
        [LEVEL_L3] = entry->facts.caches[2],     [LEVEL_NUMA] = entry->facts.numas,
        [LEVEL_PACKAGE] = entry->facts.packages,
    };
    return (uint32_t)max_size(parts[level] / max_size(pool->nodes[entry->machine].names, 1), 1);
}

static uint32_t slots_by_cores(const struct pool *pool, uint32_t node,
                               const struct map_policy *policy)
{
    uint32_t units =
        share_of(pool, node, policy->binding.threads_are_cores ? LEVEL_THREAD : LEVEL_CORE);
    struct buffer listed = {0};
    if (*policy->binding.cpus && cpu_list_parse(policy->binding.cpus, &listed))
        units = (uint32_t)min_size(units, listed.size / sizeof units);
    buffer_free(&listed);
    return (uint32_t)max_size(units / max_size(policy->binding.width, 1), 1);
}

uint32_t pool_slots(const struct pool *pool, uint32_t node, const struct map_policy *policy)
{
    return pool->nodes[node].slots ? pool->nodes[node].slots : slots_by_cores(pool, node, policy);
}

static bool is_usable(const struct pool *pool, uint32_t node, const struct map_policy *policy)
{
    bool local = pool->nodes[node].machine == pool->nodes[LOCAL_NODE].machine;
    return !pool->nodes[node].dead && !(policy->no_local && local);
}

uint32_t pool_universe(const struct pool *pool, const struct map_policy *policy)
{
    size_t slots = 0;
    uint32_t example = LOCAL_NODE;
    for (uint32_t i = 0; i < pool->offer_count; i++) {
        const struct pool_node *entry = &pool->nodes[pool->offer[i]];
        example = entry->facts.cores ? pool->offer[i] : example;
        if (is_usable(pool, pool->offer[i], policy))
            slots += entry->slots ? entry->slots : slots_by_cores(pool, example, policy);
    }
    size_t ranks = 0;
    for (uint32_t i = 0; i < pool->hosts.count; i++)
        ranks += pool->nodes[i].used;
    return (uint32_t)min_size(max_size(slots, ranks), INT_MAX);
}

static struct room room_of(const struct pool *pool, struct claim claim,
                           const struct map_policy *policy)
{
    const struct pool_node *entry = &pool->nodes[claim.node];
    struct room room = {
        .node = claim.node,
        .slots = pool_slots(pool, claim.node, policy),
        .used = entry->used,
        .limit = entry->max_slots,
        .map_parts = share_of(pool, claim.node, policy->binding.map),
        .rank_parts = share_of(pool, claim.node, binding_rank_level(&policy->binding)),
        .stated = entry->slots || claim.slots,
        .implied = entry->slots_implied,
    };
    if (policy->oversubscription == OVERSUBSCRIBE_REFUSE)
        room.limit = room.slots;
    if (claim.slots)
        room.slots = room.used + claim.slots;
    size_t parts = share_of(pool, claim.node, policy->quota_level);
    room.quota = (uint32_t)min_size(policy->quota * parts, JOB_RANKS_MAX);
    return room;
}

struct room *pool_rooms(const struct pool *pool, const struct claims *claims,
                        const struct map_policy *policy, uint32_t *count)
{
    uint32_t candidates = claims->count ? claims->count : pool->offer_count;
    struct room *rooms = xcalloc(candidates, sizeof *rooms);
    *count = 0;
    for (uint32_t i = 0; i < candidates; i++) {
        struct claim claim = claims->count ? claims->items[i] : (struct claim){pool->offer[i], 0};
        if (is_usable(pool, claim.node, policy))
            rooms[(*count)++] = room_of(pool, claim, policy);
    }
    return rooms;
}
