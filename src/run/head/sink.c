#include "run/head/sink.h"

#include <poll.h>
#include <unistd.h>

static void start(struct sink *sink);

static void write_in_thread(struct worker *worker)
{
    struct sink *sink = container_of(worker, struct sink, worker);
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

static void after_write(struct worker *worker)
{
    struct sink *sink = container_of(worker, struct sink, worker);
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
    worker_run(&sink->worker);
}

void sink_init(struct sink *sink, int descriptor, void (*wrote)(struct sink *sink))
{
    *sink = (struct sink){.descriptor = descriptor,
                          .wrote = wrote,
                          .worker = {.work = write_in_thread, .done = after_write}};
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
