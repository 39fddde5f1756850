#include "run/tree/channel.h"

#include "base/alloc.h"
#include "base/host.h"
#include "base/list.h"
#include "run/tree/loop.h"
#include "run/tree/seal.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_SIZE = 128 << 10,
    READS_AT_ONCE = 64,
    KEPT_CAPACITY = 1 << 10, /* an empty buffer any larger is freed */
};

#define NO_MESSAGE SIZE_MAX

struct channel {
    struct watch *in;
    struct watch *out; /* may be the same */
    const struct channel_callbacks *callbacks;
    void *context;
    struct buffer input;  /* the start of a message or a line */
    struct buffer output; /* of which sent bytes have gone */
    size_t sent;
    size_t open_message; /* where the one being written starts */
    struct seal *seal;
    struct buffer record; /* with a seal: the start of one that is arriving */
    size_t sealed;        /* and how much of the output is records already */
    bool read_ended;
    bool write_ended;
    bool blocked;
    bool reading;
    bool destroyed;
    struct list link; /* among the unflushed, or the destroyed */
};

static struct list unflushed = LIST_INIT(unflushed);
static struct list destroyed = LIST_INIT(destroyed);

static void update_watches(struct channel *channel)
{
    int reads = channel->read_ended ? 0 : UV_READABLE;
    int writes = channel->blocked ? UV_WRITABLE : 0;
    watch_set(channel->in, channel->in == channel->out ? reads | writes : reads);
    if (channel->in != channel->out)
        watch_set(channel->out, writes);
}

static void drop_front(struct buffer *buffer, size_t size)
{
    buffer_drop_front(buffer, size);
    if (buffer->size == 0 && buffer->capacity > KEPT_CAPACITY)
        buffer_free(buffer);
}

static void end_message(struct channel *channel)
{
    if (channel->open_message != NO_MESSAGE)
        message_end(&channel->output, channel->open_message);
    channel->open_message = NO_MESSAGE;
}

static void seal_output(struct channel *channel)
{
    struct buffer *output = &channel->output;
    size_t size = output->size - channel->sealed;
    char *plain = xmemdup(output->data + channel->sealed, size);
    output->size = channel->sealed;
    seal_wrap(channel->seal, plain, size, output);
    free(plain);
}

static void write_some(struct channel *channel)
{
    struct buffer *output = &channel->output;
    end_message(channel);
    if (channel->seal && output->size > channel->sealed)
        seal_output(channel);
    if (!channel->write_ended && output->size > channel->sent) {
        ssize_t written = write(watch_descriptor(channel->out), output->data + channel->sent,
                                output->size - channel->sent);
        channel->sent += written > 0 ? (size_t)written : 0;
        channel->write_ended = written < 0 && errno != EAGAIN && errno != EINTR;
    }
    if (channel->write_ended)
        channel->sent = output->size;
    if (channel->sent > output->size / 2) {
        drop_front(output, channel->sent);
        channel->sent = 0;
    }
    channel->sealed = output->size;
    channel->blocked = output->size > 0;
}

static void flush(struct channel *channel)
{
    write_some(channel);
    update_watches(channel);
    if (!channel->blocked && !channel->write_ended && channel->callbacks->drained)
        channel->callbacks->drained(channel->context);
}

void channel_flush_all(void)
{
    for (struct list *link = NULL; (link = list_shift(&unflushed));)
        flush(container_of(link, struct channel, link));
}

static void before_sleep(uv_prepare_t *handle)
{
    (void)handle;
    channel_flush_all();
    for (struct list *link = NULL; (link = list_shift(&destroyed));) {
        struct channel *channel = container_of(link, struct channel, link);
        buffer_free(&channel->input);
        buffer_free(&channel->output);
        buffer_free(&channel->record);
        free(channel->seal);
        free(channel);
    }
}

/* These two return the bytes used, 0 if more must come first, or a negative errno. */

static ssize_t deliver_line(struct channel *channel, char *bytes, size_t size)
{
    char *end = memchr(bytes, '\n', size);
    if (!end && size <= channel->callbacks->size_max)
        return 0;
    end = end ? end : bytes + size - 1;
    *end = '\0';
    channel->callbacks->line(channel->context, bytes);
    return end - bytes + 1;
}

static ssize_t deliver_message(struct channel *channel, const char *bytes, size_t size)
{
    struct message message;
    ssize_t used = message_parse(bytes, size, channel->callbacks->size_max, &message);
    if (used > 0)
        channel->callbacks->message(channel->context, message.type, &message.body);
    return used;
}

