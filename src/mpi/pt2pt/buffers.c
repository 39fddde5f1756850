/* The calls that attach, flush and detach the buffers of buffered sends. */
#include "gen/bodies.h"
#include "mpi/comm/send_buffer.h"
#include "mpi/comm/session.h"
#include "mpi/request/operation.h"

static int flush_later(struct send_buffer *buffer, struct comm *comm, MPI_Request *request)
{
    static const struct operation_kind flushing;
    struct operation *operation = operation_create(&flushing, comm, NULL);
    send_buffer_start_flush(buffer, &operation->request);
    *request = operation->handle;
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
    return send_buffer_attach(&process_send_buffer, buffer, size);
}

int api_buffer_detach(void *buffer_addr, int64_t *size)
{
    return detach(&process_send_buffer, buffer_addr, size);
}

int api_buffer_flush(void)
{
    return send_buffer_flush(process_send_buffer);
}

int api_buffer_iflush(MPI_Request *request)
{
    return flush_later(process_send_buffer, NULL, request);
}

int api_comm_attach_buffer(struct comm *comm, void *buffer, int64_t size)
{
    return send_buffer_attach(&comm->send_buffer, buffer, size);
}

int api_comm_detach_buffer(struct comm *comm, void *buffer_addr, int64_t *size)
{
    return detach(&comm->send_buffer, buffer_addr, size);
}

int api_comm_flush_buffer(struct comm *comm)
{
    return send_buffer_flush(comm->send_buffer);
}

int api_comm_iflush_buffer(struct comm *comm, MPI_Request *request)
{
    return flush_later(comm->send_buffer, comm, request);
}

int api_session_attach_buffer(struct session *session, void *buffer, int64_t size)
{
    return send_buffer_attach(&session->send_buffer, buffer, size);
}

int api_session_detach_buffer(struct session *session, void *buffer_addr, int64_t *size)
{
    return detach(&session->send_buffer, buffer_addr, size);
}

int api_session_flush_buffer(struct session *session)
{
    return send_buffer_flush(session->send_buffer);
}

int api_session_iflush_buffer(struct session *session, MPI_Request *request)
{
    return flush_later(session->send_buffer, NULL, request);
}
