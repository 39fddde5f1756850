#include "mpi/progress/lock.h"

#include "base/fence.h"
#include "mpi/progress/watchdog.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* So many entries in a row earn the bias, and outweigh the cost of revoking it. */
    STREAK_FOR_BIAS = 256,
    YIELDS_BEFORE_PAUSING = 100,
    PAUSE_US = 100,
};

bool lock_multiple;
_Thread_local struct lock_user lock_user;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint contenders; /* only a hint, so its order does not matter */

/* Under the mutex. */
static struct lock_user *favourite; /* it has the bias, or may still be inside by a revoked one */
static const struct lock_user *latest;
static unsigned streak;

/* Under the lock. */
static enum bias best_bias = BIAS_NONE;
static bool bias_is_forbidden;
static pthread_key_t exit_key;
static unsigned suspended; /* threads that are in a call, and have given up the lock */
static bool must_ring_alarm;
static int alarm_clock = -1;

static int membarrier(int command)
{
    return (int)syscall(SYS_membarrier, command, 0, 0);
}

/* Afterwards the favourite's depth shows if it is inside, and its next entry or exit is slow. The
 * exchange pairs with the load in lock_set_depth, or with the last in keeps_fenced_bias. */
static void revoke_bias(void)
{
    if (atomic_exchange(&favourite->bias, BIAS_NONE) == BIAS_PLAIN)
        membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

/* The load pairs with the releases in lock_set_depth, acquire and on_thread_exit, and with the
 * addition in keeps_fenced_bias. */
static bool favourite_is_inside(void)
{
    return atomic_load(&favourite->depth) > 0;
}

/* The other half of revoke_bias, for a thread that has just set its depth. */
static bool keeps_fenced_bias(void)
{
    if (atomic_load_explicit(&lock_user.bias, memory_order_relaxed) != BIAS_FENCED)
        return false;
    atomic_fetch_add(&lock_user.depth, 0);
    return atomic_load(&lock_user.bias) == BIAS_FENCED;
}

/* The progress thread may have found the mutex taken, and gone to sleep with no timer. The fence
 * pairs with that of lock_try_borrow. */
static void unlock_mutex(void)
{
    pthread_mutex_unlock(&mutex);
    fence_after_atomic();
    watchdog_revive();
}

static void take_mutex(void)
{
    bool locked = pthread_mutex_trylock(&mutex) == 0;
    if (locked && !favourite)
        return;
    atomic_fetch_add_explicit(&contenders, 1, memory_order_relaxed);
    if (!locked)
        pthread_mutex_lock(&mutex);
    if (favourite) {
        revoke_bias();
        for (int tries = 0; favourite_is_inside(); tries++) {
            if (tries < YIELDS_BEFORE_PAUSING)
                sched_yield();
            else
                usleep(PAUSE_US);
        }
        favourite = NULL;
    }
    atomic_fetch_sub_explicit(&contenders, 1, memory_order_relaxed);
}

/* While a thread is suspended nobody else is given the bias, so every exit is slow and can ring. */
static void acquire(unsigned depth)
{
    atomic_store_explicit(&lock_user.depth, 0, memory_order_release);
    take_mutex();
    atomic_store_explicit(&lock_user.depth, depth, memory_order_relaxed);
    streak = latest == &lock_user ? min_size(streak + 1, STREAK_FOR_BIAS) : 0;
    latest = &lock_user;
    lock_user.has_mutex =
        streak < STREAK_FOR_BIAS || suspended > 0 || best_bias == BIAS_NONE || bias_is_forbidden;
    if (lock_user.has_mutex)
        return;
    favourite = &lock_user;
    pthread_setspecific(exit_key, &lock_user);
    atomic_store_explicit(&lock_user.bias, best_bias, memory_order_relaxed);
    unlock_mutex();
}

void lock_enter_slowly(void)
{
    if (lock_depth() == 1 && !keeps_fenced_bias())
        acquire(1);
}

void lock_leave_slowly(void)
{
    if (lock_depth() > 0 || keeps_fenced_bias())
        return;
    if (!lock_user.has_mutex) {
        /* Pairs with the fence in lock_try_borrow: a bias that is gone brings no membarrier. */
        atomic_thread_fence(memory_order_seq_cst);
        watchdog_revive();
        return;
    }
    /* This call may have changed what the sleeper has to watch. */
    if (must_ring_alarm)
        eventfd_write(alarm_clock, 1);
    must_ring_alarm = false;
    lock_user.has_mutex = false;
    unlock_mutex();
}

/* A thread's variables end with it, so it must not stay the favourite. */
static void on_thread_exit(void *user)
{
    (void)user;
    atomic_store(&lock_user.depth, 0);
    pthread_mutex_lock(&mutex);
    if (favourite == &lock_user)
        favourite = NULL;
    atomic_store(&lock_user.bias, BIAS_NONE);
    unlock_mutex();
}

int lock_open(void)
{
    if (alarm_clock >= 0)
        return 0;
    alarm_clock = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (alarm_clock < 0)
        return -errno;
    if (pthread_key_create(&exit_key, on_thread_exit) == 0)
        best_bias =
            membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) ? BIAS_FENCED : BIAS_PLAIN;
    return 0;
}

