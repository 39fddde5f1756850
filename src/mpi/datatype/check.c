#include "mpi/datatype/check.h"

#include "mpi/call/hold.h"

static void release_datatype(void *type)
{
    datatype_release(type);
}

static void release_op(void *op)
{
    op_release(op);
}

struct datatype *find_derived(const char *name, MPI_Datatype handle)
{
    struct datatype *type = handle_find(HANDLE_DATATYPE, handle);
    if (!type)
        describe_bad_handle(name, HANDLE_DATATYPE, handle);
    else if (lock_multiple)
        hold_for_call(HANDLE_DATATYPE, handle, datatype_hold(type), release_datatype);
    return type;
}

struct op *find_user_op(const char *name, MPI_Op handle)
{
    struct op *op = handle_find(HANDLE_OP, handle);
    if (!op)
        describe_bad_handle(name, HANDLE_OP, handle);
    else if (lock_multiple)
        hold_for_call(HANDLE_OP, handle, op_hold(op), release_op);
    return op;
}
