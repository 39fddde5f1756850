#include "run/tree/router.h"

#include "base/alloc.h"
#include "base/map.h"
#include "run/tree/branch.h"
#include "run/tree/cards.h"
#include "run/tree/files.h"
#include "run/tree/loop.h"

/* Silence is counted in beats and not by the clock, so that a process that was itself stopped does
 * not blame its neighbours. One beat fewer keeps the verdict within --dead-after. */
enum {
    BEATS_PER_LIMIT = 8,
    SILENCE_MAX = BEATS_PER_LIMIT - 1,
};

/* Where a job's messages go from here. */
struct group {
    struct map children; /* a set of u32 nodes */
    bool member;
};

static const struct router_listener *owner;
static struct tree_settings tree;
static uint32_t self = ROUTER_HEAD;
static struct channel *parent;
static unsigned parent_silence;
static bool parent_paused;
static struct timer *heart;
static struct map routes; /* from a node to the child that leads to it */
static struct map groups; /* by job */
static void (*on_all_closed)(void);

uint32_t router_self(void)
{
    return self;
}

static const uint32_t *route_to(uint32_t node)
{
    return map_get(&routes, &node, sizeof node);
}

struct buffer *router_to_parent(uint8_t type)
{
    return channel_message(parent, type);
}

struct buffer *router_to_head(uint8_t type)
{
    struct buffer *out = router_to_parent(type);
    put_u32(out, self);
    return out;
}

struct buffer *router_to_node(uint32_t node, uint8_t type)
{
    const uint32_t *child = route_to(node);
    struct buffer *out = channel_message(child ? branch_channel(*child) : NULL, type);
    put_u32(out, node);
    return out;
}

static void free_share(void *share)
{
    buffer_free(share);
    free(share);
}

void router_to_nodes(struct reader nodes, uint8_t type, struct reader body)
{
    struct map shares = {0}; /* by child, the nodes that it leads to */
    bool member = false;
    while (nodes.size && !nodes.failed) {
        uint32_t node = get_u32(&nodes);
        const uint32_t *child = route_to(node);
        member = member || node == self;
        if (!child)
            continue;
        struct buffer *share = map_get(&shares, child, sizeof *child);
        if (!share)
            map_put(&shares, child, sizeof *child, share = xcalloc(1, sizeof *share));
        put_u32(share, node);
    }
    map_each(entry, &shares) {
        const struct buffer *share = entry->value;
        struct reader child = reader_of(entry->key, entry->key_size);
        struct buffer *out = channel_message(branch_channel(get_u32(&child)), LINK_MULTICAST);
        put_u8(out, type);
        put_blob(out, share->data, share->size);
        buffer_append(out, body.data, body.size);
    }
    map_clear(&shares, free_share);
    if (member)
        owner->for_node(type, &body);
}

static void open_group(uint64_t job, struct reader *order)
{
    struct group *group = xcalloc(1, sizeof *group);
    uint32_t count = get_count(order, sizeof(uint32_t));
    for (uint32_t i = 0; i < count; i++) {
        uint32_t node = get_u32(order);
        const uint32_t *child = route_to(node);
        group->member = group->member || node == self;
        if (child)
            map_put(&group->children, child, sizeof *child, group);
    }
    map_put(&groups, &job, sizeof job, group);
    cards_open(job, count > 1);
}

static void pass_to_job(uint64_t job, uint8_t type, struct reader rest)
{
    struct reader own = rest;
    if (type == JOB_ORDER)
        open_group(job, &own);
    struct group *group = map_get(&groups, &job, sizeof job);
    if (!group)
        return;
    map_each(entry, &group->children) {
        struct reader child = reader_of(entry->key, entry->key_size);
        struct buffer *out = channel_message(branch_channel(get_u32(&child)), type);
        put_u64(out, job);
        buffer_append(out, rest.data, rest.size);
    }
    if (group->member)
        owner->for_job(job, type, &own);
    if (type == JOB_FORGET) {
        cards_close(job);
        map_clear(&group->children, NULL);
        free(map_remove(&groups, &job, sizeof job));
    }
}

void router_to_job(uint64_t job, uint8_t type, const struct buffer *rest)
{
    pass_to_job(job, type, rest ? reader_of(rest->data, rest->size) : reader_of("", 0));
}

static void pass_up(uint32_t node, uint8_t type, struct reader *body)
{
    if (self == ROUTER_HEAD) {
        owner->from_node(node, type, body);
        return;
    }
    struct buffer *out = router_to_parent(type);
    put_u32(out, node);
    buffer_append(out, body->data, body->size);
}

