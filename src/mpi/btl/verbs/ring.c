/* Which peers have a ring. A busy peer is lent one of the adapter's few, and is asked to give it
 * back when this process goes to sleep, or when the peer has gone quiet and another is busy. */
#include "base/host.h"
#include "mpi/btl/verbs/channel.h"

#include <string.h>

enum {
    ALL_TAKEN = (1U << VERBS_RINGS) - 1,
    QUIET_NS = 100 * 1000 * 1000,
};

struct list verbs_rings = LIST_INIT(verbs_rings);

static void take(struct verbs_channel *channel)
{
    struct verbs_adapter *adapter = channel->adapter;
    struct verbs_ring *ring = &channel->ring;
    ring->index = (unsigned)__builtin_ctz(~adapter->rings_taken);
    adapter->rings_taken |= 1U << ring->index;
    ring->slots = adapter->pool->rings[ring->index];
    memset(ring->slots, 0, VERBS_SLOTS * sizeof *ring->slots); /* another channel's stamps */
    ring->state = VERBS_RING_TO_OPEN;
    list_append(&verbs_rings, &ring->link);
    verbs_attend_later(channel);
}

void verbs_ring_release(struct verbs_channel *channel)
{
    struct verbs_ring *ring = &channel->ring;
    if (ring->state == VERBS_RING_NONE)
        return;
    channel->adapter->rings_taken &= ~(1U << ring->index);
    list_remove(&ring->link);
    ring->slots = NULL;
    ring->state = VERBS_RING_NONE;
}

static void ask_back(struct verbs_channel *channel)
{
    if (channel->ring.state == VERBS_RING_IN_USE) {
        channel->ring.state = VERBS_RING_TO_CLOSE;
        verbs_attend_later(channel);
    }
}

void verbs_ring_close_all(void)
{
    list_each(channel, &verbs_rings, struct verbs_channel, ring.link)
        ask_back(channel);
}

void verbs_ring_consider(struct verbs_channel *channel)
{
    if (!channel->ring.allowed || channel->stage != VERBS_OPEN)
        return;
    uint64_t now = host_now();
    channel->ring.busy_at = now;
    if (channel->ring.state != VERBS_RING_NONE)
        return;
    if (channel->adapter->rings_taken != ALL_TAKEN) {
        take(channel);
        return;
    }
    list_each(other, &verbs_rings, struct verbs_channel, ring.link) {
        if (now - other->ring.busy_at > QUIET_NS)
            ask_back(other);
    }
}

void verbs_ring_hear(struct verbs_channel *channel, const struct frame *frame)
{
    if (frame->kind == VERBS_RING_OPEN) {
        verbs_send_route(channel, verbs_target_of(frame));
    } else if (frame->kind == VERBS_RING_CLOSE) {
        verbs_send_route(channel, (struct verbs_target){0});
        channel->owes_ring_stopped = true;
        verbs_attend_later(channel);
    } else if (frame->kind == VERBS_RING_STOPPED) {
        verbs_ring_release(channel);
    }
}

void verbs_ring_attend(struct verbs_channel *channel)
{
    const struct verbs_target nowhere = {0};
    struct verbs_ring *ring = &channel->ring;
    if (channel->owes_ring_stopped)
        channel->owes_ring_stopped = !verbs_send_control(channel, VERBS_RING_STOPPED, nowhere);

    struct verbs_target slots = {(uintptr_t)ring->slots, channel->adapter->mr->rkey, 0};
    if (ring->state == VERBS_RING_TO_OPEN && verbs_send_control(channel, VERBS_RING_OPEN, slots))
        ring->state = VERBS_RING_IN_USE;
    if (ring->state == VERBS_RING_TO_CLOSE &&
        verbs_send_control(channel, VERBS_RING_CLOSE, nowhere))
        ring->state = VERBS_RING_CLOSING;
}
