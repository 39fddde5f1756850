/* Which peers have a ring. A busy peer is lent one of the adapter's few, and is asked to give it
 * back when this process goes to sleep, or when the peer has gone quiet and another is busy. */
#pragma once

#include "mpi/btl/verbs/send.h"

enum verbs_ring_state {
    VERBS_RING_NONE,
    VERBS_RING_TO_OPEN,
    VERBS_RING_IN_USE,
    VERBS_RING_TO_CLOSE,
    VERBS_RING_CLOSING,
};

/* Where the peer writes. */
struct verbs_ring {
    struct verbs_sender *sender;
    struct verbs_slot *slots; /* or NULL */
    struct list link;         /* in the adapter's rings */
    enum verbs_ring_state state;
    unsigned index;
    bool owes_stopped; /* of the peer's ring */
    bool has_been_lent;
    unsigned sleeps;  /* the adapter's count, as last seen */
    unsigned streak;  /* times that it has been considered since */
    uint64_t busy_at; /* when the peer was last seen to be busy */
};

/* Called every so many frames from the peer. */
void verbs_ring_consider(struct verbs_ring *ring);
void verbs_ring_hear(struct verbs_ring *ring, const struct frame *frame);
void verbs_ring_attend(struct verbs_ring *ring);

/* Comes before a sleep. Asks all writers to go back to SEND, which can wake a sleeper. */
void verbs_ring_close_all(struct verbs_adapter *adapter);

/* No write may be able to arrive any more. */
void verbs_ring_release(struct verbs_ring *ring);

/* Returns the next frame if it is in the ring, and otherwise NULL. Its payload precedes it. */
static inline const struct frame *verbs_ring_peek(const struct verbs_ring *ring)
{
    if (!ring->slots)
        return NULL;
    uint64_t number = ring->sender->received;
    const struct verbs_slot *slot = &ring->slots[number % VERBS_SLOTS];
    /* Pairs with the adapter's write, of which the stamp is the last part to land. */
    uint64_t stamp = __atomic_load_n(&slot->trailer.stamp, __ATOMIC_ACQUIRE);
    return stamp == number + 1 ? &slot->trailer.frame : NULL;
}
