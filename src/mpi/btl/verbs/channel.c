#include "mpi/btl/verbs/channel.h"

#include "base/alloc.h"
#include "base/copy.h"
#include "mpi/btl/verbs/receives.h"
#include "mpi/btl/verbs/region.h"
#include "mpi/btl/verbs/survey.h"

#include <arpa/inet.h>
#include <string.h>

enum {
    POLL_BATCH = 16,
    /* Every so many frames, credit is returned unless recent frames of ours have carried it. */
    REVIEW_PERIOD = VERBS_SLOTS / 4,
    UNREPORTED_MAX = VERBS_SLOTS / 8,
    SHORT_SLEEP_MS = 2,
    LONG_SLEEP_MS = 500,
};

static OUT_OF_LINE void review(struct verbs_channel *channel)
{
    if ((uint8_t)(channel->sender.received - channel->sender.reported) >= UNREPORTED_MAX) {
        channel->owes_credit = true;
        verbs_attend_later(&channel->pair);
    }
    verbs_ring_consider(&channel->ring);
}

static void count_frame(struct verbs_channel *channel, const struct frame *frame)
{
    channel->sender.acknowledged = frame->spare[VERBS_SPARE_RECEIVED];
    if (unlikely(++channel->sender.received % REVIEW_PERIOD == 0))
        review(channel);
}

static void deliver(struct verbs_channel *channel, const struct frame *frame, const void *payload)
{
    channel->base.events->deliver(&channel->base, frame, payload);
}

/* Returns whether the ring held anything. */
static bool drain_ring(struct verbs_channel *channel)
{
    int count = 0;
    for (const struct frame *frame;
         count < VERBS_SLOTS && (frame = verbs_ring_peek(&channel->ring)); count++) {
        count_frame(channel, frame);
        deliver(channel, frame, (const char *)frame - frame->size);
    }
    return count > 0;
}

static void hear_own_frame(struct verbs_channel *channel, const struct verbs_packet *packet)
{
    const struct frame *frame = &packet->frame;
    if (frame->kind == VERBS_SINK)
        verbs_bulk_hear_sink(&channel->transfers, verbs_target_of(frame));
    else if (frame->kind == VERBS_WRITTEN)
        verbs_bulk_arrived(&channel->transfers, NULL, verbs_target_of(frame).size);
    else if (frame->kind == VERBS_DATA)
        verbs_bulk_arrived(&channel->transfers, packet->payload, frame->size);
    else if ((frame->kind == VERBS_RAIL_NOTE || frame->kind == VERBS_RAIL_JOIN) &&
             channel->rail_events)
        channel->rail_events->frame(channel, packet);
    else
        verbs_ring_hear(&channel->ring, frame);
}

static bool is_next(const struct verbs_channel *channel, const struct frame *frame)
{
    return frame->spare[VERBS_SPARE_NUMBER] == (uint8_t)channel->sender.received;
}

