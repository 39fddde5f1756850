#include "mpi/pml/transfer.h"

#include "mpi/pml/lane.h"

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

void transfer_tell_profiler(const struct request *request)
{
    if (request->status.cancelled)
        return;
    int rank = request->sending ? request->rank : request->status.source;
    profiler_count_transfer(roster_name(request->context->roster, rank));
    const struct channel *channel =
        request->sending ? lane_find(request->context, rank)->flow->channel : NULL;
    if (channel)
        profiler_count_sent(channel->btl->name, request->length);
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