static void from_child(uint32_t child, uint8_t type, struct reader *body)
{
    if (on_all_closed)
        return;
    if (type >= HEAD_READY) {
        uint32_t node = get_u32(body);
        if (type == HEAD_READY)
            free(map_put(&routes, &node, sizeof node, xmemdup(&child, sizeof child)));
        pass_up(node, type, body);
    } else if (type == LINK_CARD) {
        struct name name = get_name(body);
        uint32_t round = get_u32(body);
        cards_publish(name, round, get_blob(body));
    } else if (type == LINK_LOOKUP) {
        struct name name = get_name(body);
        cards_lookup_for_child(child, name, get_u32(body));
    } else if (type == LINK_FETCH) {
        files_serve(child, body);
    }
}

static void on_branch_ended(uint32_t child, bool permanent, const char *reason)
{
    if (on_all_closed) {
        if (branch_count() == 0)
            on_all_closed();
        return;
    }
    struct buffer report = {0};
    put_u32(&report, child);
    put_u8(&report, permanent);
    put_string(&report, reason);
    struct reader body = reader_of(report.data, report.size);
    pass_up(self, HEAD_LOST, &body);
    buffer_free(&report);
}

static void lose_parent(void *context, int error)
{
    (void)context;
    (void)error;
    if (!on_all_closed)
        owner->orphaned();
}

static void beat(void *context)
{
    (void)context;
    timer_start(heart, max_size(tree.dead_after / BEATS_PER_LIMIT, 1));
    branch_beat(SILENCE_MAX);
    /* The head's own daemon, node 0, would see the end of file if its parent died. */
    if (self == ROUTER_HEAD || self == 0)
        return;
    router_to_parent(LINK_BEAT);
    if (!parent_paused && ++parent_silence > SILENCE_MAX)
        lose_parent(NULL, 0);
}

static void begin(void)
{
    static const struct branch_listener listener = {from_child, on_branch_ended};
    branch_init(&tree, &listener);
    heart = timer_make(beat, NULL);
    if (tree.dead_after)
        timer_start(heart, tree.dead_after / BEATS_PER_LIMIT);
}

static void set_up(struct reader *body)
{
    self = get_u32(body);
    const char *host = get_string(body);
    bool survey = get_u8(body);
    get_tree_settings(body, &tree);
    begin();
    owner->ready(host, survey, &tree);
}

static void for_self(uint8_t type, struct reader *body)
{
    if (type == NODE_START) {
        struct branch_target target;
        get_branch_target(body, &target);
        branch_start(&target);
    } else if (type == NODE_CANCEL) {
        branch_cancel(get_u32(body));
    } else {
        owner->for_node(type, body);
    }
}

static void from_parent(void *context, uint8_t type, struct reader *body)
{
    (void)context;
    parent_silence = 0;
    parent_paused = type == LINK_PAUSE;
    if (on_all_closed)
        return;
    if (type >= JOB_ORDER) {
        uint64_t job = get_u64(body);
        pass_to_job(job, type, *body);
    } else if (type >= NODE_START) {
        uint32_t node = get_u32(body);
        if (node == self)
            for_self(type, body);
        else
            buffer_append(router_to_node(node, type), body->data, body->size);
    } else if (type == LINK_SETUP) {
        set_up(body);
    } else if (type == LINK_CARD) {
        struct name name = get_name(body);
        uint32_t round = get_u32(body);
        cards_learn(name, round, get_blob(body));
    } else if (type == LINK_CHUNK) {
        files_receive(body);
    } else if (type == LINK_MULTICAST) {
        uint8_t message = get_u8(body);
        struct reader nodes = get_blob(body);
        router_to_nodes(nodes, message, *body);
    }
}

void router_init_head(const struct tree_settings *settings, const struct router_listener *listener)
{
    owner = listener;
    tree = *settings;
    begin();
}

void router_init_daemon(struct channel_ends ends, const struct router_listener *listener)
{
    static const struct channel_callbacks callbacks = {
        .message = from_parent, .closed = lose_parent, .size_max = MESSAGE_BODY_MAX};
    owner = listener;
    parent = channel_from_ends(ends, &callbacks, NULL);
}

void router_close(void (*closed)(void))
{
    if (on_all_closed)
        return;
    on_all_closed = closed;
    if (branch_count() == 0)
        closed();
    else
        branch_close_all();
}
