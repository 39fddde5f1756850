#include "run/node/keeper.h"

#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"
#include "control/rank.h"
#include "run/kit/kit.h"
#include "run/node/ledger.h"
#include "run/tree/process.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEPER_NAME "skiff-keeper"

enum {
    /* In milliseconds: for other daemons to clear up, and then for the killed to die. */
    POLITE_TIME = 2000,
    TOTAL_TIME = 3000,
    PAUSE = 2,
};

/* In memory that both processes share. It is empty until the folder is made. */
static char *folder;
static pid_t keeper;

/* A descendant that is itself a daemon, as under a rank that ran mpirun, has files to remove. */
static void end_if_child(pid_t pid, bool polite)
{
    if (host_parent_of(pid) != getpid())
        return;
    char *name = host_read_line("/proc/%d/comm", pid);
    bool clears_up =
        name && (strcmp(name, KEEPER_NAME "\n") == 0 || strcmp(name, DAEMON_NAME "\n") == 0);
    free(name);
    kill(pid, polite && clears_up ? SIGTERM : SIGKILL);
}

static bool has_children(void)
{
    pid_t pid = 0;
    while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return pid == 0;
}

/* Each child's orphans become our children, so this goes on until there are none. */
static void end_descendants(void)
{
    uint64_t start = host_now();
    for (uint64_t spent = 0; spent < TOTAL_TIME && has_children();
         spent = (host_now() - start) / 1000000) {
        DIR *processes = opendir("/proc");
        if (!processes)
            return;
        for (const struct dirent *entry = NULL; (entry = readdir(processes));) {
            if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
                end_if_child((pid_t)strtol(entry->d_name, NULL, 10), spent < POLITE_TIME);
        }
        closedir(processes);
        usleep(PAUSE * 1000);
    }
}

void keeper_remove_files(void)
{
    if (*folder)
        ledger_clear(folder);
    *folder = '\0';
}

void keeper_clear_up(void)
{
    end_descendants();
    keeper_remove_files();
}

static _Noreturn void keep(pid_t daemon)
{
    sigset_t signals = process_warnings();
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    int status = 0;
    while (waitpid(daemon, &status, WNOHANG) == 0) {
        int received = sigwaitinfo(&signals, NULL);
        if (received == SIGTERM || received == SIGHUP) {
            kill(daemon, SIGTERM);
            kill(daemon, SIGCONT);
        } else if (received > 0 && received != SIGCHLD) {
            kill(daemon, received);
        }
    }
    keeper_clear_up();
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

void keeper_start(int daemons_own)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, KEEPER_NAME);
    folder = mmap(NULL, PATH_MAX, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    keeper = getpid();
    pid_t daemon = folder == MAP_FAILED ? -1 : fork();
    if (daemon < 0) {
        log_say("cannot start a daemon: %m (raise ulimit -u or -v)");
        _exit(EXIT_FAILURE);
    }
    if (daemon > 0) {
        if (daemons_own >= 0)
            close(daemons_own);
        keep(daemon);
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, DAEMON_NAME);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

bool keeper_is_alive(void)
{
    return getppid() == keeper;
}

const char *keeper_folder(char **why)
{
    if (*folder)
        return folder;
    const char *cache = kit_cache(why);
    if (!cache)
        return NULL;
    snprintf(folder, PATH_MAX, "%s/job-XXXXXX", cache);
    if (mkdtemp(folder))
        return folder;
    *why = xasprintf("cannot make a folder in %s: %m", cache);
    *folder = '\0';
    return NULL;
}

void keeper_remove_draft(const char *path)
{
    ledger_add_draft(folder, path);
}

void keeper_remove_file(const char *path)
{
    ledger_add_file(folder, path, NULL);
}

void keeper_remove_copy(const char *path, const char *original)
{
    ledger_add_file(folder, path, original);
}
