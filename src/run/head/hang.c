#include "run/head/hang.h"

#include "base/alloc.h"
#include "run/head/cluster.h"
#include "run/head/output.h"
#include "run/head/run.h"
#include "run/tree/router.h"

#include <string.h>

enum {
    ANSWER_TIME = 1000, /* milliseconds */
    GROUPS_MAX = 64,
    LINE_WIDTH = 100,
};

static struct timer *timer;
static bool asking;
static size_t unanswered;
static void (*on_done)(void);

static const char *state_of(const struct job_rank *rank)
{
    if (rank->exited)
        return "exited";
    if (!rank->in_mpi)
        return rank->began ? "not in MPI, after MPI_Finalize" : "not in MPI";
    /* A rank that has no progress thread answers only from within a call. */
    return rank->waiting_for && *rank->waiting_for ? rank->waiting_for : "not in MPI, or stopped";
}

/* Appends a group to the line, first writing the line out if it would grow too long. */
static void add_group(struct buffer *line, const char *opening, const char *state,
                      const struct buffer *ranks)
{
    struct buffer group = {0};
    format_ranks(&group, (const uint32_t *)ranks->data, ranks->size / sizeof(uint32_t));
    buffer_printf(&group, ": %s", state);
    if (line->size && line->size + group.size > LINE_WIDTH) {
        say("%s%s", opening, buffer_text(line));
        line->size = 0;
    }
    buffer_printf(line, "%s%s", line->size ? "; " : "", buffer_text(&group));
    buffer_free(&group);
}

static void report_job(const struct job *job)
{
    struct map by_state = {0};
    struct words states = {0};
    for (uint32_t rank = 0; rank < job->size; rank++) {
        const char *state = state_of(&job->ranks[rank]);
        struct buffer *ranks = map_get(&by_state, state, strlen(state));
        if (!ranks) {
            map_put(&by_state, state, strlen(state), ranks = xcalloc(1, sizeof *ranks));
            words_add(&states, state);
        }
        put_u32(ranks, rank);
    }

    char *opening = job->spawner.job ? xasprintf("spawned job %u: ", job->number) : xstrdup("");
    struct buffer line = {0};
    size_t left_out = 0;
    for (size_t i = 0; i < states.count; i++) {
        struct buffer *ranks = map_get(&by_state, states.items[i], strlen(states.items[i]));
        /* Those that are not waiting are the likely cause, so they are never left out. */
        if (i < GROUPS_MAX || strncmp(states.items[i], "MPI_", 4) != 0)
            add_group(&line, opening, states.items[i], ranks);
        else
            left_out += ranks->size / sizeof(uint32_t);
        buffer_free(ranks);
    }
    say("%s%s", opening, buffer_text(&line));
    if (left_out)
        say("%s%zu more ranks wait in other calls", opening, left_out);
    buffer_free(&line);
    free(opening);
    words_free(&states);
    map_clear(&by_state, free);
}

static void report(void *context)
{
    (void)context;
    asking = false;
    timer_stop(timer);
    list_each(job, &this_run.jobs, struct job, link) {
        if (job->phase != JOB_PLACING)
            report_job(job);
    }
    char *launch = cluster_describe_launch();
    if (launch)
        say("%s", launch);
    free(launch);
    if (on_done)
        on_done();
}

void hang_on_answer(struct job *job, uint32_t rank, const char *text)
{
    if (!asking || job->ranks[rank].waiting_for)
        return;
    job->ranks[rank].waiting_for = xstrdup(text);
    if (job->ranks[rank].in_mpi && --unanswered == 0)
        timer_start(timer, 0);
}

void hang_report(void (*done)(void))
{
    on_done = done ? done : on_done;
    if (asking)
        return;
    asking = true;
    unanswered = 0;
    list_each(job, &this_run.jobs, struct job, link) {
        for (uint32_t i = 0; i < job->size; i++) {
            free(job->ranks[i].waiting_for);
            job->ranks[i].waiting_for = NULL;
        }
        unanswered += job->in_mpi;
        router_to_job(job->id, JOB_WHERE, NULL);
    }
    if (!timer)
        timer = timer_make(report, NULL);
    timer_start(timer, unanswered ? ANSWER_TIME : 0);
}
