#include "run/head/failure.h"

#include "base/alloc.h"
#include "run/head/cluster.h"
#include "run/head/ending.h"
#include "run/head/output.h"
#include "run/head/run.h"
#include "run/head/survival.h"
#include "run/tree/process.h"

#include <string.h>

/* In milliseconds, from a failure to the ending of its job.
 *
 * The short wait lets ranks that fail together say why, and lets news of a death overtake the abort
 * of a peer that noticed it. MPI_Finalize is no barrier, so after it the others get longer. */
enum {
    WAIT_TIME = 100,
    FINALIZED_WAIT_TIME = 1000,
    DESERTER_WAIT_TIME = 1000,
};

/* "rank 3 on node2 (pid 99) " and then the rest. */
PRINTF_LIKE(3, 4)
static char *about(const struct job *job, uint32_t number, const char *format, ...)
{
    const struct job_rank *rank = &job->ranks[number];
    struct buffer text = {0};
    buffer_printf(&text, "rank %u", number);
    if (job->spawner.job)
        buffer_printf(&text, " of spawned job %u", job->number);
    buffer_printf(&text, " on %s", this_run.pool.nodes[rank->node].name);
    if (rank->pid)
        buffer_printf(&text, " (pid %u)", rank->pid);

    va_list arguments;
    va_start(arguments, format);
    char *rest = xvasprintf(format, arguments);
    va_end(arguments);
    buffer_printf(&text, "%s", rest);
    free(rest);
    return buffer_text(&text);
}

/* Its children go with it, unless they have disconnected. They come after it in the list. */
static void end_family(struct job *root)
{
    struct map family = {0};
    map_put(&family, &root->id, sizeof root->id, root);
    job_end(root, SIGTERM);
    list_each_safe(job, &this_run.jobs, struct job, link) {
        bool detached = job->size > 0 && job->detached == job->size;
        if (detached || !map_get(&family, &job->spawner.job, sizeof job->spawner.job))
            continue;
        map_put(&family, &job->id, sizeof job->id, root);
        job_end(job, SIGTERM);
    }
    map_clear(&family, NULL);
}

/* It may still be waiting for its children to come out of MPI_Init. */
static void tell_spawner(const struct job *job, const char *cause)
{
    struct buffer body = {0};
    put_u64(&body, job->id);
    put_string(&body, cause);
    job_tell(job->spawner, DAEMON_FAILED, &body);
    buffer_free(&body);
}

/* A failure passes from child to parent until it meets a job that may end alone. */
static void act_on(struct job *job)
{
    job->failure.acted_on = true;
    struct job *victim = job;
    bool contained = job->spawner.job && job->ranks[job->failure.rank].detached;
    while (victim && !contained && !job_stands_alone(victim))
        victim = job_lookup(victim->spawner.job);
    if (!victim) {
        ending_begin(job->failure.status, SIGTERM);
        return;
    }
    if (job->failure.text)
        tell_spawner(victim, job->failure.text);
    char *text = xasprintf("%s; the other jobs go on", job->failure.text);
    free(job->failure.text);
    job->failure.text = text;
    end_family(victim);
}

static bool is_pending(const struct job *job)
{
    return job->failure.known && !job->failure.acted_on && job->phase == JOB_RUNNING;
}

static void act(struct job *job)
{
    /* An abort may be the echo of a death in another job. */
    struct job *cause = NULL;
    list_each(other, &this_run.jobs, struct job, link) {
        if (job->failure.is_abort && is_pending(other) && !other->failure.is_abort)
            cause = other;
    }
    if (cause)
        act_on(cause);
    if (is_pending(job))
        act_on(job);
}

/* Takes over the text. */
static void note(struct job *job, struct failure failure, uint64_t wait)
{
    struct failure *first = &job->failure;
    bool overtakes = is_pending(job) && first->is_abort && !failure.is_abort &&
                     failure.rank != first->rank && job->ranks[failure.rank].in_mpi;
    bool is_starting = job->spawner.job && !job->answered;
    if (job->phase != JOB_RUNNING ||
        (first->known ? !overtakes : !is_starting && survival_absorbs(job, &failure))) {
        free(failure.text);
    } else if (is_starting) {
        job_answer_spawn(job, failure.text);
        free(failure.text);
        job_end(job, SIGTERM);
    } else {
        free(first->text);
        *first = failure;
        first->known = true;
        timer_start(job->timer, wait);
    }
}

static void fail(struct job *job, uint32_t rank, int status, uint64_t wait, char *text)
{
    note(job, (struct failure){.rank = rank, .status = status, .text = text}, wait);
}

