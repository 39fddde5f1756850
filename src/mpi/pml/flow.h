/* The PML's traffic with one peer: its credit, and what waits to be sent. Private to pml/. */
#pragma once

#include "mpi/link/peer.h"
#include "mpi/pml/protocol.h"
#include "mpi/pml/transfer.h"

/* The part of a flow that exists only once an RTS has passed. */
struct rendezvous {
    struct flow *flow;
    struct list transfers; /* requests in the BTL's hands */

    /* As the sender. */
    struct list unanswered; /* by ticket */
    struct list outgoing;   /* streams, which take turns */
    size_t unacknowledged;
    uint32_t last_ticket;
    uint32_t unanswered_count;
    uint32_t bufferable_count; /* of those */
    uint32_t extra_room;       /* beyond RTS_ROOM, until all have been answered */
    bool out_of_room;          /* the head of the backlog needs an RTS, and must wait */
    /* Once the receiver has had to fetch, all that is small goes eagerly until it has returned
     * credit so many times. The spell doubles each time, since a stall costs milliseconds. */
    uint8_t eager_left;
    uint8_t eager_spell;
    /* An offer that is not taken up costs a short message a round trip, so after one, so many make
     * none. The pause doubles until one is. */
    uint8_t unoffered_left;
    uint8_t offer_pause;

    /* As the receiver. */
    struct list incoming;  /* receives that wait for streams, by ticket */
    struct list announced; /* each struct rts that waits for its receive or its data, by ticket */
    struct list fetchable; /* those of them that are bufferable, and not yet fetched */
    size_t ack_owed;

    /* stall.c's own. */
    struct list watched;
    bool waited;     /* this side lacked something at the last check too */
    uint8_t we_lack; /* what each side has said, and had no answer to */
    uint8_t they_lack;
    size_t earned; /* how much being stuck justifies holding */
};

struct flow {
    struct channel *channel; /* NULL unless frames can be sent */
    /* A smaller payload may go straight to the channel. It is 0 while there is a backlog. */
    size_t direct_limit;
    btl_take *take; /* the channel's, if it has one */
    int64_t credit;
    int64_t until_repaying; /* CREDIT_BATCH, less what is owed, plus what has been extended */
    struct peer *peer;

    /* What waits for room, in order of priority. Streams come after both. */
    struct list control;
    struct list backlog;

    /* A push that has not all come. It goes to one of these two, or else nowhere. */
    struct request *taking;
    struct arrival *filling;
    size_t push_left;

    int64_t held;      /* the credit that its unexpected messages stand for */
    size_t held_bytes; /* the memory that they take, RTSs too */
    struct rendezvous *rendezvous;
    struct list lanes;
};

/* The sum of every unanswered_count. */
extern size_t flows_unanswered;

SLOW_PATH struct flow *flow_create(struct peer *peer);

static inline struct flow *flow_of(struct peer *peer)
{
    return likely(peer->flow) ? peer->flow : flow_create(peer);
}

struct rendezvous *flow_rendezvous(struct flow *flow);

/* These return the request whose frame may go next, or NULL. */
struct request *flow_next_message(const struct flow *flow);
struct request *flow_next_stream(const struct flow *flow);

/* Brings what the fast paths and the progress engine read into line with the link and the lists. */
void flow_refresh(struct flow *flow);

/* Sends a control frame now, or a copy when there is room. If receive is not NULL, it finishes once
 * the frame has left. */
OUT_OF_LINE void flow_send_frame(struct flow *flow, const struct frame *frame, const void *payload,
                                 struct request *receive);

/* The same for a frame that holds terms, which is dropped if the peer has no link. */
void flow_send_terms(struct flow *flow, uint8_t kind, struct terms terms);

/* Sends the oldest control frame that waits, or returns false if the channel is full. */
bool flow_resume_control(struct flow *flow);

/* Returns what is owed, with that much more credit and room for that many more RTSs. */
SLOW_PATH void flow_return_credit(struct flow *flow, int64_t extension, uint32_t room);

/* Says that an eager or pushed message of this length is no longer held. */
static inline void flow_repay(struct flow *flow, size_t length)
{
    flow->until_repaying -= credit_cost(length);
    if (unlikely(flow->until_repaying < 0))
        flow_return_credit(flow, 0, 0);
}

/* Hands a request's data to the BTL. */
void flow_start_bulk(struct flow *flow, struct request *request);

/* Has the BTL read a receive's data from the sender, and then answers the RTS. Returns false if it
 * will not. */
bool flow_start_pull(struct flow *flow, struct request *receive, const struct announcement *rts);

/* Fails what is under way with a peer that has gone, and makes the flow as new. The sends that had
 * not matched must have been dealt with. */
void flow_reset(struct flow *flow);
