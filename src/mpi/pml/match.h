/* The queues in which receives and messages meet. Private to pml/.
 *
 * Each source has its own pair of queues, so traffic with other ranks costs a match nothing. */
#pragma once

#include "mpi/pml/flow.h"

/* One rank of one context. */
struct lane {
    struct flow *flow;
    struct list posted;
    struct list arrivals;
    struct list in_flow;
    struct context *context;
};

struct arrival {
    struct list in_context;
    struct list in_lane;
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

static inline struct lane *lane_of(struct context *context, int rank)
{
    struct lane *lane = context->lanes[rank];
    return likely(lane) ? lane : lane_create(context, rank);
}

static inline bool tag_matches(int wanted, int tag)
{
    return wanted == tag || wanted == MPI_ANY_TAG;
}

/* Returns the oldest message that a receive would take, or NULL. */
static ALWAYS_INLINE struct arrival *find_arrival(struct context *context, int source, int tag)
{
    if (likely(list_empty(&context->arrivals)))
        return NULL;
    if (source == MPI_ANY_SOURCE) {
        list_each(arrival, &context->arrivals, struct arrival, in_context) {
            if (tag_matches(tag, arrival->tag))
                return arrival;
        }
    } else {
        list_each(arrival, &lane_of(context, source)->arrivals, struct arrival, in_lane) {
            if (tag_matches(tag, arrival->tag))
                return arrival;
        }
    }
    return NULL;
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
void context_for_each(void (*visit)(struct context *context));

/* Queues a message that no receive wants, with room for that many of its bytes. */
struct arrival *arrival_create(struct context *context, struct flow *flow,
                               const struct frame *frame, size_t room);
void arrival_free(struct arrival *arrival);

/* Whether no RTS on this context will ever be received, because this process is leaving it. */
bool context_refuses(const struct context *context, const struct flow *flow);
void context_refuse_rendezvous(struct context *context);

/* Whether this process is finalizing. */
extern bool contexts_closing;
