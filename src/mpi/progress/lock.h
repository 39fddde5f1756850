/* The library's one lock, which exists only under MPI_THREAD_MULTIPLE. An MPI call holds it from
 * entry to exit, except while it waits. It is recursive, because users' callbacks call MPI. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>

extern bool lock_multiple;

/* Turns the lock on, for good. The caller must not be between lock_enter and lock_leave. */
void lock_allow_multiple(void);

void lock_acquire(void);
void lock_release(void);

static inline void lock_enter(void)
{
    if (unlikely(lock_multiple))
        lock_acquire();
}

static inline void lock_leave(void)
{
    if (unlikely(lock_multiple))
        lock_release();
}

/* For the progress engine. */

/* Gives up the lock however deeply it is held, and returns what lock_resume needs. While a thread
 * is suspended with a wake function, any other that has held the lock calls that on leaving. */
unsigned lock_suspend(void (*wake)(void));
void lock_resume(unsigned depth);

/* Sleeps without the lock until lock_notify_all. */
void lock_await(void);
void lock_notify_all(void);

/* Lets in any thread that is waiting for the lock, or that the caller expects to, having woken it.
 */
void lock_share(bool expecting);
