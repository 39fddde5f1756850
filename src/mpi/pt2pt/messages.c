/* Sends and receives: the PML, with MPI_PROC_NULL and the user's requests added. */
#include "base/alloc.h"
#include "gen/bodies.h"
#include "mpi/comm/send_buffer.h"
#include "mpi/request/operation.h"

static int cancel(struct operation *operation)
{
    pml_cancel(&operation->request);
    return MPI_SUCCESS;
}

const struct operation_kind operation_transfer = {.cancel = cancel};

static void report(struct statuses *out, const struct status *status)
{
    if (out)
        face_status_put(out, 0, status);
}

static void start_send(struct comm *comm, const struct span *span, int destination, int tag,
                       enum send_mode mode, struct request *request)
{
    if (unlikely(destination == MPI_PROC_NULL))
        request_finish_as(request, &status_empty);
    else
        pml_isend(comm->context, span, destination, tag, mode, request);
}

static void start_receive(struct comm *comm, const struct span *span, int source, int tag,
                          struct request *request)
{
    if (unlikely(source == MPI_PROC_NULL))
        request_finish_as(request, &status_from_nobody);
    else
        pml_irecv(comm->context, span, source, tag, request);
}

/* Scattering half a value means that the two sides disagree on the types. Dense data is spared the
 * test, for speed, and because programs do receive bytes into arrays of other types. */
static OUT_OF_LINE int check_whole_values(const struct layout *layout, size_t size)
{
    if (layout->size > 0 && layout_values_in(layout, (int64_t)size) < 0)
        return failure(MPI_ERR_TYPE, "the message's %zu bytes end inside a value of datatype",
                       size);
    return MPI_SUCCESS;
}

/* Blocking calls */

int api_send(const struct span *buf, int dest, int tag, struct comm *comm)
{
    if (unlikely(dest == MPI_PROC_NULL))
        return MPI_SUCCESS;
    return pml_send(comm->context, buf, dest, tag, SEND_STANDARD);
}

int api_ssend(const struct span *buf, int dest, int tag, struct comm *comm)
{
    if (dest == MPI_PROC_NULL)
        return MPI_SUCCESS;
    return pml_send(comm->context, buf, dest, tag, SEND_SYNCHRONOUS);
}

int api_bsend(const struct span *buf, int dest, int tag, struct comm *comm)
{
    return send_buffered(comm, buf, dest, tag, NULL);
}

int api_recv(const struct span *buf, int source, int tag, struct comm *comm,
             struct statuses *status)
{
    if (unlikely(source == MPI_PROC_NULL)) {
        report(status, &status_from_nobody);
        return MPI_SUCCESS;
    }
    struct status received;
    int error = pml_recv(comm->context, buf, source, tag, &received);
    report(status, &received);
    if (unlikely(!buf->layout->dense) && !error)
        return check_whole_values(buf->layout, received.size);
    return error;
}

int api_sendrecv(const struct span *sendbuf, int dest, int sendtag, const struct span *recvbuf,
                 int source, int recvtag, struct comm *comm, struct statuses *status)
{
    if (dest == MPI_PROC_NULL || pml_try_send(comm->context, sendbuf, dest, sendtag))
        return api_recv(recvbuf, source, recvtag, comm, status);
    struct request send;
    pml_isend(comm->context, sendbuf, dest, sendtag, SEND_STANDARD, &send);
    if (send.done && send.status.error)
        return request_result(&send);
    int error = api_recv(recvbuf, source, recvtag, comm, status);
    int send_error = request_wait(&send);
    return send_error ? send_error : error;
}

int api_sendrecv_replace(const struct span *buf, int dest, int sendtag, int source, int recvtag,
                         struct comm *comm, struct statuses *status)
{
    struct span copy = span_pack(buf);
    int error = api_sendrecv(&copy, dest, sendtag, buf, source, recvtag, comm, status);
    free(copy.base);
    return error;
}

/* Non-blocking calls */

static OUT_OF_LINE MPI_Request send_later(struct comm *comm, const struct span *span,
                                          int destination, int tag, enum send_mode mode)
{
    struct operation *operation = operation_create(&operation_transfer, comm, NULL);
    start_send(comm, span, destination, tag, mode, &operation->request);
    return operation->handle;
}

int api_isend(const struct span *buf, int dest, int tag, struct comm *comm, MPI_Request *request)
{
    if (unlikely(dest == MPI_PROC_NULL) || likely(pml_try_send(comm->context, buf, dest, tag)))
        *request = REQUEST_SENT;
    else
        *request = send_later(comm, buf, dest, tag, SEND_STANDARD);
    return MPI_SUCCESS;
}

int api_issend(const struct span *buf, int dest, int tag, struct comm *comm, MPI_Request *request)
{
    *request = send_later(comm, buf, dest, tag, SEND_SYNCHRONOUS);
    return MPI_SUCCESS;
}

static int scattered_result(struct operation *operation)
{
    TRY(request_result(&operation->request));
    return check_whole_values(operation->state, operation->request.status.size);
}

static int scattered_release(struct operation *operation)
{
    layout_release(operation->state);
    return MPI_SUCCESS;
}

static const struct operation_kind scattered = {
    .cancel = cancel,
    .result = scattered_result,
    .release = scattered_release,
};

int api_irecv(const struct span *buf, int source, int tag, struct comm *comm, MPI_Request *request)
{
    bool dense = buf->layout->dense;
    if (unlikely(!dense))
        layout_hold(buf->layout);
    struct operation *operation =
        operation_create(dense ? &operation_transfer : &scattered, comm, buf->layout);
    start_receive(comm, buf, source, tag, &operation->request);
    *request = operation->handle;
    return MPI_SUCCESS;
}

