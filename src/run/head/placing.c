#include "run/head/placing.h"

#include "base/alloc.h"
#include "base/host.h"
#include "run/head/cluster.h"
#include "run/head/display.h"
#include "run/head/ending.h"
#include "run/head/input.h"
#include "run/head/output.h"
#include "run/head/run.h"
#include "run/head/sending.h"
#include "run/head/syncing.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    /* In milliseconds. A child that has disconnected may not quite have given up its slot. */
    SLOT_WAIT_TIME = 1000,
    VARIABLE_SIZE_MAX = 100 << 10,
};

static struct pool *const pool = &this_run.pool;

static void refuse(struct job *job, char *error)
{
    if (job->spawner.job) {
        job_answer_spawn(job, error);
        job_destroy(job);
        ending_check_jobs();
    } else {
        say("%s", error);
        ending_begin(EXIT_FAILURE, SIGTERM);
    }
    free(error);
}

static bool may_skip(const struct job *job)
{
    bool named = false;
    for (uint32_t i = 0; i < job->plan.order.program_count; i++)
        named = named || job->plan.programs[i].claims.count;
    return job->spawner.job ? !named : this_run.options->skip_dead_hosts;
}

/* Tells of the hosts that the job waited for in vain. Returns NULL if it can do without them. */
static char *review_awaited(struct job *job)
{
    struct words dead = {0};
    for (struct reader nodes = reader_of(job->awaited.data, job->awaited.size); nodes.size;) {
        uint32_t node = get_u32(&nodes);
        if (pool->nodes[node].dead)
            words_take(&dead, xasprintf("%s: %s", pool->nodes[node].name, cluster_reason(node)));
    }
    buffer_free(&job->awaited);

    bool skips = may_skip(job);
    bool silent = skips ? this_run.options->action == ACTION_CHECK : job->spawner.job != 0;
    for (size_t i = 0; i < dead.count && !silent; i++)
        say("%s%s", skips ? "skipping " : "", dead.items[i]);
    char *error = NULL;
    if (dead.count && !skips && job->spawner.job)
        error = words_join(&dead, "; ");
    else if (dead.count && !skips)
        error =
            xasprintf("%zu host%s failed, so nothing was run (--skip-dead-hosts runs on the rest)",
                      dead.count, dead.count == 1 ? "" : "s");
    words_free(&dead);
    return error;
}

static bool is_settled(const struct job *job)
{
    for (struct reader nodes = reader_of(job->awaited.data, job->awaited.size); nodes.size;) {
        uint32_t node = get_u32(&nodes);
        if (!pool->nodes[node].dead && !cluster_want(node))
            return false;
    }
    return true;
}

static void await(struct job *job, uint32_t node, struct map *seen)
{
    if (!pool->nodes[node].dead && !cluster_want(node) && !map_put(seen, &node, sizeof node, job))
        put_u32(&job->awaited, node);
}

/* If the mapping failed, hosts whose cores are not yet known may still make room. */
static void await_daemons(struct job *job, bool mapped)
{
    struct map seen = {0};
    await(job, LOCAL_NODE, &seen);
    for (uint32_t i = 0; mapped && i < job->plan.order.run_count; i++)
        await(job, job->plan.order.runs[i].node, &seen);
    for (uint32_t i = 0; !mapped && i < pool->offer_count; i++) {
        if (!pool->nodes[pool->offer[i]].slots)
            await(job, pool->offer[i], &seen);
    }
    map_clear(&seen, NULL);
}

static void add_variable(struct order *order, const char *key, struct buffer *value)
{
    if (value->size < VARIABLE_SIZE_MAX)
        words_take(&order->environment, xasprintf("%s=%s", key, buffer_text(value)));
    buffer_free(value);
}

/* What --pingpong and --check cannot find out for themselves. */
static void brief_built_in(struct order *order)
{
    struct buffer text = {0};
    if (output_width(STDOUT_FILENO)) {
        buffer_printf(&text, "%u", output_width(STDOUT_FILENO));
        add_variable(order, "SKIFF_COLUMNS", &text);
    }
    for (uint32_t i = 0; i < order->run_count; i++) {
        for (uint32_t j = 0; j < order->runs[i].count; j++)
            buffer_printf(&text, "%s\n", pool->nodes[order->runs[i].node].name);
    }
    add_variable(order, "SKIFF_RANK_HOSTS", &text);
    for (uint32_t node = 0; node < pool->hosts.count; node++) {
        if (!pool->nodes[node].dead)
            continue;
        size_t before = text.size;
        buffer_printf(&text, "%s\t%s\n", pool->nodes[node].name, cluster_reason(node));
        if (text.size >= VARIABLE_SIZE_MAX) {
            text.size = before;
            say("skipping %s: %s", pool->nodes[node].name, cluster_reason(node));
        }
    }
    add_variable(order, "SKIFF_DEAD_HOSTS", &text);
}

