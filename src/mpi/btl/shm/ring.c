#include "mpi/btl/shm/ring.h"

static void jump(struct ring *ring, uint64_t target)
{
    uint64_t position = ring->position;
    struct slot *slot = ring_slot(ring, position);
    ring_move_to(ring, target);
    slot->frame = (struct frame){.kind = FRAME_JUMP, .context = target};
    /* Pairs with the acquire in ring_peek. */
    atomic_store_explicit(&slot->stamp, position + 1, memory_order_release);
}

/* In the second half of a lap it is not worth a jump, since the start is coming anyway. */
static void consider_rewinding(struct ring *ring, uint64_t consumed, uint64_t needed)
{
    uint64_t size = ring->mask + 1;
    uint64_t lap = ring->position & ~ring->mask;
    if (ring->position - lap < size / 2 && consumed > lap + needed + ring->stride / 2) {
        ring->rewound = lap + size;
        ring->resumed = ring->position + RING_LINE + size;
        jump(ring, ring->rewound);
    }
}

bool ring_make_room(struct ring *ring, uint32_t payload_size)
{
    uint64_t size = ring->mask + 1;
    uint64_t needed = slot_size(payload_size);
    /* Pairs with the release in ring_consume_to: the reader has finished with those bytes. */
    uint64_t consumed = atomic_load_explicit(&ring->control->consumed, memory_order_acquire);
    consider_rewinding(ring, consumed, needed);

    uint64_t free_until = consumed + size;
    if (consumed < ring->rewound) {
        if (ring->position < ring->resumed && ring->position + needed >= free_until)
            jump(ring, ring->resumed);
        if (ring->position >= ring->resumed)
            free_until = ring->rewound + size;
    }
    ring->limit = min_size(free_until, ring->position + needed + ring->stride);
    return ring_fits(ring, payload_size);
}
