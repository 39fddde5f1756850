#include "run/head/events.h"

#include "run/head/adoption.h"
#include "run/head/cluster.h"
#include "run/head/display.h"
#include "run/head/ending.h"
#include "run/head/failure.h"
#include "run/head/hang.h"
#include "run/head/output.h"
#include "run/head/placing.h"
#include "run/head/profile.h"
#include "run/head/run.h"
#include "run/head/spawn.h"
#include "run/head/survival.h"
#include "run/head/syncing.h"
#include "run/tree/router.h"

#include <string.h>

static void hold_slot(struct job_rank *rank, bool holds)
{
    if (rank->holds_slot != holds)
        pool_use(&this_run.pool, rank->node, holds ? 1 : -1);
    rank->holds_slot = holds;
}

static void set_in_mpi(struct job *job, struct job_rank *rank, bool in_mpi)
{
    job->in_mpi += in_mpi - rank->in_mpi;
    rank->in_mpi = in_mpi;
}

static void mark_exited(struct job *job, struct job_rank *rank)
{
    job->exited += !rank->exited;
    rank->exited = true;
    set_in_mpi(job, rank, false);
    hold_slot(rank, false);
}

static void mark_drained(struct job *job, uint32_t rank)
{
    if (job->ranks[rank].drained)
        return;
    mark_exited(job, &job->ranks[rank]);
    job->ranks[rank].drained = true;
    job->drained++;
    output_end_of_rank((struct name){job->id, rank});
}

static void finish_if_drained(struct job *job)
{
    if (job->drained < job->size)
        return;
    trace("job %u has ended", job->number);
    failure_conclude(job);
    if (this_run.options->output.exit_codes)
        display_exit_codes(job);
    router_to_job(job->id, JOB_FORGET, NULL);
    job_destroy(job);
    placing_try_all();
    adoption_review();
    ending_check_jobs();
}

static void leave_the_stuck(struct job *job)
{
    bool first = true;
    for (uint32_t i = 0; i < job->size; i++) {
        if (job->ranks[i].exited)
            continue;
        if (first)
            say("rank %u on %s has not ended, though it was killed", i,
                this_run.pool.nodes[job->ranks[i].node].name);
        first = false;
        mark_drained(job, i);
    }
    finish_if_drained(job);
}

void events_on_timer(void *context)
{
    struct job *job = context;
    if (job->phase == JOB_PLACING) {
        job->waited_for_slots = true;
        placing_try(job);
    } else if (job->phase == JOB_RUNNING) {
        failure_on_timer(job);
    } else if (job->phase == JOB_ENDING) {
        job_end(job, SIGKILL);
    } else {
        leave_the_stuck(job);
    }
}

static void on_begin(struct job *job, struct job_rank *rank)
{
    bool first = !rank->began;
    job->began += first;
    rank->began = true;
    set_in_mpi(job, rank, true);
    hold_slot(rank, true);
    if (first && job->began == job->size) {
        trace("all ranks of job %u have called MPI_Init", job->number);
        job_answer_spawn(job, "");
    }
    failure_watch_deserter(job);
}

static void on_notice(struct job *job, struct reader *body)
{
    const char *topic = get_string(body);
    const char *text = get_string(body);
    if (!body->failed && !map_put(&job->notices, topic, strlen(topic), job))
        say("%s", text);
}

static void on_tolerate(struct reader *body)
{
    struct job *child = job_lookup(get_u64(body));
    bool tolerated = get_u8(body);
    if (child && child->spawner.job)
        child->tolerated = tolerated;
}

static void tell_state(const struct inquiry *inquiry, enum rank_state state)
{
    const struct job_rank *asker = job_lookup_rank(inquiry->asker);
    if (!asker)
        return;
    struct buffer *out = router_to_node(asker->node, NODE_STATE);
    put_inquiry(out, inquiry);
    put_u8(out, state);
}

static void on_inquiry(uint8_t type, struct reader *body)
{
    struct inquiry inquiry = get_inquiry(body);
    const struct job_rank *subject = job_lookup_rank(inquiry.subject);
    if (type == HEAD_STATE)
        tell_state(&inquiry, get_u8(body));
    else if (!subject || subject->exited)
        tell_state(&inquiry, RANK_STATE_GONE);
    else
        put_inquiry(router_to_node(subject->node, NODE_INQUIRE), &inquiry);
}

/* Each kind would wait for the other for ever. */
static void refuse_mixture(struct job *job, uint32_t number, bool by_pmi)
{
    job->began_by[by_pmi] = true;
    if (job->began_by[!by_pmi])
        failure_on_abort(job, number, 1,
                         "some ranks are on Skiff's library and some on their own MPICH, and those "
                         "cannot reach each other (choose for all: --abi mpich or --abi native)");
}

static void from_rank(struct job *job, struct name name, uint8_t type, struct reader *body)
{
    struct job_rank *rank = &job->ranks[name.rank];
    if (rank->exited)
        return;
    if (type == RANK_BEGIN || type == RANK_ADOPT) {
        job->uses_pmi = job->uses_pmi || (type == RANK_BEGIN && body->size);
        if (!rank->began)
            refuse_mixture(job, (uint32_t)name.rank, type == RANK_BEGIN && body->size);
        on_begin(job, rank);
        survival_on_begin(job, (uint32_t)name.rank);
    } else if (type == RANK_END) {
        set_in_mpi(job, rank, false);
        hold_slot(rank, false);
    } else if (type == RANK_ABORT) {
        uint32_t code = get_u32(body);
        failure_on_abort(job, (uint32_t)name.rank, code, get_string(body));
    } else if (type == RANK_NOTICE) {
        on_notice(job, body);
    } else if (type == RANK_SPAWN) {
        spawn_on_request(name, body);
    } else if (type == RANK_DETACHED) {
        job->detached += !rank->detached;
        rank->detached = true;
        if (job->detached == job->size)
            adoption_review();
    } else if (type == RANK_TOLERATE) {
        on_tolerate(body);
    } else if (type == RANK_PROFILE) {
        profile_on_report(job, (uint32_t)name.rank, body);
    } else if (type == RANK_WAITING) {
        hang_on_answer(job, (uint32_t)name.rank, get_string(body));
    }
}

