#include "run/head/ending.h"

#include "run/head/cluster.h"
#include "run/head/job.h"
#include "run/head/output.h"
#include "run/head/profile.h"
#include "run/head/run.h"
#include "run/head/syncing.h"
#include "run/tree/loop.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    /* In milliseconds: once the user has interrupted and the ranks are killed, for a reader of
     * their output or a silent host. */
    LAST_CHANCE_TIME = 2000
};

static struct {
    int status;
    bool typed_interrupt;
    bool interrupted;
    bool abandoned;
    bool closed;
    struct timer *last_chance;
} ending;

void ending_set_status(int status)
{
    ending.status = ending.status ? ending.status : status;
}

void ending_exit_if_done(void)
{
    if (!ending.closed || !(output_is_flushed() || ending.abandoned))
        return;
    /* The shell got the same Ctrl-C, and leaves its loop only if we die of it. */
    if (ending.typed_interrupt) {
        sigset_t interrupt;
        sigemptyset(&interrupt);
        sigaddset(&interrupt, SIGINT);
        pthread_sigmask(SIG_UNBLOCK, &interrupt, NULL);
        raise(SIGINT);
    }
    /* exit() would wait for the thread that is reading stdin. */
    _exit(ending.status);
}

static void on_tree_closed(void)
{
    trace("all daemons have exited");
    if (!profile_show())
        ending_set_status(EXIT_FAILURE);
    ending.closed = true;
    ending_exit_if_done();
}

/* The time that results took is not held against the reader of the last lines. */
static void on_results_home(bool all_came)
{
    ending_set_status(all_came ? EXIT_SUCCESS : EXIT_FAILURE);
    ending.abandoned = false;
    if (ending.interrupted)
        timer_start(ending.last_chance, LAST_CHANCE_TIME);
    cluster_close(on_tree_closed);
}

void ending_check_jobs(void)
{
    if (!list_empty(&this_run.jobs) && !ending.abandoned)
        return;
    this_run.ending = true;
    cluster_stop();
    if (syncing_finish(on_results_home))
        cluster_close(on_tree_closed);
}

static void end_all_jobs(int signal)
{
    list_each_safe(job, &this_run.jobs, struct job, link)
        job_end(job, signal);
    ending_check_jobs();
}

void ending_begin(int status, int signal)
{
    if (this_run.ending)
        return;
    this_run.ending = true;
    ending.status = status;
    cluster_stop();
    end_all_jobs(signal);
}

static void abandon(void *context)
{
    (void)context;
    ending.abandoned = true;
    ending_check_jobs();
    ending_exit_if_done();
}

void ending_interrupt(int signal, bool typed)
{
    if (!ending.last_chance)
        ending.last_chance = timer_make(abandon, NULL);
    if (this_run.ending && (signal == SIGINT || !ending.interrupted)) {
        ending_set_status(128 + signal);
        timer_start(ending.last_chance, LAST_CHANCE_TIME);
        syncing_interrupt();
        end_all_jobs(SIGKILL);
    } else if (!this_run.ending) {
        ending.typed_interrupt = typed && signal == SIGINT;
        timer_start(ending.last_chance, (uint64_t)this_run.options->grace + LAST_CHANCE_TIME);
        ending_begin(128 + signal, signal);
    }
    ending.interrupted = true;
}
