/* Argument checks, for the generated entry points and for bodies. Each takes the argument's name,
 * and returns MPI_SUCCESS or the standard's class, having described the failure. Those that are
 * inline return a constant, so that a failure does not rejoin the fast path. */
#pragma once

#include "mpi/comm/comm.h"
#include "mpi/comm/group.h"

/* Returns from the calling function if the call fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        int try_error = (call);                                                                    \
        if (unlikely(try_error != MPI_SUCCESS))                                                    \
            return try_error;                                                                      \
    } while (0)

/* An array of counts or displacements, which are 64 bits wide in a large-count form. */
struct numbers {
    const void *values; /* as the user gave it, so perhaps NULL */
    bool wide;
};

static inline int64_t numbers_at(struct numbers numbers, int64_t index)
{
    if (numbers.wide)
        return ((const int64_t *)numbers.values)[index];
    return ((const int *)numbers.values)[index];
}

struct session;

SLOW_PATH void describe_bad_handle(const char *name, enum handle_kind kind, const void *handle);
SLOW_PATH void describe_bad_rank(const char *name, int rank, const struct comm *comm);

static inline int check_pointer(const char *name, const void *pointer)
{
    return likely(pointer) ? MPI_SUCCESS : failure(MPI_ERR_ARG, "%s is NULL", name);
}

/* An array may be NULL if it is empty. */
static inline int check_array(const char *name, const void *array, int64_t length)
{
    return length > 0 ? check_pointer(name, array) : MPI_SUCCESS;
}

static inline int check_not_negative(const char *name, int64_t value, int class)
{
    if (unlikely(value < 0))
        return failure(class, "%s is %lld, and must not be negative", name, (long long)value);
    return MPI_SUCCESS;
}

static inline int check_count(const char *name, int64_t count)
{
    return check_not_negative(name, count, MPI_ERR_COUNT);
}

static inline int check_natural(const char *name, int64_t value)
{
    return check_not_negative(name, value, MPI_ERR_ARG);
}

static inline int check_tag(const char *name, int tag)
{
    return check_not_negative(name, tag, MPI_ERR_TAG);
}

static inline int check_any_tag(const char *name, int tag)
{
    return tag == MPI_ANY_TAG ? MPI_SUCCESS : check_tag(name, tag);
}

static inline int check_peer(const char *name, int rank, const struct comm *comm)
{
    if (likely((unsigned)rank < (unsigned)comm->peer_count))
        return MPI_SUCCESS;
    describe_bad_rank(name, rank, comm);
    return MPI_ERR_RANK;
}

static inline int check_destination(const char *name, int rank, const struct comm *comm)
{
    return unlikely(rank == MPI_PROC_NULL) ? MPI_SUCCESS : check_peer(name, rank, comm);
}

static inline int check_source(const char *name, int rank, const struct comm *comm)
{
    return rank == MPI_ANY_SOURCE ? MPI_SUCCESS : check_destination(name, rank, comm);
}

static inline int check_root(const char *name, int root, const struct comm *comm)
{
    if (unlikely(root < 0) && comm->remote && (root == MPI_ROOT || root == MPI_PROC_NULL))
        return MPI_SUCCESS;
    return check_peer(name, root, comm) ? MPI_ERR_ROOT : MPI_SUCCESS;
}

static inline int check_comm(const char *name, MPI_Comm handle, struct comm **comm)
{
    if (unlikely(!handle_is(HANDLE_COMM, handle))) {
        describe_bad_handle(name, HANDLE_COMM, handle);
        return MPI_ERR_COMM;
    }
    *comm = handle_slot(handle)->object;
    return MPI_SUCCESS;
}

static inline int check_datatype(const char *name, MPI_Datatype handle, struct datatype **type)
{
    *type = datatype_predefined(handle);
    if (likely(*type))
        return MPI_SUCCESS;
    *type = handle_find(HANDLE_DATATYPE, handle);
    if (likely(*type))
        return MPI_SUCCESS;
    describe_bad_handle(name, HANDLE_DATATYPE, handle);
    return MPI_ERR_TYPE;
}

static inline int check_committed(const char *name, MPI_Datatype handle, struct datatype **type)
{
    *type = datatype_predefined(handle);
    if (likely(*type))
        return MPI_SUCCESS;
    TRY(check_datatype(name, handle, type));
    if (unlikely(!(*type)->committed))
        return failure(MPI_ERR_TYPE, "%s has not been through MPI_Type_commit", name);
    return MPI_SUCCESS;
}

/* The type of a message. An empty one needs none, as in MPICH. */
static inline int check_data_type(const char *name, MPI_Datatype handle, int64_t count,
                                  struct datatype **type)
{
    if (unlikely(handle == MPI_DATATYPE_NULL) && count == 0)
        handle = MPI_BYTE;
    return check_committed(name, handle, type);
}

static inline int check_op(const char *name, MPI_Op handle, struct op **op)
{
    *op = op_predefined(handle);
    if (unlikely(!*op))
        *op = handle_find(HANDLE_OP, handle);
    if (likely(*op))
        return MPI_SUCCESS;
    describe_bad_handle(name, HANDLE_OP, handle);
    return MPI_ERR_OP;
}

/* Refuses a count whose bytes overflow, MPI_IN_PLACE, and NULL unless it serves as MPI_BOTTOM. The
 * count is not negative. */
static inline int check_span(const char *name, const struct span *span)
{
    int64_t size;
    if (unlikely(__builtin_mul_overflow(span->count, span->layout->size, &size)))
        return failure(MPI_ERR_COUNT, "the count of %s, %lld, is more than memory can hold", name,
                       (long long)span->count);
    if (likely((uintptr_t)span->base > (uintptr_t)MPI_IN_PLACE) || size == 0)
        return MPI_SUCCESS;
    if (span->base == MPI_IN_PLACE)
        return failure(MPI_ERR_BUFFER, "%s cannot be MPI_IN_PLACE here", name);
    if (span->layout->true_lower_bound <= 0)
        return failure(MPI_ERR_BUFFER, "%s is NULL", name);
    return MPI_SUCCESS;
}

int check_intracomm(const char *name, MPI_Comm handle, struct comm **comm);
int check_intercomm(const char *name, MPI_Comm handle, struct comm **comm);
int check_group(const char *name, MPI_Group handle, struct group **group);
int check_errhandler(const char *name, MPI_Errhandler handle, struct errhandler **handler);
int check_session(const char *name, MPI_Session handle, struct session **session);
int check_info(const char *name, MPI_Info handle, struct info **info);

/* As check_info, but MPI_INFO_NULL gives NULL. */
int check_hints(const char *name, MPI_Info handle, struct info **info);

/* Fails unless the handler can serve that kind of object. */
int check_errhandler_serves(const char *name, const struct errhandler *handler,
                            enum handle_kind kind);

/* Fails unless MPI_Init or a session is in force. A valid communicator implies it. */
int check_initialized(void);

/* Fails unless the communicator has a topology of this kind. */
int check_topology(const struct comm *comm, int kind);
