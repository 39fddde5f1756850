/* The progress engine: what one turn does. It polls the transports, runs deferred tasks, and now
 * and then runs the loop. All of it needs the library's lock. */
#pragma once

#include "base/list.h"

#include <stdbool.h>
#include <stdint.h>

/* Work put off until nothing is being polled, when it is safe to start sends and receives. */
struct task {
    struct list link; /* list_init it once; list_remove takes the task back */
    void (*run)(struct task *task);
    bool for_program;
};

/* Runs the task once, in the current or the next turn. A task already queued stays so. */
void progress_defer(struct task *task);

/* The same for a task that runs the program's code, which the progress thread leaves alone. */
void progress_defer_to_program(struct task *task);

/* Whether the lock's holder is the progress thread. */
bool progress_in_background(void);

/* A poller is a source of work that is polled while it is in use. Disuse cools it a step at a time,
 * until it is left to its doorbell and costs nothing. */
struct poller;

enum heat {
    HEAT_HOT,
    HEAT_WARM,
    HEAT_ARMED, /* still polled, in case its doorbell was set too late */
    HEAT_COLD,
};

enum {
    POLL_WHEN_TOUCHED = INT32_MAX,
    POLL_WHILE_AWAKE = INT32_MAX - 1,
};

struct poller_operations {
    /* Returns whether anything happened. It must stop no poller. */
    bool (*poll)(struct poller *poller);
    /* Asks for the loop to be woken, and the poller touched, when poll would find work. It is
     * polled again a moment later, so arming need not be atomic. Returns the most milliseconds for
     * which it may go unpolled, or one of the two values above. */
    int (*arm)(struct poller *poller);
    /* These two may be NULL. */
    void (*disarm)(struct poller *poller);
    void (*tend)(struct poller *poller, uint64_t now); /* a pinned poller's chores */
};

struct poller {
    const struct poller_operations *operations;
    struct list link;
    enum heat heat;
    int patience_ms; /* what arm answered */
};

/* It starts cold. */
void poller_init(struct poller *poller, const struct poller_operations *operations);

void poller_heat(struct poller *poller);

/* Says that it is in use. */
static inline void poller_touch(struct poller *poller)
{
    if (unlikely(poller->heat != HEAT_HOT))
        poller_heat(poller);
}

/* For a queue that many channels share. It never cools, and is armed afresh before each sleep, with
 * only one poll to follow. */
void poller_pin(struct poller *poller);

/* Makes it cold, pinned or not, with no call. It may then be freed. */
void poller_stop(struct poller *poller);

/* The rest is for those who drive the engine: progress.c and thread.c. */

extern bool progress_has_news;
extern int progress_turns_to_chore;

enum {
    /* Turns between looks at the clock and the loop. A wait this short makes no system call. */
    TURNS_PER_CHORE = 256,
};

/* Returns whether anything happened. */
bool engine_turn(void);

bool engine_has_tasks(void);
bool engine_has_pollers(void);

/* Cools the pollers and runs the loop, if either is due. Returns the time. */
uint64_t engine_do_chores(bool busy);

/* Arms everything and takes a last turn. Returns for how many milliseconds the caller may then
 * sleep on the loop's descriptor: 0 if something has happened. */
int engine_arm(void);

/* Follows a sleep. */
void engine_wake(void);

/* Brackets the progress thread's turns. */
void engine_set_background(bool background);
