/* Probes, and receives of the messages that they take. */
#include "base/alloc.h"
#include "gen/bodies.h"
#include "mpi/request/operation.h"

/* What an MPI_Message names. */
struct probed {
    struct arrival *arrival;
    struct comm *comm; /* held */
};

/* With no flag it waits. With a message it takes what it finds. */
static int probe(int source, int tag, struct comm *comm, int *flag, MPI_Message *message,
                 struct statuses *status)
{
    bool found = true;
    struct status seen = status_from_nobody;
    struct probed probed = {0};
    if (source != MPI_PROC_NULL)
        TRY(pml_probe(comm->context, source, tag, !flag, &found, &seen,
                      message ? &probed.arrival : NULL));
    if (flag)
        *flag = found;
    if (!found)
        return MPI_SUCCESS;
    if (status)
        face_status_put(status, 0, &seen);
    if (message && source == MPI_PROC_NULL) {
        *message = MPI_MESSAGE_NO_PROC;
    } else if (message) {
        probed.comm = comm_hold(comm);
        *message = handle_add(HANDLE_MESSAGE, xmemdup(&probed, sizeof probed));
    }
    return MPI_SUCCESS;
}

int api_probe(int source, int tag, struct comm *comm, struct statuses *status)
{
    return probe(source, tag, comm, NULL, NULL, status);
}

int api_iprobe(int source, int tag, struct comm *comm, int *flag, struct statuses *status)
{
    return probe(source, tag, comm, flag, NULL, status);
}

int api_mprobe(int source, int tag, struct comm *comm, MPI_Message *message,
               struct statuses *status)
{
    return probe(source, tag, comm, NULL, message, status);
}

int api_improbe(int source, int tag, struct comm *comm, int *flag, MPI_Message *message,
                struct statuses *status)
{
    return probe(source, tag, comm, flag, message, status);
}

int api_imrecv(const struct span *buf, MPI_Message *message, MPI_Request *request)
{
    struct probed *probed = handle_find(HANDLE_MESSAGE, *message);
    if (!probed && *message != MPI_MESSAGE_NO_PROC) {
        describe_bad_handle("message", HANDLE_MESSAGE, *message);
        return MPI_ERR_REQUEST;
    }
    TRY(check_initialized());
    struct operation *operation =
        operation_create(&operation_transfer, probed ? probed->comm : NULL, NULL);
    if (probed) {
        pml_irecv_taken(probed->arrival, buf, &operation->request);
        handle_remove(*message);
        comm_release(probed->comm);
        free(probed);
    } else {
        request_finish_as(&operation->request, &status_from_nobody);
    }
    *message = MPI_MESSAGE_NULL;
    *request = operation->handle;
    return MPI_SUCCESS;
}

int api_mrecv(const struct span *buf, MPI_Message *message, struct statuses *status)
{
    MPI_Request request;
    TRY(api_imrecv(buf, message, &request));
    return api_wait(&request, status);
}
