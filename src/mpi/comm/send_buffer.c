#include "mpi/comm/send_buffer.h"

#include "base/alloc.h"
#include "gen/bodies.h"
#include "mpi/comm/session.h"

struct send_buffer {
    void *address; /* or MPI_BUFFER_AUTOMATIC */
    int64_t size;
    int64_t used;
    struct list entries; /* oldest first */
};

/* A message on its way, or a flush, which is over when no message is ahead of it. */
struct entry {
    struct list link;
    struct request *flush; /* NULL for a message */
    struct send_buffer *buffer;
    struct span copy;
    struct request send;
};

struct send_buffer *process_send_buffer;

struct span span_pack(const struct span *span)
{
    size_t size = span->count * span->layout->size;
    struct span packed = {xmalloc(size + 1), (int64_t)size, &layout_byte};
    if (size > 0)
        layout_pack(span->layout, span->base, 0, size, packed.base);
    return packed;
}

static void finish_flushes(struct send_buffer *buffer)
{
    list_each_safe(entry, &buffer->entries, struct entry, link) {
        if (!entry->flush)
            return;
        list_remove(&entry->link);
        request_finish(entry->flush, MPI_SUCCESS);
        free(entry);
    }
}

static void message_gone(struct request *request)
{
    struct entry *entry = container_of(request, struct entry, send);
    struct send_buffer *buffer = entry->buffer;
    buffer->used -= entry->copy.count;
    list_remove(&entry->link);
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

int send_buffered(struct comm *comm, const struct span *span, int destination, int tag)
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

    struct entry *entry = xmalloc(sizeof *entry);
    *entry = (struct entry){.buffer = buffer, .copy = span_pack(span)};
    list_append(&buffer->entries, &entry->link);
    buffer->used += size;
    pml_isend(comm->context, &entry->copy, destination, tag, SEND_STANDARD, &entry->send);
    if (!entry->send.done) {
        entry->send.on_done = message_gone;
        return MPI_SUCCESS;
    }
    int error = request_result(&entry->send);
    message_gone(&entry->send);
    return error;
}

static void start_flush(struct send_buffer *buffer, struct request *request)
{
    if (!buffer || list_empty(&buffer->entries)) {
        request_finish_as(request, &status_empty);
        return;
    }
    struct entry *entry = xcalloc(1, sizeof *entry);
    entry->flush = request;
    request_start(request);
    list_append(&buffer->entries, &entry->link);
}

static int flush(struct send_buffer *buffer)
{
    struct request request;
    start_flush(buffer, &request);
    return request_wait(&request);
}

static int flush_later(struct send_buffer *buffer, struct comm *comm, MPI_Request *request)
{
    static const struct operation_kind flushing;
    struct operation *operation = operation_create(&flushing, comm, NULL);
    start_flush(buffer, &operation->request);
    *request = operation->handle;
    return MPI_SUCCESS;
}

void send_buffer_detach(struct send_buffer **buffer)
{
    struct send_buffer *detached = *buffer;
    if (!detached)
        return;
    *buffer = NULL;
    flush(detached);
    free(detached);
}

static int attach(struct send_buffer **buffer, void *address, int64_t size)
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

static int detach(struct send_buffer **buffer, void *buffer_addr, int64_t *size)
{
    *(void **)buffer_addr = *buffer ? face_buffer_out((*buffer)->address) : NULL;
    *size = *buffer ? (*buffer)->size : 0;
    send_buffer_detach(buffer);
    return MPI_SUCCESS;
}

int api_buffer_attach(void *buffer, int64_t size)
{
    return attach(&process_send_buffer, buffer, size);
}

int api_buffer_detach(void *buffer_addr, int64_t *size)
{
    return detach(&process_send_buffer, buffer_addr, size);
}

int api_buffer_flush(void)
{
    return flush(process_send_buffer);
}

int api_buffer_iflush(MPI_Request *request)
{
    return flush_later(process_send_buffer, NULL, request);
}

int api_comm_attach_buffer(struct comm *comm, void *buffer, int64_t size)
{
    return attach(&comm->send_buffer, buffer, size);
}

int api_comm_detach_buffer(struct comm *comm, void *buffer_addr, int64_t *size)
{
    return detach(&comm->send_buffer, buffer_addr, size);
}

int api_comm_flush_buffer(struct comm *comm)
{
    return flush(comm->send_buffer);
}

int api_comm_iflush_buffer(struct comm *comm, MPI_Request *request)
{
    return flush_later(comm->send_buffer, comm, request);
}

int api_session_attach_buffer(struct session *session, void *buffer, int64_t size)
{
    return attach(&session->send_buffer, buffer, size);
}

int api_session_detach_buffer(struct session *session, void *buffer_addr, int64_t *size)
{
    return detach(&session->send_buffer, buffer_addr, size);
}

int api_session_flush_buffer(struct session *session)
{
    return flush(session->send_buffer);
}

int api_session_iflush_buffer(struct session *session, MPI_Request *request)
{
    return flush_later(session->send_buffer, NULL, request);
}
