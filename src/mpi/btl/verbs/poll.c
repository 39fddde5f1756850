/* Completions, arrivals, and the work that had to wait for room. */
#include "base/copy.h"
#include "mpi/btl/verbs/channel.h"
#include "mpi/btl/verbs/region.h"

#include <arpa/inet.h>
#include <string.h>

enum {
    POLL_BATCH = 16,
    /* Every so many frames, credit is returned unless recent frames of ours have carried it. */
    REVIEW_PERIOD = VERBS_SLOTS / 4,
    UNREPORTED_MAX = VERBS_SLOTS / 8,
    RING_SLEEP_MS = 2,    /* a write raises no event */
    CHORE_SLEEP_MS = 500, /* a probe has a deadline */
};

static struct list chores = LIST_INIT(chores);
static bool reaping;

static bool needs_poll; /* there may be chores */

/* What verbs_take polled last. If that was not for it, the adapter is set until the next poll. */
static struct ibv_wc held;
static struct verbs_adapter *holder;

void verbs_attend_later(struct verbs_channel *channel)
{
    if (list_empty(&channel->chore_link))
        list_append(&chores, &channel->chore_link);
    needs_poll = true;
}

void verbs_reap_later(void)
{
    reaping = true;
    needs_poll = true;
}

static OUT_OF_LINE void review(struct verbs_channel *channel)
{
    if ((uint8_t)(channel->received - channel->reported) >= UNREPORTED_MAX) {
        channel->owes_credit = true;
        verbs_attend_later(channel);
    }
    verbs_ring_consider(channel);
}

static void count_frame(struct verbs_channel *channel, const struct frame *frame)
{
    channel->acknowledged = frame->spare[VERBS_SPARE_RECEIVED];
    if (unlikely(++channel->received % REVIEW_PERIOD == 0))
        review(channel);
}

static void deliver(struct verbs_channel *channel, const struct frame *frame, const void *payload)
{
    channel->base.events->deliver(&channel->base, frame, payload);
}

/* Returns the next frame if it is in the ring, and otherwise NULL. Its payload precedes it. */
static const struct frame *peek_ring(const struct verbs_channel *channel)
{
    uint64_t number = channel->received;
    const struct verbs_slot *slot = &channel->ring.slots[number % VERBS_SLOTS];
    /* Pairs with the adapter's write, of which the stamp is the last part to land. */
    uint64_t stamp = __atomic_load_n(&slot->trailer.stamp, __ATOMIC_ACQUIRE);
    return stamp == number + 1 ? &slot->trailer.frame : NULL;
}

/* Returns whether the ring held anything. */
static bool drain_ring(struct verbs_channel *channel)
{
    int count = 0;
    for (const struct frame *frame;
         count < VERBS_SLOTS && channel->ring.slots && (frame = peek_ring(channel)); count++) {
        count_frame(channel, frame);
        deliver(channel, frame, (const char *)frame - frame->size);
    }
    return count > 0;
}

static void hear_own_frame(struct verbs_channel *channel, const struct verbs_packet *packet)
{
    const struct frame *frame = &packet->frame;
    if (frame->kind == VERBS_SINK)
        verbs_bulk_hear_sink(channel, verbs_target_of(frame));
    else if (frame->kind == VERBS_DATA)
        verbs_bulk_arrived(channel, packet->payload, frame->size);
    else
        verbs_ring_hear(channel, frame);
}

static bool is_next(const struct verbs_channel *channel, const struct frame *frame)
{
    return frame->spare[VERBS_SPARE_NUMBER] == (uint8_t)channel->received;
}

static void hear_packet(struct verbs_channel *channel, const struct verbs_packet *packet)
{
    const struct frame *frame = &packet->frame;
    /* A SEND completes only after earlier writes have landed, so any missing frame is there. */
    if (!is_next(channel, frame))
        drain_ring(channel);
    if (!is_next(channel, frame)) {
        verbs_fail(channel, "a frame arrived out of turn");
        return;
    }
    if (frame->kind == FRAME_GOODBYE) {
        channel->heard_goodbye = true;
        if (channel->stage == VERBS_OPEN)
            channel->stage = VERBS_LEFT;
    }
    count_frame(channel, frame);
    if (frame->kind >= FRAME_BTL_FIRST)
        hear_own_frame(channel, packet);
    else
        deliver(channel, frame, packet->payload);
}