static void on_relay(struct name name, struct reader *body)
{
    uint32_t pid = get_u32(body);
    uint8_t type = get_u8(body);
    struct reader said = get_blob(body);
    if (type == RANK_ADOPT)
        adoption_begin(name);
    struct job *job = job_lookup(name.job);
    if (!job || name.rank >= job->size)
        return;
    job->ranks[name.rank].pid = pid;
    from_rank(job, name, type, &said);
}

/* Children that will not meet their parents need only have started. */
static void on_started(struct job *job, struct job_rank *rank, uint32_t pid)
{
    rank->pid = pid;
    if (++job->started == job->size && !*job->plan.order.parent_port)
        job_answer_spawn(job, "");
}

static void on_exit_of_rank(struct job *job, uint32_t number, struct reader *body)
{
    struct job_rank *rank = &job->ranks[number];
    uint32_t pid = get_u32(body);
    enum exit_kind kind = get_u8(body);
    int status = get_u8(body);
    const char *detail = get_string(body);
    rank->pid = rank->pid ? rank->pid : pid;
    if (!rank->exited) {
        rank->ending = kind;
        rank->status = (uint8_t)status;
        failure_on_exit(job, number, kind, status, detail);
    }
    failure_on_stack(job, number, get_string(body));
    mark_exited(job, rank);
}

static void on_fence(struct reader *body)
{
    struct job *job = job_lookup(get_u64(body));
    if (!job)
        return;
    buffer_append(&job->fence_pairs, body->data, body->size);
    if (++job->fence_nodes < job->node_count)
        return;
    router_to_job(job->id, JOB_FENCE, &job->fence_pairs);
    buffer_free(&job->fence_pairs);
    job->fence_nodes = 0;
}

void events_on_message(uint32_t node, uint8_t type, struct reader *body)
{
    if (type == HEAD_FENCE) {
        on_fence(body);
        return;
    }
    if (type == HEAD_INQUIRE || type == HEAD_STATE) {
        on_inquiry(type, body);
        return;
    }
    struct name name = get_name(body);
    struct job *job = job_lookup(name.job);
    if (type == HEAD_RANK) {
        on_relay(name, body);
    } else if (!job || name.rank >= job->size || job->ranks[name.rank].drained) {
        return;
    } else if (type == HEAD_OUTPUT) {
        enum stream stream = get_u8(body) ? STREAM_ERROR : STREAM_OUT;
        bool alone = job->size == 1 && this_run.jobs.next == this_run.jobs.previous;
        struct origin origin = {node,        name,      stream, job->ranks[name.rank].pid,
                                job->number, job->size, alone};
        output_take(&origin, get_blob(body));
    } else if (type == HEAD_STARTED) {
        on_started(job, &job->ranks[name.rank], get_u32(body));
    } else if (type == HEAD_EXIT) {
        on_exit_of_rank(job, (uint32_t)name.rank, body);
    } else if (type == HEAD_DRAINED) {
        mark_drained(job, (uint32_t)name.rank);
        finish_if_drained(job);
    }
}

/* A host that falls silent closes no connection, so those who go on would wait for it. --check
 * reports a lost host itself, unless that was the host of its report. */
static void lose_rank(struct job *job, uint32_t rank, uint32_t lost_node)
{
    if (this_run.options->action == ACTION_CHECK && !job->spawner.job && rank > 0) {
        say("lost %s: %s", this_run.pool.nodes[lost_node].name, cluster_reason(lost_node));
        survival_announce(job->id, (struct name){job->id, rank}, RANK_STATE_LOST);
        return;
    }
    failure_on_lost_host(job, rank, lost_node);
    list_each(other, &this_run.jobs, struct job, link) {
        bool goes_on = this_run.options->survival.any_failure ||
                       (other->id == job->spawner.job && job_stands_alone(job));
        if (other != job && other->in_mpi && goes_on)
            survival_announce(other->id, (struct name){job->id, rank}, RANK_STATE_LOST);
    }
}

/* Returns whether the job had ranks there. */
static bool lose_ranks(struct job *job, uint32_t lost_node)
{
    bool any = false;
    for (uint32_t i = 0; i < job->size; i++) {
        if (job->ranks[i].drained || !this_run.pool.nodes[job->ranks[i].node].dead)
            continue;
        lose_rank(job, i, lost_node);
        mark_drained(job, i);
        any = true;
    }
    return any;
}

void events_on_lost_node(uint32_t node)
{
    syncing_on_loss();
    /* Finishing one job may end others, so each is looked up afresh. */
    struct buffer struck = {0};
    list_each(job, &this_run.jobs, struct job, link) {
        if (lose_ranks(job, node))
            put_u64(&struck, job->id);
    }
    if (!struck.size && !this_run.ending)
        say("lost %s, which had no ranks: %s", this_run.pool.nodes[node].name,
            cluster_reason(node));
    for (struct reader ids = reader_of(struck.data, struck.size); ids.size;) {
        struct job *job = job_lookup(get_u64(&ids));
        if (job)
            finish_if_drained(job);
    }
    buffer_free(&struck);
    ending_check_jobs();
}
