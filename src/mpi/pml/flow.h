/* The PML's traffic with one peer: its credit, and what waits to be sent. Private to pml/. */
#pragma once

#include "mpi/link/peer.h"
#include "mpi/pml/protocol.h"
#include "mpi/pml/transfer.h"

struct flow {
    struct channel *channel; /* NULL unless frames can be sent */
    /* A smaller payload may go straight to the channel. It is 0 while there is a backlog. */
    size_t direct_limit;
    btl_take *take; /* the channel's, if it has one */
    int64_t credit;
    int64_t until_repaying; /* CREDIT_BATCH, less what is owed */
    struct peer *peer;

    struct list control;    /* frames that wait for room, and go before all else */
    struct list backlog;    /* requests that wait for room, in order */
    struct list unanswered; /* sends that wait for a CTS */
    struct list streams;    /* receives that wait for MORE frames, in order */
    struct list transfers;  /* requests in the BTL's hands */
    uint32_t last_ticket;
    bool backlog_refused;

    /* A push that has not all come. It goes to one of these two, or else nowhere. */
    struct request *taking;
    struct arrival *filling;
    size_t push_left;

    struct list lanes;
};

SLOW_PATH struct flow *flow_create(struct peer *peer);

static inline struct flow *flow_of(struct peer *peer)
{
    return likely(peer->flow) ? peer->flow : flow_create(peer);
}

/* Brings what the fast paths and the progress engine read into line with the link and the lists. */
void flow_refresh(struct flow *flow);

/* Sends a control frame now, or a copy when there is room. If receive is not NULL, it finishes once
 * the frame has left. */
void flow_send_frame(struct flow *flow, const struct frame *frame, const void *payload,
                     struct request *receive);

/* The same for a frame that holds terms, which is dropped if the peer has no link. */
void flow_send_terms(struct flow *flow, uint8_t kind, struct terms terms);

/* Sends the oldest control frame that waits, or returns false if the channel is full. */
bool flow_resume_control(struct flow *flow);

SLOW_PATH void flow_return_credit(struct flow *flow);

/* Says that an eager or pushed message of this length is no longer held. */
static inline void flow_repay(struct flow *flow, size_t length)
{
    flow->until_repaying -= (int64_t)length + CREDIT_OVERHEAD;
    if (unlikely(flow->until_repaying < 0))
        flow_return_credit(flow);
}

/* Hands a request's data to the BTL. */
void flow_start_bulk(struct flow *flow, struct request *request);

/* Describes the peer's fate, and returns MPI_ERR_PROC_ABORTED. */
int flow_failure(const struct flow *flow);

/* Fails all that is under way with a peer that has gone, and makes the flow as new. */
void flow_reset(struct flow *flow);
