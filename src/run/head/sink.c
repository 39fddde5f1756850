#include "run/head/sink.h"

#include <poll.h>
#include <unistd.h>

static void start(struct sink *sink);

static void write_in_thread(uv_work_t *work)
{
    struct sink *sink = container_of(work, struct sink, work);
    for (size_t done = 0; done < sink->writing.size && !sink->result;) {
        ssize_t written =
            write(sink->descriptor, sink->writing.data + done, sink->writing.size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = sink->descriptor, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            sink->result = errno;
    }
}

static void after_write(uv_work_t *work, int status)
{
    (void)status;
    struct sink *sink = container_of(work, struct sink, work);
    sink->busy = false;
    sink->writing.size = 0;
    sink->error = sink->result;
    if (sink->error)
        buffer_free(&sink->queued);
    start(sink);
    sink->wrote(sink);
}

static void start(struct sink *sink)
{
    if (sink->busy || sink->queued.size == 0)
        return;
    struct buffer spare = sink->writing;
    sink->writing = sink->queued;
    sink->queued = spare;
    sink->busy = true;
    uv_queue_work(uv_default_loop(), &sink->work, write_in_thread, after_write);
}

void sink_write(struct sink *sink, const void *bytes, size_t size)
{
    if (!sink->error)
        buffer_append(&sink->queued, bytes, size);
    start(sink);
}

size_t sink_backlog(const struct sink *sink)
{
    return sink->queued.size + sink->writing.size;
}