static void end_reading(struct channel *channel, int error)
{
    channel->read_ended = true;
    update_watches(channel);
    channel->callbacks->closed(channel->context, error);
}

static void deliver(struct channel *channel)
{
    struct buffer *input = &channel->input;
    size_t done = 0;
    ssize_t used = 1;
    while (used > 0 && done < input->size && !channel->destroyed) {
        used = channel->callbacks->line
                   ? deliver_line(channel, input->data + done, input->size - done)
                   : deliver_message(channel, input->data + done, input->size - done);
        done += used > 0 ? (size_t)used : 0;
    }
    drop_front(input, done);
    if (used < 0)
        end_reading(channel, (int)used);
}

/* Returns whether there may be more. */
static bool read_once(struct channel *channel)
{
    static char bytes[READ_SIZE];
    if (channel->destroyed || channel->read_ended || channel->reading)
        return false;
    ssize_t got = read(watch_descriptor(channel->in), bytes, sizeof bytes);
    if (got > 0) {
        buffer_append(channel->seal ? &channel->record : &channel->input, bytes, (size_t)got);
        if (channel->seal && !seal_unwrap(channel->seal, &channel->record, &channel->input)) {
            end_reading(channel, -EBADMSG);
            return false;
        }
        channel->reading = true;
        deliver(channel);
        channel->reading = false;
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        end_reading(channel, got == 0 || errno == ECONNRESET ? 0 : -errno);
    }
    return got > 0;
}

static void on_ready(void *context, int events)
{
    struct channel *channel = context;
    if (events & UV_WRITABLE)
        flush(channel);
    if (events & UV_READABLE)
        read_once(channel);
}

struct channel *channel_create(int in, int out, const struct channel_callbacks *callbacks,
                               void *context)
{
    struct channel *channel = xmalloc(sizeof *channel);
    *channel =
        (struct channel){.callbacks = callbacks, .context = context, .open_message = NO_MESSAGE};
    channel->in = watch_create(in, on_ready, channel);
    channel->out = in == out ? channel->in : watch_create(out, on_ready, channel);
    list_init(&channel->link);
    update_watches(channel);

    static uv_prepare_t flusher;
    if (!flusher.loop) {
        uv_prepare_init(uv_default_loop(), &flusher);
        uv_prepare_start(&flusher, before_sleep);
    }
    return channel;
}

struct channel *channel_from_ends(struct channel_ends ends,
                                  const struct channel_callbacks *callbacks, void *context)
{
    struct channel *channel = channel_create(ends.in, ends.out, callbacks, context);
    channel->seal = ends.seal;
    return channel;
}

void channel_rebind(struct channel *channel, const struct channel_callbacks *callbacks,
                    void *context)
{
    channel->callbacks = callbacks;
    channel->context = context;
}

void channel_destroy(struct channel *channel)
{
    if (!channel)
        return;
    write_some(channel);
    if (channel->out != channel->in)
        watch_destroy(channel->out);
    watch_destroy(channel->in);
    channel->destroyed = true;
    list_remove(&channel->link);
    list_append(&destroyed, &channel->link);
}

struct buffer *channel_bytes(struct channel *channel)
{
    static struct buffer nowhere;
    if (!channel) {
        drop_front(&nowhere, nowhere.size);
        return &nowhere;
    }
    end_message(channel);
    if (list_empty(&channel->link) && !channel->blocked)
        list_append(&unflushed, &channel->link);
    return &channel->output;
}

struct buffer *channel_message(struct channel *channel, uint8_t type)
{
    struct buffer *output = channel_bytes(channel);
    if (channel)
        channel->open_message = message_begin(output, type);
    return output;
}

void channel_pass(struct channel *channel, uint8_t type, int descriptor)
{
    struct buffer message = {0};
    message_begin(&message, type);
    host_send(watch_descriptor(channel->out), message.data, message.size, descriptor);
    buffer_free(&message);
}

void channel_read_now(struct channel *channel)
{
    for (int i = 0; channel && i < READS_AT_ONCE && read_once(channel); i++)
        continue;
}

void channel_shut(struct channel *channel)
{
    write_some(channel);
    shutdown(watch_descriptor(channel->out), SHUT_WR);
    channel->write_ended = true;
    flush(channel);
}
