/* A window's origin side: what this rank keeps for each target that it has exchanged frames with.
 *
 * Records gather in a *batch*, which leaves when it is full, at a synchronisation, or at the
 * engine's next turn. So a few small accesses and their flush are one frame, and one reply. */
#pragma once

#include "mpi/osc/pending.h"
#include "mpi/osc/protocol.h"

struct targets {
    struct comm *comm;
    struct map by_rank;
    struct pendings pendings;
    struct list unsent;      /* those that have a batch */
    struct list unconfirmed; /* those that a flush must ask */
    struct list locked;
    struct task sender;
    unsigned messages_sent;
};

enum grant {
    GRANT_NONE,
    GRANT_ASKED,
    GRANT_HELD,
};

enum notice {
    NOTICE_POSTED,
    NOTICE_COMPLETED,
    NOTICE_KINDS,
};

struct target {
    struct targets *targets;
    struct peer *peer;
    int rank;
    enum grant grant;
    struct list in_locked;
    unsigned notices[NOTICE_KINDS]; /* heard, and not yet taken */

    struct buffer batch;
    struct list in_unsent;
    struct list in_unconfirmed;
    size_t load;            /* bytes given and fetched since it was last asked to confirm */
    unsigned confirmations; /* awaited */
    bool unchecked;         /* it has been sent an access that may be outside its window */

    /* Of pendings. */
    struct list replies; /* in the order in which they will come */
    struct list asides;  /* messages and RDMA, which keep no order with frames */

    struct window_key *key; /* or NULL */
    uint8_t keys_asked;     /* these two are rdma.c's */
    uint64_t last_atomic;
};

void targets_init(struct targets *targets, struct comm *comm);

/* Nothing may be pending. */
void targets_destroy(struct targets *targets);

/* The first returns NULL for a rank that has no target yet, and the second makes one. */
struct target *target_find(const struct targets *targets, int rank);
struct target *target_of(struct targets *targets, int rank);

/* Takes a frame of one of the kinds that do not go to a target. */
void targets_hear(struct targets *targets, const struct frame *frame, const void *payload);

/* Fails what awaits an answer from a process that has gone. */
void targets_sweep(struct targets *targets);

/* Fails if the target has gone. */
int target_check(const struct target *target);

static inline void target_tell(const struct target *target, enum window_frame kind, int tag)
{
    window_send(target->targets->comm, target->peer, kind, tag, NULL, 0);
}

/* Adds to the batch, and returns where to write. The caller has seen to it that it fits a frame. */
char *target_extend_batch(struct target *target, size_t size);

/* Says that it has been given something that only a confirmation shows to be done. */
void target_expect_confirmation(struct target *target);

/* Sends the batch, if there is one or there are BATCH_ flags. */
void target_send_batch(struct target *target, int flags);

/* Waits until the target has not too much to do already, or has gone. */
int target_await_room(struct target *target);

/* These wait until the accesses so far are done: at both ends, or else only here. Their failures
 * are left in the verdict. */
void target_flush(struct target *target, bool both_ends);
void targets_flush(struct targets *targets, bool both_ends);

/* Waits for the lock, unless it is held. Several threads may ask at once. */
int target_lock(struct target *target, bool exclusive);

/* These start to flush and to unlock one target, and all that are locked. A local flush finishes
 * that. */
void target_start_unlock(struct target *target);
void targets_start_unlock(struct targets *targets);

/* Ends an access epoch of MPI_Win_start, and says so to the target. */
void target_complete(struct target *target);

/* Whether taking a notice would not wait; and taking it, which fails if the target has gone. */
bool target_has_notice(struct target *target, enum notice notice);
int target_take_notice(struct target *target, enum notice notice);
