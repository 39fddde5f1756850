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

static bool needs_poll; /* there may be chores, or a held completion */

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

/* Returns whether the channel is due for review. */
static ALWAYS_INLINE bool count_frame(struct verbs_channel *channel, const struct frame *frame)
{
    channel->acknowledged = frame->spare[VERBS_SPARE_RECEIVED];
    return unlikely(++channel->received % REVIEW_PERIOD == 0);
}

static OUT_OF_LINE void review(struct verbs_channel *channel)
{
    if ((uint8_t)(channel->received - channel->reported) >= UNREPORTED_MAX) {
        channel->owes_credit = true;
        verbs_attend_later(channel);
    }
    verbs_ring_consider(channel);
}

static ALWAYS_INLINE void deliver(struct verbs_channel *channel, const struct frame *frame,
                                  const void *payload)
{
    channel->base.events->deliver(&channel->base, frame, payload);
}

/* Returns the next frame if it is in the ring, and otherwise NULL. Its payload precedes it. */
static ALWAYS_INLINE const struct frame *peek_ring(const struct verbs_channel *channel)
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
        if (count_frame(channel, frame))
            review(channel);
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

static ALWAYS_INLINE bool is_next(const struct verbs_channel *channel, const struct frame *frame)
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
        channel->quiet_until = 0;
        if (channel->stage == VERBS_OPEN)
            channel->stage = VERBS_LEFT;
    }
    if (count_frame(channel, frame))
        review(channel);
    if (frame->kind >= FRAME_BTL_FIRST)
        hear_own_frame(channel, packet);
    else
        deliver(channel, frame, packet->payload);
}

static ALWAYS_INLINE struct verbs_receive *receive_of(const struct ibv_wc *completion)
{
    return (struct verbs_receive *)(uintptr_t)completion->wr_id;
}

/* Returns whether a batch is ready to be posted. */
static ALWAYS_INLINE bool recycle(struct verbs_adapter *adapter, struct verbs_receive *receive)
{
    receive->request.next = adapter->spent;
    adapter->spent = &receive->request;
    return unlikely(--adapter->until_batch == 0);
}

static OUT_OF_LINE void replenish(struct verbs_adapter *adapter)
{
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
    if (!is_send && recycle(adapter, receive_of(completion)))
        replenish(adapter);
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

static OUT_OF_LINE bool do_chores(bool idle)
{
    if (reaping && idle)
        reaping = verbs_pair_reap(false);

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

/* The short cut for a blocking receive. What it seldom does is in tail calls, which give back the
 * size, so that the usual case saves few registers. */

static ALWAYS_INLINE bool is_wanted(const struct frame *frame, uint64_t context, uint64_t label,
                                    size_t room)
{
    return likely(frame->kind == FRAME_EAGER && frame->context == context &&
                  frame->label == label && frame->size <= room);
}

static long hold(struct verbs_channel *channel)
{
    holder = channel->adapter;
    needs_poll = true;
    return BTL_TAKE_OTHER;
}

/* Deals with the polled completion if it only frees room in the channel's send queue. */
static bool settle_send(struct verbs_channel *channel)
{
    if (held.status != IBV_WC_SUCCESS || held.qp_num != channel->number ||
        !(held.wr_id & VERBS_ID_SEND))
        return false;
    verbs_send_completed(channel, held.wr_id / 2);
    return true;
}

static OUT_OF_LINE long finish_take(struct verbs_channel *channel, const void *payload, long size,
                                    void *buffer)
{
    copy_bytes(buffer, payload, (size_t)size);
    if (channel->adapter->until_batch == 0)
        replenish(channel->adapter);
    if (channel->received % REVIEW_PERIOD != 0)
        return size;
    review(channel);
    /* While frames come through the ring, nothing else would look at the completion queue. */
    while (channel->ring.slots && !holder && ibv_poll_cq(channel->cq, 1, &held) > 0) {
        if (!settle_send(channel))
            hold(channel);
    }
    return size;
}

static ALWAYS_INLINE long take_frame(struct verbs_channel *channel, const struct frame *frame,
                                     const void *payload, void *buffer)
{
    size_t size = frame->size;
    if (count_frame(channel, frame) || unlikely(size > FEW_BYTES))
        return finish_take(channel, payload, (long)size, buffer);
    copy_few_bytes(buffer, payload, size);
    return (long)size;
}

static SLOW_PATH long take_past_send(struct verbs_channel *channel, uint64_t context,
                                     uint64_t label, void *buffer, size_t room)
{
    return settle_send(channel) ? verbs_take(&channel->base, context, label, buffer, room)
                                : hold(channel);
}

static OUT_OF_LINE long take_from_queue(struct verbs_channel *channel, uint64_t context,
                                        uint64_t label, void *buffer, size_t room)
{
    /* In memory they cost one store each across the provider's call, and in registers three. */
    volatile uint64_t kept_context = context;
    volatile uint64_t kept_label = label;
    void *volatile kept_buffer = buffer;
    volatile size_t kept_room = room;

    if (ibv_poll_cq(channel->cq, 1, &held) <= 0)
        return BTL_TAKE_EMPTY;
    if (unlikely(held.status != IBV_WC_SUCCESS || held.opcode != IBV_WC_RECV ||
                 held.qp_num != channel->number))
        return take_past_send(channel, kept_context, kept_label, kept_buffer, kept_room);
    struct verbs_receive *receive = receive_of(&held);
    const struct verbs_packet *packet = receive->packet;
    if (unlikely(!is_next(channel, &packet->frame)) ||
        !is_wanted(&packet->frame, kept_context, kept_label, kept_room))
        return hold(channel);
    if (!recycle(channel->adapter, receive))
        return take_frame(channel, &packet->frame, packet->payload, kept_buffer);
    count_frame(channel, &packet->frame);
    return finish_take(channel, packet->payload, packet->frame.size, kept_buffer);
}

static OUT_OF_LINE long take_from_ring(struct verbs_channel *channel, uint64_t context,
                                       uint64_t label, void *buffer, size_t room)
{
    const struct frame *frame = peek_ring(channel);
    if (!frame)
        return take_from_queue(channel, context, label, buffer, room);
    if (!is_wanted(frame, context, label, room))
        return BTL_TAKE_OTHER;
    return take_frame(channel, frame, (const char *)frame - frame->size, buffer);
}

long verbs_take(struct channel *base, uint64_t context, uint64_t label, void *buffer, size_t room)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    if (unlikely(needs_poll))
        return BTL_TAKE_OTHER;
    return channel->ring.slots ? take_from_ring(channel, context, label, buffer, room)
                               : take_from_queue(channel, context, label, buffer, room);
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
