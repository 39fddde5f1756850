/* A context is a space in which messages match: an id, the processes that can be addressed, and the
 * queues of receives and of messages that wait for each other. */
#pragma once

#include "base/list.h"
#include "mpi/link/roster.h"

#include <stdint.h>

/* An id's low bits are zero, so that the contexts of one communicator can be id, id + 1 and so on.
 * Ids need only be unique within each process: the parts of a split may share one. */
enum {
    CONTEXT_ID_STEP = 16,
    CONTEXT_ID_WORLD = 1 * CONTEXT_ID_STEP,
    CONTEXT_ID_SELF = 2 * CONTEXT_ID_STEP,
};

struct context {
    uint64_t id;
    struct roster *roster; /* destinations and sources are ranks in it */
    int rank;              /* the source that others see in our messages */
    int references;

    /* The PML's own. */
    unsigned lane_mask;
    struct lane **lanes; /* a hash table by rank, of those that have been used */
    unsigned lane_count;
    bool closed;
    struct list wildcards; /* receives from any source */
    struct list arrivals;  /* unexpected messages from all sources, oldest first */
    uint64_t posted;       /* numbers receives, to order a lane's against the wildcards */
    size_t unfinished;     /* sends and matched receives */

    /* What is known of the roster's departures, for receives from any source. */
    bool watched;
    bool all_left;
    int present; /* a rank that had not left when last looked at */
    uint64_t departures_seen;
    struct peer *dead;
};

/* Draws a random id, for a leader to share. */
uint64_t context_draw_id(void);

/* Holds the roster, and gives the caller one reference. Messages that came early for this id are
 * taken in. For an intercommunicator the roster is the remote group and the rank is the local one.
 */
struct context *context_create(uint64_t id, struct roster *roster, int rank);

/* The same, except that if the context exists, the caller gets a reference to that. */
struct context *context_obtain(uint64_t id, struct roster *roster, int rank);

/* Unfinished requests hold their context, so it may be released at any time. */
static inline struct context *context_hold(struct context *context)
{
    context->references++;
    return context;
}

void context_destroy(struct context *context);

static inline void context_release(struct context *context)
{
    if (unlikely(--context->references == 0))
        context_destroy(context);
}

/* Says that no more receives will be posted. Messages that wait for one are dropped, and a sender
 * that waits for one fails. */
void context_close(struct context *context);
