/* A ring of frames in shared memory, with one writer and one reader.
 *
 * Positions count bytes from the ring's creation. A slot starts on a cache line, with a stamp that
 * is its position plus one, so the reader polls the very line that brings it a small message. A
 * slot is never split: one that starts near the end runs on into a spare area after it. */
#pragma once

#include "base/copy.h"
#include "mpi/btl/btl.h"

#include <stdalign.h>
#include <stdatomic.h>

enum {
    RING_LINE = 64,
    /* Processors fetch lines in pairs, so words with different writers lie two lines apart. */
    RING_APART = 2 * RING_LINE,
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
    uint64_t limit; /* the writer's: up to where it knows the ring to be free */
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

/* The same, but it looks at how far the reader has got if need be. */
static inline bool ring_has_room(struct ring *ring, uint32_t payload_size)
{
    if (likely(ring_fits(ring, payload_size)))
        return true;
    /* Pairs with the release in ring_consume: the reader has finished with those bytes. */
    ring->limit = atomic_load_explicit(&ring->control->consumed, memory_order_acquire);
    ring->limit += ring->mask + 1;
    return ring_fits(ring, payload_size);
}

/* The size is the frame's, given apart so that the compiler can use what the caller knows of it. */
static ALWAYS_INLINE void ring_write(struct ring *ring, const struct frame *frame,
                                     const void *payload, uint32_t size)
{
    uint64_t position = ring->position;
    uint64_t next = position + slot_size(size);
    struct slot *slot = ring_slot(ring, position);
    _Atomic uint64_t *next_stamp = &ring_slot(ring, next)->stamp;
    ring->position = next;

    /* Payload from an earlier lap lies where the next stamp will, and might look like it. Reading
     * the line is free, whereas always clearing it would take it from the reader's cache. */
    if (unlikely(atomic_load_explicit(next_stamp, memory_order_relaxed) == next + 1))
        atomic_store_explicit(next_stamp, 0, memory_order_relaxed);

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
    /* Pairs with the release in ring_write. */
    return atomic_load_explicit(&slot->stamp, memory_order_acquire) == position + 1;
}

static ALWAYS_INLINE void ring_consume(struct ring *ring, uint32_t payload_size)
{
    ring->position += slot_size(payload_size);
    /* Pairs with the acquire in ring_has_room. */
    atomic_store_explicit(&ring->control->consumed, ring->position, memory_order_release);
}
