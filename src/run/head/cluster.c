#include "run/head/cluster.h"

#include "base/alloc.h"
#include "base/list.h"
#include "base/settings.h"
#include "run/head/output.h"
#include "run/head/run.h"
#include "run/plan/allocation.h"
#include "run/plan/environment.h"
#include "run/tree/branch.h"
#include "run/tree/loop.h"
#include "run/tree/router.h"
#include "run/tree/step.h"

#include <limits.h>
#include <unistd.h>

/* The time limit is counted in ticks without an answer. Each widens the head's share, lest silent
 * hosts fill every place. After a few, the head takes over what the daemons are still trying. */
enum {
    TICKS_PER_LIMIT = 8,
    TAKEOVER_TICK = 2,
    WIDENING_PER_TICK = 2, /* bits */
    PROGRESS_TIME = 500,
    PROGRESS_NAMES = 3,
};

enum state {
    STATE_UNTRIED,
    STATE_QUEUED,
    STATE_IN_STEP, /* which has not yet brought it up */
    STATE_STARTING,
    STATE_UP,
    STATE_DEAD,
};

struct member {
    uint32_t node;
    enum state state;
    enum way way;
    uint32_t parent;
    uint32_t children;
    char *invitation; /* for WAY_CALL */
    char *detour;     /* why the way that was tried first has failed */
    char *reason;     /* why it is dead, or why a daemon failed to start it */
    struct list link; /* in a queue, or among the parents */
};

static struct pool *pool;
static const struct options *options;
static const struct cluster_listener *owner;
static struct tree_settings tree;
static void (*on_all_closed)(void);
static struct map members; /* by node */
static struct list for_step = LIST_INIT(for_step);
static struct list for_anyone = LIST_INIT(for_anyone);
static struct list for_head = LIST_INIT(for_head);
static struct list parents = LIST_INIT(parents); /* daemons with room for more children */

static struct {
    uint32_t unsettled; /* queued or starting */
    uint32_t starting;
    uint32_t starting_by_head;
    uint32_t children_of_head;
    uint32_t up;
    unsigned ticks;
    bool daemons_can_start;
    bool taken_over;
    bool call_worked;
    bool call_failed; /* one of the head's own */
    bool stopped;
    struct timer *tick;
    struct timer *progress;
    struct timer *dispatch;
} launch;

static struct member *member_of(uint32_t node)
{
    struct member *member = map_get(&members, &node, sizeof node);
    if (!member) {
        member = xcalloc(1, sizeof *member);
        member->node = node;
        list_init(&member->link);
        map_put(&members, &node, sizeof node, member);
    }
    return member;
}

static const char *name_of(uint32_t node)
{
    return pool->nodes[node == ROUTER_HEAD ? LOCAL_NODE : node].name;
}

static bool is_unsettled(const struct member *member)
{
    return member->state >= STATE_QUEUED && member->state <= STATE_STARTING;
}

/* Keeps all the counts, so that nothing else need. */
static void count(const struct member *member, int change)
{
    bool remote = member->node != LOCAL_NODE;
    bool starting = remote && member->state == STATE_STARTING;
    bool of_head = remote && member->parent == ROUTER_HEAD;
    launch.unsettled += is_unsettled(member) ? change : 0;
    launch.starting += starting ? change : 0;
    launch.starting_by_head += starting && of_head ? change : 0;
    launch.up += remote && member->state == STATE_UP ? change : 0;
    launch.children_of_head += of_head && (starting || member->state == STATE_UP) ? change : 0;
}

static void set_state(struct member *member, enum state state)
{
    count(member, -1);
    member->state = state;
    count(member, 1);
    list_remove(&member->link);
    pool->nodes[member->node].dead = state == STATE_DEAD;
}

static void set_reason(struct member *member, char *reason)
{
    free(member->reason);
    member->reason = reason;
}

/* As behind a firewall, where each would take long to fail. */
static bool calls_are_useless(void)
{
    return launch.call_failed && !launch.call_worked;
}

/* Only the head runs srun. */
static void enqueue(struct member *member, enum way way)
{
    member->way = way;
    set_state(member, STATE_QUEUED);
    list_append(way == WAY_STEP   ? &for_step
                : way == WAY_SRUN ? &for_head
                                  : &for_anyone,
                &member->link);
    timer_start(launch.dispatch, 0);
}

