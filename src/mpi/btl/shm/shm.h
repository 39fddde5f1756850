/* The shared-memory channel, as its two files see it. */
#pragma once

#include "mpi/btl/shm/ring.h"

#include <sys/types.h>

/* All but a piece carry one value, as their context; their tag says if the data's sender speaks. */
enum shm_frame {
    FRAME_PIECE = FRAME_JUMP + 1,
    FRAME_PIECES,  /* the receiver wants the next transfer in pieces; true if eager would do */
    FRAME_ADDRESS, /* it wants a direct copy, to this address; or the sender's answer */
    FRAME_OUTCOME, /* whether one side has copied its half */
};

enum {
    /* Above the first size a direct copy may beat frames. Where it does not, the second holds. */
    SHM_EAGER_MAX = 8 << 10,
    SHM_EAGER_MAX_IN_PIECES = 64 << 10,
};

enum transfer_step {
    STEP_IDLE, /* a sender waits here for the receiver's word */
    STEP_ASK_FOR_PIECES,
    STEP_PIECES,
    /* A direct copy, which is the same for both sides: */
    STEP_SAY_ADDRESS,
    STEP_COPY,
    STEP_SAY_OUTCOME,
    STEP_AWAIT_OUTCOME,
};

/* The bulk transfers of one direction, and the state of the first. */
struct transfers {
    struct list queue;
    bool sending;
    enum transfer_step step;
    uint64_t began; /* at the receiver, which times the two ways */
    uint64_t their_address;
    bool heard_outcome;
    bool ours_copied;
    bool theirs_copied;
};

struct shm_channel {
    struct channel channel;
    struct ring out;
    struct ring in;
    bool has_work; /* a transfer needs polling, whether or not a frame arrives */
    bool wants_room;
    struct poller poller;
    struct transfers sends;
    struct transfers receives;
    bool direct_refused;
    pid_t other_pid;
    uint64_t seen_alive;
    void *memory;
    size_t memory_size;
};

static inline struct shm_channel *shm_of(struct channel *channel)
{
    return container_of(channel, struct shm_channel, channel);
}

/* shm.c */
size_t shm_piece_size(size_t ring_size);

/* bulk.c */
void shm_send_bulk(struct channel *channel, struct bulk *bulk);
void shm_receive_bulk(struct channel *channel, struct bulk *bulk);
void shm_hear_bulk(struct shm_channel *shm, const struct slot *slot);
bool shm_advance_bulk(struct shm_channel *shm);