static int free_state(struct operation *operation)
{
    free(operation->state);
    return MPI_SUCCESS;
}

/* An exchange counts as cancelled unless both halves took place. */
static int exchange_result(struct operation *operation)
{
    operation->request.status.cancelled |= operation->partner->request.status.cancelled;
    TRY(request_result(&operation->partner->request));
    return request_result(&operation->request);
}

static int exchange_cancel(struct operation *operation)
{
    cancel(operation);
    return cancel(operation->partner);
}

static int exchange_release(struct operation *operation)
{
    struct operation *send = operation->partner;
    operation->partner = NULL;
    return operation_abandon(send);
}

/* The operation is the receive. The send is its partner, and frees the copy, if there is one. */
static MPI_Request exchange_later(const struct span *out, void *copy, int dest, int sendtag,
                                  const struct span *in, int source, int recvtag, struct comm *comm)
{
    static const struct operation_kind sending = {.release = free_state};
    static const struct operation_kind exchange = {
        .cancel = exchange_cancel,
        .result = exchange_result,
        .release = exchange_release,
    };
    struct operation *receive = operation_create(&exchange, comm, NULL);
    receive->partner = operation_create(&sending, comm, copy);
    start_receive(comm, in, source, recvtag, &receive->request);
    start_send(comm, out, dest, sendtag, SEND_STANDARD, &receive->partner->request);
    return receive->handle;
}

int api_isendrecv(const struct span *sendbuf, int dest, int sendtag, const struct span *recvbuf,
                  int source, int recvtag, struct comm *comm, MPI_Request *request)
{
    *request = exchange_later(sendbuf, NULL, dest, sendtag, recvbuf, source, recvtag, comm);
    return MPI_SUCCESS;
}

int api_isendrecv_replace(const struct span *buf, int dest, int sendtag, int source, int recvtag,
                          struct comm *comm, MPI_Request *request)
{
    struct span copy = span_pack(buf);
    *request = exchange_later(&copy, copy.base, dest, sendtag, buf, source, recvtag, comm);
    return MPI_SUCCESS;
}

/* Persistent requests, and MPI_Ibsend, which is like one that starts once */

enum direction {
    RECEIVE,
    SEND,
    SEND_AND_SYNCHRONIZE,
    SEND_FROM_BUFFER,
};

/* What each MPI_Start does. */
struct transfer {
    enum direction direction;
    struct span span;
    int rank;
    int tag;
    struct buffer_entry *buffered; /* the latest message, while it is in the buffer */
};

static int transfer_start(struct operation *operation)
{
    struct transfer *transfer = operation->state;
    struct request *request = &operation->request;
    if (transfer->direction == RECEIVE) {
        start_receive(operation->comm, &transfer->span, transfer->rank, transfer->tag, request);
    } else if (transfer->direction == SEND_FROM_BUFFER) {
        buffered_untrack(&transfer->buffered);
        TRY(send_buffered(operation->comm, &transfer->span, transfer->rank, transfer->tag,
                          &transfer->buffered));
        request_finish_as(request, &status_empty);
    } else {
        enum send_mode mode = transfer->direction == SEND ? SEND_STANDARD : SEND_SYNCHRONOUS;
        start_send(operation->comm, &transfer->span, transfer->rank, transfer->tag, mode, request);
    }
    return MPI_SUCCESS;
}

static int transfer_cancel(struct operation *operation)
{
    struct transfer *transfer = operation->state;
    if (!transfer->buffered)
        return cancel(operation);
    buffered_cancel(transfer->buffered, &operation->request);
    return MPI_SUCCESS;
}

static int transfer_release(struct operation *operation)
{
    struct transfer *transfer = operation->state;
    buffered_untrack(&transfer->buffered);
    layout_release(transfer->span.layout);
    return free_state(operation);
}

static struct operation *create(const struct operation_kind *kind, struct transfer transfer,
                                struct comm *comm)
{
    layout_hold(transfer.span.layout);
    return operation_create(kind, comm, xmemdup(&transfer, sizeof transfer));
}

int api_ibsend(const struct span *buf, int dest, int tag, struct comm *comm, MPI_Request *request)
{
    static const struct operation_kind once = {
        .cancel = transfer_cancel,
        .release = transfer_release,
    };
    struct operation *operation =
        create(&once, (struct transfer){SEND_FROM_BUFFER, *buf, dest, tag, NULL}, comm);
    int error = transfer_start(operation);
    if (error)
        operation_destroy(operation);
    else
        *request = operation->handle;
    return error;
}

static int persist(struct transfer transfer, struct comm *comm, MPI_Request *request)
{
    static const struct operation_kind persistent = {
        .start = transfer_start,
        .cancel = transfer_cancel,
        .release = transfer_release,
    };
    *request = create(&persistent, transfer, comm)->handle;
    return MPI_SUCCESS;
}

int api_send_init(const struct span *buf, int dest, int tag, struct comm *comm,
                  MPI_Request *request)
{
    return persist((struct transfer){SEND, *buf, dest, tag, NULL}, comm, request);
}

int api_ssend_init(const struct span *buf, int dest, int tag, struct comm *comm,
                   MPI_Request *request)
{
    return persist((struct transfer){SEND_AND_SYNCHRONIZE, *buf, dest, tag, NULL}, comm, request);
}

int api_bsend_init(const struct span *buf, int dest, int tag, struct comm *comm,
                   MPI_Request *request)
{
    return persist((struct transfer){SEND_FROM_BUFFER, *buf, dest, tag, NULL}, comm, request);
}

int api_recv_init(const struct span *buf, int source, int tag, struct comm *comm,
                  MPI_Request *request)
{
    return persist((struct transfer){RECEIVE, *buf, source, tag, NULL}, comm, request);
}