static void take_detour(struct member *member, const char *reason)
{
    free(member->detour);
    member->detour = xstrdup(reason);
    set_reason(member, NULL);
    enqueue(member, member->way == WAY_BATCH ? WAY_AGENT : WAY_SRUN);
}

/* ssh is given a little less than the time that is left, so that the reason is its own. */
static uint32_t patience(void)
{
    if (!options->launch_timeout)
        return 0;
    size_t left = options->launch_timeout / TICKS_PER_LIMIT * (TICKS_PER_LIMIT - launch.ticks);
    return (uint32_t)max_size((left - min_size(left, 500)) / 1000, 1);
}

static void start(struct member *member, uint32_t parent)
{
    const struct pool_node *entry = &pool->nodes[member->node];
    if (member->way == WAY_CALL && calls_are_useless()) {
        enqueue(member, WAY_SRUN);
        return;
    }
    struct branch_target target = {.node = member->node,
                                   .host = entry->host->name,
                                   .user = entry->host->user,
                                   .port = entry->host->port,
                                   .way = member->way,
                                   .invitation = member->invitation ? member->invitation : "",
                                   .patience = patience(),
                                   .survey = pool_needs_survey(pool, &options->map)};
    member->parent = parent;
    set_state(member, STATE_STARTING);
    trace("%s is starting a daemon on %s", name_of(parent), entry->name);
    if (parent == ROUTER_HEAD)
        branch_start(&target);
    else
        put_branch_target(router_to_node(parent, NODE_START), &target);
}

static bool head_has_a_hand_free(void)
{
    return launch.starting_by_head < (uint64_t)options->fanout << WIDENING_PER_TICK * launch.ticks;
}

static bool start_next_for_anyone(void)
{
    struct member *member = list_first(&for_anyone, struct member, link);
    bool flat = options->no_tree || (launch.taken_over && !launch.daemons_can_start);
    if (flat || launch.ticks > 0 || (list_empty(&parents) && launch.starting == 0)) {
        if (!head_has_a_hand_free())
            return false;
        start(member, ROUTER_HEAD);
    } else if (launch.children_of_head < options->children_max) {
        start(member, ROUTER_HEAD);
    } else if (!list_empty(&parents)) {
        struct member *parent = list_first(&parents, struct member, link);
        start(member, parent->node);
        if (++parent->children == options->children_max)
            list_remove(&parent->link);
    } else {
        return false;
    }
    return true;
}

/* A node that is alone needs no call: its step's stdin and stdout are its own. */
static void start_step(void)
{
    struct member *member = list_first(&for_step, struct member, link);
    if (member->link.next == &for_step || calls_are_useless()) {
        enqueue(member, WAY_SRUN);
        return;
    }
    uint32_t size = 0;
    for (; !list_empty(&for_step); size++) {
        member = list_first(&for_step, struct member, link);
        if (!step_add(member->node, pool->nodes[member->node].host->name))
            break;
        set_state(member, STATE_IN_STEP);
    }
    trace("starting one step on %u nodes", size);
    step_start(patience());
}

static void on_step_outcome(uint32_t node, enum step_outcome outcome, const char *text)
{
    struct member *member = member_of(node);
    if (outcome == STEP_INVITED) {
        free(member->invitation);
        member->invitation = xstrdup(text);
        enqueue(member, WAY_CALL);
        return;
    }
    trace("the step has not started a daemon on %s: %s", name_of(node), text);
    if (outcome == STEP_UNFIT || launch.ticks == TICKS_PER_LIMIT) {
        set_reason(member, xstrdup(text));
        set_state(member, STATE_DEAD);
        timer_start(launch.dispatch, 0);
    } else if (outcome == STEP_SPOILT) {
        enqueue(member, WAY_STEP);
    } else {
        take_detour(member, text);
    }
}

static void dispatch(void *context)
{
    (void)context;
    if (launch.stopped)
        return;
    while (!list_empty(&for_step))
        start_step();
    while (!list_empty(&for_head) && head_has_a_hand_free())
        start(list_first(&for_head, struct member, link), ROUTER_HEAD);
    while (!list_empty(&for_anyone) && start_next_for_anyone())
        continue;
    if (launch.unsettled > 0)
        return;
    timer_stop(launch.tick);
    timer_stop(launch.progress);
    output_status(NULL);
    owner->settled();
}

