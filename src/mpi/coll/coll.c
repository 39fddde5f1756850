/* The collectives on plain bytes that the library itself uses. */
#include "mpi/coll/coll.h"

#include "mpi/coll/collectives.h"
#include "mpi/coll/nbc.h"

static struct schedule *begin(struct schedule *blocking, struct coll *coll,
                              const struct request *request)
{
    if (request)
        return nbc_create(coll, FORM_IMMEDIATE);
    schedule_open(blocking, coll, FORM_BLOCKING, NULL);
    return blocking;
}

static int end(struct schedule *schedule, struct request *request)
{
    if (!request)
        return schedule_close(schedule);
    nbc_start(schedule->nbc, request);
    return MPI_SUCCESS;
}

/* sizes is NULL where every piece has the one size, or where the pieces are insignificant. */
static struct pieces pieces_of(struct schedule *schedule, const void *base, size_t size,
                               const size_t *sizes)
{
    if (!sizes)
        return pieces_like(span_of_bytes(base, size));
    int count = schedule->across ? schedule->across->size : schedule->teams->all.size;
    struct span *spans = schedule_allocate(schedule, (size_t)count * sizeof *spans);
    for (int i = 0; i < count; i++) {
        spans[i] = span_of_bytes(base, sizes[i]);
        base = displace(base, (int64_t)sizes[i]);
    }
    return (struct pieces){.listed = spans};
}

int coll_barrier(struct coll *coll, struct request *request)
{
    struct schedule blocking;
    struct schedule *schedule = begin(&blocking, coll, request);
    schedule_barrier(schedule);
    return end(schedule, request);
}

int coll_bcast(struct coll *coll, void *data, size_t size, int root, struct request *request)
{
    struct schedule blocking;
    struct schedule *schedule = begin(&blocking, coll, request);
    struct span span = span_of_bytes(data, size);
    schedule_bcast(schedule, &span, root);
    return end(schedule, request);
}

static int gather(struct coll *coll, const void *mine, size_t size, void *all, const size_t *sizes,
                  bool varied, int root, struct request *request)
{
    struct schedule blocking;
    struct schedule *schedule = begin(&blocking, coll, request);
    bool is_root = root == (coll->remote ? MPI_ROOT : coll->group->rank);
    struct span own = span_of_bytes(mine, size);
    struct pieces pieces = pieces_of(schedule, all, size, is_root ? sizes : NULL);
    schedule_gather(schedule, is_root && mine == MPI_IN_PLACE ? NULL : &own, &pieces, root, varied);
    return end(schedule, request);
}

int coll_gather(struct coll *coll, const void *mine, size_t size, void *all, int root,
                struct request *request)
{
    return gather(coll, mine, size, all, NULL, false, root, request);
}

int coll_gatherv(struct coll *coll, const void *mine, size_t size, void *all, const size_t *sizes,
                 int root, struct request *request)
{
    return gather(coll, mine, size, all, sizes, true, root, request);
}

int coll_allgather(struct coll *coll, const void *mine, size_t size, void *all,
                   struct request *request)
{
    return coll_allgatherv(coll, mine, size, all, NULL, request);
}

int coll_allgatherv(struct coll *coll, const void *mine, size_t size, void *all,
                    const size_t *sizes, struct request *request)
{
    struct schedule blocking;
    struct schedule *schedule = begin(&blocking, coll, request);
    struct span own = span_of_bytes(mine, size);
    struct pieces pieces = pieces_of(schedule, all, size, sizes);
    schedule_allgather(schedule, mine == MPI_IN_PLACE ? NULL : &own, &pieces);
    return end(schedule, request);
}

static int alltoall(struct coll *coll, const void *out, const size_t *out_sizes, void *in,
                    const size_t *in_sizes, size_t size, struct request *request)
{
    struct schedule blocking;
    struct schedule *schedule = begin(&blocking, coll, request);
    bool in_place = out == MPI_IN_PLACE;
    struct pieces outgoing = pieces_of(schedule, out, size, in_place ? NULL : out_sizes);
    struct pieces incoming = pieces_of(schedule, in, size, in_sizes);
    schedule_alltoall(schedule, in_place ? NULL : &outgoing, &incoming);
    return end(schedule, request);
}

int coll_alltoall(struct coll *coll, const void *out, size_t size, void *in,
                  struct request *request)
{
    return alltoall(coll, out, NULL, in, NULL, size, request);
}

int coll_alltoallv(struct coll *coll, const void *out, const size_t *out_sizes, void *in,
                   const size_t *in_sizes, struct request *request)
{
    return alltoall(coll, out, out_sizes, in, in_sizes, 0, request);
}

int coll_allreduce(struct coll *coll, const void *mine, void *result, int count, MPI_Datatype type,
                   MPI_Op op, struct request *request)
{
    struct reduction reduction = {
        .mine = mine == MPI_IN_PLACE ? result : mine,
        .result = result,
        .count = count,
    };
    int error = reducer_init(&reduction.reducer, op_predefined(op), datatype_predefined(type));
    if (error)
        return error;
    struct schedule blocking;
    struct schedule *schedule = begin(&blocking, coll, request);
    schedule_allreduce(schedule, &reduction);
    return end(schedule, request);
}
