#include "run/tree/process.h"

#include "base/alloc.h"
#include "base/map.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct watcher {
    void (*ended)(void *context, int status);
    void *context;
};

static struct map watchers;
static struct rlimit inherited_limit;
static int nothing = -1;

void process_init(void)
{
    while (nothing <= STDERR_FILENO && (nothing = open("/dev/null", O_RDWR)) >= 0)
        continue;
    fcntl(nothing, F_SETFD, FD_CLOEXEC);

    for (int number = 1; number < NSIG; number++) {
        struct sigaction old;
        if (number != SIGHUP && sigaction(number, NULL, &old) == 0 && old.sa_handler == SIG_IGN)
            signal(number, SIG_DFL);
    }
    getrlimit(RLIMIT_NOFILE, &inherited_limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){inherited_limit.rlim_max, inherited_limit.rlim_max});
}

sigset_t process_warnings(void)
{
    static const int named[] = {SIGUSR1, SIGUSR2, SIGALRM,   SIGURG, SIGXCPU,
                                SIGABRT, SIGPWR,  SIGVTALRM, SIGPROF};
    sigset_t warnings;
    sigemptyset(&warnings);
    for (size_t i = 0; i < COUNT_OF(named); i++)
        sigaddset(&warnings, named[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&warnings, number);
    return warnings;
}

static void ignore_warnings(int exception)
{
    sigset_t warnings = process_warnings();
    for (int number = 1; number < NSIG; number++) {
        if (number != exception && sigismember(&warnings, number) == 1)
            signal(number, SIG_IGN);
    }
}

static int give_descriptor(int descriptor, int number)
{
    return descriptor == number ? fcntl(number, F_SETFD, 0) : dup2(descriptor, number);
}

/* Runs in the child, in the parent's memory: system calls only. It returns if one fails. */
static void become(const struct process_spec *spec, pid_t parent)
{
    if ((spec->own_session ? setsid() : setpgid(0, 0)) < 0 ||
        prctl(PR_SET_PDEATHSIG, spec->death_signal) < 0 || getppid() != parent)
        return;
    for (int number = 0; number <= STDERR_FILENO; number++) {
        if (give_descriptor(spec->streams[number] < 0 ? nothing : spec->streams[number], number) <
            0)
            return;
    }
    if ((spec->extra >= 0 && give_descriptor(spec->extra, PROCESS_EXTRA_DESCRIPTOR) < 0) ||
        (spec->cpus && sched_setaffinity(0, spec->cpus_size, spec->cpus) < 0) ||
        (spec->folder && chdir(spec->folder) < 0))
        return;
    setrlimit(RLIMIT_NOFILE, &inherited_limit);
    if (spec->ignores_warnings)
        ignore_warnings(spec->death_signal);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvpe(spec->path, spec->arguments, spec->environment);
}

pid_t process_start(const struct process_spec *spec)
{
    static volatile int error;
    pid_t parent = getpid();
    error = 0;
    /* NOLINTBEGIN: vfork copies no page tables, and lets the child say why exec failed. */
    pid_t pid = vfork();
    if (pid == 0) {
        become(spec, parent);
        error = errno;
        _exit(127);
    }
    /* NOLINTEND */
    if (pid < 0)
        return -errno;
    return error ? -error : pid;
}

void process_watch(pid_t pid, void (*ended)(void *context, int status), void *context)
{
    struct watcher watcher = {ended, context};
    map_put(&watchers, &pid, sizeof pid, xmemdup(&watcher, sizeof watcher));
}

void process_unwatch(pid_t pid, const void *context)
{
    const struct watcher *watcher = map_get(&watchers, &pid, sizeof pid);
    if (watcher && watcher->context == context)
        free(map_remove(&watchers, &pid, sizeof pid));
}

void process_reap(void)
{
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        struct watcher *watcher = map_remove(&watchers, &pid, sizeof pid);
        if (watcher)
            watcher->ended(watcher->context, status);
        free(watcher);
    }
}

const char *process_signal_name(int signal)
{
    static char text[80];
    if (sigabbrev_np(signal))
        snprintf(text, sizeof text, "SIG%s (%s)", sigabbrev_np(signal), strsignal(signal));
    else
        snprintf(text, sizeof text, "signal %d", signal);
    return text;
}
