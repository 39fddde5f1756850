#include "mpi/progress/thread.h"

#include "base/settings.h"
#include "mpi/progress/engine.h"
#include "mpi/progress/lock.h"
#include "mpi/progress/watchdog.h"
#include "mpi/rte/rte.h"

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PERIOD_NS = 3000000,
    SLICE_NS = 1000000,
    STACK_SIZE = 512 << 10,
    DESCRIPTORS_EXPECTED = 1024,
    /* What ulimit -u must leave for the launcher and the user's shells, beside ranks and threads.
     */
    PROCESSES_SPARED = 32,
};

static pthread_t thread;
static bool running;
static atomic_bool stopping; /* the watchdog's timer carries it to the thread */

/* Returns for how long the thread may sleep, or 0 if a call wants the lock. */
static int take_turns(void)
{
    engine_wake();
    while (!lock_is_wanted()) {
        if (!engine_turn()) {
            int limit_ms = engine_arm();
            if (limit_ms > 0)
                return limit_ms;
            engine_do_chores(true);
        } else if (--progress_turns_to_chore <= 0) {
            engine_do_chores(true);
        }
    }
    return 0;
}

/* Since Linux 6.12 a thread that wakes waits for the running one's slice to end, some milliseconds,
 * unless its own slice is shorter. Earlier kernels ignore the request. */
static void ask_for_short_slices(void)
{
    struct {
        uint32_t size;
        uint32_t policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime;
        uint64_t deadline;
        uint64_t period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0)
        return;
    attributes.runtime = SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void *run(void *unused)
{
    ask_for_short_slices();
    prctl(PR_SET_NAME, "skiff-progress");
    int loop = uv_backend_fd(rte_loop);
    for (int limit_ms = 0; !atomic_load(&stopping);) {
        watchdog_sleep(limit_ms ? loop : -1, limit_ms ? limit_ms : -1);
        limit_ms = 0;
        if (watchdog_has_expired() && lock_try_borrow()) {
            engine_set_background(true);
            limit_ms = take_turns();
            engine_set_background(false);
            lock_give_back();
        }
    }
    return unused;
}

/* A rank that shares its CPU is often away only because others are running. */
static uint64_t choose_period(void)
{
    long ranks_per_cpu = rte_self.crowded ? rte_self.local_size / sysconf(_SC_NPROCESSORS_ONLN) : 1;
    return PERIOD_NS * max_size((size_t)ranks_per_cpu, 1);
}

static int add_thread_locals(struct dl_phdr_info *object, size_t size, void *total)
{
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    }
    return 0;
}

/* Once there is a second thread, each growth of the descriptor table takes milliseconds. */
static void grow_descriptor_table(void)
{
    int highest = (int)min_size((size_t)sysconf(_SC_OPEN_MAX), DESCRIPTORS_EXPECTED) - 1;
    int copy = fcntl(uv_backend_fd(rte_loop), F_DUPFD_CLOEXEC, highest);
    if (copy >= 0)
        close(copy);
}

/* Threads count as processes, and must not take the places of ranks that are yet to start. */
static bool has_room_for_threads(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NPROC, &limit);
    return limit.rlim_cur >= 2 * (rlim_t)rte_self.local_size + PROCESSES_SPARED;
}

/* Returns 0 or an errno. The program's thread-local variables come out of the stack's size. */
static int create_thread(void)
{
    size_t stack_size = STACK_SIZE;
    dl_iterate_phdr(add_thread_locals, &stack_size);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);

    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int error = pthread_create(&thread, &attributes, run, NULL);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

static int start(void)
{
    if (!has_room_for_threads())
        return EAGAIN;
    int error = -watchdog_open(choose_period());
    if (error)
        return error;
    grow_descriptor_table();
    atomic_store(&stopping, false);
    error = create_thread();
    if (error)
        watchdog_close();
    return error;
}

/* A fork holds the lock, so the child finds the library whole. It has no thread. */
static void before_fork(void)
{
    lock_enter();
}

static void after_fork_in_parent(void)
{
    lock_leave();
}

static void after_fork_in_child(void)
{
    if (running)
        watchdog_close();
    running = false;
    lock_leave();
}

int progress_open(void)
{
    static bool opened_before;
    int error = -lock_open();
    if (error)
        return failure(MPI_ERR_OTHER, "cannot make an eventfd: %s", strerror(error));
    if (!opened_before)
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    opened_before = true;
    if (!setting_is_on(SETTING_PROGRESS, true))
        return MPI_SUCCESS;

    error = start();
    running = !error;
    if (error)
        rte_notice("no-progress-thread",
                   "%s cannot give each rank a progress thread: %s. Messages move only inside MPI "
                   "calls (see ulimit -u and -v, or set SKIFF_PROGRESS=off)",
                   rte_self.host, strerror(error));
    return MPI_SUCCESS;
}

void progress_close(void)
{
    if (!running)
        return;
    atomic_store(&stopping, true);
    watchdog_trip();
    pthread_join(thread, NULL);
    watchdog_close();
    running = false;
}
