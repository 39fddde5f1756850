/* Checks of datatypes, operators and data, in the manner of call/check.h. */
#pragma once

#include "mpi/call/check.h"
#include "mpi/datatype/op.h"

/* For a handle that is not predefined. Each returns NULL, having described why, if it is bad. */
OUT_OF_LINE struct datatype *find_derived(const char *name, MPI_Datatype handle);
OUT_OF_LINE struct op *find_user_op(const char *name, MPI_Op handle);

static inline int check_datatype(const char *name, MPI_Datatype handle, struct datatype **type)
{
    *type = datatype_predefined(handle);
    if (unlikely(!*type))
        *type = find_derived(name, handle);
    return likely(*type) ? MPI_SUCCESS : MPI_ERR_TYPE;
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
        *op = find_user_op(name, handle);
    return likely(*op) ? MPI_SUCCESS : MPI_ERR_OP;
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
