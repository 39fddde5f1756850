#include "run/tree/branch.h"

#include "base/alloc.h"
#include "base/list.h"
#include "base/map.h"
#include "run/tree/agent.h"
#include "run/tree/call.h"
#include "run/tree/loop.h"

#include <errno.h>

enum {
    /* In milliseconds: from one sign of a daemon's end to the other, for a daemon to exit, and at
     * most for a call to connect. */
    SETTLE_TIME = 1000,
    CLOSE_TIME = 5000,
    CONNECT_TIME = 10000,
    /* A call leaves most of the launch's time to the ways that are tried after it. */
    CALLS_PER_PATIENCE = 6,
};

enum stage {
    STAGE_REACHING,
    STAGE_STARTING, /* the script has said "run" */
    STAGE_CALLING,
    STAGE_UP,
};

struct branch {
    struct branch_target target;
    char *host;
    char *user;
    enum stage stage;
    bool forked;
    bool called;
    bool distrust_cache; /* the copy there has failed to start */
    bool closing;
    unsigned silence;
    struct agent *agent; /* NULL for a daemon that a step started */
    bool agent_ended;
    struct call *call;
    struct channel *channel; /* from when it is up until it has closed */
    char *reason;            /* comes before the agent's own */
    bool permanent;
    struct timer *timer;
    struct list link;
};

static const struct tree_settings *tree;
static const struct branch_listener *owner;
static struct list branches = LIST_INIT(branches);
static struct map by_node;

static void launch(struct branch *branch);

static struct branch *find(uint32_t child)
{
    return map_get(&by_node, &child, sizeof child);
}

static char *explain(struct branch *branch)
{
    struct buffer reason = {0};
    if (branch->reason)
        buffer_printf(&reason, "%s", branch->reason);
    if (branch->agent && !branch->permanent && !(branch->stage == STAGE_CALLING && reason.size))
        agent_explain(branch->agent, branch->stage == STAGE_UP ? "its daemon" : NULL, &reason);
    if (!reason.size)
        buffer_printf(&reason, "its daemon closed the connection");
    return buffer_text(&reason);
}

static void finish(void *context)
{
    struct branch *branch = context;
    char *reason = explain(branch);
    agent_destroy(branch->agent);
    if (branch->stage == STAGE_STARTING && !branch->distrust_cache && !branch->reason &&
        !branch->closing) {
        /* The cached copy has the right size, yet does not run. */
        branch->distrust_cache = true;
        launch(branch);
    } else {
        call_cancel(branch->call);
        channel_destroy(branch->channel);
        list_remove(&branch->link);
        map_remove(&by_node, &branch->target.node, sizeof branch->target.node);
        owner->ended(branch->target.node, branch->permanent, reason);
        timer_destroy(branch->timer);
        free(branch->reason);
        free(branch->host);
        free(branch->user);
        free(branch);
    }
    free(reason);
}

static void give_up(struct branch *branch, char *reason)
{
    free(branch->reason);
    branch->reason = reason;
    finish(branch);
}

/* A link that was made by a call does not need the agent any more. */
static void on_agent_ended(void *context)
{
    struct branch *branch = context;
    branch->agent_ended = true;
    if (!branch->channel)
        finish(branch);
    else if (!branch->called)
        timer_start(branch->timer, SETTLE_TIME);
}

static void on_closed(void *context, int error)
{
    struct branch *branch = context;
    if (error == -EMSGSIZE && !branch->reason)
        branch->reason = xstrdup("something there wrote into the daemon's output");
    if (error == -EBADMSG && !branch->reason)
        branch->reason = xstrdup("what its daemon sent was changed on the way");
    channel_destroy(branch->channel);
    branch->channel = NULL;
    if (!branch->agent || branch->agent_ended)
        finish(branch);
    else
        timer_start(branch->timer, SETTLE_TIME);
}

static void on_message(void *context, uint8_t type, struct reader *body)
{
    struct branch *branch = context;
    branch->silence = 0;
    owner->message(branch->target.node, type, body);
}

static const struct channel_callbacks link_callbacks = {
    .message = on_message, .closed = on_closed, .size_max = MESSAGE_BODY_MAX};

static void send_setup(const struct branch *branch, struct channel *channel)
{
    struct buffer *out = channel_message(channel, LINK_SETUP);
    put_u32(out, branch->target.node);
    put_string(out, branch->host);
    put_u8(out, branch->target.survey);
    put_tree_settings(out, tree);
}

static void come_up(struct branch *branch, struct channel *channel)
{
    branch->stage = STAGE_UP;
    branch->channel = channel;
    if (branch->agent)
        agent_come_up(branch->agent, !branch->called);
}

static void on_answered(void *context, struct channel_ends ends)
{
    struct branch *branch = context;
    branch->call = NULL;
    branch->called = true;
    come_up(branch, channel_from_ends(ends, &link_callbacks, branch));
    send_setup(branch, branch->channel);
}

