/* One rank of one context, with the queues in which its messages and their receives meet. Private
 * to pml/.
 *
 * Each source has its own pair of queues, so traffic with other ranks costs a match nothing, and
 * the queues are keyed by tag, so neither does traffic with other tags. */
#pragma once

#include "mpi/pml/flow.h"

struct lane {
    int rank;
    struct lane *next; /* in its slot of the table */
    struct flow *flow;
    struct list posted;
    struct list arrivals;
    struct list in_flow;
    struct context *context;
};

/* A context that has no roster has this table. */
extern struct lane *no_lanes[1];

/* These go with a context's getting and losing its roster. */
void lanes_create(struct context *context);
void lanes_destroy(struct context *context);

SLOW_PATH struct lane *lane_create(struct context *context, int rank);

/* Returns NULL if the lane has not been used, and for MPI_ANY_SOURCE. */
static ALWAYS_INLINE struct lane *lane_find(const struct context *context, int rank)
{
    struct lane *lane = context->lanes[(unsigned)rank & context->lane_mask];
    while (unlikely(lane->rank != rank)) {
        lane = lane->next;
        if (!lane)
            return NULL;
    }
    return lane;
}

static inline struct lane *lane_of(struct context *context, int rank)
{
    struct lane *lane = lane_find(context, rank);
    return likely(lane) ? lane : lane_create(context, rank);
}

/* Returns the lane after the given one: the first for NULL, and NULL after the last. */
struct lane *lane_next(const struct context *context, const struct lane *lane);
