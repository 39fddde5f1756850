/* A verbs channel, and how the files that work on it call each other.
 *
 * Every frame is numbered, whether it goes by SEND to the shared receive queue or by RDMA write to
 * a ring, and says how many its sender has received. That returns credit, and frees ring slots. */
#pragma once

#include "mpi/btl/verbs/adapter.h"
#include "mpi/btl/verbs/address.h"

enum {
    /* Room for a burst of 64, beside requests that have completed with no signal. */
    VERBS_QUEUE_DEPTH = 84,
    /* Pieces of bulk transfers that may be asked for at once. Peers rely on it. */
    VERBS_PIECES = 8,
};

/* A frame's spare bytes hold these, modulo 256. */
enum {
    VERBS_SPARE_NUMBER,
    VERBS_SPARE_RECEIVED,
};

/* These frames always go by SEND. Only DATA has a payload or waits for credit. Where memory is
 * named, context is its address, source its key and tag its size. */
enum {
    VERBS_CREDIT = FRAME_BTL_FIRST,
    VERBS_SINK,         /* write the next piece of bulk here; or, to address 0, send it as DATA */
    VERBS_DATA,         /* part of a piece */
    VERBS_RING_OPEN,    /* write small frames here */
    VERBS_RING_CLOSE,   /* please stop */
    VERBS_RING_STOPPED, /* no write follows */
};

/* Memory at the other end. */
struct verbs_target {
    uint64_t address;
    uint32_t key;
    uint32_t size;
};

/* A piece of a bulk transfer, in this process's memory. */
struct verbs_piece {
    struct bulk *bulk;
    struct verbs_region *region; /* NULL if the piece is copied */
    size_t offset;               /* incoming: from here to end is still to come */
    size_t end;
    uint64_t request; /* outgoing: the number of its write */
};

/* The counts only grow; an item's place is its count modulo VERBS_PIECES. */
struct verbs_pieces {
    struct verbs_piece items[VERBS_PIECES];
    unsigned added;
    unsigned removed;
};

struct verbs_transfers {
    struct list incoming; /* bulks not yet wholly asked for */
    struct verbs_pieces asked;

    struct list outgoing; /* bulks not yet wholly posted */
    struct verbs_target sinks[VERBS_PIECES];
    unsigned sinks_heard;
    unsigned sinks_used;
    struct verbs_region *source; /* of the sink that is being written, or NULL */
    uint32_t written;            /* of that sink */
    struct verbs_pieces writing;
};

enum verbs_ring_state {
    VERBS_RING_NONE,
    VERBS_RING_TO_OPEN,
    VERBS_RING_IN_USE,
    VERBS_RING_TO_CLOSE,
    VERBS_RING_CLOSING,
};

/* Where the peer writes. */
struct verbs_ring {
    struct verbs_slot *slots;
    struct list link; /* in verbs_rings */
    enum verbs_ring_state state;
    unsigned index;
    bool allowed;
    uint64_t busy_at; /* when the peer was last seen to be busy */
};

enum verbs_stage {
    VERBS_SETTING_UP,
    VERBS_OPEN,
    VERBS_LEFT,    /* goodbye has been said or heard, and nothing more is sent */
    VERBS_FAILING, /* the link layer is yet to be told */
    VERBS_FAILED,
};

struct verbs_channel {
    struct channel base;
    struct ibv_qp *qp;
    uint32_t number; /* of the queue pair */
    struct verbs_adapter *adapter;
    enum verbs_stage stage;

    /* Frames. */
    uint64_t sent;
    uint64_t received;
    uint8_t acknowledged; /* the peer's count of received, as last heard */
    uint8_t reported;     /* ours, as last sent */
    bool heard_goodbye;
    bool owes_credit;
    bool owes_ring_stopped;

    /* Work requests, numbered from 1. */
    uint64_t posted;
    uint64_t completed;
    uint64_t signalled; /* the latest that asked for a completion */
    unsigned signals;
    struct list send_buffers;
    unsigned send_buffer_count;

    uint32_t inline_max;      /* bytes in a request */
    uint32_t small_max;       /* payloads up to this size go inline, unless that is 0 */
    uint64_t peer_ring;       /* its address, or 0 */
    struct ibv_send_wr small; /* for inline requests, so that none has to be cleared */

    struct verbs_ring ring;
    struct verbs_transfers transfers;
    struct list chore_link;

    const struct verbs_address *local;
    struct verbs_address remote;
    uint8_t mtu;
    uint32_t first_packet;
    struct verbs_target peer_scratch;
    struct verbs_setup *setup; /* NULL once ready */
    char *failure;
};

static inline struct verbs_channel *verbs_channel_of(struct channel *base)
{
    return container_of(base, struct verbs_channel, base);
}

/* setup.c: the conversation that picks a path and proves it. */

void verbs_setup_begin(struct channel *base);
void verbs_setup_hear(struct channel *base, struct reader note, int descriptor);

/* Looks at the probe; idle says that no completion is waiting. Returns whether it has ended. */
bool verbs_setup_attend(struct verbs_channel *channel, bool idle);
void verbs_setup_free(struct verbs_channel *channel);