/* Only the holder can have the bias, and giving it up is as if it had been revoked. The store
 * pairs with the exchange in revoke_bias, which then needs no membarrier to see the depth. */
void lock_forbid_bias(bool forbidden)
{
    bias_is_forbidden = forbidden;
    if (forbidden)
        atomic_store(&lock_user.bias, BIAS_NONE);
}

bool lock_is_wanted(void)
{
    return atomic_load_explicit(&contenders, memory_order_relaxed) > 0;
}

/* Returns what resume needs. A thread that wants the alarm does not ring it. */
static unsigned suspend(bool wants_alarm)
{
    unsigned depth = lock_depth();
    suspended++;
    must_ring_alarm |= wants_alarm;
    if (wants_alarm && lock_user.has_mutex) {
        lock_user.has_mutex = false;
        lock_set_depth(0);
        pthread_mutex_unlock(&mutex);
    } else if (!lock_set_depth(0)) {
        lock_leave_slowly();
    }
    return depth;
}

static void resume(unsigned depth)
{
    if (!lock_set_depth(depth) && !keeps_fenced_bias())
        acquire(depth);
    suspended--;
}

void lock_share(void)
{
    unsigned depth = suspend(false);
    sched_yield();
    resume(depth);
}

void lock_await(sem_t *semaphore)
{
    unsigned depth = suspend(false);
    TEMP_FAILURE_RETRY(sem_wait(semaphore));
    resume(depth);
}

void lock_sleep(int descriptor, int limit_ms)
{
    struct pollfd watched[] = {{.fd = alarm_clock, .events = POLLIN},
                               {.fd = descriptor, .events = POLLIN}};
    unsigned depth = suspend(true);
    poll(watched, COUNT_OF(watched), limit_ms);
    resume(depth);
    if (watched[0].revents)
        eventfd_read(alarm_clock, &(eventfd_t){0});
    must_ring_alarm = false;
}

/* The fence pairs with those of unlock_mutex and lock_leave_slowly: either this sees that a call
 * has left, or that call sees that the watchdog has expired. */
bool lock_try_borrow(void)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (pthread_mutex_trylock(&mutex) != 0)
        return false;
    if (favourite)
        revoke_bias();
    if ((favourite && favourite_is_inside()) || suspended > 0) {
        pthread_mutex_unlock(&mutex);
        return false;
    }
    favourite = NULL;
    atomic_store_explicit(&lock_user.depth, 1, memory_order_relaxed);
    return true;
}

void lock_give_back(void)
{
    atomic_store_explicit(&lock_user.depth, 0, memory_order_relaxed);
    pthread_mutex_unlock(&mutex);
}
