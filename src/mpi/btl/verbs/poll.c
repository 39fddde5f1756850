/* Completions, arrivals, and the work that had to wait for room. */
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

/* The adapter, while there is just one and there are no chores; otherwise NULL. */
static struct verbs_adapter *sole;

static struct ibv_wc completions[POLL_BATCH];

void verbs_poll_fully(void)
{
    sole = NULL;
}

void verbs_attend_later(struct verbs_channel *channel)
{
    if (list_empty(&channel->chore_link))
        list_append(&chores, &channel->chore_link);
    verbs_poll_fully();
}

void verbs_reap_later(void)
{
    reaping = true;
    verbs_poll_fully();
}

static ALWAYS_INLINE bool is_due_for_review(const struct verbs_channel *channel)
{
    return channel->received % REVIEW_PERIOD == REVIEW_PERIOD - 1;
}

static ALWAYS_INLINE void count_frame(struct verbs_channel *channel, const struct frame *frame)
{
    channel->acknowledged = frame->spare[VERBS_SPARE_RECEIVED];
    channel->received++;
}

static void count_and_review(struct verbs_channel *channel, const struct frame *frame)
{
    bool due = is_due_for_review(channel);
    count_frame(channel, frame);
    if (!due)
        return;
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
    const struct verbs_slot *slot = &channel->ring.slots[channel->received % VERBS_SLOTS];
    /* Pairs with the adapter's write, of which the stamp is the last part to land. */
    uint64_t stamp = __atomic_load_n(&slot->trailer.stamp, __ATOMIC_ACQUIRE);
    return stamp == channel->received + 1 ? &slot->trailer.frame : NULL;
}

/* Returns whether the ring held anything. */
static bool drain_ring(struct verbs_channel *channel)
{
    int count = 0;
    for (const struct frame *frame;
         count < VERBS_SLOTS && channel->ring.slots && (frame = peek_ring(channel)); count++) {
        count_and_review(channel, frame);
        deliver(channel, frame, (const char *)frame - frame->size);
    }
    return count > 0;
}

static void take_own_frame(struct verbs_channel *channel, const struct verbs_packet *packet)
{
    const struct frame *frame = &packet->frame;
    if (frame->kind == VERBS_WINDOW)
        verbs_bulk_hear_window(channel, verbs_target_of(frame));
    else if (frame->kind == VERBS_DATA)
        verbs_bulk_arrived(channel, packet->payload, frame->size);
    else
        verbs_ring_hear(channel, frame);
}

static bool is_next(const struct verbs_channel *channel, const struct frame *frame)
{
    return frame->spare[VERBS_SPARE_NUMBER] == (uint8_t)channel->received;
}

static void take_packet(struct verbs_channel *channel, const struct verbs_packet *packet)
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
    count_and_review(channel, frame);
    if (frame->kind >= FRAME_BTL_FIRST)
        take_own_frame(channel, packet);
    else
        deliver(channel, frame, packet->payload);
}

static ALWAYS_INLINE struct verbs_receive *receive_of(const struct ibv_wc *completion)
{
    return (struct verbs_receive *)(uintptr_t)completion->wr_id;
}

static ALWAYS_INLINE void recycle(struct verbs_adapter *adapter, struct verbs_receive *receive)
{
    receive->request.next = adapter->spent;
    adapter->spent = &receive->request;
    adapter->spent_count++;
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
            take_packet(channel, receive_of(completion)->packet);
    }
    if (is_send)
        return;
    recycle(adapter, receive_of(completion));
    int error = adapter->spent_count >= VERBS_RECEIVE_BATCH ? verbs_adapter_replenish(adapter) : 0;
    if (error)
        verbs_fail_all(adapter, strerror(-error));
}

/* Takes what ibv_poll_cq returned. */
static bool complete_all(struct verbs_adapter *adapter, int count)
{
    if (count < 0)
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
        reaping = verbs_pair_reap(false);

    /* Channels that ask again go behind the marker, and wait for the next poll. */
    bool busy = false;
    struct list marker;
    list_append(&chores, &marker);
    for (struct list *link = list_shift(&chores); link != &marker; link = list_shift(&chores))
        busy |= attend(container_of(link, struct verbs_channel, chore_link), idle);
    return busy;
}

static bool has_chores(void)
{
    return reaping || !list_empty(&chores);
}

static OUT_OF_LINE bool poll_everything(void)
{
    bool busy = false;
    for (struct verbs_adapter *adapter = verbs_started; adapter; adapter = adapter->next_started)
        busy |= complete_all(adapter, ibv_poll_cq(adapter->cq, POLL_BATCH, completions));
    list_each(channel, &verbs_rings, struct verbs_channel, ring.link)
        busy |= drain_ring(channel);
    if (has_chores())
        busy |= do_chores(!busy);
    sole = has_chores() || !verbs_started || verbs_started->next_started ? NULL : verbs_started;
    return busy;
}

static OUT_OF_LINE bool finish_poll(int count)
{
    bool busy = complete_all(sole, count);
    if (!sole)
        do_chores(false);
    return busy;
}

/* Whether a completion is the next frame for the layer above, from the peer that was heard last,
 * with nothing periodic due. */
static ALWAYS_INLINE bool is_plain(const struct verbs_adapter *adapter,
                                   const struct ibv_wc *completion)
{
    if (completion->status != IBV_WC_SUCCESS || completion->opcode != IBV_WC_RECV ||
        completion->qp_num != adapter->recent_number)
        return false;
    const struct frame *frame = &receive_of(completion)->packet->frame;
    _Static_assert(FRAME_GOODBYE == 0 && FRAME_BTL_FIRST == INT8_MAX + 1, "one test does for both");
    return (int8_t)frame->kind > 0 && is_next(adapter->recent, frame) &&
           !is_due_for_review(adapter->recent) && adapter->spent_count < VERBS_RECEIVE_BATCH - 1;
}

/* This is a short cut through poll_everything, for one frame. A busy ring hides nothing else for
 * long, since its review comes round. */
bool verbs_poll(void)
{
    if (unlikely(!sole))
        return poll_everything();
    list_each(channel, &verbs_rings, struct verbs_channel, ring.link) {
        const struct frame *frame = peek_ring(channel);
        if (!frame)
            continue;
        if (unlikely(is_due_for_review(channel)))
            return poll_everything();
        count_frame(channel, frame);
        deliver(channel, frame, (const char *)frame - frame->size);
        return true;
    }

    int count = ibv_poll_cq(sole->cq, POLL_BATCH, completions);
    if (count != 1 || unlikely(!is_plain(sole, completions)))
        return count != 0 && finish_poll(count);
    struct verbs_channel *channel = sole->recent;
    const struct verbs_packet *packet = receive_of(completions)->packet;
    recycle(sole, receive_of(completions)); /* it is not posted before the next poll */
    count_frame(channel, &packet->frame);
    deliver(channel, &packet->frame, packet->payload);
    return true;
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
    return has_chores() ? CHORE_SLEEP_MS : BTL_SLEEP_FOR_EVER;
}
