/* A ring of frames in shared memory, with one writer and one reader.
 *
 * Positions count bytes from the ring's creation. A slot starts on a cache line, with a stamp that
 * is its position plus one, so the reader polls the very line that brings it a small message. A
 * slot is never split: one that starts near the end runs on into a spare area after it.
 *
 * While the reader keeps up, the writer keeps jumping back to the start, so light traffic touches
 * few pages and stays in the cache. That costs no room: if the writer then meets the frames that it
 * left unread, it jumps over them. */
#pragma once

#include "base/copy.h"
#include "mpi/btl/btl.h"

#include <stdalign.h>
#include <stdatomic.h>

enum {
    RING_LINE = 64,
    /* Processors fetch lines in pairs, so words with different writers lie two lines apart. */
    RING_APART = 2 * RING_LINE,
    /* The next slot is at the position that this frame has as its context. */
    FRAME_JUMP = FRAME_BTL_FIRST,
};

struct slot {
    _Atomic uint64_t stamp;
    struct frame frame;
    char payload[];
};

enum {
    RING_FIRST_PAYLOAD = RING_LINE - sizeof(struct slot)
};

_Static_assert((int)RING_FIRST_PAYLOAD <= (int)FEW_BYTES, "one line is copied with no call");

/* What the two ends share, besides the slots. */
struct ring_control {
    alignas(RING_APART) _Atomic uint64_t consumed;
    /* Each is set by the side that sleeps, and cleared by the one that rings its doorbell. */
    alignas(RING_APART) atomic_uint reader_asleep;
    atomic_uint writer_asleep;
};

/* One end's private view. */
struct ring {
    char *slots;
    struct ring_control *control;
    uint64_t mask;
    uint64_t position;

    /* The writer's. */
    uint64_t limit;   /* up to where it need not look at the reader's position */
    uint64_t stride;  /* it looks at least so often, for a chance to jump back */
    uint64_t rewound; /* where it last jumped back to */
    uint64_t resumed; /* where it would have gone on instead, a lap later */
};

static inline uint64_t slot_size(uint32_t payload_size)
{
    if (payload_size <= RING_FIRST_PAYLOAD)
        return RING_LINE;
    return (sizeof(struct slot) + payload_size + RING_LINE - 1) & ~(uint64_t)(RING_LINE - 1);
}

static inline struct slot *ring_slot(const struct ring *ring, uint64_t position)
{
    return (struct slot *)(ring->slots + (position & ring->mask));
}

/* Whether the payload is known to fit with a line to spare, which is kept for a goodbye. */
static ALWAYS_INLINE bool ring_fits(const struct ring *ring, uint32_t payload_size)
{
    return ring->position + slot_size(payload_size) < ring->limit;
}

/* ring.c: the same, having looked at how far the reader has got. It may write a jump. */
bool ring_make_room(struct ring *ring, uint32_t payload_size);

/* Payload from an earlier lap lies where a stamp will, and might look like it. Reading the line is
 * free, whereas always clearing it would take it from the reader's cache. */
static ALWAYS_INLINE void ring_move_to(struct ring *ring, uint64_t position)
{
    _Atomic uint64_t *stamp = &ring_slot(ring, position)->stamp;
    ring->position = position;
    if (unlikely(atomic_load_explicit(stamp, memory_order_relaxed) == position + 1))
        atomic_store_explicit(stamp, 0, memory_order_relaxed);
}

/* The size is the frame's, given apart so that the compiler can use what the caller knows of it. */
static ALWAYS_INLINE void ring_write(struct ring *ring, const struct frame *frame,
                                     const void *payload, uint32_t size)
{
    uint64_t position = ring->position;
    struct slot *slot = ring_slot(ring, position);
    ring_move_to(ring, position + slot_size(size));

    /* The reader keeps taking the first line back, so that is written last, in one burst. */
    if (size <= RING_FIRST_PAYLOAD) {
        copy_few_bytes(slot->payload, payload, size);
    } else {
        memcpy(slot->payload + RING_FIRST_PAYLOAD, (const char *)payload + RING_FIRST_PAYLOAD,
               size - RING_FIRST_PAYLOAD);
        memcpy(slot->payload, payload, RING_FIRST_PAYLOAD);
    }
    slot->frame = *frame;
    /* Pairs with the acquire in ring_peek. */
    atomic_store_explicit(&slot->stamp, position + 1, memory_order_release);
}

/* Whether the slot at the reader's position has been written. */
static ALWAYS_INLINE bool ring_peek(const struct ring *ring, const struct slot **next)
{
    uint64_t position = ring->position;
    struct slot *slot = ring_slot(ring, position);
    *next = slot;
    /* Pairs with the releases in ring_write and in ring.c. */
    return atomic_load_explicit(&slot->stamp, memory_order_acquire) == position + 1;
}

static ALWAYS_INLINE void ring_consume_to(struct ring *ring, uint64_t position)
{
    ring->position = position;
    /* Pairs with the acquires in ring_make_room and in local.c's is_read_up_to. */
    atomic_store_explicit(&ring->control->consumed, position, memory_order_release);
}

/* For any frame but a jump. */
static ALWAYS_INLINE void ring_consume(struct ring *ring, uint32_t payload_size)
{
    ring_consume_to(ring, ring->position + slot_size(payload_size));
}
