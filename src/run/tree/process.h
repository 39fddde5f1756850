/* Child processes. uv_spawn can set neither a CPU mask nor a parent-death signal. */
#pragma once

#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

enum {
    /* Above what shell scripts use for themselves. */
    PROCESS_EXTRA_DESCRIPTOR = 19,
};

struct process_spec {
    const char *path; /* looked for in our own PATH if it has no slash */
    char *const *arguments;
    char *const *environment;
    const char *folder; /* or NULL */
    int streams[3];     /* -1 for /dev/null */
    int extra;          /* becomes PROCESS_EXTRA_DESCRIPTOR, unless it is -1 */
    const cpu_set_t *cpus;
    size_t cpus_size;
    bool own_session;      /* otherwise only its own process group */
    bool ignores_warnings; /* those of process_warnings, unless it handles them */
    int death_signal;      /* what it gets if we die */
};

/* Makes this process fit to have many children: it fills descriptors 0 to 2, stops ignoring
 * signals other than SIGHUP, and raises its limit of descriptors. Children get the old limit. */
void process_init(void);

/* The signals with which batch systems warn a job. They are meant for its ranks. */
sigset_t process_warnings(void);

/* Returns the pid, or a negative errno if the program could not be started. */
pid_t process_start(const struct process_spec *spec);

/* Has the child's wait status reported, once. Other children are reaped in silence. */
void process_watch(pid_t pid, void (*ended)(void *context, int status), void *context);

/* Does nothing if the child has been reported already, even if its pid is now another's. */
void process_unwatch(pid_t pid, const void *context);

/* Reaps all children that have ended. */
void process_reap(void);

/* "SIGSEGV (Segmentation fault)". It lasts until the next call. */
const char *process_signal_name(int signal);
