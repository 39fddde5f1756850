#include "mpi/datatype/op.h"

#include "base/alloc.h"

struct op *op_create(const struct op *description)
{
    struct op *op = xmemdup(description, sizeof *description);
    op->references = 1;
    return op;
}

struct op *op_hold(struct op *op)
{
    if (op->call)
        op->references++;
    return op;
}

void op_release(struct op *op)
{
    if (!op->call || --op->references > 0)
        return;
    if (op->destroy)
        op->destroy(op->state);
    free(op);
}

int reducer_init_slowly(struct reducer *reducer)
{
    const struct op *op = reducer->op;
    const char *type_name = reducer->type->name;
    if (op->call)
        return MPI_SUCCESS;
    if (!op->families)
        return failure(MPI_ERR_OP, "op is %s, which is only for one-sided communication", op->name);
    if (type_name)
        return failure(MPI_ERR_OP, "op is %s, which is not defined on %s", op->name, type_name);
    return failure(MPI_ERR_OP,
                   "op is %s, which is not defined on this derived datatype (use MPI_Op_create)",
                   op->name);
}

/* A user's function leaves its result in its right operand. */
void reducer_call(const struct reducer *reducer, const void *left, const void *right, void *out,
                  int64_t count)
{
    const struct layout *layout = &reducer->type->layout;
    size_t size = (size_t)(count * layout->size);
    if (out == left && out != right) {
        reducer->op->call(reducer->op, left, (void *)right, count, reducer->type);
        layout_copy(layout, right, layout, out, size);
        return;
    }
    if (out != right)
        layout_copy(layout, right, layout, out, size);
    reducer->op->call(reducer->op, left, out, count, reducer->type);
}
