/* The PML's traffic with one peer, and the frames that make it up. Private to pml/.
 *
 * A message travels in one of three ways:
 *
 *     EAGER                       it fits one frame
 *     PUSH, MORE...               it fits a few
 *     RTS -> CTS -> the data      by rendezvous: in MORE frames, or as a bulk transfer
 *
 * The first two spend credit, which the receiver returns once it has let go of the bytes. A sender
 * with too little makes an RTS instead, so a receiver never has to stop reading. */
#pragma once

#include "mpi/link/peer.h"
#include "mpi/pml/pml.h"

/* After those of btl.h. */
enum {
    FRAME_PUSH = FRAME_EAGER + 1, /* struct terms */
    FRAME_MORE,   /* the next bytes of a push, or else of the oldest CTS that is not bulk */
    FRAME_RTS,    /* struct terms */
    FRAME_CTS,    /* struct terms, whose length is how much the receiver will take */
    FRAME_REFUSE, /* struct terms: the RTS will never be received */
    FRAME_CREDIT, /* struct terms, whose length is the credit returned */
};

struct terms {
    uint64_t length;
    uint32_t ticket; /* names an RTS */
    uint32_t bulk;   /* whether this side can, or in a CTS both will, use a bulk transfer */
};

enum {
    /* What one sender may have a receiver hold, each message counting its overhead too. */
    CREDIT_LIMIT = 1 << 20,
    CREDIT_OVERHEAD = 64,
    CREDIT_BATCH = CREDIT_LIMIT / 4,
};

enum stage {
    STAGE_FOREIGN, /* not a request of the PML's */
    STAGE_POSTED,
    STAGE_MOVING, /* it waits for a CTS, for data, or for a bulk transfer */
    /* In the backlog, waiting to send: */
    STAGE_UNSENT,
    STAGE_EAGER,
    STAGE_PUSH,
    STAGE_MORE,
    STAGE_RTS,
    STAGE_CTS,
    STAGE_REFUSE,
    STAGE_CREDIT,
};

struct flow {
    struct channel *channel; /* NULL unless frames can be sent */
    /* A smaller payload may go straight to the channel. It is 0 while there is a backlog. */
    size_t direct_limit;
    btl_take *take; /* the channel's, if it has one */
    int64_t credit;
    int64_t until_repaying; /* CREDIT_BATCH, less what is owed */
    struct peer *peer;

    struct list backlog;    /* requests that wait for room, in order */
    struct list unanswered; /* sends that wait for a CTS */
    struct list streams;    /* receives that wait for MORE frames, in order */
    struct list transfers;  /* requests in the BTL's hands */
    uint32_t last_ticket;

    /* A push that has not all come. It goes to one of these two, or else nowhere. */
    struct request *taking;
    struct arrival *filling;
    size_t push_left;

    struct list lanes;
};

static inline uint64_t label_of(int source, int tag)
{
    return (uint64_t)tag << 32 | (uint32_t)source;
}

/* The product has been checked. Computing it as the check does lets the two share the work. */
static inline size_t packed_size(const struct span *span)
{
    int64_t size;
    (void)__builtin_mul_overflow(span->count, span->layout->size, &size);
    return (size_t)size;
}

/* Where the data of a dense span begins. The base may be MPI_BOTTOM, which is NULL. */
static inline char *first_byte(const struct span *span)
{
    uintptr_t address = (uintptr_t)span->base + (uintptr_t)span->layout->true_lower_bound;
    return (char *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* Sends and matched receives that are not done. */
extern size_t flow_unfinished;

SLOW_PATH struct flow *flow_create(struct peer *peer);

static inline struct flow *flow_of(struct peer *peer)
{
    return likely(peer->flow) ? peer->flow : flow_create(peer);
}

/* Puts a request at the end of the backlog, and sends what can be sent. */
void flow_enqueue(struct flow *flow, struct request *request, enum stage stage);

/* The same for a REFUSE or a CREDIT, which belong to no operation. */
void flow_post_control(struct flow *flow, enum stage stage, uint32_t ticket, size_t length);

SLOW_PATH void flow_return_credit(struct flow *flow);

/* Says that an eager or pushed message of this length is no longer held. */
static inline void flow_repay(struct flow *flow, size_t length)
{
    flow->until_repaying -= (int64_t)length + CREDIT_OVERHEAD;
    if (unlikely(flow->until_repaying < 0))
        flow_return_credit(flow);
}

/* Takes a request out of the flow's lists, and finishes it. */
void flow_finish(struct request *request, int error);

/* Hands a request's data to the BTL. */
void flow_start_bulk(struct flow *flow, struct request *request);

/* Whether a send or a matched receive of that context is under way. */
bool flow_carries(const struct flow *flow, const struct context *context);

/* Describes the peer's fate, and returns MPI_ERR_PROC_ABORTED. */
int flow_failure(const struct flow *flow);

/* For peer_listener. */
bool flow_resume(struct peer *peer);
void flow_changed(struct peer *peer);
void flow_freed(struct peer *peer);

/* send.c */
bool send_next_frame(struct flow *flow, struct request *request);
void send_hear_answer(struct flow *flow, uint8_t kind, const struct terms *terms);

/* receive.c: finishes a pending request if it is a receive, and its message is next in line. */
bool receive_try_finish(struct request *request);

/* deliver.c */
void deliver_frame(struct channel *channel, const struct frame *frame, const void *payload);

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

/* Lets go of those, and finishes the request. */
static ALWAYS_INLINE void request_complete(struct request *request, int error)
{
    if (unlikely(request->layout))
        layout_release(request->layout);
    context_release(request->context);
    request_finish(request, error);
}

/* pml.c: what a thread is blocked on, if it is one request, for the report on a job that hangs. */
extern const struct request *pml_awaited;
