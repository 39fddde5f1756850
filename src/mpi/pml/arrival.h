/* Unexpected messages: those that have come before their receive. Private to pml/. */
#pragma once

#include "mpi/pml/lane.h"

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

/* Queues a message that no receive wants, with room for that many of its bytes. */
struct arrival *arrival_create(struct context *context, struct flow *flow,
                               const struct frame *frame, size_t room);
void arrival_free(struct arrival *arrival);

/* Queues it in its lane too, if the context has a roster. */
void arrival_join_lane(struct context *context, struct arrival *arrival);

/* Frees one that will never be received, and tells its sender. */
void arrival_discard(struct arrival *arrival);
