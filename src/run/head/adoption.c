#include "run/head/adoption.h"

#include "base/alloc.h"
#include "run/head/job.h"
#include "run/head/output.h"
#include "run/head/run.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* In milliseconds, for connected children to end, which is when stdio writes their last. They
     * may also go on for ever, or wait for the program to be gone. */
    CHILDREN_TIME = 3000
};

static struct {
    uint64_t job; /* 0 unless there is a program to hold */
    struct timer *patience;
    bool out_of_patience;
} adoption;

bool adoption_open(void)
{
    struct stat status;
    if (fstat(RANK_ADOPT_DESCRIPTOR, &status) < 0 || !S_ISSOCK(status.st_mode))
        return false;
    fcntl(RANK_ADOPT_DESCRIPTOR, F_SETFD, FD_CLOEXEC);
    /* Ctrl-C is the program's to handle. If it dies of it, its children are ended. */
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN);
    return true;
}

/* Its daemon has the job already. The order only opens the way there. */
void adoption_begin(struct name name)
{
    struct job *job = job_create(name.job);
    struct order_run run = {.node = LOCAL_NODE, .count = 1};
    job->number = ++this_run.jobs_launched;
    job->plan.order = (struct order){
        .size = 1, .parent_port = xstrdup(""), .run_count = 1, .runs = xmemdup(&run, sizeof run)};
    plan_occupy(&job->plan, &this_run.pool);
    job_begin(job);
    adoption.job = name.job;
}

/* A job whose parents still run is connected to the program only through them. */
static bool has_connected_children(void)
{
    list_each(job, &this_run.jobs, struct job, link) {
        if (job->detached < job->size && !job_lookup(job->spawner.job))
            return true;
    }
    return false;
}

static void lose_patience(void *context)
{
    (void)context;
    adoption.out_of_patience = true;
    adoption_review();
}

void adoption_review(void)
{
    if (!adoption.job || job_lookup(adoption.job))
        return;
    if (!adoption.patience) {
        adoption.patience = timer_make(lose_patience, NULL);
        timer_start(adoption.patience, CHILDREN_TIME);
    }
    if (output_is_flushed() && (adoption.out_of_patience || !has_connected_children())) {
        close(RANK_ADOPT_DESCRIPTOR);
        adoption.job = 0;
    }
}
