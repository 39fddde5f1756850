#include "mpi/comm/send_buffer.h"

#include "base/alloc.h"
#include "mpi/call/check.h"
#include "mpi/comm/session.h"

/* A message on its way, or a flush, which is over when no message is ahead of it. */
struct buffer_entry {
    struct list link;
    struct request *flush; /* NULL for a message */
    struct send_buffer *buffer;
    struct span copy;
    struct request send;
    struct buffer_entry **tracker; /* or NULL */
    struct request *cancelling;    /* or NULL */
};

struct send_buffer *process_send_buffer;

static void finish_flushes(struct send_buffer *buffer)
{
    list_each_safe(entry, &buffer->entries, struct buffer_entry, link) {
        if (!entry->flush)
            return;
        list_remove(&entry->link);
        request_finish(entry->flush, MPI_SUCCESS);
        free(entry);
    }
}

static void message_gone(struct request *request)
{
    struct buffer_entry *entry = container_of(request, struct buffer_entry, send);
    struct send_buffer *buffer = entry->buffer;
    buffer->used -= entry->copy.count;
    list_remove(&entry->link);
    if (entry->tracker)
        *entry->tracker = NULL;
    if (entry->cancelling) {
        entry->cancelling->status.cancelled = request->status.cancelled;
        request_finish(entry->cancelling, MPI_SUCCESS);
    }
    free(entry->copy.base);
    free(entry);
    finish_flushes(buffer);
}

static struct send_buffer *buffer_for(const struct comm *comm)
{
    if (comm->send_buffer)
        return comm->send_buffer;
    const struct session *session = handle_find(HANDLE_SESSION, comm->session);
    return session && session->send_buffer ? session->send_buffer : process_send_buffer;
}

static bool has_room(const struct send_buffer *buffer, int64_t size)
{
    return buffer &&
           (buffer->address == MPI_BUFFER_AUTOMATIC || size <= buffer->size - buffer->used);
}

int send_buffered(struct comm *comm, const struct span *span, int destination, int tag,
                  struct buffer_entry **tracker)
{
    if (destination == MPI_PROC_NULL)
        return MPI_SUCCESS;
    int64_t size = span->count * span->layout->size;
    if (!has_room(buffer_for(comm), size))
        progress_poll();
    struct send_buffer *buffer = buffer_for(comm);
    if (!buffer)
        return failure(MPI_ERR_BUFFER, "no buffer is attached (see MPI_Buffer_attach)");
    if (!has_room(buffer, size))
        return failure(MPI_ERR_BUFFER,
                       "the message is %lld bytes, but the attached buffer has %lld of %lld free",
                       (long long)size, (long long)(buffer->size - buffer->used),
                       (long long)buffer->size);
    if (pml_try_send(comm->context, span, destination, tag))
        return MPI_SUCCESS;

    struct buffer_entry *entry = xmalloc(sizeof *entry);
    *entry = (struct buffer_entry){.buffer = buffer, .copy = span_pack(span)};
    list_append(&buffer->entries, &entry->link);
    buffer->used += size;
    pml_isend(comm->context, &entry->copy, destination, tag, SEND_STANDARD, &entry->send);
    if (!entry->send.done) {
        entry->send.on_done = message_gone;
        entry->tracker = tracker;
        if (tracker)
            *tracker = entry;
        return MPI_SUCCESS;
    }
    int error = request_result(&entry->send);
    message_gone(&entry->send);
    return error;
}

void buffered_untrack(struct buffer_entry **tracker)
{
    if (*tracker)
        (*tracker)->tracker = NULL;
    *tracker = NULL;
}

void buffered_cancel(struct buffer_entry *entry, struct request *request)
{
    if (entry->cancelling)
        return;
    entry->cancelling = request;
    request_start(request);
    pml_cancel(&entry->send);
}

void send_buffer_start_flush(struct send_buffer *buffer, struct request *request)
{
    request_start(request);
    if (!buffer || list_empty(&buffer->entries)) {
        request_finish(request, MPI_SUCCESS);
        return;
    }
    struct buffer_entry *entry = xcalloc(1, sizeof *entry);
    entry->flush = request;
    list_append(&buffer->entries, &entry->link);
}

int send_buffer_flush(struct send_buffer *buffer)
{
    struct request request;
    send_buffer_start_flush(buffer, &request);
    return request_wait(&request);
}

void send_buffer_detach(struct send_buffer **buffer)
{
    struct send_buffer *detached = *buffer;
    if (!detached)
        return;
    *buffer = NULL;
    send_buffer_flush(detached);
    free(detached);
}

int send_buffer_attach(struct send_buffer **buffer, void *address, int64_t size)
{
    if (*buffer)
        return failure(MPI_ERR_BUFFER, "a buffer is already attached");
    if (address == MPI_BUFFER_AUTOMATIC)
        size = 0;
    TRY(check_natural("size", size));
    if (!address && size > 0)
        return failure(MPI_ERR_BUFFER, "buffer is NULL");
    *buffer = xmalloc(sizeof **buffer);
    **buffer = (struct send_buffer){.address = address, .size = size};
    list_init(&(*buffer)->entries);
    return MPI_SUCCESS;
}
