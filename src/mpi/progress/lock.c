#include "mpi/progress/lock.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

bool lock_multiple;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t news = PTHREAD_COND_INITIALIZER;
static atomic_uint contenders; /* only a hint, so its order does not matter */
static unsigned depth;         /* of the holder's nesting */
static _Thread_local bool held;
static void (*wake_sleeper)(void);

void lock_allow_multiple(void)
{
    if (!lock_multiple)
        lock_multiple = true;
}

static void take(void)
{
    if (pthread_mutex_trylock(&mutex) == 0)
        return;
    atomic_fetch_add_explicit(&contenders, 1, memory_order_relaxed);
    pthread_mutex_lock(&mutex);
    atomic_fetch_sub_explicit(&contenders, 1, memory_order_relaxed);
}

/* The holder may have changed what a suspended thread has to watch. */
static void rouse(void)
{
    if (unlikely(wake_sleeper)) {
        wake_sleeper();
        wake_sleeper = NULL;
    }
}

void lock_acquire(void)
{
    if (!held) {
        take();
        held = true;
    }
    depth++;
}

void lock_release(void)
{
    /* The call that turned the lock on leaves without having entered. */
    if (!held || --depth > 0)
        return;
    rouse();
    held = false;
    pthread_mutex_unlock(&mutex);
}

unsigned lock_suspend(void (*wake)(void))
{
    if (!held)
        return 0;
    unsigned old_depth = depth;
    depth = 0;
    wake_sleeper = wake;
    pthread_mutex_unlock(&mutex);
    return old_depth;
}

void lock_resume(unsigned old_depth)
{
    if (!held)
        return;
    take();
    depth = old_depth;
    wake_sleeper = NULL;
}

void lock_await(void)
{
    unsigned old_depth = depth;
    depth = 0;
    rouse();
    pthread_cond_wait(&news, &mutex);
    depth = old_depth;
}

void lock_notify_all(void)
{
    pthread_cond_broadcast(&news);
}

void lock_share(bool expecting)
{
    if (!expecting && !atomic_load_explicit(&contenders, memory_order_relaxed))
        return;
    unsigned old_depth = lock_suspend(NULL);
    sched_yield();
    lock_resume(old_depth);
}
