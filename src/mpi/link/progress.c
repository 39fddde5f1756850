#include "base/host.h"
#include "mpi/link/private.h"
#include "mpi/progress/lock.h"
#include "mpi/rte/rte.h"

#include <poll.h>
#include <sched.h>

enum {
    /* Turns between looks at the clock and the loop. A wait this short makes no system call. */
    TURNS_PER_CHORE = 256,
    /* How long a wait polls before it sleeps, with a CPU of its own and without. */
    PATIENCE_NS = 10000000,
    CROWDED_PATIENCE_NS = 1000000,
    /* How often the loop runs, when channels are busy and when they are idle. */
    BUSY_LOOP_NS = 500000,
    IDLE_LOOP_NS = 20000,
    /* How often unused channels cool by a step. */
    COOLING_NS = 2000000,
    /* The first sleep after arming, which bounds the delay if a doorbell was missed. */
    NAP_MS = 1,
    TURNS_PER_POLL = 64,
    SHORT_CUT_SPINS = 128,
};

const char *progress_call = "MPI";
bool progress_has_news;
int progress_turns_to_chore = TURNS_PER_CHORE;

static struct list polled = LIST_INIT(polled);
static struct list tasks = LIST_INIT(tasks);

/* The BTL whose channels share a queue, while it has any. */
static const struct btl *sharing;
static int sharing_count;

static uint64_t last_loop;
static uint64_t last_cooling;

/* The interval for ranks that share CPUs. It grows while the loop has nothing to say, since every
 * system call of theirs delays another rank. */
static uint64_t crowded_loop_ns = IDLE_LOOP_NS;

static uv_async_t alarm_clock;
static unsigned waiters; /* one of them drives, and the rest follow */
static bool driven;

void progress_open(void)
{
    uv_async_init(rte_loop, &alarm_clock, NULL);
}

void progress_defer(struct task *task)
{
    if (list_empty(&task->link))
        list_append(&tasks, &task->link);
}

void progress_defer_to_program(struct task *task)
{
    progress_defer(task);
}

bool progress_in_background(void)
{
    return false;
}

void progress_share(const struct btl *btl, int change)
{
    if (!btl->poll_shared)
        return;
    sharing_count += change;
    sharing = sharing_count ? btl : NULL;
}

static void run_disarming(struct task *task)
{
    struct peer *peer = container_of(task, struct peer, disarming);
    peer->channel->btl->disarm(peer->channel);
    /* A watched socket costs each packet a wake-up call in the kernel. */
    if (peer->channel->btl->reads_socket)
        wire_watch(peer->wire, 0);
}

void progress_heat(struct peer *peer)
{
    if (peer->heat == HEAT_COLD)
        list_append(&polled, &peer->polled);
    if (peer->heat >= HEAT_ARMED)
        progress_defer(&peer->disarming);
    peer->heat = HEAT_HOT;
}

void progress_add(struct peer *peer)
{
    peer->disarming.run = run_disarming;
    list_append(&polled, &peer->polled);
}

void progress_remove(struct peer *peer)
{
    list_remove(&peer->polled);
    list_remove(&peer->disarming.link);
    peer->heat = HEAT_HOT;
}

static void arm(struct peer *peer)
{
    struct channel *channel = peer->channel;
    list_remove(&peer->disarming.link);
    peer->patience_ms = channel->btl->arm(channel, peer->blocked);
    if (channel->btl->reads_socket)
        wire_watch(peer->wire, channel->wants_writable ? UV_READABLE | UV_WRITABLE : UV_READABLE);
    peer->heat = HEAT_ARMED;
}

/* The channel must have been polled, in vain, some time after it was armed. */
static void leave_to_doorbell(struct peer *peer)
{
    if (peer->blocked || peer->patience_ms != BTL_SLEEP_FOR_EVER)
        return;
    list_remove(&peer->polled);
    peer->heat = HEAT_COLD;
}

static void cool(void)
{
    list_each_safe(peer, &polled, struct peer, polled) {
        if (peer->heat == HEAT_HOT)
            peer->heat = HEAT_WARM;
        else if (peer->heat == HEAT_WARM)
            arm(peer);
        else
            leave_to_doorbell(peer);
    }
}

static OUT_OF_LINE void run_tasks(void)
{
    for (struct list *link; (link = list_shift(&tasks));) {
        struct task *task = container_of(link, struct task, link);
        task->run(task);
    }
}

/* Returns whether anything happened. */
static ALWAYS_INLINE bool turn(void)
{
    bool busy = unlikely(sharing) && sharing->poll_shared();
    list_each(peer, &polled, struct peer, polled) {
        bool moved = peer->channel->btl->poll(peer->channel);
        if (unlikely(peer->blocked))
            moved |= peer_listener.resume(peer);
        if (moved) {
            peer_touch(peer);
            busy = true;
        }
    }
    if (likely(list_empty(&tasks)))
        return busy;
    run_tasks();
    return true;
}

static void run_loop(uint64_t now)
{
    last_loop = now;
    uv_run(rte_loop, UV_RUN_NOWAIT);
    bool stirred = progress_has_news || !list_empty(&tasks);
    crowded_loop_ns = stirred ? IDLE_LOOP_NS : min_size(2 * crowded_loop_ns, BUSY_LOOP_NS);
}

