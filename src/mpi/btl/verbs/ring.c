#include "mpi/btl/verbs/ring.h"

#include "base/host.h"

#include <string.h>

enum {
    ALL_TAKEN = (1U << VERBS_RINGS) - 1,
    /* Taking a ring back wakes both processes, which costs what it saves on some hundred frames. So
     * a peer gets another only once it has been considered so often with no sleep in between. */
    STREAK_FOR_ANOTHER = 8,
    QUIET_NS = 100 * 1000 * 1000,
};

static void take(struct verbs_ring *ring)
{
    struct verbs_adapter *adapter = ring->sender->pair->adapter;
    ring->index = (unsigned)__builtin_ctz(~adapter->rings_taken);
    adapter->rings_taken |= 1U << ring->index;
    ring->slots = adapter->pool->rings[ring->index];
    memset(ring->slots, 0, VERBS_SLOTS * sizeof *ring->slots); /* another channel's stamps */
    ring->state = VERBS_RING_TO_OPEN;
    ring->has_been_lent = true;
    list_append(&adapter->rings, &ring->link);
    verbs_attend_later(ring->sender->pair);
}

void verbs_ring_release(struct verbs_ring *ring)
{
    if (ring->state == VERBS_RING_NONE)
        return;
    ring->sender->pair->adapter->rings_taken &= ~(1U << ring->index);
    list_remove(&ring->link);
    ring->slots = NULL;
    ring->state = VERBS_RING_NONE;
}

static void ask_back(struct verbs_ring *ring)
{
    if (ring->state == VERBS_RING_IN_USE) {
        ring->state = VERBS_RING_TO_CLOSE;
        verbs_attend_later(ring->sender->pair);
    }
}

void verbs_ring_close_all(struct verbs_adapter *adapter)
{
    adapter->sleeps++;
    list_each(ring, &adapter->rings, struct verbs_ring, link)
        ask_back(ring);
}

void verbs_ring_consider(struct verbs_ring *ring)
{
    const struct verbs_pair *pair = ring->sender->pair;
    if (!pair->may_have_ring || pair->stage != VERBS_OPEN)
        return;
    uint64_t now = host_now();
    ring->busy_at = now;
    ring->streak = ring->sleeps == pair->adapter->sleeps ? ring->streak + 1 : 0;
    ring->sleeps = pair->adapter->sleeps;
    if (ring->state != VERBS_RING_NONE ||
        (ring->has_been_lent && ring->streak < STREAK_FOR_ANOTHER))
        return;
    if (pair->adapter->rings_taken != ALL_TAKEN) {
        take(ring);
        return;
    }
    list_each(other, &pair->adapter->rings, struct verbs_ring, link) {
        if (now - other->busy_at > QUIET_NS)
            ask_back(other);
    }
}

void verbs_ring_hear(struct verbs_ring *ring, const struct frame *frame)
{
    if (frame->kind == VERBS_RING_OPEN) {
        verbs_send_route(ring->sender, verbs_target_of(frame));
    } else if (frame->kind == VERBS_RING_CLOSE) {
        verbs_send_route(ring->sender, (struct verbs_target){0});
        ring->owes_stopped = true;
        verbs_attend_later(ring->sender->pair);
    } else if (frame->kind == VERBS_RING_STOPPED) {
        verbs_ring_release(ring);
    }
}

void verbs_ring_attend(struct verbs_ring *ring)
{
    const struct verbs_target nowhere = {0};
    if (ring->owes_stopped)
        ring->owes_stopped = !verbs_send_control(ring->sender, VERBS_RING_STOPPED, nowhere);

    struct verbs_target slots = {(uintptr_t)ring->slots,
                                 ring->sender->pair->adapter->strict_mr->rkey, 0};
    if (ring->state == VERBS_RING_TO_OPEN &&
        verbs_send_control(ring->sender, VERBS_RING_OPEN, slots))
        ring->state = VERBS_RING_IN_USE;
    if (ring->state == VERBS_RING_TO_CLOSE &&
        verbs_send_control(ring->sender, VERBS_RING_CLOSE, nowhere))
        ring->state = VERBS_RING_CLOSING;
}
