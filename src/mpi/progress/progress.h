/* The progress engine. A waiting rank polls its busy channels, then yields, then arms their
 * doorbells and sleeps in the loop. */
#pragma once

#include "base/list.h"

#include <stdbool.h>
#include <stdint.h>

/* Work put off until no channel is being polled, when it is safe to start sends and receives. */
struct task {
    struct list link; /* list_init it once; list_remove takes the task back */
    void (*run)(struct task *task);
};

/* Runs the task once, in the current or the next turn. A task already queued stays so. */
void progress_defer(struct task *task);

/* The same for a task that runs the program's code, which the progress thread leaves alone. */
void progress_defer_to_program(struct task *task);

/* Whether the caller is the progress thread. */
bool progress_in_background(void);

/* Takes one turn, for calls that test. It never sleeps. */
void progress_poll(void);

/* Takes turns until ready says true. Under MPI_THREAD_MULTIPLE other threads run meanwhile. */
void progress_wait(bool (*ready)(void *argument), void *argument);

/* The same for a flag. */
void progress_wait_for(const bool *flag);

/* Whether any thread is inside progress_wait. */
bool progress_is_waiting(void);

extern int progress_turns_to_chore;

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
#endif
}

extern bool progress_has_news;

/* Says that what some thread is waiting for may have come about. request_finish calls it. */
static inline void progress_announce(void)
{
    progress_has_news = true;
}

/* The same for one key, which only progress_wait_on with that key can be waiting for. */
static inline void progress_announce_to(const void *key)
{
    (void)key;
    progress_has_news = true;
}

/* As progress_wait, where only progress_announce_to(key) or a peer's departure makes ready true.
 * Other news then costs this thread nothing. */
static inline void progress_wait_on(const void *key, bool (*ready)(void *argument), void *argument)
{
    (void)key;
    progress_wait(ready, argument);
}

/* The name of the MPI function that is waiting, for the report on a job that hangs. Any function
 * that may wait sets it. */
extern const char *progress_call;
