/* The queues in which receives and messages meet. Private to pml/.
 *
 * Each source has its own pair of queues, so traffic with other ranks costs a match nothing,
 * and the queues are keyed by tag, so neither does traffic with other tags. */
#pragma once

#include "mpi/pml/flow.h"

/* One rank of one context. */
struct lane {
    int rank;
    struct lane *next; /* in its slot of the table */
    struct flow *flow;
    struct list posted;
    struct list arrivals;
    struct list in_flow;
    struct context *context;
};

struct arrival {
    struct queue_item in_context;
    struct queue_item in_lane;
    struct flow *flow;       /* whose peer it holds */
    struct context *context; /* held once a probe has taken it */
    int source;
    int tag;
    bool is_rts;
    struct terms terms;
    size_t filled;
    char data[];
};

SLOW_PATH struct lane *lane_create(struct context *context, int rank);

/* Returns NULL if the lane has not been used, and for MPI_ANY_SOURCE. */
static ALWAYS_INLINE struct lane *lane_find(const struct context *context, int rank)
{
    struct lane *lane = context->lanes[(unsigned)rank & context->lane_mask];
    while (likely(lane) && unlikely(lane->rank != rank))
        lane = lane->next;
    return lane;
}

static inline struct lane *lane_of(struct context *context, int rank)
{
    struct lane *lane = lane_find(context, rank);
    return likely(lane) ? lane : lane_create(context, rank);
}

/* Returns the lane after the given one: the first for NULL, and NULL after the last. */
struct lane *lane_next(const struct context *context, const struct lane *lane);

static ALWAYS_INLINE struct queue_item *oldest_with_tag(const struct list *arrivals, int tag)
{
    if (tag == MPI_ANY_TAG && !list_empty(arrivals))
        return list_first(arrivals, struct queue_item, link);
    return queue_find(arrivals, tag);
}

/* Returns the oldest message that a receive would take, or NULL. */
static ALWAYS_INLINE struct arrival *find_arrival(struct context *context, int source, int tag)
{
    if (likely(list_empty(&context->arrivals)))
        return NULL;
    if (source == MPI_ANY_SOURCE) {
        struct queue_item *item = oldest_with_tag(&context->arrivals, tag);
        return item ? container_of(item, struct arrival, in_context) : NULL;
    }
    struct queue_item *item = oldest_with_tag(&lane_of(context, source)->arrivals, tag);
    return item ? container_of(item, struct arrival, in_lane) : NULL;
}

/* Contexts recently looked up, by a few bits of their ids. */
enum {
    CONTEXT_CACHE_SIZE = 64
};
extern struct context *context_cache[CONTEXT_CACHE_SIZE];

/* Returns the context with this id. If there is none, it makes one with no roster, to hold what
 * comes early. */
SLOW_PATH struct context *context_look_up(uint64_t id);

static inline struct context *context_find(uint64_t id)
{
    struct context *context = context_cache[id % CONTEXT_CACHE_SIZE];
    return likely(context && context->id == id) ? context : context_look_up(id);
}

/* Calls visit for every context, with or without a roster. It must not create or free one. */
void context_for_each(void (*visit)(struct context *context, void *argument), void *argument);

/* Queues a message that no receive wants, with room for that many of its bytes. */
struct arrival *arrival_create(struct context *context, struct flow *flow,
                               const struct frame *frame, size_t room);
void arrival_free(struct arrival *arrival);

/* Whether no RTS on this context will ever be received, because this process is leaving it. */
bool context_refuses(const struct context *context, const struct flow *flow);

/* Sets contexts_closing, and refuses the RTSs that wait. */
void contexts_begin_closing(void);

/* Whether this process is finalizing. */
extern bool contexts_closing;
