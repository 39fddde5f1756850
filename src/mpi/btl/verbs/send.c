/* The send queue. A request keeps its place in the queue until a later signalled one has been
 * polled, so one in SIGNAL_PERIOD is signalled, as is each that holds a buffer. */
#include "mpi/btl/verbs/channel.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

enum {
    SIGNAL_PERIOD = 16,
    DEPTH = VERBS_QUEUE_DEPTH - 1, /* the last place is kept for goodbye */
    BUFFERS_PER_CHANNEL = 16,      /* so that a stalled peer cannot take them all */
};

static int credit_of(const struct verbs_channel *channel)
{
    return VERBS_CREDITS - (uint8_t)(channel->sent - channel->acknowledged);
}

bool verbs_has_room(const struct verbs_channel *channel)
{
    return channel->posted - channel->completed < DEPTH &&
           channel->adapter->signals < VERBS_SIGNALS_MAX;
}

static void post(struct verbs_channel *channel, struct ibv_send_wr *request)
{
    struct ibv_send_wr *refused;
    channel->posted++;
    int error = ibv_post_send(channel->qp, request, &refused);
    if (unlikely(error))
        verbs_fail(channel, strerror(abs(error)));
}

static void post_signalled(struct verbs_channel *channel, struct ibv_send_wr *request)
{
    channel->signalled = channel->posted + 1;
    channel->signals++;
    channel->adapter->signals++;
    request->wr_id = 2 * channel->signalled + VERBS_ID_SEND;
    request->send_flags |= IBV_SEND_SIGNALED;
    post(channel, request);
}

static void number_frame(struct verbs_channel *channel, const struct frame *frame,
                         struct frame *copy)
{
    *copy = *frame;
    copy->spare[VERBS_SPARE_NUMBER] = (uint8_t)channel->sent++;
    copy->spare[VERBS_SPARE_RECEIVED] = channel->reported = (uint8_t)channel->received;
}

void verbs_send_route(struct verbs_channel *channel, struct verbs_target ring)
{
    uint32_t overhead = ring.address ? sizeof(struct verbs_trailer) : sizeof(struct frame);
    size_t room = min_size(channel->inline_max, ring.address ? VERBS_SLOT_SIZE : SIZE_MAX);
    if (ring.address && room <= overhead)
        return; /* a ring is written from inline data only */
    channel->small_max = room < overhead ? 0 : (uint32_t)(room - overhead);
    channel->peer_ring = ring.address;
    channel->small.wr.rdma.rkey = ring.key;
}

/* For a request whose completion need not be known. */
static void post_quietly(struct verbs_channel *channel, struct ibv_send_wr *request)
{
    request->wr_id = VERBS_ID_SEND;
    if (channel->stage == VERBS_OPEN && channel->posted + 1 < channel->signalled + SIGNAL_PERIOD)
        post(channel, request);
    else
        post_signalled(channel, request);
}

/* The adapter copies the parts as they are posted. */
static void post_inline(struct verbs_channel *channel, struct ibv_sge *parts, int count,
                        enum ibv_wr_opcode opcode, uint64_t address)
{
    struct ibv_send_wr *request = &channel->small;
    request->sg_list = parts;
    request->num_sge = count;
    request->opcode = opcode;
    request->send_flags = IBV_SEND_INLINE;
    request->wr.rdma.remote_addr = address;
    post_quietly(channel, request);
}

/* These two leave out an empty payload: to some adapters, a part of no bytes is one of 2 GiB. */

static void send_inline(struct verbs_channel *channel, const struct frame *frame,
                        const void *payload)
{
    struct frame copy;
    number_frame(channel, frame, &copy);
    struct ibv_sge parts[] = {{(uintptr_t)&copy, sizeof copy, 0},
                              {(uintptr_t)payload, frame->size, 0}};
    post_inline(channel, parts, frame->size ? 2 : 1, IBV_WR_SEND, 0);
}

static void write_to_ring(struct verbs_channel *channel, const struct frame *frame,
                          const void *payload)
{
    uint64_t slot = channel->peer_ring + channel->sent % VERBS_SLOTS * VERBS_SLOT_SIZE;
    struct verbs_trailer trailer = {.stamp = channel->sent + 1};
    number_frame(channel, frame, &trailer.frame);
    struct ibv_sge parts[] = {{(uintptr_t)payload, frame->size, 0},
                              {(uintptr_t)&trailer, sizeof trailer, 0}};
    post_inline(channel, frame->size ? parts : &parts[1], frame->size ? 2 : 1, IBV_WR_RDMA_WRITE,
                slot + offsetof(struct verbs_slot, trailer) - frame->size);
}