/* Follows a turn. With nothing to poll, whatever is awaited can only come through the loop. */
static OUT_OF_LINE uint64_t do_chores(uint64_t loop_interval)
{
    uint64_t now = host_now();
    progress_turns_to_chore = TURNS_PER_CHORE;
    if (now - last_cooling > COOLING_NS) {
        cool();
        last_cooling = now;
    }
    if (now - last_loop > loop_interval || list_empty(&polled))
        run_loop(now);
    return now;
}

static void make_way(bool followers_have_news)
{
    if (followers_have_news)
        lock_notify_all();
    lock_share(followers_have_news);
}

/* Arms every channel, and returns for how many milliseconds they may all go unpolled. */
static int arm_all(bool after_nap)
{
    int limit = sharing ? sharing->arm_shared() : BTL_SLEEP_FOR_EVER;
    list_each_safe(peer, &polled, struct peer, polled) {
        if (peer->heat < HEAT_ARMED)
            arm(peer);
        else if (after_nap)
            leave_to_doorbell(peer);
        limit = peer->patience_ms < limit ? peer->patience_ms : limit;
    }
    return after_nap || limit < NAP_MS ? limit : NAP_MS;
}

static void ring_alarm(void)
{
    uv_async_send(&alarm_clock);
}

/* Sleeps beside the loop, not in it, so that other threads may change the loop meanwhile. */
static void sleep_up_to(int limit_ms)
{
    int timer_ms = uv_backend_timeout(rte_loop);
    struct pollfd events = {.fd = uv_backend_fd(rte_loop), .events = POLLIN};
    unsigned depth = lock_suspend(ring_alarm);
    poll(&events, 1, timer_ms >= 0 && timer_ms < limit_ms ? timer_ms : limit_ms);
    lock_resume(depth);
}

/* Returns when something has happened, or ready is true. */
static void doze(bool (*ready)(void *argument), void *argument)
{
    for (uint64_t armed_at = host_now(), polled_at = armed_at;;) {
        int limit_ms = arm_all(polled_at - armed_at >= (uint64_t)NAP_MS * 1000000);
        if (uv_backend_timeout(rte_loop) == 0)
            run_loop(host_now());
        if (turn() || progress_has_news || ready(argument))
            return;
        sleep_up_to(limit_ms);
        polled_at = host_now();
        last_cooling = polled_at;
        run_loop(polled_at);
        if (turn() || progress_has_news || ready(argument))
            return;
        list_each(peer, &polled, struct peer, polled) {
            if (peer->heat < HEAT_ARMED)
                armed_at = polled_at;
        }
    }
}

int progress_spins_allowed(void)
{
    return rte_self.crowded || waiters > 0 || !list_empty(&tasks) ? 0 : SHORT_CUT_SPINS;
}

/* The part of a wait that comes after the first idle turn, when time no longer matters so much. */
static OUT_OF_LINE void linger(bool (*ready)(void *argument), void *argument)
{
    uint64_t patience = rte_self.crowded ? CROWDED_PATIENCE_NS : PATIENCE_NS;
    uint64_t idle_since = 0;
    int idle_turns = 0;
    while (!ready(argument)) {
        bool news = progress_has_news;
        progress_has_news = false;
        if (unlikely(lock_multiple))
            make_way(news && waiters > 1);
        if (turn() || news) {
            idle_since = 0;
            idle_turns = 0;
            if (--progress_turns_to_chore <= 0)
                do_chores(BUSY_LOOP_NS);
        } else if (!rte_self.crowded && !list_empty(&polled) && ++idle_turns % TURNS_PER_CHORE) {
            progress_relax();
        } else {
            uint64_t now = do_chores(rte_self.crowded ? crowded_loop_ns : IDLE_LOOP_NS);
            idle_since = idle_since ? idle_since : now;
            if (progress_has_news || !list_empty(&tasks))
                continue;
            if (now - idle_since > patience)
                doze(ready, argument);
            else
                sched_yield();
        }
    }
}

static OUT_OF_LINE void wait_among_threads(bool (*ready)(void *argument), void *argument)
{
    const char *call = progress_call;
    while (driven && !ready(argument)) {
        lock_await();
        progress_call = call;
    }
    if (driven)
        return;
    driven = true;
    linger(ready, argument);
    driven = false;
    if (waiters > 1)
        lock_notify_all();
}

static ALWAYS_INLINE void wait_until(bool (*ready)(void *argument), void *argument)
{
    waiters++;
    if (unlikely(lock_multiple)) {
        wait_among_threads(ready, argument);
    } else if (!turn() || !ready(argument)) {
        linger(ready, argument);
    } else if (unlikely(--progress_turns_to_chore <= 0)) {
        do_chores(BUSY_LOOP_NS);
    }
    waiters--;
}

void progress_wait(bool (*ready)(void *argument), void *argument)
{
    if (!ready(argument))
        wait_until(ready, argument);
}

static bool is_set(void *flag)
{
    return *(const bool *)flag;
}

void progress_wait_for(const bool *flag)
{
    if (!*flag)
        wait_until(is_set, (void *)flag);
}

bool progress_is_waiting(void)
{
    return waiters > 0;
}

void progress_poll(void)
{
    int turns = 0;
    while (turns < TURNS_PER_POLL && turn())
        turns++;
    /* The caller may not be back for a long time, so each call looks at the clock. */
    do_chores(turns ? BUSY_LOOP_NS : IDLE_LOOP_NS);
    if (!list_empty(&tasks))
        run_tasks();
    if (!turns && rte_self.crowded)
        sched_yield();
    if (unlikely(lock_multiple))
        lock_share(false);
}
