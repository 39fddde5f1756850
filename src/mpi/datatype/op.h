/* Reduction operators. */
#pragma once

#include "mpi/datatype/datatype.h"

/* Sets out[i] to left[i] op right[i]. out may be left or right, but overlaps neither otherwise. */
typedef void op_kernel(const void *left, const void *right, void *out, size_t count);

struct op {
    MPI_Op handle;
    int references;
    bool commutative;

    /* A predefined operator. */
    const char *name;
    unsigned families;
    op_kernel *const *kernels; /* by scalar */

    /* A user's: call sets inout[i] to in[i] op inout[i], by calling function as its ABI wants. */
    void (*call)(const struct op *op, const void *in, void *inout, int64_t count,
                 struct datatype *type);
    void (*function)(void);
    void *state;                  /* for call */
    void (*destroy)(void *state); /* or NULL. It must not call MPI */
};

enum {
    OP_FIRST_HANDLE = 0x20,
    OP_HANDLES = 0x20,
};

extern struct op *const op_table[OP_HANDLES];

/* The operator that a predefined handle names; NULL for any other, and for MPI_OP_NULL. */
static inline struct op *op_predefined(MPI_Op handle)
{
    uintptr_t index = (uintptr_t)handle - OP_FIRST_HANDLE;
    return likely(index < OP_HANDLES) ? op_table[index] : NULL;
}

/* Copies a description of a user's operator, and gives the caller one reference. */
struct op *op_create(const struct op *description);
struct op *op_hold(struct op *op);
void op_release(struct op *op);

/* An operator, and a type to which it applies. It holds neither. */
struct reducer {
    struct op *op;
    struct datatype *type;
    op_kernel *kernel; /* NULL for a user's operator */
};

SLOW_PATH int reducer_init_slowly(struct reducer *reducer);

/* Fails with MPI_ERR_OP if the operator is not defined on the type. */
static inline int reducer_init(struct reducer *reducer, struct op *op, struct datatype *type)
{
    *reducer = (struct reducer){.op = op, .type = type};
    if (likely(op->families & type->family))
        reducer->kernel = op->kernels[type->scalar];
    return likely(reducer->kernel) ? MPI_SUCCESS : reducer_init_slowly(reducer);
}

void reducer_call(const struct reducer *reducer, const void *left, const void *right, void *out,
                  int64_t count);

/* As op_kernel, for any operator. If out is left, right may be overwritten. */
static inline void reducer_apply(const struct reducer *reducer, const void *left, const void *right,
                                 void *out, int64_t count)
{
    if (likely(reducer->kernel))
        reducer->kernel(left, right, out, (size_t)count);
    else
        reducer_call(reducer, left, right, out, count);
}
