/* The collectives that reduce. */
#include "mpi/collective/collective.h"

static ALWAYS_INLINE int check_elements(const char *name, const void *buffer, int64_t count,
                                        const struct reducer *reducer)
{
    return check_span(name, &(struct span){(void *)buffer, count, &reducer->type->layout});
}

int api_reduce_local(const void *inbuf, void *inoutbuf, int64_t count, struct datatype *datatype,
                     struct op *op)
{
    struct reducer reducer;
    TRY(reducer_init(&reducer, op, datatype));
    TRY(check_elements("inbuf", inbuf, count, &reducer));
    TRY(check_elements("inoutbuf", inoutbuf, count, &reducer));
    if (inbuf == inoutbuf && inbuf != MPI_BOTTOM && count > 0)
        return failure(MPI_ERR_BUFFER, "inbuf and inoutbuf are the same");
    if (count > 0)
        reducer_apply(&reducer, inbuf, inoutbuf, inoutbuf, count);
    return MPI_SUCCESS;
}

/* Completes a reduction that has its buffers and count as the user gave them. The rank gives so
 * many elements, and gets so many; in place it gives them from recvbuf. */
static ALWAYS_INLINE int check_reduction(struct reduction *reduction, MPI_Datatype datatype,
                                         struct op *op, int64_t given, int64_t got,
                                         bool may_be_in_place)
{
    struct datatype *type = NULL;
    TRY(check_count("count", reduction->count));
    TRY(check_committed("datatype", datatype, &type));
    TRY(reducer_init(&reduction->reducer, op, type));
    if (reduction->mine == MPI_IN_PLACE && may_be_in_place) {
        reduction->mine = reduction->result;
        return check_elements("recvbuf", reduction->result, given, &reduction->reducer);
    }
    TRY(check_elements("sendbuf", reduction->mine, given, &reduction->reducer));
    TRY(check_elements("recvbuf", reduction->result, got, &reduction->reducer));
    return check_distinct(reduction->mine, reduction->result, given > 0 ? got : 0);
}

int api_reduce(const void *sendbuf, void *recvbuf, int64_t count, MPI_Datatype datatype,
               struct op *op, int root, struct comm *comm, enum form form, MPI_Request *request)
{
    struct reduction reduction = {.mine = sendbuf, .result = recvbuf, .count = count};
    if (root != MPI_PROC_NULL)
        TRY(check_reduction(&reduction, datatype, op, root == MPI_ROOT ? 0 : count,
                            is_root(root, comm) ? count : 0, !comm->remote && root == comm->rank));
    struct schedule blocking;
    struct schedule *schedule = collective_begin(&blocking, comm, form);
    schedule_reduce(schedule, &reduction, root);
    return collective_end(schedule, comm, form, request);
}

int api_allreduce(const void *sendbuf, void *recvbuf, int64_t count, MPI_Datatype datatype,
                  struct op *op, struct comm *comm, enum form form, MPI_Request *request)
{
    struct reduction reduction = {.mine = sendbuf, .result = recvbuf, .count = count};
    TRY(check_reduction(&reduction, datatype, op, count, count, !comm->remote));
    struct schedule blocking;
    struct schedule *schedule = collective_begin(&blocking, comm, form);
    schedule_allreduce(schedule, &reduction);
    return collective_end(schedule, comm, form, request);
}

static int scan(struct reduction *reduction, MPI_Datatype datatype, struct op *op, bool exclusive,
                struct comm *comm, enum form form, MPI_Request *request)
{
    /* Rank 0 gets nothing from an exclusive scan, but must refuse what the others refuse. */
    TRY(check_distinct(reduction->mine, reduction->result, reduction->count));
    int64_t got = exclusive && comm->rank == 0 ? 0 : reduction->count;
    TRY(check_reduction(reduction, datatype, op, reduction->count, got, true));
    struct schedule blocking;
    struct schedule *schedule = collective_begin(&blocking, comm, form);
    schedule_scan(schedule, reduction, exclusive);
    return collective_end(schedule, comm, form, request);
}

int api_scan(const void *sendbuf, void *recvbuf, int64_t count, MPI_Datatype datatype,
             struct op *op, struct comm *comm, enum form form, MPI_Request *request)
{
    struct reduction reduction = {.mine = sendbuf, .result = recvbuf, .count = count};
    return scan(&reduction, datatype, op, false, comm, form, request);
}

int api_exscan(const void *sendbuf, void *recvbuf, int64_t count, MPI_Datatype datatype,
               struct op *op, struct comm *comm, enum form form, MPI_Request *request)
{
    struct reduction reduction = {.mine = sendbuf, .result = recvbuf, .count = count};
    return scan(&reduction, datatype, op, true, comm, form, request);
}

int api_reduce_scatter(const void *sendbuf, void *recvbuf, struct numbers recvcounts,
                       MPI_Datatype datatype, struct op *op, struct comm *comm, enum form form,
                       MPI_Request *request)
{
    struct reduction reduction = {.mine = sendbuf, .result = recvbuf};
    TRY(check_pointer("recvcounts", recvcounts.values));
    for (int rank = 0; rank < comm->size; rank++) {
        TRY(check_count("recvcounts", numbers_at(recvcounts, rank)));
        if (__builtin_add_overflow(reduction.count, numbers_at(recvcounts, rank), &reduction.count))
            return failure(MPI_ERR_COUNT, "recvcounts add up to more than memory can hold");
    }
    TRY(check_reduction(&reduction, datatype, op, reduction.count,
                        numbers_at(recvcounts, comm->rank), !comm->remote));

    struct schedule blocking;
    struct schedule *schedule = collective_begin(&blocking, comm, form);
    int64_t *starts = schedule_starts(schedule, comm->size);
    for (int rank = 0; rank < comm->size; rank++)
        starts[rank + 1] = starts[rank] + numbers_at(recvcounts, rank);
    schedule_reduce_scatter(schedule, &reduction, starts);
    return collective_end(schedule, comm, form, request);
}

int api_reduce_scatter_block(const void *sendbuf, void *recvbuf, int64_t recvcount,
                             MPI_Datatype datatype, struct op *op, struct comm *comm,
                             enum form form, MPI_Request *request)
{
    struct reduction reduction = {.mine = sendbuf, .result = recvbuf};
    TRY(check_count("recvcount", recvcount));
    if (__builtin_mul_overflow(recvcount, comm->size, &reduction.count))
        return failure(MPI_ERR_COUNT, "recvcount for every rank is more than memory can hold");
    TRY(check_reduction(&reduction, datatype, op, reduction.count, recvcount, !comm->remote));
    struct schedule blocking;
    struct schedule *schedule = collective_begin(&blocking, comm, form);
    schedule_reduce_scatter(schedule, &reduction, NULL);
    return collective_end(schedule, comm, form, request);
}
