/* The sender of a partitioned transfer. */
#include "base/alloc.h"
#include "gen/bodies.h"
#include "mpi/part/partitioned.h"
#include "mpi/progress/lock.h"

#include <string.h>

struct sender {
    struct partitioned side;
    int unready;
    bool is_broken; /* a round ended half sent, so the receiver would take the next for its rest */
    bool ready[];
};

/* It is freed when it has left. */
struct outgoing {
    struct request request;
    struct partitioned *side;
    struct label label;
    char data[];
};

static void on_sent(struct request *request)
{
    struct outgoing *message = container_of(request, struct outgoing, request);
    partitioned_note(message->side, request_result(request));
    partitioned_finish_one(message->side);
    free(message);
}

static void send_message(struct partitioned *side, struct outgoing *message, struct span span)
{
    message->side = side;
    side->unfinished++;
    pml_isend(side->context, &span, side->rank, side->tag, SEND_STANDARD, &message->request);
    partitioned_follow(&message->request, on_sent);
}

static void send_piece(struct partitioned *side, int first, int count)
{
    size_t offset = (size_t)first * side->partition_size;
    size_t size = (size_t)count * side->partition_size;
    size_t enclosed = size <= LABEL_DATA_MAX ? size : 0;
    struct outgoing *message = xmalloc(sizeof *message + enclosed);
    message->label = (struct label){LABEL_VERSION, (uint32_t)side->partitions, side->partition_size,
                                    (uint32_t)first, (uint32_t)count};
    if (enclosed)
        layout_pack(side->whole.layout, side->whole.base, offset, enclosed, message->data);
    struct span span = {&message->label, (int64_t)(sizeof message->label + enclosed), &layout_byte};
    send_message(side, message, span);
    if (enclosed < size && partitioned_span(side, offset, size, &span))
        send_message(side, xmalloc(sizeof *message), span);
}

/* Sends partitions that have been marked. */
static void release_run(struct sender *sender, int first, int count)
{
    if (sender->side.rank != MPI_PROC_NULL)
        send_piece(&sender->side, first, count);
    sender->unready -= count;
    if (sender->unready == 0)
        partitioned_finish_one(&sender->side);
}

static int start(struct operation *operation)
{
    struct sender *sender = operation->state;
    if (sender->is_broken)
        return failure(MPI_ERR_REQUEST,
                       "request was waited for with partitions not ready, and can only be freed");
    partitioned_begin_round(&sender->side, status_empty);
    sender->unready = sender->side.partitions;
    memset(sender->ready, false, (size_t)sender->unready);
    if (sender->unready == 0)
        release_run(sender, 0, 0);
    return MPI_SUCCESS;
}

/* Only under MPI_THREAD_MULTIPLE can anything call MPI_Pready during a wait. */
static void refuse_endless_wait(struct operation *operation)
{
    struct sender *sender = operation->state;
    if (sender->unready == 0 || sender->is_broken || lock_multiple)
        return;
    int first = 0;
    while (sender->ready[first])
        first++;
    failure_describe("the send would never end: MPI_Pready has not been called for %d of its %d "
                     "partitions, the first being %d",
                     sender->unready, sender->side.partitions, first);
    sender->is_broken = true;
    partitioned_note(&sender->side, MPI_ERR_REQUEST);
    partitioned_finish_one(&sender->side);
}

static const struct operation_kind sending = {
    .start = start,
    .blocking = refuse_endless_wait,
    .cancel = partitioned_cancel,
    .release = partitioned_release,
};

int api_psend_init(const void *buf, int partitions, MPI_Count count, struct datatype *datatype,
                   int dest, int tag, struct comm *comm, struct info *info, MPI_Request *request)
{
    (void)info;
    struct span whole = {(void *)buf, count, &datatype->layout};
    TRY(partitioned_check_buffer(&whole, partitions));
    struct sender *sender = xmalloc(sizeof *sender + (size_t)partitions);
    sender->side =
        (struct partitioned){.rank = dest, .tag = tag, .whole = whole, .partitions = partitions};
    sender->is_broken = false;
    *request = partitioned_open(&sender->side, &sending, comm, true);
    return MPI_SUCCESS;
}

/* Marking partitions */

/* Some partitions: those in a list, or with no list those from first on. */
struct choice {
    const char *name;
    const int *list;
    int first;
    int count;
};

static int chosen(const struct choice *choice, int index)
{
    return choice->list ? choice->list[index] : choice->first + index;
}

static int mark_one(struct sender *sender, const char *name, int partition)
{
    TRY(partitioned_check_index(&sender->side, name, partition));
    if (sender->ready[partition])
        return failure(MPI_ERR_ARG, "partition %d is already ready", partition);
    sender->ready[partition] = true;
    return MPI_SUCCESS;
}

/* It marks all, or none. */
static int mark(struct sender *sender, const struct choice *choice)
{
    if (!sender->side.operation->active)
        return failure(MPI_ERR_REQUEST, "request has not been started");
    for (int i = 0; i < choice->count; i++) {
        int error = mark_one(sender, choice->name, chosen(choice, i));
        while (error && i > 0)
            sender->ready[chosen(choice, --i)] = false;
        TRY(error);
    }
    return MPI_SUCCESS;
}

static int make_ready(struct partitioned *side, const struct choice *choice)
{
    struct sender *sender = container_of(side, struct sender, side);
    TRY(partitioned_blame(side, mark(sender, choice)));
    bool earlier_pieces_wait = side->unfinished > 1;
    for (int begin = 0, end = 1; begin < choice->count; begin = end++) {
        while (end < choice->count && chosen(choice, end) == chosen(choice, end - 1) + 1)
            end++;
        release_run(sender, chosen(choice, begin), end - begin);
    }
    if (earlier_pieces_wait)
        progress_poll();
    return MPI_SUCCESS;
}

static int find(MPI_Request request, struct partitioned **side)
{
    return partitioned_find(request, &sending, "MPI_Psend_init", side);
}

int api_pready(int partition, MPI_Request request)
{
    struct partitioned *side;
    TRY(find(request, &side));
    return make_ready(side, &(struct choice){"partition", NULL, partition, 1});
}

static int check_range(const struct partitioned *side, int low, int high)
{
    TRY(partitioned_check_index(side, "partition_low", low));
    TRY(partitioned_check_index(side, "partition_high", high));
    if (low > high)
        return failure(MPI_ERR_ARG, "partition_low, %d, is above partition_high, %d", low, high);
    return MPI_SUCCESS;
}

int api_pready_range(int partition_low, int partition_high, MPI_Request request)
{
    struct partitioned *side;
    TRY(find(request, &side));
    TRY(partitioned_blame(side, check_range(side, partition_low, partition_high)));
    int count = partition_high - partition_low + 1;
    return make_ready(side, &(struct choice){"partition", NULL, partition_low, count});
}

int api_pready_list(int length, const int array_of_partitions[], MPI_Request request)
{
    struct partitioned *side;
    TRY(find(request, &side));
    TRY(partitioned_blame(side, check_array("array_of_partitions", array_of_partitions, length)));
    return make_ready(side, &(struct choice){"an element of array_of_partitions",
                                             array_of_partitions, 0, length});
}