/* pair.c: the life of a queue pair. */

/* What the other end needs in order to connect. */
struct verbs_endpoint {
    uint32_t number;
    uint32_t first_packet;
    struct verbs_target scratch;
};

/* These use the channel's local, remote and mtu. They return false, and append why, on failure. */
bool verbs_pair_create(struct verbs_channel *channel, struct verbs_endpoint *ours,
                       struct buffer *reason);
bool verbs_pair_connect(struct verbs_channel *channel, const struct verbs_endpoint *theirs,
                        struct buffer *reason);

/* Stops all traffic, and gives back the buffers, regions and ring that it used. */
void verbs_pair_stop(struct verbs_channel *channel);

/* Stops and gives up the queue pair, if there is one. */
void verbs_pair_release(struct verbs_channel *channel);

/* Destroys released queue pairs that can take no more receives. The completion queues must
 * just have been found empty. Returns whether any remain. */
bool verbs_pair_reap(void);

/* Appends "between HOST (DEVICE port N, ADDRESS) and ...". */
void verbs_pair_describe(const struct verbs_channel *channel, struct buffer *text);

/* Whether the other process has closed its socket, which explains any failure. */
bool verbs_pair_abandoned(const struct verbs_channel *channel);

/* These stop the channel, or all on the adapter. The next poll tells the link layer. */
SLOW_PATH void verbs_fail(struct verbs_channel *channel, const char *cause);
SLOW_PATH void verbs_fail_all(struct verbs_adapter *adapter, const char *cause);

/* send.c: the send queue. Those that return bool have done nothing if they return false. */

bool verbs_send(struct channel *base, const struct frame *frame, const void *payload);

/* Send the BTL's own frames. If there is no room, they call verbs_attend_later. */
bool verbs_send_data(struct verbs_channel *channel, const void *data, uint32_t size);
bool verbs_send_control(struct verbs_channel *channel, uint8_t kind, struct verbs_target target);

/* Whether a signalled request could be posted now. */
bool verbs_has_room(const struct verbs_channel *channel);

/* Posts an RDMA write, for which there must be room. If announced is not 0, the write is signalled,
 * and the peer gets a completion that carries that number. */
void verbs_write(struct verbs_channel *channel, const void *data, uint32_t key,
                 struct verbs_target target, uint32_t announced);

/* Posts a signalled write of bytes that nobody reads. There must be room. */
void verbs_write_scratch(struct verbs_channel *channel, uint32_t size);

/* Directs small frames to the peer's ring, or with address 0 to its receive queue. */
void verbs_send_route(struct verbs_channel *channel, struct verbs_target ring);

/* Takes note that a signalled request, and so all before it, has completed. */
void verbs_send_completed(struct verbs_channel *channel, uint64_t request);

/* Gives back what the requests of a stopped queue pair held, and starts counting afresh. */
void verbs_send_reset(struct verbs_channel *channel);

bool verbs_flushed(struct channel *base);

/* A request's id is its number doubled, plus this. A receive's is even. */
enum {
    VERBS_ID_SEND = 1
};

/* poll.c: completions, arrivals, and work that had to wait. */

bool verbs_poll(void);
long verbs_take(struct channel *base, uint64_t context, uint64_t label, void *buffer, size_t room);
int verbs_arm(void);

/* Drops what is remembered of a queue pair that has left its adapter's map. */
void verbs_poll_forget(const struct verbs_channel *channel);

/* Has the next poll look for anything that the channel owes or can advance. */
void verbs_attend_later(struct verbs_channel *channel);

/* Has polls call verbs_pair_reap until it has nothing left. */
void verbs_reap_later(void);

/* ring.c: which peers have a ring. */

extern struct list verbs_rings;

/* Called every so many frames from the peer. */
void verbs_ring_consider(struct verbs_channel *channel);
void verbs_ring_hear(struct verbs_channel *channel, const struct frame *frame);
void verbs_ring_attend(struct verbs_channel *channel);

/* Asks all writers to go back to SEND, which can wake a sleeper. */
void verbs_ring_close_all(void);

/* No write may be able to arrive any more. */
void verbs_ring_release(struct verbs_channel *channel);

/* bulk.c: transfers between users' buffers. */

void verbs_bulk_send(struct channel *base, struct bulk *bulk);
void verbs_bulk_receive(struct channel *base, struct bulk *bulk);
void verbs_bulk_hear_sink(struct verbs_channel *channel, struct verbs_target sink);

/* Takes the next bytes: already in place if data is NULL. */
void verbs_bulk_arrived(struct verbs_channel *channel, const void *data, size_t size);

/* Returns whether a write was found to have completed. */
bool verbs_bulk_attend(struct verbs_channel *channel);

/* Drops unfinished transfers. The queue pair must have been stopped. */
void verbs_bulk_drop(struct verbs_channel *channel);

static inline struct verbs_target verbs_target_of(const struct frame *frame)
{
    return (struct verbs_target){frame->context, (uint32_t)frame->source, (uint32_t)frame->tag};
}
