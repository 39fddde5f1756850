/* Completions, arrivals, and the work that had to wait for room. */
#include "mpi/btl/verbs/channel.h"
#include "mpi/btl/verbs/region.h"

#include <arpa/inet.h>
#include <string.h>

enum {
    POLL_BATCH = 16,
    /* Every so many frames, credit is returned unless recent frames of ours have carried it. */
    REVIEW_PERIOD = VERBS_CREDITS / 4,
    UNREPORTED_MAX = VERBS_CREDITS / 8,
    RING_SLEEP_MS = 2,    /* a write raises no event */
    CHORE_SLEEP_MS = 500, /* a probe has a deadline */
};

static struct list chores = LIST_INIT(chores);
static bool reaping;
static bool has_chores; /* may be true when there are none */

void verbs_attend_later(struct verbs_channel *channel)
{
    if (list_empty(&channel->chore_link))
        list_append(&chores, &channel->chore_link);
    has_chores = true;
}

void verbs_reap_later(void)
{
    reaping = true;
    has_chores = true;
}

static OUT_OF_LINE void review(struct verbs_channel *channel)
{
    if ((uint8_t)(channel->received - channel->reported) >= UNREPORTED_MAX) {
        channel->owes_credit = true;
        verbs_attend_later(channel);
    }
    verbs_ring_consider(channel);
}

/* A frame counts only after it has been delivered, since the count lets the peer reuse its slot. */
static ALWAYS_INLINE void count_frame(struct verbs_channel *channel)
{
    if (unlikely(++channel->received % REVIEW_PERIOD == 0))
        review(channel);
}

static ALWAYS_INLINE void deliver(struct verbs_channel *channel, const struct frame *frame,
                                  const void *payload)
{
    channel->acknowledged = frame->spare[VERBS_SPARE_RECEIVED];
    channel->base.events->deliver(&channel->base, frame, payload);
    count_frame(channel);
}

/* Delivers the next frame if it is in the ring. */
static ALWAYS_INLINE bool take_slot(struct verbs_channel *channel)
{
    const struct verbs_slot *slot = &channel->ring.slots[channel->received % VERBS_CREDITS];
    /* Pairs with the adapter's write, of which the stamp is the last part to land. */
    if (__atomic_load_n(&slot->trailer.stamp, __ATOMIC_ACQUIRE) != channel->received + 1)
        return false;
    const struct frame *frame = &slot->trailer.frame;
    deliver(channel, frame, slot->payload + sizeof slot->payload - frame->size);
    return true;
}

static OUT_OF_LINE void drain_ring(struct verbs_channel *channel)
{
    for (int i = 0; i < VERBS_CREDITS && channel->ring.slots && take_slot(channel); i++)
        continue;
}

static void take_own_frame(struct verbs_channel *channel, const struct verbs_packet *packet)
{
    const struct frame *frame = &packet->frame;
    channel->acknowledged = frame->spare[VERBS_SPARE_RECEIVED];
    if (frame->kind == VERBS_WINDOW)
        verbs_bulk_hear_window(channel, verbs_target_of(frame));
    else if (frame->kind == VERBS_DATA)
        verbs_bulk_arrived(channel, packet->payload, frame->size);
    else
        verbs_ring_hear(channel, frame);
    count_frame(channel);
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
    } else if (frame->kind >= FRAME_BTL_FIRST) {
        take_own_frame(channel, packet);
    } else {
        if (frame->kind == FRAME_GOODBYE) {
            channel->heard_goodbye = true;
            channel->quiet_until = 0;
            if (channel->stage == VERBS_OPEN)
                channel->stage = VERBS_LEFT;
        }
        deliver(channel, frame, packet->payload);
    }
}

static OUT_OF_LINE void replenish(struct verbs_adapter *adapter)
{
    int error = verbs_adapter_replenish(adapter);
    if (error)
        verbs_fail_all(adapter, strerror(-error));
}

static ALWAYS_INLINE struct verbs_receive *receive_of(const struct ibv_wc *completion)
{
    return (struct verbs_receive *)(uintptr_t)completion->wr_id;
}

static ALWAYS_INLINE void recycle(struct verbs_adapter *adapter, struct verbs_receive *receive)
{
    receive->request.next = adapter->spent;
    adapter->spent = &receive->request;
    if (unlikely(++adapter->spent_count == VERBS_RECEIVE_BATCH))
        replenish(adapter);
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
static OUT_OF_LINE void complete_any(struct verbs_adapter *adapter, const struct ibv_wc *completion)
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
    if (!is_send)
        recycle(adapter, receive_of(completion));
}

/* The usual case is the next frame for the layer above, from the peer that was heard last. */
static ALWAYS_INLINE void complete(struct verbs_adapter *adapter, const struct ibv_wc *completion)
{
    if (likely(completion->status == IBV_WC_SUCCESS && completion->opcode == IBV_WC_RECV &&
               completion->qp_num == adapter->recent_number)) {
        struct verbs_receive *receive = receive_of(completion);
        const struct verbs_packet *packet = receive->packet;
        _Static_assert(FRAME_GOODBYE == 0 && FRAME_BTL_FIRST == INT8_MAX + 1, "one test does");
        if (likely((int8_t)packet->frame.kind > 0 && is_next(adapter->recent, &packet->frame))) {
            deliver(adapter->recent, &packet->frame, packet->payload);
            recycle(adapter, receive);
            return;
        }
    }
    complete_any(adapter, completion);
}

static ALWAYS_INLINE bool poll_adapter(struct verbs_adapter *adapter)
{
    struct ibv_wc completions[POLL_BATCH];
    int count = ibv_poll_cq(adapter->cq, POLL_BATCH, completions);
    if (count <= 0) {
        if (unlikely(count < 0))
            verbs_fail_all(adapter, "the completion queue cannot be read");
        return false;
    }
    for (int i = 0; i < count; i++)
        complete(adapter, &completions[i]);
    return true;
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

/* Returns whether anything happened, in this poll as a whole. */
static OUT_OF_LINE bool do_chores(bool busy)
{
    bool idle = !busy;
    if (reaping && idle)
        reaping = verbs_pair_reap(false);

    /* Channels that ask again go behind the marker, and wait for the next poll. */
    struct list marker;
    list_append(&chores, &marker);
    for (struct list *link = list_shift(&chores); link != &marker; link = list_shift(&chores))
        busy |= attend(container_of(link, struct verbs_channel, chore_link), idle);
    has_chores = reaping || !list_empty(&chores);
    return busy;
}

bool verbs_poll(void)
{
    bool busy = false;
    for (struct verbs_adapter *adapter = verbs_started; adapter; adapter = adapter->next_started)
        busy |= poll_adapter(adapter);
    list_each(channel, &verbs_rings, struct verbs_channel, ring.link)
        busy |= take_slot(channel);
    return unlikely(has_chores) ? do_chores(busy) : busy;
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
    return has_chores ? CHORE_SLEEP_MS : BTL_SLEEP_FOR_EVER;
}
