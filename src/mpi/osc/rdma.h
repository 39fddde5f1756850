/* Accesses that an adapter does, with no part played by the target's processor. A target gives its
 * key when it is first asked, and until the key has come, frames stand in. */
#pragma once

#include "mpi/osc/target.h"

/* Whether rdma_start can do the access. It asks for the key if only that is lacking. */
bool rdma_suits(struct target *target, const struct access *access);

/* The offset is the checked displacement, in bytes. The tally may be NULL. */
int rdma_start(struct target *target, const struct access *access, int64_t offset,
               struct tally *tally);

/* Waits for the adapter's atomics, which a later update must not overtake. */
void rdma_await_atomics(struct target *target);
