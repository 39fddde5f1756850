/* Unexpected messages: those that have come before their receive. Private to pml/. */
#pragma once

#include "mpi/pml/lane.h"

struct arrival {
    struct queue_item in_context;
    struct queue_item in_lane;
    struct flow *flow;       /* whose peer it holds */
    struct context *context; /* held once a probe has taken it */
    int source;
    bool by_rts; /* it is part of a struct rts */
    size_t length;
    size_t filled;
    char *data; /* NULL while the sender still has it */
};

/* An arrival that came as an RTS. */
struct rts {
    struct arrival arrival;
    struct queue_item announced; /* in no list if its sender has gone, or all of it is here */
    struct list fetchable;
    bool bulk;
    struct offer offer;
};

static inline int arrival_tag(const struct arrival *arrival)
{
    return arrival->in_context.key;
}

static inline struct rts *rts_of(struct arrival *arrival)
{
    return container_of(arrival, struct rts, arrival);
}

/* Returns NULL if the flow has none with that ticket. */
struct rts *rts_find(struct flow *flow, uint32_t ticket);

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

/* These queue a message that no receive wants: with room for its bytes, and without. */
struct arrival *arrival_create(struct context *context, struct flow *flow,
                               const struct frame *frame, size_t length);
void rts_create(struct context *context, struct flow *flow, const struct frame *frame,
                const struct announcement *announcement);

/* Queues a probe until a message arrives that may match it. It then leaves the queue, and is
 * announced by its address. */
void arrival_expect(struct request *probe);

/* Asks for the data of a fetchable RTS, on credit that the sender will not get back. */
void rts_fetch(struct rts *rts);

/* Returns its credit too. */
void arrival_free(struct arrival *arrival);

/* Queues it in its lane too, if the context has a roster. */
void arrival_join_lane(struct context *context, struct arrival *arrival);

/* Frees one that will never be received, and tells its sender. */
void arrival_discard(struct arrival *arrival);

/* The memory that SKIFF_UNEXPECTED_MAX allows, and how much of it arrivals have left. */
size_t arrivals_limit(void);
size_t arrivals_room(void);

/* Returns the oldest RTS that may be fetched, if that keeps within the sender's allowance or, with
 * extending, if there is any room. */
struct rts *rts_to_fetch(const struct flow *flow, bool extending);
