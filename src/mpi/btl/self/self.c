/* A process's channel to itself. Frames wait in a queue for the next poll, so that the PML is never
 * entered from inside its own send. */
#include "base/alloc.h"
#include "mpi/btl/btl.h"

#include <string.h>

enum {
    SELF_FRAME_MAX = 256 << 10,
    /* With so much queued the channel is full, or a long message would be copied whole. */
    SELF_QUEUE_MAX = 1 << 20,
};

struct queued_frame {
    struct list link;
    struct frame frame;
    char payload[];
};

struct self_channel {
    struct channel channel;
    struct list frames;
    size_t queued_size;
    struct list receives;
};

static struct self_channel *self_of(struct channel *channel)
{
    return container_of(channel, struct self_channel, channel);
}

static struct channel *self_create(struct buffer *reason)
{
    (void)reason;
    struct self_channel *self = xcalloc(1, sizeof *self);
    self->channel.btl = &btl_self;
    self->channel.frame_max = SELF_FRAME_MAX;
    self->channel.eager_max = SELF_FRAME_MAX;
    list_init(&self->frames);
    list_init(&self->receives);
    return &self->channel;
}

static bool self_send(struct channel *channel, const struct frame *frame, const void *payload)
{
    struct self_channel *self = self_of(channel);
    if (self->queued_size >= SELF_QUEUE_MAX && frame->size > 0)
        return false;
    self->queued_size += frame->size;
    struct queued_frame *queued = xmalloc(sizeof *queued + frame->size);
    queued->frame = *frame;
    if (frame->size)
        memcpy(queued->payload, payload, frame->size);
    list_append(&self->frames, &queued->link);
    return true;
}

static void self_receive_bulk(struct channel *channel, struct bulk *bulk)
{
    list_append(&self_of(channel)->receives, &bulk->link);
}

static void self_send_bulk(struct channel *channel, struct bulk *bulk)
{
    struct bulk *target = container_of(list_shift(&self_of(channel)->receives), struct bulk, link);
    memmove(target->data, bulk->data, bulk->size);
    target->done(target);
    bulk->done(bulk);
}

static bool self_poll(struct channel *channel)
{
    struct list *link = list_shift(&self_of(channel)->frames);
    if (!link)
        return false;
    struct queued_frame *queued = container_of(link, struct queued_frame, link);
    self_of(channel)->queued_size -= queued->frame.size;
    channel->events->deliver(channel, &queued->frame, queued->payload);
    free(queued);
    return true;
}

/* It has no doorbell, so it asks to stay among the polled channels. */
static int self_arm(struct channel *channel, bool want_room)
{
    (void)channel;
    (void)want_room;
    return BTL_SLEEP_FOR_EVER - 1;
}

static void self_disarm(struct channel *channel)
{
    (void)channel;
}

static bool self_flushed(struct channel *channel)
{
    return list_empty(&self_of(channel)->frames);
}

static void self_describe(struct channel *channel, struct buffer *text)
{
    (void)channel;
    buffer_printf(text, "self");
}

/* It lasts as long as the process, so it has no destroy. */
const struct btl btl_self = {
    .create = self_create,
    .send = self_send,
    .send_bulk = self_send_bulk,
    .receive_bulk = self_receive_bulk,
    .poll = self_poll,
    .arm = self_arm,
    .disarm = self_disarm,
    .flushed = self_flushed,
    .describe = self_describe,
};
