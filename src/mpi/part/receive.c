/* The receiver of a partitioned transfer. It counts in bytes, so its partitions and its datatype
 * need not be cut as the sender's are. */
#include "base/alloc.h"
#include "gen/bodies.h"
#include "mpi/part/partitioned.h"

#include <string.h>

struct receiver {
    struct partitioned side;
    struct request listening; /* for the next label */
    struct task reader;
    struct label label;
    char enclosed[LABEL_DATA_MAX];
    uint64_t announced; /* how many of the sender's partitions this round's labels have named */
    size_t arrived[];   /* bytes, by partition */
};

/* The data of a piece. It is freed when it has come. */
struct incoming {
    struct request request;
    struct receiver *receiver;
    size_t offset;
    size_t size;
    bool is_staged; /* no span names its place, so it comes here first */
    char staged[];
};

static size_t capacity(const struct partitioned *side)
{
    return (size_t)side->partitions * side->partition_size;
}

/* Counts some bytes as there, having unpacked them unless packed is NULL. It drops any excess. */
static void land(struct receiver *receiver, size_t offset, size_t size, const char *packed)
{
    const struct partitioned *side = &receiver->side;
    size_t end = min_size(offset + size, capacity(side));
    if (packed && offset < end)
        layout_unpack(side->whole.layout, side->whole.base, offset, end - offset, packed);
    while (offset < end) {
        size_t partition = offset / side->partition_size;
        size_t next = min_size((partition + 1) * side->partition_size, end);
        receiver->arrived[partition] += next - offset;
        offset = next;
    }
}

static void on_data(struct request *request)
{
    struct incoming *data = container_of(request, struct incoming, request);
    int error = request_result(request);
    if (!error)
        land(data->receiver, data->offset, data->size, data->is_staged ? data->staged : NULL);
    partitioned_note(&data->receiver->side, error);
    partitioned_finish_one(&data->receiver->side);
    free(data);
}

static void receive_data(struct receiver *receiver, size_t offset, size_t size)
{
    struct partitioned *side = &receiver->side;
    struct span span;
    bool is_staged = !partitioned_span(side, offset, size, &span);
    struct incoming *data = xmalloc(sizeof *data + (is_staged ? size : 0));
    data->receiver = receiver;
    data->offset = offset;
    data->size = size;
    data->is_staged = is_staged;
    if (is_staged)
        span = (struct span){data->staged, (int64_t)size, &layout_byte};
    side->unfinished++;
    pml_irecv(side->context, &span, side->rank, side->tag, &data->request);
    partitioned_follow(&data->request, on_data);
}

static int check_label(const struct receiver *receiver)
{
    TRY(request_result(&receiver->listening));
    if (receiver->label.version != LABEL_VERSION)
        return failure(MPI_ERR_OTHER, "rank %d sends partitions in the format of a later release",
                       receiver->side.rank);
    return MPI_SUCCESS;
}

static int check_length(struct partitioned *side, size_t sent)
{
    side->status.size = min_size(sent, capacity(side));
    if (sent <= capacity(side))
        return MPI_SUCCESS;
    return failure(
        MPI_ERR_TRUNCATE,
        "the partitions from rank %d with tag %d have %zu bytes, but the buffer holds %zu",
        side->rank, side->tag, sent, capacity(side));
}

/* Returns whether the round has more labels. */
static bool take_label(struct receiver *receiver)
{
    struct partitioned *side = &receiver->side;
    const struct label *label = &receiver->label;
    int error = check_label(receiver);
    partitioned_note(side, error);
    if (error)
        return false;

    size_t offset = label->first * label->partition_size;
    size_t size = label->count * label->partition_size;
    if (receiver->listening.status.size == sizeof *label + size)
        land(receiver, offset, size, receiver->enclosed);
    else
        receive_data(receiver, offset, size);
    receiver->announced += label->count;
    if (receiver->announced < label->partitions)
        return true;
    partitioned_note(side, check_length(side, label->partitions * label->partition_size));
    return false;
}

static void on_label(struct request *request)
{
    progress_defer(&container_of(request, struct receiver, listening)->reader);
}

/* Returns whether a label was there already. If not, the reader runs when one comes. */
static bool listen_for_label(struct receiver *receiver)
{
    const struct partitioned *side = &receiver->side;
    struct span span = {&receiver->label, sizeof receiver->label + LABEL_DATA_MAX, &layout_byte};
    pml_irecv(side->context, &span, side->rank, side->tag, &receiver->listening);
    if (!receiver->listening.done)
        receiver->listening.on_done = on_label;
    return receiver->listening.done;
}

static void read_labels(struct task *task)
{
    struct receiver *receiver = container_of(task, struct receiver, reader);
    while (take_label(receiver)) {
        if (!listen_for_label(receiver))
            return;
    }
    partitioned_finish_one(&receiver->side);
}

static int start(struct operation *operation)
{
    struct receiver *receiver = operation->state;
    struct partitioned *side = &receiver->side;
    if (side->rank == MPI_PROC_NULL) {
        request_finish_as(&operation->request, &status_from_nobody);
        return MPI_SUCCESS;
    }
    partitioned_begin_round(side, (struct status){.source = side->rank, .tag = side->tag});
    receiver->announced = 0;
    memset(receiver->arrived, 0, (size_t)side->partitions * sizeof *receiver->arrived);
    if (listen_for_label(receiver))
        read_labels(&receiver->reader);
    return MPI_SUCCESS;
}

static const struct operation_kind receiving = {
    .start = start,
    .cancel = partitioned_cancel,
    .release = partitioned_release,
};

int api_precv_init(void *buf, int partitions, MPI_Count count, struct datatype *datatype,
                   int source, int tag, struct comm *comm, struct info *info, MPI_Request *request)
{
    (void)info;
    struct span whole = {buf, count, &datatype->layout};
    TRY(partitioned_check_buffer(&whole, partitions));
    struct receiver *receiver =
        xmalloc(sizeof *receiver + (size_t)partitions * sizeof *receiver->arrived);
    receiver->side =
        (struct partitioned){.rank = source, .tag = tag, .whole = whole, .partitions = partitions};
    receiver->reader = (struct task){.run = read_labels};
    list_init(&receiver->reader.link);
    *request = partitioned_open(&receiver->side, &receiving, comm, false);
    return MPI_SUCCESS;
}

/* A partition that a failed round left unfilled never will be, so asking gives the error. */
static int look(MPI_Request request, int partition, int *flag)
{
    struct partitioned *side;
    TRY(partitioned_find(request, &receiving, "MPI_Precv_init", &side));
    TRY(partitioned_blame(side, partitioned_check_index(side, "partition", partition)));
    const struct receiver *receiver = container_of(side, struct receiver, side);
    const struct request *round = &side->operation->request;
    *flag = !side->operation->active ||
            (side->rank != MPI_PROC_NULL && receiver->arrived[partition] == side->partition_size);
    if (*flag || !round->done)
        return MPI_SUCCESS;
    *flag = true;
    return partitioned_blame(side, request_result(round));
}

int api_parrived(MPI_Request request, int partition, int *flag)
{
    *flag = true;
    if (request == MPI_REQUEST_NULL)
        return MPI_SUCCESS;
    TRY(look(request, partition, flag));
    if (*flag)
        return MPI_SUCCESS;
    progress_poll();
    return look(request, partition, flag);
}