static void restart_clock(void)
{
    launch.ticks = 0;
    if (options->launch_timeout)
        timer_start(launch.tick, max_size(options->launch_timeout / TICKS_PER_LIMIT, 1));
}

static void give_up_on(struct member *member)
{
    if (member->state == STATE_STARTING && member->parent == ROUTER_HEAD)
        branch_cancel(member->node);
    if (is_unsettled(member)) {
        set_reason(member, xstrdup("no answer in time (see --launch-timeout)"));
        set_state(member, STATE_DEAD);
    }
}

static void on_tick(void *context)
{
    (void)context;
    launch.ticks = step_has_advanced() ? 0 : launch.ticks + 1;
    if (launch.ticks < TICKS_PER_LIMIT)
        timer_start(launch.tick, max_size(options->launch_timeout / TICKS_PER_LIMIT, 1));
    if (launch.ticks == TAKEOVER_TICK || launch.ticks == TICKS_PER_LIMIT)
        step_hurry(launch.ticks == TICKS_PER_LIMIT);
    for (uint32_t node = 0; node < pool->hosts.count; node++) {
        struct member *member = member_of(node);
        if (launch.ticks == TICKS_PER_LIMIT)
            give_up_on(member);
        else if (launch.ticks == TAKEOVER_TICK && member->state == STATE_STARTING &&
                 member->parent != ROUTER_HEAD)
            put_u32(router_to_node(member->parent, NODE_CANCEL), node);
    }
    dispatch(NULL);
}

char *cluster_describe_launch(void)
{
    if (launch.unsettled == 0)
        return NULL;
    struct buffer text = {0};
    buffer_printf(&text, "%u of %u hosts are up; waiting for", launch.up,
                  launch.up + launch.unsettled);
    uint32_t named = 0;
    for (uint32_t node = 0; node < pool->hosts.count && named < PROGRESS_NAMES; node++) {
        if (member_of(node)->state == STATE_IN_STEP || member_of(node)->state == STATE_STARTING)
            buffer_printf(&text, "%s %s", named++ ? "," : "", name_of(node));
    }
    if (launch.unsettled > named)
        buffer_printf(&text, " and %u more", launch.unsettled - named);
    return buffer_text(&text);
}

static void show_progress(void *context)
{
    (void)context;
    char *text = cluster_describe_launch();
    output_status(text);
    free(text);
    timer_start(launch.progress, PROGRESS_TIME);
}

static void begin_wave(void)
{
    restart_clock();
    timer_start(launch.progress, 2 * (uint64_t)PROGRESS_TIME);
}

static void complete_settings(void)
{
    static char binary[PATH_MAX];
    tree.binary = binary;
    if (readlink("/proc/self/exe", binary, sizeof binary - 1) < 0)
        *binary = '\0';
    if (options->starter == STARTER_DEFAULT)
        allocation_find_agent(&tree.batch_agent);
    const char *ports =
        environment_get(options->environment.items, settings[SETTING_TCP_PORTS].variable);
    if (ports || (ports = setting_get(SETTING_TCP_PORTS)))
        setting_parse_ports(ports, &tree.first_port, &tree.last_port);
}

void cluster_init(struct pool *hosts, const struct options *given, struct tree_settings *shared,
                  const struct cluster_listener *listener)
{
    pool = hosts;
    options = given;
    owner = listener;
    tree = *shared;
    complete_settings();
    *shared = tree;
    step_init(&tree, on_step_outcome);
    launch.tick = timer_make(on_tick, NULL);
    launch.progress = timer_make(show_progress, NULL);
    launch.dispatch = timer_make(dispatch, NULL);
    begin_wave();
    member_of(LOCAL_NODE)->parent = ROUTER_HEAD;
    set_state(member_of(LOCAL_NODE), STATE_STARTING);
}

bool cluster_want(uint32_t node)
{
    struct member *member = member_of(node);
    if (member->state == STATE_UNTRIED) {
        if (launch.unsettled == 0)
            begin_wave();
        const struct pool_node *entry = &pool->nodes[node];
        bool by_batch = tree.batch_agent.count && !*entry->host->user && !entry->host->port;
        enqueue(member, entry->by_srun ? WAY_STEP : by_batch ? WAY_BATCH : WAY_AGENT);
    }
    return member->state == STATE_UP;
}

