#include "run/head/warnings.h"

#include "base/host.h"
#include "run/head/job.h"
#include "run/head/run.h"

/* Reports of one signal that come within this time are of the same warning. */
#define ECHO_NANOSECONDS UINT64_C(1000000000)

static struct warning {
    uint64_t time; /* when it was last passed on */
    bool seen_here;
} warnings[NSIG];

void warnings_pass_on(int signal, bool from_daemon)
{
    struct warning *last = &warnings[signal];
    uint64_t now = host_now();
    bool is_echo = last->time && now - last->time < ECHO_NANOSECONDS;
    if (is_echo && (from_daemon || !last->seen_here)) {
        last->seen_here = last->seen_here || !from_daemon;
        return;
    }
    *last = (struct warning){.time = now, .seen_here = !from_daemon};
    if (this_run.options->withholds_warnings)
        return;
    list_each(job, &this_run.jobs, struct job, link)
        job_send_signal(job, signal);
}