static void hear_packet(struct verbs_channel *channel, const struct verbs_packet *packet)
{
    const struct frame *frame = &packet->frame;
    /* A SEND completes only after earlier writes have landed, so any missing frame is there. */
    if (!is_next(channel, frame))
        drain_ring(channel);
    if (!is_next(channel, frame)) {
        verbs_fail(&channel->pair, "a frame arrived out of turn");
        return;
    }
    if (frame->kind == FRAME_GOODBYE) {
        channel->heard_goodbye = true;
        if (channel->pair.stage == VERBS_OPEN)
            channel->pair.stage = VERBS_LEFT;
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

static void recycle(struct verbs_adapter *adapter, struct verbs_receive *receive, bool has_ended)
{
    int error = verbs_receives_recycle(adapter->receives, receive, has_ended);
    if (error)
        verbs_fail_all(adapter, strerror(-error));
}

static void complete_send(struct verbs_channel *channel, const struct ibv_wc *completion)
{
    verbs_send_completed(&channel->sender, completion->wr_id / 2);
    if (verbs_bulk_is_waiting(&channel->transfers) || !list_empty(&channel->accesses.started))
        verbs_attend_later(&channel->pair);
}

/* Of a failed completion, only the id, the status and the queue pair mean anything. */
static void complete(struct verbs_adapter *adapter, const struct ibv_wc *completion)
{
    struct verbs_pair *pair = verbs_pair_find(adapter, completion->qp_num);
    bool is_send = completion->wr_id & VERBS_ID_SEND;
    if (pair && pair->stage != VERBS_FAILED) {
        struct verbs_channel *channel = verbs_channel_of(pair->channel);
        if (completion->status != IBV_WC_SUCCESS)
            verbs_fail(pair, ibv.wc_status_str(completion->status));
        else if (is_send)
            complete_send(channel, completion);
        else if (completion->wc_flags & IBV_WC_WITH_IMM)
            verbs_bulk_arrived(&channel->transfers, NULL, ntohl(completion->imm_data));
        else
            hear_packet(channel, receive_of(completion)->packet);
    }
    if (!is_send)
        recycle(adapter, receive_of(completion), !pair || pair->stage >= VERBS_FAILING);
}

static bool poll_queue(struct verbs_adapter *adapter)
{
    struct ibv_wc completions[POLL_BATCH];
    int count = ibv_poll_cq(adapter->cq, POLL_BATCH, completions);
    if (unlikely(count < 0))
        verbs_fail_all(adapter, "the completion queue cannot be read");
    for (int i = 0; i < count; i++)
        complete(adapter, &completions[i]);
    return count > 0;
}

/* Stops all traffic, and gives back the buffers, regions and ring that it used. */
static void stop(struct verbs_channel *channel)
{
    verbs_pair_stop(&channel->pair);
    verbs_bulk_drop(&channel->transfers);
    verbs_access_drop(&channel->accesses);
    verbs_ring_release(&channel->ring);
    verbs_send_reset(&channel->sender);
}

/* What arrived before the failure is delivered first: it may end in a goodbye. */
static void report_failure(struct verbs_channel *channel)
{
    drain_ring(channel);
    channel->pair.stage = VERBS_FAILED;
    stop(channel);
    if (channel->heard_goodbye)
        return;

    struct buffer reason = {0};
    buffer_printf(&reason, "the RDMA link ");
    verbs_pair_describe(&channel->pair, &reason);
    buffer_printf(&reason, " failed: %s (mpirun --check tests the links)", channel->pair.failure);
    channel->base.events->broken(
        &channel->base, verbs_pair_abandoned(&channel->pair) ? NULL : buffer_text(&reason));
    buffer_free(&reason);
}

/* Returns whether anything happened. */
static bool attend(struct verbs_channel *channel, bool idle)
{
    if (channel->setup)
        return verbs_setup_attend(&channel->setup, idle);
    if (channel->pair.stage == VERBS_FAILING) {
        if (idle)
            report_failure(channel);
        else
            verbs_attend_later(&channel->pair);
        return true;
    }
    if (channel->pair.stage == VERBS_FAILED)
        return false;

    uint64_t posted = channel->sender.posted;
    bool finished = verbs_bulk_attend(&channel->transfers);
    finished |= verbs_access_attend(&channel->accesses);
    if (channel->pair.stage != VERBS_OPEN)
        return finished;
    verbs_ring_attend(&channel->ring);
    if (channel->rails)
        channel->rail_events->attend(channel);
    if (channel->owes_credit)
        channel->owes_credit =
            channel->sender.reported != (uint8_t)channel->sender.received &&
            !verbs_send_control(&channel->sender, VERBS_CREDIT, (struct verbs_target){0});
    return finished || channel->sender.posted != posted;
}

static bool do_chores(struct verbs_adapter *adapter, bool idle)
{
    /* Channels that ask again go behind the marker, and wait for the next poll. */
    bool busy = false;
    struct list marker;
    list_append(&adapter->chores, &marker);
    for (struct list *link; (link = list_shift(&adapter->chores)) != &marker;)
        busy |= attend(container_of(link, struct verbs_channel, pair.chore_link), idle);
    return busy;
}

static struct verbs_adapter *adapter_of(struct poller *poller)
{
    return container_of(poller, struct verbs_adapter, poller);
}

static bool poll_adapter(struct poller *poller)
{
    struct verbs_adapter *adapter = adapter_of(poller);
    bool busy = adapter->is_holding;
    adapter->is_holding = false;
    if (unlikely(busy))
        complete(adapter, &adapter->held);
    busy |= poll_queue(adapter);
    list_each(channel, &adapter->rings, struct verbs_channel, ring.link)
        busy |= drain_ring(channel);
    if (unlikely(!list_empty(&adapter->retired)) && !busy)
        verbs_pair_reap(adapter);
    return unlikely(!list_empty(&adapter->chores)) ? do_chores(adapter, !busy) || busy : busy;
}

/* Probes and retired pairs have one. Other chores wait for a completion, which wakes the loop. */
static bool has_deadline(const struct verbs_adapter *adapter)
{
    list_each(channel, &adapter->chores, struct verbs_channel, pair.chore_link) {
        if (channel->setup)
            return true;
    }
    return !list_empty(&adapter->retired);
}

/* A write raises no event, so a call that waits must keep looking at a ring until its writer has
 * given it back. The progress thread need not: it serves peers that are waiting, and those poll,
 * and so answer by SEND. */
static int arm_adapter(struct poller *poller)
{
    struct verbs_adapter *adapter = adapter_of(poller);
    verbs_region_sweep();
    verbs_ring_close_all(adapter);
    if (!verbs_adapter_arm(adapter) || verbs_buffers_are_all_lent(adapter->buffers) ||
        (!list_empty(&adapter->rings) && !progress_in_background()))
        return SHORT_SLEEP_MS;
    return has_deadline(adapter) ? LONG_SLEEP_MS : POLL_WHEN_TOUCHED;
}

static void tend_adapter(struct poller *poller, uint64_t now)
{
    verbs_buffers_tend(adapter_of(poller)->buffers, now);
}

static const struct poller_operations poller_operations = {
    .poll = poll_adapter, .arm = arm_adapter, .tend = tend_adapter};

struct verbs_channel *verbs_channel_create(const struct verbs_rail_events *rail_events)
{
    for (struct verbs_adapter *adapter = verbs_survey.adapters; adapter; adapter = adapter->next) {
        if (!adapter->poller.operations)
            poller_init(&adapter->poller, &poller_operations);
    }
    struct verbs_channel *channel = xcalloc(1, sizeof *channel);
    channel->base = (struct channel){
        .btl = &btl_verbs, .frame_max = VERBS_FRAME_MAX, .eager_max = VERBS_EAGER_MAX};
    verbs_pair_init(&channel->pair, &channel->base);
    verbs_send_init(&channel->sender, &channel->pair);
    verbs_bulk_init(&channel->transfers, &channel->sender);
    verbs_access_init(&channel->accesses, &channel->sender);
    channel->ring.sender = &channel->sender;
    channel->rail_events = rail_events;
    return channel;
}

bool verbs_channel_flushed(struct verbs_channel *channel)
{
    if (channel->heard_goodbye || channel->pair.stage == VERBS_FAILED)
        return true; /* nobody is left to receive it */
    return verbs_send_flushed(&channel->sender) && list_empty(&channel->transfers.outgoing);
}

/* A channel may have tried several adapters, so all are looked at. */
static void rest_unused_adapters(void)
{
    bool any_in_use = false;
    for (struct verbs_adapter *adapter = verbs_survey.adapters; adapter; adapter = adapter->next) {
        if (adapter->pairs.count == 0)
            poller_stop(&adapter->poller);
        else
            any_in_use = true;
    }
    if (!any_in_use)
        verbs_region_forget_all(); /* nothing would let go of what the program frees from now on */
}

void verbs_channel_destroy(struct verbs_channel *channel)
{
    if (channel->pair.qp) {
        stop(channel);
        /* It may have received nothing yet, or everything. */
        verbs_pair_release(&channel->pair, channel->setup || channel->heard_goodbye);
    }
    verbs_setup_free(&channel->setup);
    free(channel);
    rest_unused_adapters();
}

/* The rest is the short cut for a blocking receive. */

/* Polls past the channel's own finished sends. Returns whether another completion is now held. */
static bool poll_one(struct verbs_channel *channel)
{
    struct verbs_adapter *adapter = channel->pair.adapter;
    struct ibv_wc *held = &adapter->held;
    while (ibv_poll_cq(adapter->cq, 1, held) > 0) {
        if (held->status != IBV_WC_SUCCESS || held->qp_num != channel->pair.ours.number ||
            !(held->wr_id & VERBS_ID_SEND)) {
            adapter->is_holding = true;
            return true;
        }
        complete_send(channel, held);
    }
    return false;
}

/* Returns the held completion's packet if that is the channel's next, and otherwise NULL. */
static const struct verbs_packet *held_packet(const struct verbs_channel *channel)
{
    const struct ibv_wc *held = &channel->pair.adapter->held;
    if (held->status != IBV_WC_SUCCESS || (held->wc_flags & IBV_WC_WITH_IMM) ||
        held->qp_num != channel->pair.ours.number)
        return NULL;
    const struct verbs_packet *packet = receive_of(held)->packet;
    return is_next(channel, &packet->frame) ? packet : NULL;
}

long verbs_channel_take(struct channel *base, uint64_t context, uint64_t label, void *buffer,
                        size_t room)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    struct verbs_adapter *adapter = channel->pair.adapter;
    if (unlikely(adapter->is_holding || !list_empty(&adapter->chores)))
        return BTL_TAKE_OTHER;
    const struct verbs_packet *packet = NULL;
    const struct frame *frame = verbs_ring_peek(&channel->ring);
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
        adapter->is_holding = false;
        recycle(adapter, receive_of(&adapter->held), false);
    } else if (channel->sender.received % REVIEW_PERIOD == 0) {
        poll_one(channel); /* while frames come through the ring, nothing else would */
    }
    return size;
}
