/* Accumulates and their kin, atomic for each element among all who reach a site: its neighbours,
 * its own rank on behalf of other origins, and an adapter whose atomics are global.
 *
 * An aligned element of up to 8 bytes takes a processor atomic. Any other is updated under the
 * site's guard. So is a long run, with vector instructions, once no neighbour is in mid-atomic. */
#pragma once

#include "mpi/datatype/op.h"
#include "mpi/osc/sites.h"

enum update_action {
    UPDATE_REDUCE,
    UPDATE_ADD, /* integers */
    UPDATE_REPLACE,
    UPDATE_READ, /* it has no operand */
    UPDATE_SWAP, /* of one element. The operand is the new value, and then the one to compare */
};

struct update {
    struct datatype *element; /* predefined */
    MPI_Op op;                /* MPI_OP_NULL for a compare-and-swap */
    enum update_action action;
    op_kernel *kernel;
};

enum {
    ELEMENT_SIZE_MAX = 32
};

/* Fails unless the operator is a predefined one, and defined on the element. */
int update_init(struct update *update, MPI_Op op, struct datatype *element);

/* Updates size bytes' worth of elements that follow each other in the site. The operand and the
 * old values are packed; old may be NULL. */
void update_apply(const struct update *update, const struct sites *sites, struct site *site,
                  char *target, const char *operand, char *old, size_t size);

/* Says that an adapter's atomics may reach the site from now on, which nothing can hold off. */
void update_admit_adapter(struct site *site);