static bool send_copy(struct verbs_channel *channel, const struct frame *frame, const void *payload)
{
    struct verbs_adapter *adapter = channel->adapter;
    if (list_empty(&adapter->send_buffers) ||
        (channel->send_buffer_count >= BUFFERS_PER_CHANNEL && frame->kind != FRAME_GOODBYE))
        return false;
    struct verbs_send_buffer *buffer =
        container_of(list_shift(&adapter->send_buffers), struct verbs_send_buffer, link);
    list_append(&channel->send_buffers, &buffer->link);
    channel->send_buffer_count++;
    buffer->request = channel->posted + 1;

    number_frame(channel, frame, &buffer->packet->frame);
    if (frame->size)
        memcpy(buffer->packet->payload, payload, frame->size);
    struct ibv_sge part = {(uintptr_t)buffer->packet, sizeof *frame + frame->size,
                           adapter->mr->lkey};
    post_signalled(channel,
                   &(struct ibv_send_wr){.sg_list = &part, .num_sge = 1, .opcode = IBV_WR_SEND});
    return true;
}

/* Sends a frame with no payload by SEND, whatever the credit. */
static bool send_bare(struct verbs_channel *channel, const struct frame *frame)
{
    if (channel->inline_max < sizeof *frame)
        return send_copy(channel, frame, "");
    send_inline(channel, frame, NULL);
    return true;
}

/* Once a channel has left, a request is signalled: goodbye's completion makes it flushed. */
static bool send_goodbye(struct verbs_channel *channel, const struct frame *frame)
{
    channel->stage = VERBS_LEFT;
    if (send_bare(channel, frame))
        return true;
    channel->stage = VERBS_OPEN;
    return false;
}

bool verbs_send(struct channel *base, const struct frame *frame, const void *payload)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    if (channel->stage != VERBS_OPEN)
        return false;
    if (frame->kind == FRAME_GOODBYE)
        return send_goodbye(channel, frame);
    if (credit_of(channel) <= 0 || !verbs_has_room(channel))
        return false;
    if (frame->size > channel->small_max || channel->small_max == 0 || frame->kind == VERBS_DATA)
        return send_copy(channel, frame, payload);
    if (channel->peer_ring)
        write_to_ring(channel, frame, payload);
    else
        send_inline(channel, frame, payload);
    return true;
}

bool verbs_send_data(struct verbs_channel *channel, const void *data, uint32_t size)
{
    if (verbs_send(&channel->base, &(struct frame){.size = size, .kind = VERBS_DATA}, data))
        return true;
    verbs_attend_later(channel);
    return false;
}

bool verbs_send_control(struct verbs_channel *channel, uint8_t kind, struct verbs_target target)
{
    struct frame frame = {.kind = kind,
                          .context = target.address,
                          .source = (int32_t)target.key,
                          .tag = (int32_t)target.size};
    if (channel->stage == VERBS_OPEN && verbs_has_room(channel) && send_bare(channel, &frame))
        return true;
    verbs_attend_later(channel);
    return false;
}

static struct ibv_send_wr write_request(struct ibv_sge *part, struct verbs_target target)
{
    return (struct ibv_send_wr){.sg_list = part,
                                .num_sge = 1,
                                .opcode = IBV_WR_RDMA_WRITE,
                                .wr.rdma = {target.address, target.key}};
}

void verbs_write(struct verbs_channel *channel, const void *data, uint32_t key,
                 struct verbs_target target, uint32_t announced)
{
    struct ibv_sge part = {(uintptr_t)data, target.size, key};
    struct ibv_send_wr request = write_request(&part, target);
    if (announced == 0) {
        post_quietly(channel, &request);
        return;
    }
    request.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    request.imm_data = htonl(announced);
    post_signalled(channel, &request);
}

void verbs_write_scratch(struct verbs_channel *channel, uint32_t size)
{
    const struct verbs_adapter *adapter = channel->adapter;
    struct ibv_sge part = {(uintptr_t)adapter->pool->scratch, size, adapter->mr->lkey};
    struct ibv_send_wr request = write_request(&part, channel->peer_scratch);
    post_signalled(channel, &request);
}

static void release_buffers(struct verbs_channel *channel, uint64_t last_request)
{
    list_each_safe(buffer, &channel->send_buffers, struct verbs_send_buffer, link) {
        if (buffer->request > last_request)
            break;
        list_remove(&buffer->link);
        /* To the front, where it is used again while it is still in the cache. */
        list_append(channel->adapter->send_buffers.next, &buffer->link);
        channel->send_buffer_count--;
    }
}

void verbs_send_completed(struct verbs_channel *channel, uint64_t request)
{
    channel->completed = request;
    channel->signals--;
    channel->adapter->signals--;
    release_buffers(channel, request);
    if (channel->transfers.writing.added != channel->transfers.writing.removed)
        verbs_attend_later(channel);
}

void verbs_send_reset(struct verbs_channel *channel)
{
    release_buffers(channel, UINT64_MAX);
    channel->adapter->signals -= channel->signals;
    channel->signals = 0;
    channel->posted = channel->completed = channel->signalled = 0;
}

bool verbs_flushed(struct channel *base)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    if (channel->heard_goodbye || channel->stage == VERBS_FAILED)
        return true; /* nobody is left to receive it */
    if (channel->stage == VERBS_OPEN && channel->signalled < channel->posted &&
        verbs_has_room(channel))
        verbs_write_scratch(channel, 1);
    return channel->completed == channel->posted && list_empty(&channel->transfers.outgoing);
}
