/* A request keeps its place in the queue until a later signalled one has been polled, so one in
 * SIGNAL_PERIOD is signalled, as is each that holds a buffer. */
#include "mpi/btl/verbs/send.h"

#include "base/copy.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

enum {
    SIGNAL_PERIOD = 16,
    DEPTH = VERBS_QUEUE_DEPTH - 1, /* the last place is kept for goodbye */
};

_Static_assert((int)VERBS_INLINE_MAX <= VERBS_SLOT_SIZE, "what goes inline fits in a slot");

void verbs_send_init(struct verbs_sender *sender, struct verbs_pair *pair)
{
    *sender = (struct verbs_sender){.pair = pair};
    sender->small = (struct ibv_send_wr){.sg_list = &sender->part, .num_sge = 1};
    list_init(&sender->buffers);
}

static int credit_of(const struct verbs_sender *sender)
{
    return VERBS_CREDITS - (uint8_t)(sender->sent - sender->acknowledged);
}

/* Stopped peers may hold half the completion queue's places for requests. The other half go only to
 * channels that await no completion, one each. */
bool verbs_has_room(const struct verbs_sender *sender)
{
    const struct verbs_adapter *adapter = sender->pair->adapter;
    return sender->posted - sender->completed < DEPTH &&
           adapter->requests < (sender->signalled > sender->completed ? adapter->requests_max / 2
                                                                      : adapter->requests_max);
}

static void post(struct verbs_sender *sender, struct ibv_send_wr *request)
{
    struct ibv_send_wr *refused;
    sender->posted++;
    sender->pair->adapter->requests++;
    int error = ibv_post_send(sender->pair->qp, request, &refused);
    if (unlikely(error))
        verbs_fail(sender->pair, strerror(abs(error)));
}

void verbs_post_signalled(struct verbs_sender *sender, struct ibv_send_wr *request)
{
    sender->signalled = sender->posted + 1;
    request->wr_id = 2 * sender->signalled + VERBS_ID_SEND;
    request->send_flags |= IBV_SEND_SIGNALED;
    post(sender, request);
}

static void number_frame(struct verbs_sender *sender, const struct frame *frame, struct frame *copy)
{
    *copy = *frame;
    copy->spare[VERBS_SPARE_NUMBER] = (uint8_t)sender->sent++;
    copy->spare[VERBS_SPARE_RECEIVED] = sender->reported = (uint8_t)sender->received;
}

void verbs_send_route(struct verbs_sender *sender, struct verbs_target ring)
{
    uint32_t overhead = ring.address ? sizeof(struct verbs_trailer) : sizeof(struct frame);
    uint32_t room = sender->pair->inline_max;
    if (ring.address && room <= overhead)
        return; /* a ring is written from inline data only */
    sender->small_max = room < overhead ? 0 : room - overhead;
    sender->peer_ring = ring.address;
    sender->small.wr.rdma.rkey = ring.key;
}

/* For a request whose completion need not be known. It keeps its place for as long as its channel
 * stays idle, so such requests may have only a part of the places. */
static void post_quietly(struct verbs_sender *sender, struct ibv_send_wr *request)
{
    const struct verbs_adapter *adapter = sender->pair->adapter;
    request->wr_id = VERBS_ID_SEND;
    if (sender->pair->stage == VERBS_OPEN &&
        sender->posted + 1 < sender->signalled + SIGNAL_PERIOD &&
        adapter->requests < adapter->requests_max / 4)
        post(sender, request);
    else
        verbs_post_signalled(sender, request);
}

/* The adapter copies the bytes as they are posted. */
static void post_inline(struct verbs_sender *sender, enum ibv_wr_opcode opcode, const void *bytes,
                        uint32_t size)
{
    sender->part.addr = (uintptr_t)bytes;
    sender->part.length = size;
    sender->small.opcode = opcode;
    sender->small.send_flags = IBV_SEND_INLINE;
    post_quietly(sender, &sender->small);
}

static void send_inline(struct verbs_sender *sender, const struct frame *frame, const void *payload)
{
    struct {
        struct frame frame;
        char payload[VERBS_INLINE_MAX - sizeof(struct frame)];
    } packet;
    number_frame(sender, frame, &packet.frame);
    copy_bytes(packet.payload, payload, frame->size);
    post_inline(sender, IBV_WR_SEND, &packet, sizeof *frame + frame->size);
}

static void write_to_ring(struct verbs_sender *sender, const struct frame *frame,
                          const void *payload)
{
    struct verbs_slot slot;
    size_t offset = offsetof(struct verbs_slot, trailer) - frame->size;
    char *start = (char *)&slot + offset;
    sender->small.wr.rdma.remote_addr =
        sender->peer_ring + sender->sent % VERBS_SLOTS * VERBS_SLOT_SIZE + offset;
    copy_bytes(start, payload, frame->size);
    slot.trailer.stamp = sender->sent + 1;
    number_frame(sender, frame, &slot.trailer.frame);
    post_inline(sender, IBV_WR_RDMA_WRITE, start, frame->size + sizeof slot.trailer);
}

/* Once a channel has left, only its goodbye asks, and that does not wait for the peer. */
struct verbs_buffer *verbs_send_borrow(struct verbs_sender *sender)
{
    unsigned held = sender->pair->stage == VERBS_LEFT ? 0 : sender->buffer_count;
    struct verbs_buffer *buffer = verbs_buffers_lend(sender->pair->adapter->buffers, held);
    sender->buffer_count += buffer != NULL;
    return buffer;
}

void verbs_send_return(struct verbs_sender *sender, struct verbs_buffer *buffer)
{
    verbs_buffers_take_back(sender->pair->adapter->buffers, buffer);
    sender->buffer_count--;
}

