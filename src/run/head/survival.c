#include "run/head/survival.h"

#include "run/head/ending.h"
#include "run/head/output.h"
#include "run/head/run.h"
#include "run/tree/router.h"

#include <stdlib.h>

enum {
    NAMED_MAX = 10 /* failures of one job */
};

static void put_state(struct buffer *out, struct name subject, enum rank_state state)
{
    put_name(out, subject);
    put_u8(out, state);
}

void survival_announce(uint64_t audience, struct name subject, enum rank_state state)
{
    struct buffer message = {0};
    put_u8(&message, DAEMON_STATE);
    put_state(&message, subject, state);
    router_to_job(audience, JOB_TELL, &message);
    buffer_free(&message);
}

static enum rank_state state_of(const struct job_rank *rank)
{
    if (this_run.pool.nodes[rank->node].dead)
        return RANK_STATE_LOST;
    return rank->began ? RANK_STATE_FAILED : RANK_STATE_ABSENT;
}

static uint32_t next_deserter(const struct job *job)
{
    for (uint32_t i = 1; i < job->size; i++) {
        uint32_t number = (job->deserter + i) % job->size;
        const struct job_rank *rank = &job->ranks[number];
        if (rank->exited && !rank->began && !rank->survived)
            return number;
    }
    return NO_RANK;
}

/* PMI-1 has no word for a death, and its next barrier would never end. */
static void end_if_deaf(struct job *job)
{
    if (!job->uses_pmi || !job->casualties.size || this_run.ending)
        return;
    say("a program that runs on its own MPICH cannot be told of that, so the job ends after all "
        "(--abi mpich runs it on Skiff's library)");
    ending_begin(job->survived_status ? job->survived_status : EXIT_FAILURE, SIGTERM);
}

static bool is_allowed(const struct job_rank *rank)
{
    const struct survival_options *allows = &this_run.options->survival;
    if (rank->ending == EXIT_UNSTARTED)
        return false;
    return allows->any_failure || (rank->ending == EXIT_STATUS && rank->status &&
                                   allows->bad_status && (!rank->in_mpi || allows->no_finalize));
}

bool survival_absorbs(struct job *job, struct failure *failure)
{
    struct job_rank *rank = &job->ranks[failure->rank];
    bool merely_unfinalized = rank->in_mpi && rank->ending == EXIT_STATUS && !rank->status;
    if (!failure->is_abort && merely_unfinalized && this_run.options->survival.no_finalize &&
        !job->uses_pmi)
        return true;
    if (failure->is_abort || !is_allowed(rank)) {
        failure->status = job->survived_status ? job->survived_status : failure->status;
        return false;
    }
    bool others_run = job->exited + !rank->exited < job->size;
    if (++job->survived <= NAMED_MAX && failure->text)
        say("%s%s", failure->text, others_run ? "; the other ranks go on" : "");
    job->survived_status = job->survived_status ? job->survived_status : failure->status;
    if (!job_stands_alone(job))
        ending_set_status(failure->status);
    rank->survived = true;
    if (job->deserter == failure->rank)
        job->deserter = next_deserter(job);
    /* One that had finalized has done its part. */
    if (rank->in_mpi || !rank->began) {
        put_u32(&job->casualties, failure->rank);
        if (job->in_mpi)
            survival_announce(job->id, (struct name){job->id, failure->rank}, state_of(rank));
    }
    end_if_deaf(job);
    return true;
}

void survival_conclude(const struct job *job)
{
    if (job->survived > NAMED_MAX)
        say("%u of the %u ranks failed in all", job->survived, job->size);
}

void survival_on_begin(struct job *job, uint32_t rank)
{
    for (struct reader gone = reader_of(job->casualties.data, job->casualties.size); gone.size;) {
        uint32_t casualty = get_u32(&gone);
        struct buffer body = {0};
        put_state(&body, (struct name){job->id, casualty}, state_of(&job->ranks[casualty]));
        job_tell((struct name){job->id, rank}, DAEMON_STATE, &body);
        buffer_free(&body);
    }
    end_if_deaf(job);
}
