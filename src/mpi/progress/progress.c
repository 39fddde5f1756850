#include "mpi/progress/progress.h"

#include "base/map.h"
#include "mpi/progress/lock.h"
#include "mpi/rte/rte.h"

#include <sched.h>

enum {
    /* How long a wait polls before it sleeps, with a CPU of its own and without. */
    PATIENCE_NS = 10000000,
    CROWDED_PATIENCE_NS = 1000000,
    TURNS_PER_POLL = 64,
    SHORT_CUT_SPINS = 128,
};

struct wait {
    const void *key; /* or NULL */
    bool (*ready)(void *argument);
    void *argument;
    const char *call;

    /* While its thread is a sleeping follower: */
    struct list link;
    sem_t woken;
};

const char *progress_call = "MPI";
unsigned progress_followers;

static unsigned waiters;
static const struct lock_user *driver;
static struct list keyed = LIST_INIT(keyed);
static struct list unkeyed = LIST_INIT(unkeyed);
static struct map by_key;

static void wake(struct wait *wait)
{
    if (wait->key)
        map_remove(&by_key, &wait->key, sizeof wait->key);
    list_remove(&wait->link);
    progress_followers--;
    sem_post(&wait->woken);
}

static void wake_the_ready(struct list *followers)
{
    list_each_safe(wait, followers, struct wait, link) {
        if (wait->ready(wait->argument))
            wake(wait);
    }
}

void progress_wake_follower(const void *key)
{
    struct wait *wait = map_get(&by_key, &key, sizeof key);
    if (wait)
        wake(wait);
}

void progress_announce_to_all(void)
{
    progress_announce();
    while (!list_empty(&keyed))
        wake(list_first(&keyed, struct wait, link));
}

/* Only the driver takes the news. Returns whether there was any. */
static bool take_news(void)
{
    bool news = progress_has_news;
    progress_has_news = false;
    if (unlikely(progress_followers) && news)
        wake_the_ready(&unkeyed);
    return news;
}

static void follow(struct wait *wait)
{
    if (wait->key && map_get(&by_key, &wait->key, sizeof wait->key))
        wait->key = NULL;
    if (wait->key)
        map_put(&by_key, &wait->key, sizeof wait->key, wait);
    list_append(wait->key ? &keyed : &unkeyed, &wait->link);
    progress_followers++;
    sem_init(&wait->woken, false, 0);
    lock_await(&wait->woken);
    sem_destroy(&wait->woken);
    progress_call = wait->call;
}

/* Returns when something has happened, or the wait is over. */
static void doze(const struct wait *wait)
{
    for (;;) {
        int limit_ms = engine_arm();
        if (limit_ms == 0 || progress_has_news || wait->ready(wait->argument))
            return;
        lock_sleep(uv_backend_fd(rte_loop), limit_ms);
        progress_call = wait->call;
        /* What came through shared memory need not wait for the loop, which the next chores run. */
        if (engine_turn())
            return;
        engine_wake();
        if (engine_turn())
            return;
    }
}

static void drive(const struct wait *wait)
{
    uint64_t patience = rte_self.crowded ? CROWDED_PATIENCE_NS : PATIENCE_NS;
    uint64_t idle_since = 0;
    int idle_turns = 0;
    while (!wait->ready(wait->argument)) {
        bool news = take_news();
        if (unlikely(lock_is_wanted()))
            lock_share();
        if (engine_turn() || news) {
            idle_since = 0;
            idle_turns = 0;
            if (--progress_turns_to_chore <= 0)
                engine_do_chores(true);
        } else if (!rte_self.crowded && engine_has_pollers() && ++idle_turns % TURNS_PER_CHORE) {
            progress_relax();
        } else {
            uint64_t now = engine_do_chores(false);
            idle_since = idle_since ? idle_since : now;
            if (progress_has_news || engine_has_tasks())
                continue;
            if (now - idle_since > patience)
                doze(wait);
            else
                sched_yield();
        }
    }
    take_news();
}

/* A callback of the program's may wait inside the driver's own wait. */
static OUT_OF_LINE void wait_long(const void *key, bool (*ready)(void *argument), void *argument)
{
    struct wait wait = {.key = key, .ready = ready, .argument = argument, .call = progress_call};
    while (driver && driver != &lock_user) {
        if (ready(argument))
            return;
        follow(&wait);
    }
    const struct lock_user *outer = driver;
    driver = &lock_user;
    drive(&wait);
    driver = outer;
    if (!driver && progress_followers)
        wake(list_first(list_empty(&unkeyed) ? &keyed : &unkeyed, struct wait, link));
}

void progress_wait_on(const void *key, bool (*ready)(void *argument), void *argument)
{
    if (ready(argument))
        return;
    waiters++;
    if (!engine_turn() || !ready(argument))
        wait_long(key, ready, argument);
    else if (unlikely(--progress_turns_to_chore <= 0))
        engine_do_chores(true);
    waiters--;
}

void progress_wait(bool (*ready)(void *argument), void *argument)
{
    progress_wait_on(NULL, ready, argument);
}

static bool is_set(void *flag)
{
    return *(const bool *)flag;
}

void progress_wait_for(const bool *flag)
{
    progress_wait(is_set, (void *)flag);
}

bool progress_is_waiting(void)
{
    return waiters > 0;
}

int progress_spins_allowed(void)
{
    return rte_self.crowded || waiters > 0 || engine_has_tasks() ? 0 : SHORT_CUT_SPINS;
}

void progress_poll(void)
{
    int turns = 0;
    while (turns < TURNS_PER_POLL && engine_turn())
        turns++;
    /* The caller may not be back for a long time, so each call looks at the clock. */
    engine_do_chores(turns > 0);
    if (engine_has_tasks())
        engine_turn();
    if (lock_is_wanted())
        lock_share();
    else if (!turns && rte_self.crowded)
        sched_yield();
}
