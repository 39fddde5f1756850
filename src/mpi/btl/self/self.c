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
    struct poller poller;
    struct list frames;
    size_t queued_size;
    struct list receives;
};

static struct self_channel *self_of(struct channel *channel)
{
    return container_of(channel, struct self_channel, channel);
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
    poller_touch(&self->poller);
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

static bool self_poll(struct poller *poller)
{
    struct self_channel *self = container_of(poller, struct self_channel, poller);
    struct list *link = list_shift(&self->frames);
    if (!link)
        return false;
    struct queued_frame *queued = container_of(link, struct queued_frame, link);
    self->queued_size -= queued->frame.size;
    self->channel.events->deliver(&self->channel, &queued->frame, queued->payload);
    free(queued);
    return true;
}

static int self_arm(struct poller *poller)
{
    (void)poller;
    return POLL_WHEN_TOUCHED;
}

static struct channel *self_create(struct buffer *reason)
{
    static const struct poller_operations operations = {.poll = self_poll, .arm = self_arm};
    (void)reason;
    struct self_channel *self = xcalloc(1, sizeof *self);
    self->channel.btl = &btl_self;
    self->channel.frame_max = SELF_FRAME_MAX;
    self->channel.eager_max = SELF_FRAME_MAX;
    self->channel.poller = &self->poller;
    poller_init(&self->poller, &operations);
    list_init(&self->frames);
    list_init(&self->receives);
    return &self->channel;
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
    .name = "self",
    .create = self_create,
    .send = self_send,
    .send_bulk = self_send_bulk,
    .receive_bulk = self_receive_bulk,
    .flushed = self_flushed,
    .describe = self_describe,
};
