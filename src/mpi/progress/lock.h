/* The library's one lock, and the contract for its threads.
 *
 * - An MPI call holds the lock from entry to exit, at any thread level, except while it sleeps or
 *   makes way in a wait. It is recursive, because the program's callbacks call MPI.
 * - Only the holder touches the library's state, or libuv.
 * - Of the threads that wait, one drives the engine and the others follow (progress.h). Whoever may
 *   have ended another's wait announces it.
 * - The driver sleeps on the loop's descriptor and on an alarm, which lies outside the loop and
 *   which only it drains. Any other call rings the alarm as it lets go of the lock.
 * - The progress thread takes the lock only when no call is in progress, never waits for it, and
 *   gives it up after the current turn when a call wants it (thread.h).
 *
 * The lock is biased. A thread that keeps taking it enters with a plain store and a load, and
 * whoever else wants it pays for both sides, with membarrier. */
#pragma once

#include "base/compiler.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Whether the program has asked for MPI_THREAD_MULTIPLE. */
extern bool lock_multiple;

enum bias {
    BIAS_NONE,
    BIAS_FENCED, /* where membarrier is refused, the thread pays for its own side */
    BIAS_PLAIN,
};

struct lock_user {
    atomic_uint depth;
    atomic_uint bias; /* granted by the thread itself and revoked by others, under the mutex */
    bool has_mutex;
};

extern _Thread_local struct lock_user lock_user;

OUT_OF_LINE void lock_enter_slowly(void);
OUT_OF_LINE void lock_leave_slowly(void);

/* Returns whether that is all there is to do. The store and the load pair with those of
 * revoke_bias, whose membarrier stands in for a fence between them. */
static ALWAYS_INLINE bool lock_set_depth(unsigned depth)
{
    atomic_store_explicit(&lock_user.depth, depth, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    return likely(atomic_load_explicit(&lock_user.bias, memory_order_relaxed) == BIAS_PLAIN);
}

static ALWAYS_INLINE unsigned lock_depth(void)
{
    return atomic_load_explicit(&lock_user.depth, memory_order_relaxed);
}

static ALWAYS_INLINE void lock_enter(void)
{
    if (!lock_set_depth(lock_depth() + 1))
        lock_enter_slowly();
}

static ALWAYS_INLINE void lock_leave(void)
{
    if (!lock_set_depth(lock_depth() - 1))
        lock_leave_slowly();
}

/* While the bias is forbidden, every entry and exit goes down the slow paths. It is for the holder.
 */
void lock_forbid_bias(bool forbidden);

/* The rest is for this folder. */

/* Readies the lock for sleeping. Returns 0 or a negative errno. */
int lock_open(void);

/* Whether another thread is waiting to enter. */
bool lock_is_wanted(void);

/* Each of these gives up the lock, however deeply it is held, and takes it back: after a yield;
 * after the semaphore is posted; after the descriptor is readable, the time is up, or another call
 * has held the lock. Only one thread may be in the last. */
void lock_share(void);
void lock_await(sem_t *semaphore);
void lock_sleep(int descriptor, int limit_ms);

/* For the progress thread, once the watchdog has expired. Whether or not it gets the lock, the next
 * call to begin or end revives the watchdog. */
bool lock_try_borrow(void);
void lock_give_back(void);
