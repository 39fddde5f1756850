#include "mpi/pml/transfer.h"

size_t transfers_unfinished;
uint64_t sends_finished;

int transfer_check_length(struct request *request)
{
    size_t sent = request->status.size;
    if (sent <= request->size)
        return MPI_SUCCESS;
    request->status.size = request->size;
    return failure(MPI_ERR_TRUNCATE,
                   "the message from rank %d with tag %d has %zu bytes, but the buffer holds %zu",
                   request->status.source, request->status.tag, sent, request->size);
}

void transfer_begin(struct request *request)
{
    queue_item_init(&request->item);
    request->context->unfinished++;
    transfers_unfinished++;
}

void transfer_finish(struct request *request, int error)
{
    queue_remove(&request->item);
    request->context->unfinished--;
    transfers_unfinished--;
    sends_finished += request->sending;
    if (!error && !request->sending)
        error = transfer_check_length(request);
    request_complete(request, error);
}
