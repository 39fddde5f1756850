#include "mpi/part/partitioned.h"

#include "base/alloc.h"
#include "mpi/comm/context_id.h"
#include "mpi/comm/raise.h"
#include "mpi/datatype/check.h"

enum {
    CONTEXT_PARTITIONED = 4
};

int partitioned_check_buffer(struct span *whole, int partitions)
{
    TRY(check_count("count", whole->count));
    if (__builtin_mul_overflow(whole->count, partitions, &whole->count))
        return failure(MPI_ERR_COUNT, "partitions times count is more than memory can hold");
    return check_span("buf", whole);
}

MPI_Request partitioned_open(struct partitioned *side, const struct operation_kind *kind,
                             struct comm *comm, bool sending)
{
    uint64_t id = comm_pair_id(comm, side->rank, side->tag, sending) + CONTEXT_PARTITIONED;
    side->context = context_obtain(id, comm->context->roster, comm->rank);
    layout_hold(side->whole.layout);
    if (side->partitions > 0)
        side->partition_size =
            (size_t)(side->whole.count / side->partitions * side->whole.layout->size);
    side->operation = operation_create(kind, comm, side);
    return side->operation->handle;
}

int partitioned_cancel(struct operation *operation)
{
    return partitioned_blame(operation->state,
                             failure(MPI_ERR_REQUEST, "a partitioned request cannot be cancelled"));
}

int partitioned_release(struct operation *operation)
{
    struct partitioned *side = operation->state;
    context_release(side->context);
    layout_release(side->whole.layout);
    free(side->cause);
    free(side);
    return MPI_SUCCESS;
}

void partitioned_begin_round(struct partitioned *side, struct status status)
{
    request_start(&side->operation->request);
    side->unfinished = 1;
    side->status = status;
}

void partitioned_note(struct partitioned *side, int error)
{
    if (!error || side->status.error)
        return;
    side->status.error = error;
    free(side->cause);
    side->cause = xstrdup(failure_text());
}

void partitioned_finish_one(struct partitioned *side)
{
    if (--side->unfinished > 0)
        return;
    if (side->status.error)
        failure_describe("%s", side->cause);
    side->operation->request.status = side->status;
    request_finish(&side->operation->request, side->status.error);
}

void partitioned_follow(struct request *request, void (*done)(struct request *request))
{
    if (request->done)
        done(request);
    else
        request->on_done = done;
}

int partitioned_find(MPI_Request handle, const struct operation_kind *kind, const char *maker,
                     struct partitioned **side)
{
    struct operation *operation = NULL;
    if (handle != REQUEST_SENT)
        TRY(check_operation("request", handle, &operation));
    if (!operation || operation->kind != kind) {
        raise_blame(operation ? operation->comm : NULL);
        return failure(MPI_ERR_REQUEST, "request is not from %s", maker);
    }
    *side = operation->state;
    return MPI_SUCCESS;
}

int partitioned_blame(const struct partitioned *side, int error)
{
    if (error)
        raise_blame(side->operation->comm);
    return error;
}

int partitioned_check_index(const struct partitioned *side, const char *name, int partition)
{
    if (partition < 0 || partition >= side->partitions)
        return failure(MPI_ERR_ARG, "%s is %d, but the request has %d partitions", name, partition,
                       side->partitions);
    return MPI_SUCCESS;
}

bool partitioned_span(const struct partitioned *side, size_t offset, size_t size, struct span *span)
{
    struct layout *layout = side->whole.layout;
    size_t element = (size_t)layout->size;
    if (offset + size > (size_t)side->whole.count * element)
        return false;
    if (layout->dense) {
        *span =
            (struct span){displace(side->whole.base, layout->true_lower_bound + (int64_t)offset),
                          (int64_t)size, &layout_byte};
        return true;
    }
    *span = (struct span){displace(side->whole.base, (int64_t)(offset / element) * layout->extent),
                          (int64_t)(size / element), layout};
    return offset % element == 0 && size % element == 0;
}