static void on_call_failed(void *context, const char *reason)
{
    struct branch *branch = context;
    branch->call = NULL;
    give_up(branch, xstrdup(reason));
}

static void call(struct branch *branch, const char *invitation)
{
    static const struct call_listener listener = {on_answered, on_call_failed};
    uint64_t share = (uint64_t)branch->target.patience * 1000 / CALLS_PER_PATIENCE;
    branch->stage = STAGE_CALLING;
    branch->call = call_start(invitation, share ? min_size(share, CONNECT_TIME) : CONNECT_TIME,
                              &listener, branch);
}

static void on_said(void *context, uint32_t task, enum script_line kind, const char *text)
{
    (void)task;
    struct branch *branch = context;
    struct channel *stdio = agent_channel(branch->agent);
    if (branch->stage == STAGE_REACHING && kind == SCRIPT_FAIL) {
        branch->permanent = true;
        give_up(branch, xstrdup(text));
    } else if (branch->stage == STAGE_REACHING && kind == SCRIPT_RUN) {
        /* By whether this arrives, the daemon knows whether it has a stdin. */
        branch->stage = STAGE_STARTING;
        send_setup(branch, stdio);
    } else if (branch->stage == STAGE_STARTING && kind == SCRIPT_HERE) {
        channel_rebind(stdio, &link_callbacks, branch);
        come_up(branch, stdio);
    } else if (branch->stage == STAGE_STARTING && kind == SCRIPT_INVITATION) {
        call(branch, text);
    } else if (branch->stage == STAGE_STARTING && kind == SCRIPT_IMPOSSIBLE) {
        branch->stage = STAGE_CALLING;
        give_up(branch, xasprintf("its daemon cannot %s", text));
    }
}

static const struct agent_listener agent_listener = {on_said, on_agent_ended};

static void launch(struct branch *branch)
{
    branch->stage = STAGE_REACHING;
    branch->agent_ended = false;
    branch->agent =
        agent_start(&branch->target, tree, branch->distrust_cache, &agent_listener, branch);
}

static struct branch *create(const struct branch_target *target)
{
    struct branch *branch = xcalloc(1, sizeof *branch);
    branch->target = *target;
    branch->target.host = branch->host = xstrdup(target->host);
    branch->target.user = branch->user = xstrdup(target->user);
    branch->target.invitation = NULL;
    branch->timer = timer_make(finish, branch);
    list_append(&branches, &branch->link);
    map_put(&by_node, &target->node, sizeof target->node, branch);
    return branch;
}

void branch_init(const struct tree_settings *settings, const struct branch_listener *listener)
{
    tree = settings;
    owner = listener;
}

void branch_start(const struct branch_target *target)
{
    if (target->way == WAY_CALL)
        call(create(target), target->invitation);
    else
        launch(create(target));
}

void branch_attach(uint32_t child, const char *host, int socket, pid_t pid)
{
    struct branch *branch =
        create(&(struct branch_target){.node = child, .host = host, .user = "", .survey = true});
    branch->forked = true;
    branch->agent = agent_adopt(pid, &agent_listener, branch);
    come_up(branch, channel_create(socket, socket, &link_callbacks, branch));
    send_setup(branch, branch->channel);
}

struct channel *branch_channel(uint32_t child)
{
    const struct branch *branch = find(child);
    return branch && branch->stage == STAGE_UP ? branch->channel : NULL;
}

void branch_cancel(uint32_t child)
{
    struct branch *branch = find(child);
    if (branch && branch->stage != STAGE_UP)
        give_up(branch, xstrdup(branch->agent && agent_copied(branch->agent)
                                    ? "no answer after it asked for a copy of mpirun"
                                    : "no answer in time (see --launch-timeout)"));
}

void branch_beat(unsigned silence_max)
{
    /* Ending one branch may end others, so the silent ones are left to their timers. */
    list_each(branch, &branches, struct branch, link) {
        if (branch->stage != STAGE_UP || branch->forked)
            continue;
        channel_message(branch->channel, LINK_BEAT);
        if (++branch->silence > silence_max && !branch->reason) {
            branch->reason = xasprintf("it has been silent for %g s (see --dead-after)",
                                       tree->dead_after / 1000.0);
            timer_start(branch->timer, 0);
        }
    }
}

void branch_pause_all(void)
{
    list_each(branch, &branches, struct branch, link)
        channel_message(branch_channel(branch->target.node), LINK_PAUSE);
    channel_flush_all();
}

void branch_close_all(void)
{
    list_each(branch, &branches, struct branch, link) {
        bool alive = branch->stage == STAGE_UP && branch->channel && !branch->reason;
        branch->closing = true;
        if (alive)
            channel_shut(branch->channel);
        timer_start(branch->timer, alive ? CLOSE_TIME : 0);
    }
}

size_t branch_count(void)
{
    return by_node.count;
}