const char *cluster_reason(uint32_t node)
{
    return member_of(node)->reason;
}

void cluster_forgive(uint32_t node)
{
    struct member *member = member_of(node);
    if (member->state == STATE_DEAD && node != LOCAL_NODE) {
        set_state(member, STATE_UNTRIED);
        set_reason(member, NULL);
        free(member->detour);
        member->detour = NULL;
    }
}

static void mention_detour(const struct member *member)
{
    if (!run_is_first_mention("detour"))
        return;
    if (member->way == WAY_SRUN)
        say("%s: %s; such nodes get a step each", name_of(member->node), member->detour);
    else
        say("%s: %s; such hosts are reached with %s, outside the batch system's control",
            name_of(member->node), member->detour, tree.agent.items[0]);
}

void cluster_on_ready(uint32_t node, struct reader *body)
{
    struct node_facts facts;
    get_node_facts(body, &facts);
    if (node >= pool->hosts.count || member_of(node)->state != STATE_STARTING)
        return;
    struct member *member = member_of(node);
    trace("the daemon on %s is up, with %u CPUs", name_of(node), facts.threads);
    pool_learn(pool, node, &facts);
    set_state(member, STATE_UP);
    member->children = 0;
    if (node != LOCAL_NODE && member->way != WAY_SRUN)
        list_append(&parents, &member->link);
    launch.call_worked = launch.call_worked || member->way == WAY_CALL;
    if (member->detour)
        mention_detour(member);

    if (member->reason && !launch.taken_over)
        say("%s; this host starts such daemons itself (--no-tree does so at once)", member->reason);
    launch.taken_over = launch.taken_over || member->reason;
    launch.daemons_can_start = launch.daemons_can_start || member->parent != ROUTER_HEAD;
    set_reason(member, NULL);
    restart_clock();
    dispatch(NULL);
}

static void requeue(struct member *member)
{
    set_state(member, STATE_QUEUED);
    list_append(&for_head, &member->link);
}

static void lose_descendants(const struct member *lost)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t node = 0; node < pool->hosts.count; node++) {
            struct member *member = member_of(node);
            bool attached = member->state == STATE_STARTING || member->state == STATE_UP;
            if (!attached || member->parent == ROUTER_HEAD || !pool->nodes[member->parent].dead)
                continue;
            changed = true;
            if (member->state == STATE_STARTING) {
                requeue(member);
                continue;
            }
            set_reason(member, xasprintf("it was reached through %s", name_of(lost->node)));
            set_state(member, STATE_DEAD);
        }
    }
}

void cluster_on_lost(uint32_t parent, struct reader *body)
{
    uint32_t node = get_u32(body);
    bool permanent = get_u8(body);
    const char *reason = get_string(body);
    struct member *member = node < pool->hosts.count ? member_of(node) : NULL;
    if (!member || member->parent != parent ||
        (member->state != STATE_STARTING && member->state != STATE_UP))
        return;
    trace("%s has lost %s: %s", name_of(parent), name_of(node), reason);
    bool was_up = member->state == STATE_UP;
    if (!was_up && !permanent && parent != ROUTER_HEAD) {
        set_reason(member,
                   xasprintf("%s cannot reach %s (%s)", name_of(parent), name_of(node), reason));
        requeue(member);
    } else if (!was_up && !permanent && launch.ticks < TICKS_PER_LIMIT &&
               (member->way == WAY_CALL || member->way == WAY_BATCH)) {
        launch.call_failed = launch.call_failed || member->way == WAY_CALL;
        take_detour(member, reason);
    } else {
        bool both = !was_up && member->detour && member->way == WAY_AGENT;
        set_reason(member,
                   both ? xasprintf("%s; and then %s", member->detour, reason) : xstrdup(reason));
        set_state(member, STATE_DEAD);
    }
    if (was_up) {
        lose_descendants(member);
        owner->lost(node);
    }
    timer_start(launch.dispatch, 0);
}

void cluster_stop(void)
{
    launch.stopped = true;
    timer_stop(launch.tick);
    timer_stop(launch.progress);
    output_status(NULL);
}

static void close_steps(void)
{
    step_close_all(on_all_closed);
}

void cluster_close(void (*closed)(void))
{
    on_all_closed = closed;
    cluster_stop();
    router_close(close_steps);
}