static struct verbs_receive *receive_of(const struct ibv_wc *completion)
{
    return (struct verbs_receive *)(uintptr_t)completion->wr_id;
}

static void recycle(struct verbs_adapter *adapter, struct verbs_receive *receive)
{
    receive->request.next = adapter->spent;
    adapter->spent = &receive->request;
    if (--adapter->until_batch > 0)
        return;
    int error = verbs_adapter_replenish(adapter);
    if (error)
        verbs_fail_all(adapter, strerror(-error));
}

/* Returns NULL for a queue pair whose channel is gone, or delivers no more. */
static struct verbs_channel *find_channel(struct verbs_adapter *adapter, uint32_t number)
{
    if (adapter->recent_number == number)
        return adapter->recent;
    struct verbs_channel *channel = map_get(&adapter->channels, &number, sizeof number);
    if (!channel || channel->stage == VERBS_FAILED)
        return NULL;
    adapter->recent = channel;
    adapter->recent_number = number;
    return channel;
}

/* Of a failed completion, only the id, the status and the queue pair mean anything. */
static void complete(struct verbs_adapter *adapter, const struct ibv_wc *completion)
{
    struct verbs_channel *channel = find_channel(adapter, completion->qp_num);
    bool is_send = completion->wr_id & VERBS_ID_SEND;
    if (channel) {
        if (completion->status != IBV_WC_SUCCESS)
            verbs_fail(channel, ibv.wc_status_str(completion->status));
        else if (is_send)
            verbs_send_completed(channel, completion->wr_id / 2);
        else if (completion->opcode == IBV_WC_RECV_RDMA_WITH_IMM)
            verbs_bulk_arrived(channel, NULL, ntohl(completion->imm_data));
        else
            hear_packet(channel, receive_of(completion)->packet);
    }
    if (!is_send)
        recycle(adapter, receive_of(completion));
}

static bool poll_adapter(struct verbs_adapter *adapter)
{
    struct ibv_wc completions[POLL_BATCH];
    int count = ibv_poll_cq(adapter->cq, POLL_BATCH, completions);
    if (unlikely(count < 0))
        verbs_fail_all(adapter, "the completion queue cannot be read");
    for (int i = 0; i < count; i++)
        complete(adapter, &completions[i]);
    return count > 0;
}

/* What arrived before the failure is delivered first: it may end in a goodbye. */
static void report_failure(struct verbs_channel *channel)
{
    drain_ring(channel);
    channel->stage = VERBS_FAILED;
    channel->adapter->recent_number = 0;
    verbs_pair_stop(channel);
    if (channel->heard_goodbye)
        return;

    struct buffer reason = {0};
    buffer_printf(&reason, "the RDMA link ");
    verbs_pair_describe(channel, &reason);
    buffer_printf(&reason, " failed: %s (mpirun --check tests the links)", channel->failure);
    channel->base.events->broken(&channel->base,
                                 verbs_pair_abandoned(channel) ? NULL : buffer_text(&reason));
    buffer_free(&reason);
}

/* Returns whether anything happened. */
static bool attend(struct verbs_channel *channel, bool idle)
{
    if (channel->setup)
        return verbs_setup_attend(channel, idle);
    if (channel->stage == VERBS_FAILING) {
        if (idle)
            report_failure(channel);
        else
            verbs_attend_later(channel);
        return true;
    }
    if (channel->stage == VERBS_FAILED)
        return false;

    uint64_t posted = channel->posted;
    bool finished = verbs_bulk_attend(channel);
    if (channel->stage != VERBS_OPEN)
        return finished;
    verbs_ring_attend(channel);
    if (channel->owes_credit)
        channel->owes_credit = channel->reported != (uint8_t)channel->received &&
                               !verbs_send_control(channel, VERBS_CREDIT, (struct verbs_target){0});
    return finished || channel->posted != posted;
}

