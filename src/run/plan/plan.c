#include "run/plan/plan.h"

#include "base/alloc.h"
#include "run/plan/environment.h"
#include "run/plan/policy.h"
#include "run/plan/soft.h"

#include <string.h>
#include <unistd.h>

void plan_init(struct plan *plan, const struct options *options, uint32_t program_count)
{
    *plan = (struct plan){
        .order = {.input_rank = NO_RANK,
                  .merge_streams = options->merge_streams,
                  .report_bindings = options->report_bindings,
                  .report_starts = options->output.prefix && strstr(options->output.prefix, "%i"),
                  .always_send = options->preload_binary,
                  .report_faces = options->verbose,
                  .face = options->face,
                  .program_count = program_count,
                  .programs = xcalloc(program_count, sizeof(struct order_program))},
        .programs = xcalloc(program_count, sizeof(struct plan_program)),
        .policy = policy_for_children(&options->map),
        .universe_size = options->universe_size,
        .display_map = options->display_map,
    };
    for (char **entry = environ; *entry; entry++) {
        if (!environment_is_of_host(*entry) && !environment_is_of_rank(*entry) &&
            !environment_matches_any(*entry, &options->withheld))
            words_add(&plan->order.environment, *entry);
    }
    words_add_all(&plan->order.environment, &options->environment);
    words_add_all(&plan->preload_files, &options->preload_files);
}

void plan_free(struct plan *plan)
{
    for (uint32_t i = 0; i < plan->order.program_count; i++) {
        free(plan->programs[i].claims.items);
        buffer_free(&plan->programs[i].pins);
        free(plan->programs[i].soft);
    }
    free(plan->programs);
    words_free(&plan->preload_files);
    order_free(&plan->order);
}

/* Keeps one room for each machine, with one slot. */
static uint32_t keep_distinct(const struct pool *pool, struct room *rooms, uint32_t count)
{
    bool *seen = xcalloc(pool->hosts.count, sizeof *seen);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t machine = pool->nodes[rooms[i].node].machine;
        if (!seen[machine])
            rooms[kept++] = (struct room){.node = rooms[i].node, .slots = 1};
        seen[machine] = true;
    }
    free(seen);
    return kept;
}

static void add_rank(struct order *order, struct buffer *runs, uint32_t program, uint32_t node)
{
    struct order_run *last = runs->size ? (struct order_run *)(runs->data + runs->size) - 1 : NULL;
    struct order_run run = {.node = node, .program = program, .count = 1};
    if (last && last->node == node && last->program == program)
        last->count++;
    else
        buffer_append(runs, &run, sizeof run);
    order->size++;
}

static char *choose_count(const struct plan *plan, const struct plan_program *program,
                          uint64_t capacity, uint32_t *count)
{
    uint64_t wanted = program->count ? program->count : capacity;
    if (wanted > JOB_RANKS_MAX - plan->order.size)
        return xasprintf("a job can have at most %d ranks", JOB_RANKS_MAX);
    *count = (uint32_t)wanted;
    if (program->soft)
        *count = soft_count(program->soft, (uint32_t)min_size(capacity, wanted), *count);
    return *count ? NULL : xstrdup("no slots are left for a program (give it -n)");
}

static char *explain_shortage(const struct plan *plan, const struct room *rooms,
                              uint32_t room_count, uint32_t count)
{
    size_t limit = 0;
    for (uint32_t i = 0; i < room_count; i++)
        limit += rooms[i].limit;
    bool refused = plan->policy.oversubscription == OVERSUBSCRIBE_REFUSE;
    return xasprintf("not enough slots for %u more ranks: %s allows %zu in all on %u host%s", count,
                     refused ? "--nooversubscribe" : "max_slots", limit, room_count,
                     room_count == 1 ? "" : "s");
}

static char *map_program(struct plan *plan, struct pool *pool, uint32_t index, struct buffer *runs)
{
    const struct plan_program *program = &plan->programs[index];
    uint32_t room_count = 0;
    struct room *rooms = pool_rooms(pool, &program->claims, &plan->policy, &room_count);
    if (program->one_per_machine)
        room_count = keep_distinct(pool, rooms, room_count);

    uint32_t count = 0;
    uint64_t capacity =
        program->soft ? soft_capacity(pool, &plan->policy, plan->universe_size, rooms, room_count)
                      : map_capacity(rooms, room_count);
    char *error = room_count == 0
                      ? xasprintf("no host is left to run on%s",
                                  plan->policy.no_local ? " (--nolocal rules out this one)" : "")
                      : choose_count(plan, program, capacity, &count);
    uint32_t *places = xcalloc(count, sizeof *places);
    if (!error && !map_ranks(&plan->policy, rooms, room_count, count, places))
        error = explain_shortage(plan, rooms, room_count, count);
    for (uint32_t rank = 0; !error && rank < count; rank++) {
        add_rank(&plan->order, runs, index, rooms[places[rank]].node);
        pool_use(pool, rooms[places[rank]].node, 1);
    }
    free(places);
    free(rooms);
    return error;
}

