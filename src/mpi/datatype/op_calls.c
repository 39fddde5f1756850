/* The calls that make, describe and free operators. */
#include "gen/bodies.h"
#include "mpi/datatype/check.h"

#include <limits.h>

/* An operator from MPI_Op_create takes its count as an int, so it gets more in several calls. */
static void call_with_int(const struct op *op, const void *in, void *inout, int64_t count,
                          struct datatype *type)
{
    for (int64_t done = 0; done < count; done += INT_MAX) {
        int64_t offset = done * type->layout.extent;
        face_call_op(op->function, false, displace(in, offset), displace(inout, offset),
                     count - done < INT_MAX ? count - done : INT_MAX, type->handle);
    }
}

static void call_with_count(const struct op *op, const void *in, void *inout, int64_t count,
                            struct datatype *type)
{
    face_call_op(op->function, true, in, inout, count, type->handle);
}

static int create_op(const struct op *description, MPI_Op *handle)
{
    if (!description->function)
        return failure(MPI_ERR_ARG, "user_fn is NULL");
    struct op *op = op_create(description);
    *handle = op->handle = handle_add(HANDLE_OP, op);
    return MPI_SUCCESS;
}

int api_op_create(MPI_User_function *user_fn, int commute, MPI_Op *op)
{
    return create_op(&(struct op){.commutative = commute,
                                  .call = call_with_int,
                                  .function = (user_function *)user_fn},
                     op);
}

int api_op_create_c(MPI_User_function_c *user_fn, int commute, MPI_Op *op)
{
    return create_op(&(struct op){.commutative = commute,
                                  .call = call_with_count,
                                  .function = (user_function *)user_fn},
                     op);
}

int api_op_free(struct op *op)
{
    if (op->name)
        return failure(MPI_ERR_OP, "op is %s, which is predefined and cannot be freed", op->name);
    handle_remove(op->handle);
    op_release(op);
    return MPI_SUCCESS;
}

int api_op_commutative(struct op *op, int *commute)
{
    *commute = op->commutative;
    return MPI_SUCCESS;
}
