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
    return (sizeof(struct slot) + payload_size + RING_LINE - 1) & ~(uint64_t)(RING_LINE - 1);
}

static inline struct slot *ring_slot(const struct ring *ring, uint64_t position)
{
    return (struct slot *)(ring->slots + (position & ring->mask));
}

/* Whether the payload fits with a line to spare, which is kept for a goodbye. */
static ALWAYS_INLINE bool ring_has_room(struct ring *ring, uint32_t payload_size)
{
    uint64_t end = ring->position + slot_size(payload_size);
    if (likely(end < ring->limit))
        return true;
    /* Pairs with the release in ring_consume: the reader has finished with those bytes. */
    ring->limit = atomic_load_explicit(&ring->control->consumed, memory_order_acquire);
    ring->limit += ring->mask + 1;
    return end < ring->limit;
}

static ALWAYS_INLINE void ring_write(struct ring *ring, const struct frame *frame,
                                     const void *payload)
{
    uint64_t position = ring->position;
    struct slot *slot = ring_slot(ring, position);
    ring->position += slot_size(frame->size);

    /* Payload from an earlier lap lies where the next stamp will, and might look like it. Reading
     * the line is free, whereas always clearing it would take it from the reader's cache. */
    _Atomic uint64_t *next = &ring_slot(ring, ring->position)->stamp;
    if (unlikely(atomic_load_explicit(next, memory_order_relaxed) == ring->position + 1))
        atomic_store_explicit(next, 0, memory_order_relaxed);

    /* The reader keeps taking the first line back, so that is written last, in one burst. */
    enum {
        FIRST_LINE = RING_LINE - sizeof(struct slot)
    };
    if (likely(frame->size <= FIRST_LINE)) {
        copy_bytes(slot->payload, payload, frame->size);
    } else {
        memcpy(slot->payload + FIRST_LINE, (const char *)payload + FIRST_LINE,
               frame->size - FIRST_LINE);
        memcpy(slot->payload, payload, FIRST_LINE);
    }
    slot->frame = *frame;
    /* Pairs with the acquire in ring_peek. */
    atomic_store_explicit(&slot->stamp, position + 1, memory_order_release);
}

/* Returns the next slot, or NULL if it has not been written. */
static ALWAYS_INLINE const struct slot *ring_peek(const struct ring *ring)
{
    struct slot *slot = ring_slot(ring, ring->position);
    /* Pairs with the release in ring_write. */
    uint64_t stamp = atomic_load_explicit(&slot->stamp, memory_order_acquire);
    return stamp == ring->position + 1 ? slot : NULL;
}

static ALWAYS_INLINE void ring_consume(struct ring *ring, const struct slot *slot)
{
    ring->position += slot_size(slot->frame.size);
    /* Pairs with the acquire in ring_has_room. */
    atomic_store_explicit(&ring->control->consumed, ring->position, memory_order_release);
}
