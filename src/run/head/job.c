#include "run/head/job.h"

#include "base/alloc.h"
#include "base/host.h"
#include "run/head/output.h"
#include "run/head/run.h"
#include "run/tree/router.h"

/* For a killed rank to go. One that is stuck in the kernel is then left to its daemon. */
enum {
    KILL_TIME = 5000
};

static struct map jobs; /* by id */
static void (*on_timer)(void *job);

void job_init(void (*expired)(void *job))
{
    on_timer = expired;
}

struct job *job_lookup(uint64_t id)
{
    return map_get(&jobs, &id, sizeof id);
}

void job_destroy(struct job *job)
{
    list_remove(&job->link);
    map_remove(&jobs, &job->id, sizeof job->id);
    for (uint32_t i = 0; i < job->size; i++)
        free(job->ranks[i].waiting_for);
    free(job->ranks);
    free(job->failure.text);
    free(job->stack);
    timer_destroy(job->timer);
    plan_free(&job->plan);
    buffer_free(&job->awaited);
    buffer_free(&job->casualties);
    buffer_free(&job->fence_pairs);
    map_clear(&job->notices, NULL);
    free(job);
}

bool job_stands_alone(const struct job *job)
{
    return job->spawner.job &&
           (job->tolerated || job->detached == job->size || this_run.options->survival.of_children);
}

static void send_signal(const struct job *job, int signal, bool ending)
{
    struct buffer rest = {0};
    put_u8(&rest, (uint8_t)signal);
    put_u8(&rest, ending);
    router_to_job(job->id, JOB_SIGNAL, &rest);
    buffer_free(&rest);
}

void job_send_signal(const struct job *job, int signal)
{
    send_signal(job, signal, false);
}

void job_end(struct job *job, int signal)
{
    if (job->phase == JOB_PLACING) {
        job_destroy(job);
        return;
    }
    if (job->phase == JOB_KILLED || (job->phase == JOB_ENDING && signal != SIGKILL))
        return;
    trace("ending job %u with signal %d", job->number, signal);
    send_signal(job, signal, true);
    job->phase = signal == SIGKILL ? JOB_KILLED : JOB_ENDING;
    timer_start(job->timer, signal == SIGKILL ? KILL_TIME : this_run.options->grace);
}

struct job *job_create(uint64_t id)
{
    struct job *job = xcalloc(1, sizeof *job);
    for (job->id = id; job->id == 0;)
        host_random(&job->id, sizeof job->id);
    job->deserter = NO_RANK;
    job->timer = timer_make(on_timer, job);
    list_append(&this_run.jobs, &job->link);
    map_put(&jobs, &job->id, sizeof job->id, job);
    return job;
}

void job_begin(struct job *job)
{
    const struct order *order = &job->plan.order;
    struct map nodes = {0};
    job->ranks = xcalloc(order->size, sizeof *job->ranks);
    for (uint32_t i = 0; i < order->run_count; i++) {
        const struct order_run *run = &order->runs[i];
        map_put(&nodes, &run->node, sizeof run->node, job);
        for (uint32_t j = 0; j < run->count; j++)
            job->ranks[job->size++] = (struct job_rank){.node = run->node, .holds_slot = true};
    }
    job->node_count = (uint32_t)nodes.count;
    job->phase = JOB_RUNNING;
    timer_stop(job->timer);

    struct buffer rest = {0};
    put_u32(&rest, job->node_count);
    map_each(entry, &nodes)
        buffer_append(&rest, entry->key, entry->key_size);
    put_order(&rest, order);
    router_to_job(job->id, JOB_ORDER, &rest);
    trace("job %u is ordered: %u ranks on %u hosts", job->number, job->size, job->node_count);
    buffer_free(&rest);
    map_clear(&nodes, NULL);
}

const struct job_rank *job_lookup_rank(struct name name)
{
    const struct job *job = job_lookup(name.job);
    return job && name.rank < job->size ? &job->ranks[name.rank] : NULL;
}

void job_tell(struct name name, uint8_t type, const struct buffer *body)
{
    const struct job_rank *rank = job_lookup_rank(name);
    if (!rank)
        return;
    struct buffer *out = router_to_node(rank->node, NODE_TELL);
    put_name(out, name);
    put_u8(out, type);
    put_blob(out, body->data, body->size);
}

void job_answer_spawn(struct job *job, const char *error)
{
    if (!job->spawner.job || job->answered)
        return;
    job->answered = true;
    const struct order *order = &job->plan.order;
    struct spawn_result result = {
        .id = job->spawn_id,
        .job = *error ? 0 : job->id,
        .error = error,
        .strangers = !*error && !*order->parent_port,
        .program_count = order->program_count,
        .started = xcalloc(order->program_count, sizeof(uint32_t)),
    };
    for (uint32_t i = 0; !*error && i < order->run_count; i++)
        result.started[order->runs[i].program] += order->runs[i].count;

    struct buffer body = {0};
    put_spawn_result(&body, &result);
    job_tell(job->spawner, DAEMON_SPAWNED, &body);
    buffer_free(&body);
    spawn_result_free(&result);
}