static void on_status(struct job *job, uint32_t number, int status, const char *library)
{
    const struct job_rank *rank = &job->ranks[number];
    if (*library) {
        fail(job, number, status, WAIT_TIME,
             about(job, number, " cannot load %s (install it there, or use --preload-binary)",
                   library));
    } else if (rank->in_mpi) {
        fail(job, number, status ? status : EXIT_FAILURE, WAIT_TIME,
             about(job, number, " exited with status %d without calling MPI_Finalize", status));
    } else if (!rank->began && *job->plan.order.parent_port) {
        fail(job, number, status ? status : EXIT_FAILURE, WAIT_TIME,
             about(job, number, " exited with status %d before calling MPI_Init", status));
    } else if (status) {
        /* The built-in programs have said in their report what is wrong. */
        bool explained =
            rank->began && job->plan.order.program_count && job->plan.order.programs[0].built_in;
        fail(job, number, status, rank->began ? FINALIZED_WAIT_TIME : WAIT_TIME,
             explained ? NULL : about(job, number, " exited with status %d", status));
    } else if (!rank->began && job->deserter == NO_RANK) {
        job->deserter = number;
        failure_watch_deserter(job);
    }
}

void failure_on_exit(struct job *job, uint32_t rank, enum exit_kind kind, int status,
                     const char *detail)
{
    if (kind == EXIT_STATUS)
        on_status(job, rank, status, detail);
    else if (kind == EXIT_SIGNAL)
        fail(job, rank, 128 + status, WAIT_TIME,
             about(job, rank, " was killed by %s%s", process_signal_name(status), detail));
    else if (kind == EXIT_UNSTARTED)
        fail(job, rank, status, 0, about(job, rank, ": %s", detail));
    else if (kind == EXIT_VANISHED)
        fail(job, rank, EXIT_FAILURE, 0, about(job, rank, " ended without calling MPI_Finalize"));
}

static void show_stack(const struct job *job, uint32_t rank, const char *stack)
{
    char *text = about(job, rank, " crashed:%s", stack);
    say("%s", text);
    free(text);
}

/* A job shows one stack: that of its failure, or else the first. One that goes on shows it now. */
void failure_on_stack(struct job *job, uint32_t rank, const char *stack)
{
    if (*stack && job->ranks[rank].survived) {
        if (!job->has_shown_stack)
            show_stack(job, rank, stack);
        job->has_shown_stack = true;
        return;
    }
    if (!*stack || (job->stack && !(job->failure.known && job->failure.rank == rank)))
        return;
    free(job->stack);
    job->stack = xstrdup(stack);
    job->stack_rank = rank;
}

void failure_on_abort(struct job *job, uint32_t rank, uint32_t code, const char *cause)
{
    uint8_t status = (uint8_t)code;
    note(job,
         (struct failure){.is_abort = true,
                          .rank = rank,
                          .status = status || !code ? status : EXIT_FAILURE,
                          .text = about(job, rank, ": %s", cause)},
         WAIT_TIME);
}

void failure_on_lost_host(struct job *job, uint32_t rank, uint32_t lost_node)
{
    /* It counts as a death within MPI, and so overtakes an abort. */
    job->in_mpi += !job->ranks[rank].in_mpi;
    job->ranks[rank].in_mpi = true;
    job->ranks[rank].ending = EXIT_VANISHED;
    job->ranks[rank].status = EXIT_FAILURE;
    fail(job, rank, EXIT_FAILURE, 0,
         xasprintf("lost %s, and with it rank %u: %s", this_run.pool.nodes[lost_node].name, rank,
                   cluster_reason(lost_node)));
}

/* MPI_Init is no barrier, so ranks may well finish without the one that left. Those that stay in
 * MPI are taken to be waiting for it. */
void failure_watch_deserter(struct job *job)
{
    if (job->deserter == NO_RANK || !job->in_mpi || job->awaits_deserter || job->failure.known ||
        job->phase != JOB_RUNNING)
        return;
    job->awaits_deserter = true;
    timer_start(job->timer, DESERTER_WAIT_TIME);
}

void failure_on_timer(struct job *job)
{
    while (job->awaits_deserter && job->in_mpi && job->deserter != NO_RANK && !job->failure.known &&
           job->phase == JOB_RUNNING)
        fail(job, job->deserter, EXIT_FAILURE, 0,
             about(job, job->deserter, " exited before calling MPI_Init, and others wait for it"));
    job->awaits_deserter = false;
    if (is_pending(job))
        act(job);
}

void failure_conclude(struct job *job)
{
    job_answer_spawn(job, "the new job was ended before all its processes had called MPI_Init");
    if (is_pending(job))
        act(job);
    survival_conclude(job);
    bool is_told = job->failure.acted_on && job->failure.text;
    bool has_stack = is_told && job->stack && job->stack_rank == job->failure.rank;
    if (is_told)
        say("%s%s", job->failure.text, has_stack ? job->stack : "");
    if (job->stack && !has_stack)
        show_stack(job, job->stack_rank, job->stack);
}