static bool do_chores(bool idle)
{
    if (reaping && idle)
        reaping = verbs_pair_reap();

    /* Channels that ask again go behind the marker, and wait for the next poll. */
    bool busy = false;
    struct list marker;
    list_append(&chores, &marker);
    for (struct list *link = list_shift(&chores); link != &marker; link = list_shift(&chores))
        busy |= attend(container_of(link, struct verbs_channel, chore_link), idle);
    needs_poll = reaping || !list_empty(&chores);
    return busy;
}

bool verbs_poll(void)
{
    bool busy = holder != NULL;
    if (unlikely(busy)) {
        complete(holder, &held);
        holder = NULL;
    }
    for (struct verbs_adapter *adapter = verbs_started; adapter; adapter = adapter->next_started)
        busy |= poll_adapter(adapter);
    list_each(channel, &verbs_rings, struct verbs_channel, ring.link)
        busy |= drain_ring(channel);
    return unlikely(needs_poll) ? do_chores(!busy) || busy : busy;
}

void verbs_poll_forget(const struct verbs_channel *channel)
{
    channel->adapter->recent_number = 0;
    if (holder == channel->adapter && held.qp_num == channel->number) {
        complete(holder, &held); /* with no channel to be found, it only frees the buffer */
        holder = NULL;
    }
}

/* The rest, but for arming, is the short cut for a blocking receive. */

/* Polls past the channel's own finished sends. Returns whether another completion is now held. */
static bool poll_one(struct verbs_channel *channel)
{
    while (ibv_poll_cq(channel->adapter->cq, 1, &held) > 0) {
        if (held.status != IBV_WC_SUCCESS || held.qp_num != channel->number ||
            !(held.wr_id & VERBS_ID_SEND)) {
            holder = channel->adapter;
            return true;
        }
        verbs_send_completed(channel, held.wr_id / 2);
    }
    return false;
}

/* Returns the held completion's packet if that is the channel's next, and otherwise NULL. */
static const struct verbs_packet *held_packet(const struct verbs_channel *channel)
{
    if (held.status != IBV_WC_SUCCESS || held.opcode != IBV_WC_RECV ||
        held.qp_num != channel->number)
        return NULL;
    const struct verbs_packet *packet = receive_of(&held)->packet;
    return is_next(channel, &packet->frame) ? packet : NULL;
}

long verbs_take(struct channel *base, uint64_t context, uint64_t label, void *buffer, size_t room)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    if (unlikely(needs_poll || holder))
        return BTL_TAKE_OTHER;
    const struct verbs_packet *packet = NULL;
    const struct frame *frame = channel->ring.slots ? peek_ring(channel) : NULL;
    if (!frame) {
        if (!poll_one(channel))
            return BTL_TAKE_EMPTY;
        packet = held_packet(channel);
        if (!packet)
            return BTL_TAKE_OTHER;
        frame = &packet->frame;
    }
    uint32_t size = frame->size;
    if (frame->kind != FRAME_EAGER || frame->context != context || frame->label != label ||
        size > room)
        return BTL_TAKE_OTHER;

    copy_bytes(buffer, packet ? packet->payload : (const char *)frame - size, size);
    count_frame(channel, frame);
    if (packet) {
        holder = NULL;
        recycle(channel->adapter, receive_of(&held));
    } else if (channel->received % REVIEW_PERIOD == 0) {
        poll_one(channel); /* while frames come through the ring, nothing else would */
    }
    return size;
}

int verbs_arm(void)
{
    verbs_region_sweep();
    verbs_ring_close_all();
    bool armed = true;
    for (struct verbs_adapter *adapter = verbs_started; adapter; adapter = adapter->next_started)
        armed &= verbs_adapter_arm(adapter);
    if (!armed || !list_empty(&verbs_rings))
        return RING_SLEEP_MS;
    return needs_poll ? CHORE_SLEEP_MS : POLL_WHEN_TOUCHED;
}
