/* The life of a request that is a send or a receive. Private to pml/. */
#pragma once

#include "mpi/call/profiler.h"
#include "mpi/pml/pml.h"

enum stage {
    STAGE_FOREIGN,    /* not a request of the PML's */
    STAGE_POSTED,     /* a receive that has not matched */
    STAGE_UNSENT,     /* a send that is in the backlog */
    STAGE_UNANSWERED, /* its RTS has left */
    STAGE_CANCELLING, /* and so has a CANCEL */
    STAGE_MOVING,     /* its data is on the way */
};

/* Whether a send has offered its data to be pulled. */
enum offering {
    OFFER_UNDECIDED,
    OFFER_STANDS,
    OFFER_NONE,
};

static inline size_t packed_size(const struct span *span)
{
    return (size_t)(span->count * span->layout->size);
}

/* Where the data of a dense span begins. The base may be MPI_BOTTOM, which is NULL. */
static inline char *first_byte(const struct span *span)
{
    uintptr_t address = (uintptr_t)span->base + (uintptr_t)span->layout->true_lower_bound;
    return (char *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* Readies a send or a receive, which holds its context and layout until it is done. */
static ALWAYS_INLINE void request_prepare(struct request *request, struct context *context,
                                          const struct span *span, int rank, int tag, bool sending)
{
    struct layout *layout = span->layout;
    request->done = false;
    request->on_done = NULL;
    request->context = context_hold(context);
    request->sending = sending;
    request->rank = rank;
    request->tag = tag;
    request->first_release_tag = -1;
    request->size = packed_size(span);
    if (likely(layout->dense)) {
        request->layout = NULL;
        request->data = first_byte(span);
    } else {
        layout_hold(layout);
        request->layout = layout;
        request->data = span->base;
    }
}

SLOW_PATH void transfer_tell_profiler(const struct request *request);

/* Lets go of those, and finishes the request. */
static ALWAYS_INLINE void request_complete(struct request *request, int error)
{
    if (unlikely(profiler_is_on) && !error)
        transfer_tell_profiler(request);
    if (unlikely(request->layout))
        layout_release(request->layout);
    context_release(request->context);
    request_finish(request, error);
}

static inline struct request *request_of(struct queue_item *item)
{
    return item ? container_of(item, struct request, item) : NULL;
}

/* Returns NULL if the list is empty. */
static inline struct request *request_first(const struct list *requests)
{
    return list_empty(requests) ? NULL : list_first(requests, struct request, item.link);
}

/* Sends and matched receives that are not done. */
extern size_t transfers_unfinished;

/* Counts the sends among them that have finished. */
extern uint64_t sends_finished;

/* Counts a request among those. It is in no list. */
void transfer_begin(struct request *request);

/* Takes such a request out of its list, and finishes it. */
void transfer_finish(struct request *request, int error);

/* Returns MPI_ERR_TRUNCATE, and cuts the status to fit, if the message was too long. */
int transfer_check_length(struct request *request);