static bool send_copy(struct verbs_sender *sender, const struct frame *frame, const void *payload)
{
    struct verbs_buffer *buffer = verbs_send_borrow(sender);
    if (!buffer)
        return false;
    list_append(&sender->buffers, &buffer->link);
    buffer->request = sender->posted + 1;

    number_frame(sender, frame, &buffer->packet->frame);
    if (frame->size)
        memcpy(buffer->packet->payload, payload, frame->size);
    struct ibv_sge part = {(uintptr_t)buffer->packet, sizeof *frame + frame->size, buffer->key};
    verbs_post_signalled(
        sender, &(struct ibv_send_wr){.sg_list = &part, .num_sge = 1, .opcode = IBV_WR_SEND});
    return true;
}

/* Sends a frame with no payload by SEND, whatever the credit. */
static bool send_bare(struct verbs_sender *sender, const struct frame *frame)
{
    if (sender->pair->inline_max < sizeof *frame)
        return send_copy(sender, frame, "");
    send_inline(sender, frame, "");
    return true;
}

/* Once a channel has left, a request is signalled: goodbye's completion makes it flushed. */
static bool send_goodbye(struct verbs_sender *sender, const struct frame *frame)
{
    const struct verbs_adapter *adapter = sender->pair->adapter;
    if (adapter->requests >= adapter->requests_max)
        return false;
    sender->pair->stage = VERBS_LEFT;
    if (send_bare(sender, frame))
        return true;
    sender->pair->stage = VERBS_OPEN;
    return false;
}

bool verbs_send(struct verbs_sender *sender, const struct frame *frame, const void *payload)
{
    if (sender->pair->stage != VERBS_OPEN)
        return false;
    if (frame->kind == FRAME_GOODBYE)
        return send_goodbye(sender, frame);
    if (credit_of(sender) <= 0 || !verbs_has_room(sender))
        return false;
    if (frame->size > sender->small_max || sender->small_max == 0 || frame->kind >= FRAME_BTL_FIRST)
        return send_copy(sender, frame, payload);
    if (sender->peer_ring)
        write_to_ring(sender, frame, payload);
    else
        send_inline(sender, frame, payload);
    return true;
}

bool verbs_send_data(struct verbs_sender *sender, const void *data, uint32_t size)
{
    if (verbs_send(sender, &(struct frame){.size = size, .kind = VERBS_DATA}, data))
        return true;
    verbs_attend_later(sender->pair);
    return false;
}

bool verbs_send_control(struct verbs_sender *sender, uint8_t kind, struct verbs_target target)
{
    struct frame frame = {.kind = kind,
                          .context = target.address,
                          .source = (int32_t)target.key,
                          .tag = (int32_t)target.size};
    if (sender->pair->stage == VERBS_OPEN && verbs_has_room(sender) && send_bare(sender, &frame))
        return true;
    verbs_attend_later(sender->pair);
    return false;
}

static struct ibv_send_wr rdma_request(enum ibv_wr_opcode opcode, struct ibv_sge *part,
                                       struct verbs_target target)
{
    return (struct ibv_send_wr){
        .sg_list = part, .num_sge = 1, .opcode = opcode, .wr.rdma = {target.address, target.key}};
}

bool verbs_post_rdma(struct verbs_sender *sender, enum ibv_wr_opcode opcode, const char *data,
                     uint32_t key, struct verbs_target target, size_t *posted)
{
    while (*posted < target.size) {
        if (!verbs_has_room(sender)) {
            verbs_attend_later(sender->pair);
            return false;
        }
        size_t size = min_size(verbs_pair_message_max(sender->pair), target.size - *posted);
        struct ibv_sge part = {(uintptr_t)data + *posted, (uint32_t)size, key};
        struct ibv_send_wr request = rdma_request(opcode, &part, target);
        request.wr.rdma.remote_addr += *posted;
        request.imm_data = htonl(target.size);
        *posted += size;
        if (*posted == target.size) {
            verbs_post_signalled(sender, &request);
            break;
        }
        if (opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
            request.opcode = IBV_WR_RDMA_WRITE;
        post_quietly(sender, &request);
    }
    return true;
}

void verbs_write_scratch(struct verbs_sender *sender, uint32_t size)
{
    const struct verbs_adapter *adapter = sender->pair->adapter;
    struct ibv_sge part = {(uintptr_t)adapter->pool->scratch, size, adapter->strict_mr->lkey};
    struct ibv_send_wr request =
        rdma_request(IBV_WR_RDMA_WRITE, &part, sender->pair->theirs.scratch);
    verbs_post_signalled(sender, &request);
}

static void release_buffers(struct verbs_sender *sender, uint64_t last_request)
{
    list_each_safe(buffer, &sender->buffers, struct verbs_buffer, link) {
        if (buffer->request > last_request)
            break;
        list_remove(&buffer->link);
        verbs_send_return(sender, buffer);
    }
}

void verbs_send_completed(struct verbs_sender *sender, uint64_t request)
{
    sender->pair->adapter->requests -= (unsigned)(request - sender->completed);
    sender->completed = request;
    release_buffers(sender, request);
}

void verbs_send_reset(struct verbs_sender *sender)
{
    release_buffers(sender, UINT64_MAX);
    sender->pair->flushing += (unsigned)(sender->posted - sender->completed);
    sender->posted = sender->completed = sender->signalled = 0;
}

bool verbs_send_flushed(struct verbs_sender *sender)
{
    if (sender->pair->stage == VERBS_OPEN && sender->signalled < sender->posted &&
        verbs_has_room(sender))
        verbs_write_scratch(sender, 1);
    return sender->completed == sender->posted;
}
