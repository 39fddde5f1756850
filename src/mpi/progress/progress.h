/* Waiting. One waiting thread drives the engine: it polls, then yields, then arms the doorbells and
 * sleeps. Any others follow: they sleep until their wait is over, or it is their turn to drive. */
#pragma once

#include "mpi/progress/engine.h"

/* Takes a few turns, for calls that test. It never sleeps. */
void progress_poll(void);

/* Waits until ready says true. Other threads may use the library meanwhile, and may call ready. */
void progress_wait(bool (*ready)(void *argument), void *argument);

/* The same for a flag. */
void progress_wait_for(const bool *flag);

/* The same where only progress_announce_to(key) or progress_announce_to_all can make ready true.
 * Other news then costs this thread nothing. */
void progress_wait_on(const void *key, bool (*ready)(void *argument), void *argument);

/* Whether any thread is inside one of those. */
bool progress_is_waiting(void);

/* Says that what some thread is waiting for may have come about. */
static inline void progress_announce(void)
{
    progress_has_news = true;
}

extern unsigned progress_followers;
SLOW_PATH void progress_wake_follower(const void *key);

static inline void progress_announce_to(const void *key)
{
    progress_announce();
    if (unlikely(progress_followers))
        progress_wake_follower(key);
}

void progress_announce_to_all(void);

/* Whether a call that can finish by polling one channel may do so, and leave the rest alone. Now
 * and then it says no, so that they are not starved. */
static inline bool progress_may_skip_turn(void)
{
    return --progress_turns_to_chore >= 0;
}

/* How often such a call may poll in vain before it waits properly. */
int progress_spins_allowed(void);

/* Goes between two polls. */
static inline void progress_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb"); /* most cores take no time over "yield" */
#endif
}

/* The name of the MPI function that is waiting, for the report on a job that hangs. Any function
 * that may wait sets it. */
extern const char *progress_call;
