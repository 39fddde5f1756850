#include "mpi/progress/engine.h"

#include "base/host.h"
#include "mpi/progress/watchdog.h"
#include "mpi/rte/rte.h"

enum {
    /* How often the loop runs, when pollers are busy and when they are idle. */
    BUSY_LOOP_NS = 500000,
    IDLE_LOOP_NS = 20000,
    /* How often unused pollers cool by a step. */
    COOLING_NS = 2000000,
    /* The first sleep after arming, which bounds the delay if a doorbell was missed. */
    NAP_MS = 1,
    NAP_NS = NAP_MS * 1000000,
};

bool progress_has_news;
int progress_turns_to_chore = TURNS_PER_CHORE;

static struct list pinned = LIST_INIT(pinned);
static struct list polled = LIST_INIT(polled);
static struct list tasks = LIST_INIT(tasks);
static struct list parked = LIST_INIT(parked); /* the program's tasks, during the thread's turns */
static bool in_background;

static uint64_t last_loop;
static uint64_t last_cooling;
static uint64_t last_arming;

/* The interval for ranks that share CPUs. It grows while the loop has nothing to say, since every
 * system call of theirs delays another rank. */
static uint64_t crowded_loop_ns = IDLE_LOOP_NS;

static void defer(struct task *task, bool for_program)
{
    task->for_program = for_program;
    if (list_empty(&task->link))
        list_append(&tasks, &task->link);
}

void progress_defer(struct task *task)
{
    defer(task, false);
}

void progress_defer_to_program(struct task *task)
{
    defer(task, true);
}

bool progress_in_background(void)
{
    return in_background;
}

void engine_set_background(bool background)
{
    in_background = background;
    for (struct list *link; (link = list_shift(&parked));)
        list_append(&tasks, link);
}

/* Returns whether it ran any. */
static OUT_OF_LINE bool run_tasks(void)
{
    bool ran = false;
    for (struct list *link; (link = list_shift(&tasks));) {
        struct task *task = container_of(link, struct task, link);
        if (task->for_program && in_background) {
            list_append(&parked, link);
        } else {
            task->run(task);
            ran = true;
        }
    }
    return ran;
}

void poller_init(struct poller *poller, const struct poller_operations *operations)
{
    *poller = (struct poller){.operations = operations, .heat = HEAT_COLD};
    list_init(&poller->link);
}

void poller_heat(struct poller *poller)
{
    enum heat old = poller->heat;
    poller->heat = HEAT_HOT;
    if (old == HEAT_COLD)
        list_append(&polled, &poller->link);
    if (old >= HEAT_ARMED && poller->operations->disarm)
        poller->operations->disarm(poller);
}

void poller_pin(struct poller *poller)
{
    list_remove(&poller->link);
    list_append(&pinned, &poller->link);
    poller->heat = HEAT_HOT;
}

void poller_stop(struct poller *poller)
{
    list_remove(&poller->link);
    poller->heat = HEAT_COLD;
}

bool engine_turn(void)
{
    bool busy = false;
    list_each(poller, &pinned, struct poller, link)
        busy |= poller->operations->poll(poller);
    list_each(poller, &polled, struct poller, link) {
        if (poller->operations->poll(poller)) {
            poller_touch(poller);
            busy = true;
        }
    }
    return unlikely(!list_empty(&tasks)) ? run_tasks() || busy : busy;
}

bool engine_has_tasks(void)
{
    return !list_empty(&tasks);
}

bool engine_has_pollers(void)
{
    return !list_empty(&polled) || !list_empty(&pinned);
}

static void arm(struct poller *poller, uint64_t now)
{
    poller->patience_ms = poller->operations->arm(poller);
    poller->heat = HEAT_ARMED;
    last_arming = now;
}

/* It must have been polled, in vain, some time after it was armed. */
static void leave_to_doorbell(struct poller *poller)
{
    if (poller->patience_ms == POLL_WHEN_TOUCHED)
        poller_stop(poller);
}

static void tend(uint64_t now)
{
    last_cooling = now;
    list_each(poller, &pinned, struct poller, link) {
        if (poller->operations->tend)
            poller->operations->tend(poller, now);
    }
}

static void cool(uint64_t now)
{
    list_each_safe(poller, &polled, struct poller, link) {
        if (poller->heat == HEAT_HOT)
            poller->heat = HEAT_WARM;
        else if (poller->heat == HEAT_WARM)
            arm(poller, now);
        else if (poller->operations->poll(poller))
            poller_touch(poller);
        else if (poller->heat == HEAT_ARMED)
            leave_to_doorbell(poller);
    }
    tend(now);
}

static void run_loop(uint64_t now)
{
    last_loop = now;
    uv_run(rte_loop, UV_RUN_NOWAIT);
    bool stirred = progress_has_news || !list_empty(&tasks);
    crowded_loop_ns = stirred ? IDLE_LOOP_NS : min_size(2 * crowded_loop_ns, BUSY_LOOP_NS);
    if (!in_background)
        watchdog_feed(now);
}

/* With nothing to poll, whatever is awaited can only come through the loop. */
OUT_OF_LINE uint64_t engine_do_chores(bool busy)
{
    uint64_t now = host_now();
    uint64_t interval = busy ? BUSY_LOOP_NS : rte_self.crowded ? crowded_loop_ns : IDLE_LOOP_NS;
    progress_turns_to_chore = TURNS_PER_CHORE;
    if (now - last_cooling > COOLING_NS)
        cool(now);
    if (now - last_loop > interval || !engine_has_pollers())
        run_loop(now);
    return now;
}

static int sooner(int a_ms, int b_ms)
{
    return a_ms < b_ms ? a_ms : b_ms;
}

int engine_arm(void)
{
    uint64_t now = host_now();
    list_each(poller, &polled, struct poller, link) {
        if (poller->heat < HEAT_ARMED)
            arm(poller, now);
    }
    /* The loop may answer a pinned poller's doorbell, which disarms it, so the loop comes first. */
    if (uv_backend_timeout(rte_loop) == 0)
        run_loop(now);
    bool napped = now - last_arming >= NAP_NS;
    int limit_ms = napped ? POLL_WHEN_TOUCHED : NAP_MS;
    list_each(poller, &pinned, struct poller, link)
        limit_ms = sooner(limit_ms, poller->operations->arm(poller));
    if (engine_turn())
        return 0;

    list_each_safe(poller, &polled, struct poller, link) {
        if (poller->heat != HEAT_ARMED)
            return 0;
        limit_ms = sooner(limit_ms, poller->patience_ms);
        if (napped)
            leave_to_doorbell(poller);
    }
    int timer_ms = uv_backend_timeout(rte_loop);
    return timer_ms < 0 ? limit_ms : sooner(limit_ms, timer_ms);
}

void engine_wake(void)
{
    uint64_t now = host_now();
    tend(now);
    run_loop(now);
}
