/* A shared-memory channel: a ring each way. Its two ends may have met by handshake (pair.c), or in
 * their job's segment (local.c). */
#pragma once

#include "mpi/btl/shm/ring.h"

#include <sys/types.h>

enum shm_frame {
    /* For bulk.c. All but a piece carry one value, as their context; their tag says if the data's
     * sender speaks. */
    FRAME_PIECE = FRAME_JUMP + 1,
    FRAME_PIECES,  /* the receiver wants the next transfer in pieces; true if eager would do */
    FRAME_ADDRESS, /* it wants a direct copy, to this address; or the sender's answer */
    FRAME_OUTCOME, /* whether one side has copied its half */
    /* Kinds from here up are for the way in which the ends met. */
    FRAME_WAY_FIRST,
};

enum {
    SHM_FRAME_MAX = 16 << 10,
    /* Above the first size a direct copy may beat frames. Where it does not, the second holds. */
    SHM_EAGER_MAX = 8 << 10,
    SHM_EAGER_MAX_IN_PIECES = 64 << 10,
    /* A smaller ring costs ranks that share CPUs too many changes of process. */
    SHM_ROOMY_RING = 128 << 10,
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
    uint64_t began; /* at the receiver, which times the two ways */
    uint64_t their_address;
    enum transfer_step step;
    bool sending;
    bool heard_outcome;
    bool ours_copied;
    bool theirs_copied;
};

struct shm_channel;

/* What depends on how the ends met. */
struct shm_way {
    void (*ring_doorbell)(struct shm_channel *shm);
    /* The other end's process id, or 0 unless it is sure that the id is now that process's. */
    pid_t (*find_process)(struct shm_channel *shm);
    /* Deals with a frame of its own kinds, and consumes it. */
    void (*hear)(struct shm_channel *shm, const struct slot *slot);
};

struct shm_channel {
    struct channel channel;
    struct ring out;
    struct ring in;
    bool has_work; /* a transfer needs polling, whether or not a frame arrives */
    bool wants_room;
    bool is_cramped; /* it cannot count on a roomy ring */
    bool direct_refused;
    uint32_t piece_size;
    struct poller poller;
    const struct shm_way *way;

    struct transfers sends;
    struct transfers receives;
    pid_t other_pid;
    uint64_t other_found_at;
};

static inline struct shm_channel *shm_of(struct channel *channel)
{
    return container_of(channel, struct shm_channel, channel);
}