/* What Open MPI tells ranks of their job, and scripts look for. */
static void describe_job(struct order *order)
{
    struct buffer firsts = {0};
    struct buffer counts = {0};
    struct map machines = {0};
    for (uint32_t i = 0, first = 0, count = 0; i < order->run_count; i++) {
        const struct order_run *run = &order->runs[i];
        map_put(&machines, &run->machine, sizeof run->machine, order);
        count += run->count;
        if (i + 1 < order->run_count && run[1].program == run->program)
            continue;
        buffer_printf(&firsts, "%s%u", first ? " " : "", first);
        buffer_printf(&counts, "%s%u", first ? " " : "", count);
        first += count;
        count = 0;
    }
    add_variable(order, "OMPI_FIRST_RANKS", &firsts);
    add_variable(order, "OMPI_APP_CTX_NUM_PROCS", &counts);
    words_take(&order->environment, xasprintf("OMPI_NUM_APP_CTX=%u", order->program_count));
    words_take(&order->environment, xasprintf("OMPI_MCA_orte_num_nodes=%zu", machines.count));
    map_clear(&machines, NULL);

    const struct words *command = &order->programs[0].arguments;
    struct buffer text = {0};
    buffer_printf(&text, "%s", basename(command->items[0]));
    add_variable(order, "OMPI_COMMAND", &text);
    for (size_t i = 1; i < command->count && text.size < VARIABLE_SIZE_MAX; i++)
        buffer_printf(&text, "%s%s", i > 1 ? " " : "", command->items[i]);
    add_variable(order, "OMPI_ARGV", &text);
}

static void mention_oversubscription(const struct plan *plan)
{
    for (uint32_t i = 0; i < plan->order.run_count; i++) {
        const struct pool_node *node = &pool->nodes[plan->order.runs[i].node];
        if (plan->order.runs[i].oversubscribed && !node->slots_implied &&
            plan->policy.oversubscription == OVERSUBSCRIBE_NOTICE &&
            run_is_first_mention("oversubscription"))
            say("%s has %u slot%s for %u ranks, so they run unbound (--oversubscribe silences "
                "this)",
                node->name, node->slots, node->slots == 1 ? "" : "s", node->used);
    }
}

static void mention_soft_count(const struct plan *plan)
{
    uint64_t asked = 0;
    for (uint32_t i = 0; i < plan->order.program_count; i++)
        asked += plan->programs[i].count;
    if (plan->order.spawned && plan->order.size < asked && run_is_first_mention("soft"))
        say("a spawn asked for up to %ju processes and gets %u, for want of room (give more slots, "
            "--oversubscribe or a larger --universe-size)",
            (uintmax_t)asked, plan->order.size);
}

static uint64_t soft_limit(int resource)
{
    struct rlimit limit = {0};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

static char *launch(struct job *job)
{
    struct order *order = &job->plan.order;
    if (order->input_rank != NO_RANK && order->input_rank >= order->size)
        return xasprintf("--stdin: the job has no rank %u", order->input_rank);
    job->number = ++this_run.jobs_launched;
    char *error = sending_offer(order, &job->plan.preload_files);
    if (error || (error = output_prepare(job->number, order)))
        return error;

    host_random(order->key, sizeof order->key);
    order->terminal = isatty(STDOUT_FILENO);
    order->stack_limit = soft_limit(RLIMIT_STACK);
    order->core_limit = soft_limit(RLIMIT_CORE);
    if (order->programs[0].built_in)
        brief_built_in(order);
    plan_occupy(&job->plan, pool);
    order->universe_size = this_run.options->universe_size ? this_run.options->universe_size
                                                           : pool_universe(pool, &job->plan.policy);
    describe_job(order);
    mention_oversubscription(&job->plan);
    mention_soft_count(&job->plan);
    job_begin(job);
    if (this_run.options->display_allocation && !job->spawner.job)
        display_allocation(&job->plan.policy);
    if (job->plan.display_map)
        display_map(job);
    if (order->input_rank != NO_RANK)
        input_start(job->ranks[order->input_rank].node);
    return NULL;
}

static bool slots_may_come_free(const struct job *waiting)
{
    list_each(job, &this_run.jobs, struct job, link) {
        if (job->spawner.job && job->phase != JOB_PLACING)
            return waiting->spawner.job && !waiting->waited_for_slots;
    }
    return false;
}

void placing_try(struct job *job)
{
    if (!is_settled(job))
        return;
    char *error = review_awaited(job);
    if (error) {
        refuse(job, error);
        return;
    }
    error = plan_map(&job->plan, pool);
    await_daemons(job, !error);
    if (!error && !job->awaited.size)
        error = syncing_await(job);
    if (job->awaited.size) {
        free(error);
    } else if (error && slots_may_come_free(job)) {
        if (!job->waits_for_slots)
            timer_start(job->timer, SLOT_WAIT_TIME);
        job->waits_for_slots = true;
        free(error);
    } else if (!error && this_run.options->action == ACTION_SYNC_CLEAR) {
        ending_begin(EXIT_SUCCESS, SIGTERM);
    } else if (error || (error = launch(job))) {
        refuse(job, error);
    }
}

void placing_try_all(void)
{
    /* A refusal ends no other job: the first job is alone until it runs. */
    list_each_safe(job, &this_run.jobs, struct job, link) {
        if (job->phase == JOB_PLACING)
            placing_try(job);
    }
}
