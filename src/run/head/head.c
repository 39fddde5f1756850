#include "run/head/head.h"

#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"
#include "run/head/adoption.h"
#include "run/head/cluster.h"
#include "run/head/display.h"
#include "run/head/ending.h"
#include "run/head/events.h"
#include "run/head/hang.h"
#include "run/head/input.h"
#include "run/head/output.h"
#include "run/head/placing.h"
#include "run/head/profile.h"
#include "run/head/run.h"
#include "run/head/syncing.h"
#include "run/head/warnings.h"
#include "run/node/daemon.h"
#include "run/plan/binding.h"
#include "run/tree/branch.h"
#include "run/tree/process.h"
#include "run/tree/router.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    STATUS_TIMEOUT = 110,
    /* The output that may be on its way, from all daemons and from one. */
    CREDIT_TOTAL = 2 << 20,
    CREDIT_MAX = 256 << 10,
    /* In milliseconds, for the word to reach the ranks before we stop. */
    SUSPEND_TIME = 20,
};

static struct timer *suspension;

static void signal_all_jobs(int signal)
{
    list_each(job, &this_run.jobs, struct job, link)
        job_send_signal(job, signal);
}

static void suspend(void *context)
{
    (void)context;
    branch_pause_all();
    raise(SIGSTOP);
}

static void on_signal(int signal, bool typed)
{
    trace("got %s", process_signal_name(signal));
    if (signal == SIGQUIT) {
        hang_report(NULL);
    } else if (signal == SIGTSTP) {
        signal_all_jobs(SIGSTOP);
        timer_start(suspension, SUSPEND_TIME);
    } else if (signal == SIGCONT) {
        timer_stop(suspension);
        signal_all_jobs(SIGCONT);
    } else if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP) {
        ending_interrupt(signal, typed);
    } else {
        warnings_pass_on(signal, false);
    }
}

static void take_signals(void)
{
    static const int always[] = {SIGINT, SIGTERM, SIGQUIT, SIGTSTP, SIGCONT};
    sigset_t signals = process_warnings();
    for (size_t i = 0; i < COUNT_OF(always); i++)
        sigaddset(&signals, always[i]);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    suspension = timer_make(suspend, NULL);
    loop_take_signals(&signals, on_signal);
}

static void on_output_failed(int error)
{
    int status = error == EPIPE ? 128 + SIGPIPE : EXIT_FAILURE;
    if (error != EPIPE && run_is_first_mention("output"))
        say("cannot write the ranks' output: %s", strerror(error));
    ending_set_status(status);
    ending_begin(status, error == EPIPE ? SIGPIPE : SIGTERM);
}

static void on_output_flushed(void)
{
    adoption_review();
    ending_exit_if_done();
}

static void end_for_time(void)
{
    ending_begin(STATUS_TIMEOUT, SIGTERM);
}

static void on_timeout(void *context)
{
    (void)context;
    if (this_run.ending)
        return;
    say("the time limit of %g s has passed", this_run.options->timeout / 1000.0);
    ending_set_status(STATUS_TIMEOUT);
    hang_report(end_for_time);
}

static void on_settled(void)
{
    placing_try_all();
    /* A program that is to be adopted has no job yet that could fail of this. */
    if (this_run.pool.nodes[LOCAL_NODE].dead && list_empty(&this_run.jobs) && !this_run.ending) {
        say("%s: %s", this_run.pool.nodes[LOCAL_NODE].name, cluster_reason(LOCAL_NODE));
        ending_begin(EXIT_FAILURE, SIGTERM);
    }
}

static void from_node(uint32_t node, uint8_t type, struct reader *body)
{
    if (type == HEAD_READY) {
        cluster_on_ready(node, body);
    } else if (type == HEAD_LOST) {
        cluster_on_lost(node, body);
    } else if (type == HEAD_TAKEN) {
        input_taken(get_u32(body));
    } else if (type == HEAD_WARNING) {
        warnings_pass_on(get_u8(body) % NSIG, true);
    } else if (type == HEAD_SYNC) {
        syncing_receive(node, body);
    } else if (type == HEAD_SAY) {
        const char *topic = get_string(body);
        if (!*topic || run_is_first_mention(topic))
            say("%s", get_string(body));
    } else {
        events_on_message(node, type, body);
    }
}

static _Noreturn void refuse(const char *error)
{
    log_say("%s", error);
    _exit(EXIT_FAILURE);
}

static void start_tree(const struct options *options, int link, pid_t daemon)
{
    static const struct output_listener output_listener = {on_output_failed, on_output_flushed};
    static const struct router_listener router_listener = {.from_node = from_node};
    static const struct cluster_listener cluster_listener = {on_settled, events_on_lost_node};
    struct tree_settings tree = {
        .agent = options->agent,
        .dead_after = options->dead_after,
        .grace = options->grace,
        .count_caches = binding_needs_caches(&options->map.binding),
        .credit = (uint32_t)min_size(
            max_size(CREDIT_TOTAL / this_run.pool.hosts.count, STREAM_BLOCK), CREDIT_MAX),
    };
    job_init(events_on_timer);
    output_init(options, tree.credit, &output_listener);
    cluster_init(&this_run.pool, options, &tree, &cluster_listener);
    router_init_head(&tree, &router_listener);
    branch_attach(LOCAL_NODE, this_run.pool.nodes[LOCAL_NODE].name, link, daemon);
    take_signals();
}

void head_main(const struct options *options)
{
    bool adopts = options->action == ACTION_ADOPT;
    /* What stands in for a closed stdout must fail as that would, or output is lost in silence.
     * With stderr closed too, the job would end with no word of why. */
    if (!adopts && fcntl(STDOUT_FILENO, F_GETFD) < 0 && fcntl(STDERR_FILENO, F_GETFD) >= 0)
        dup2(open("/dev/null", O_RDONLY), STDOUT_FILENO);
    process_init();
    if (adopts && !adoption_open())
        refuse("--adopt is only for the MPI library, which starts it when a lone program spawns");
    this_run.start_time = host_now();
    this_run.options = options;
    pool_init(&this_run.pool);
    struct plan plan;
    char *error = plan_from_options(&plan, &this_run.pool, options);
    if (!error && options->output.pid_file)
        error = display_pid(options->output.pid_file);
    if (!error)
        error = profile_prepare();
    if (!error)
        error = syncing_init(&plan, placing_try_all);
    if (error)
        refuse(error);

    int link = -1;
    pid_t daemon = daemon_fork(adopts ? RANK_ADOPT_DESCRIPTOR : -1, &link);
    if (daemon < 0)
        refuse(xasprintf("cannot start a daemon: %m (raise ulimit -u or -v)"));
    start_tree(options, link, daemon);

    for (size_t i = 0; i < options->notices.count; i++)
        say("%s", options->notices.items[i]);
    if (options->ignored_keys.count) {
        char *keys = words_join(&options->ignored_keys, ", ");
        say("these MCA parameters have no effect in Skiff: %s", keys);
        free(keys);
    }
    if (options->timeout && !adopts)
        timer_start(timer_make(on_timeout, NULL), options->timeout);
    if (!adopts) {
        struct job *job = job_create(0);
        job->plan = plan;
        placing_try(job);
    }
    loop_run();
}