static char *check_pin(const struct plan *plan, const struct pool_node *node)
{
    bool refuses = plan->policy.oversubscription == OVERSUBSCRIBE_REFUSE;
    uint32_t limit = refuses && node->slots ? node->slots : node->max_slots;
    if (node->dead)
        return xasprintf("rank %u can only run on %s, which has failed", plan->order.size,
                         node->name);
    if (limit && node->used >= limit)
        return xasprintf("rank %u can only run on %s, where %s allows %u", plan->order.size,
                         node->name, refuses ? "--nooversubscribe" : "max_slots", limit);
    return NULL;
}

/* A program with no count takes all the pins that are left. */
static char *map_pinned(struct plan *plan, struct pool *pool, uint32_t index, struct reader *pins,
                        struct buffer *runs)
{
    const struct plan_program *program = &plan->programs[index];
    if (program->pins.size)
        *pins = reader_of(program->pins.data, program->pins.size);
    size_t left = pins->size / sizeof(uint32_t);
    uint32_t count = 0;
    if (!pins->data)
        return xstrdup("seq and rankfile can map only mpirun's own programs");
    if (max_size(program->count, 1) > left)
        return xasprintf("%s has no place for rank %zu (it needs one for each rank)",
                         *plan->policy.file ? plan->policy.file : "the sequence of hosts",
                         plan->order.size + left);
    char *error = choose_count(plan, program, left, &count);
    for (uint32_t rank = 0; rank < count && !error; rank++) {
        uint32_t node = get_u32(pins);
        error = check_pin(plan, &pool->nodes[node]);
        add_rank(&plan->order, runs, index, node);
        pool_use(pool, node, 1);
    }
    return error;
}

static void use_runs(const struct order *order, struct pool *pool, int sign)
{
    for (uint32_t i = 0; i < order->run_count; i++)
        pool_use(pool, order->runs[i].node, sign * (int)order->runs[i].count);
}

char *plan_map(struct plan *plan, struct pool *pool)
{
    struct order *order = &plan->order;
    struct buffer runs = {0};
    char *error = NULL;
    struct reader pins = {0};
    order->size = 0;
    order->binding = plan->policy.binding;
    /* Each program sees the slots that those before it would take. */
    for (uint32_t i = 0; i < order->program_count && !error; i++)
        error = plan->policy.order >= MAP_SEQUENCE ? map_pinned(plan, pool, i, &pins, &runs)
                                                   : map_program(plan, pool, i, &runs);
    free(order->runs);
    order->runs = (struct order_run *)runs.data;
    order->run_count = (uint32_t)(runs.size / sizeof *order->runs);
    use_runs(order, pool, -1);
    return error;
}

/* Ranks choose collective algorithms by it, so it is settled here, once for the whole job. */
static const char *forced_crowding(const struct order *order)
{
    const char *key = settings[SETTING_CROWDED].variable;
    for (uint32_t i = 0; i < order->program_count; i++) {
        const char *value = environment_get(order->programs[i].environment.items, key);
        if (value)
            return value;
    }
    return environment_get(order->environment.items, key);
}

/* Like a rankfile, a host's own binding describes the first job's ranks. */
static void add_node_bindings(struct order *order, const struct pool *pool)
{
    for (uint32_t node = 0; node < pool->hosts.count && !*order->parent_port; node++) {
        while (pool->nodes[node].binding && order->node_bindings.count <= node)
            words_add(&order->node_bindings,
                      order->node_bindings.count == node ? pool->nodes[node].binding : "");
    }
}

void plan_occupy(struct plan *plan, struct pool *pool)
{
    struct order *order = &plan->order;
    const char *forced = forced_crowding(order);
    use_runs(order, pool, 1);
    add_node_bindings(order, pool);
    for (uint32_t i = 0; i < order->run_count; i++) {
        struct order_run *run = &order->runs[i];
        const struct pool_node *node = &pool->nodes[run->node];
        const struct pool_node *machine = &pool->nodes[node->machine];
        const struct pool_node *kernel = &pool->nodes[node->kernel];
        run->machine = node->machine;
        run->crowded = machine->machine_used > machine->facts.threads ||
                       kernel->kernel_used > kernel->facts.kernel_threads;
        if (forced && *forced)
            run->crowded = strcmp(forced, "on") == 0;
        /* In "-hosts a,b -ppn 4", the quota is all that was said of slots. Pins overrule them. */
        bool limited = node->slots && plan->policy.order < MAP_SEQUENCE &&
                       !(node->slots_implied && plan->policy.quota);
        run->oversubscribed = limited && node->used > node->slots;
    }
}
