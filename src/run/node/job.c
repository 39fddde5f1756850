/* This node's share of a job, from its order until it is forgotten. */
#include "base/alloc.h"
#include "base/host.h"
#include "run/node/node.h"
#include "run/sync/mirror.h"
#include "run/tree/router.h"

#include <unistd.h>

/* Starting many ranks takes long, and those already started must be served meanwhile. */
enum {
    START_BURST_NANOSECONDS = 1000 * 1000
};

static struct map jobs; /* by id */

struct local_job *job_find(uint64_t id)
{
    return map_get(&jobs, &id, sizeof id);
}

static int compare_rank(const void *key, const void *item)
{
    uint64_t wanted = *(const uint64_t *)key;
    uint64_t own = ((const struct local_rank *)item)->name.rank;
    return (wanted > own) - (wanted < own);
}

struct local_rank *job_find_rank(struct name name)
{
    const struct local_job *job = job_find(name.job);
    if (!job)
        return NULL;
    return bsearch(&name.rank, job->ranks, job->rank_count, sizeof *job->ranks, compare_rank);
}

static struct local_rank *find_running(pid_t pid)
{
    list_each(job, &this_node.jobs, struct local_job, link) {
        for (uint32_t i = 0; i < job->rank_count && !job->adopted; i++) {
            if (job->ranks[i].pid == pid && job->ranks[i].phase == PHASE_RUNNING)
                return &job->ranks[i];
        }
    }
    return NULL;
}

/* An orphan has lost its ancestors, but is still in the rank's process group. */
struct local_rank *job_find_rank_above(pid_t pid)
{
    struct local_rank *rank = NULL;
    for (; pid > 1 && !rank; pid = host_parent_of(pid))
        rank = find_running(getpgid(pid));
    return rank;
}

static void add_rank(struct local_job *job, uint32_t number, uint32_t program)
{
    struct local_rank *rank = &job->ranks[job->rank_count++];
    *rank = (struct local_rank){.name = {job->order.job, number},
                                .job = job,
                                .program = program,
                                .machine_rank = job->machine_size};
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        rank->outlets[stream].rank = rank;
        list_init(&rank->outlets[stream].starved);
    }
}

static void find_own_ranks(struct local_job *job)
{
    const struct order *order = &job->order;
    uint32_t machine = 0;
    size_t count = 0;
    for (uint32_t i = 0; i < order->run_count; i++) {
        const struct order_run *run = &order->runs[i];
        if (run->node != router_self())
            continue;
        machine = run->machine;
        count += run->count;
        job->crowded = run->crowded;
        job->programs[run->program].wanted = true;
    }
    job->ranks = xcalloc(count, sizeof *job->ranks);

    uint32_t first = 0;
    for (uint32_t i = 0; i < order->run_count; first += order->runs[i++].count) {
        const struct order_run *run = &order->runs[i];
        if (run->machine != machine)
            continue;
        job->oversubscribed = job->oversubscribed || run->oversubscribed;
        for (uint32_t j = 0; j < run->count; j++, job->machine_size++) {
            if (run->node == router_self())
                add_rank(job, first + j, run->program);
        }
    }
}

static void advance(struct local_job *job)
{
    bool ready = job->next_to_start < job->rank_count;
    for (uint32_t i = 0; i < job->order.program_count && job->next_to_start == 0; i++) {
        if (job->programs[i].wanted && !program_prepare(&job->order, i, &job->programs[i]))
            ready = false;
    }
    uint64_t deadline = host_now() + START_BURST_NANOSECONDS;
    while (ready && job->next_to_start < job->rank_count) {
        if (host_now() > deadline) {
            loop_call_soon(job_advance_all);
            return;
        }
        rank_start(&job->ranks[job->next_to_start++]);
    }
}

void job_advance_all(void)
{
    list_each(job, &this_node.jobs, struct local_job, link)
        advance(job);
}

static void end_unstarted(struct local_job *job, enum exit_kind kind, const char *detail)
{
    while (job->next_to_start < job->rank_count)
        rank_end(&job->ranks[job->next_to_start++], kind, EXIT_FAILURE, detail);
}

static void enlist(struct local_job *job)
{
    list_each(other, &this_node.jobs, struct local_job, link) {
        job->first_node_rank =
            (uint32_t)max_size(job->first_node_rank, other->first_node_rank + other->machine_size);
    }
    list_init(&job->segments);
    list_append(&this_node.jobs, &job->link);
    map_put(&jobs, &job->order.job, sizeof job->order.job, job);
}

void job_accept(uint64_t id, struct reader *order)
{
    struct local_job *job = xcalloc(1, sizeof *job);
    if (!get_order(order, &job->order)) {
        order_free(&job->order);
        free(job);
        return;
    }
    job->order.job = id;
    mirror_relocate(&job->order);
    job->programs = xcalloc(job->order.program_count, sizeof *job->programs);
    limits_adopt(&job->order);
    find_own_ranks(job);
    char *error = cpus_assign(job);
    enlist(job);
    /* Children take what is left, and run unbound if that is too little. */
    if (error && !job->order.spawned)
        end_unstarted(job, EXIT_UNSTARTED, error);
    free(error);
    advance(job);
}

struct local_rank *job_adopt(struct name name, pid_t pid)
{
    struct local_job *job = xcalloc(1, sizeof *job);
    job->order.job = name.job;
    job->order.size = 1;
    job->order.input_rank = NO_RANK;
    job->adopted = true;
    job->ranks = xcalloc(1, sizeof *job->ranks);
    add_rank(job, 0, 0);
    job->next_to_start = 1;
    job->ranks[0].phase = PHASE_RUNNING;
    job->ranks[0].pid = pid;
    enlist(job);
    return &job->ranks[0];
}

void job_signal(struct local_job *job, int signal, bool ending)
{
    job->ending = job->ending || ending;
    job->killed = job->killed || signal == SIGKILL;
    if (ending)
        end_unstarted(job, EXIT_ORDERED, "");
    for (uint32_t i = 0; i < job->rank_count; i++) {
        struct local_rank *rank = &job->ranks[i];
        rank->doomed = rank->doomed || ending;
        rank_signal(rank, ending && rank->aborted ? SIGKILL : signal);
        if (ending && signal != SIGKILL)
            rank_signal(rank, SIGCONT);
    }
}

void job_forget(struct local_job *job)
{
    job_signal(job, SIGKILL, true);
    for (uint32_t i = 0; i < job->rank_count; i++)
        rank_free(&job->ranks[i]);
    for (uint32_t i = 0; i < job->order.program_count; i++)
        program_free(&job->programs[i]);
    segments_free(job);
    faces_forget(job);
    list_remove(&job->link);
    map_remove(&jobs, &job->order.job, sizeof job->order.job);
    map_clear(&job->pmi_values, free);
    buffer_free(&job->pmi_news);
    order_free(&job->order);
    free(job->programs);
    free(job->ranks);
    free(job);
}
