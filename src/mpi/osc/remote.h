/* How an access reaches a target that is no neighbour: by RDMA, by a message if it is one long
 * run, or else as records in batches. Updates never go by message, and so keep their order. */
#pragma once

#include "mpi/osc/target.h"

/* Starts the access. The dimensions are the target's, or have a unit of 0 if they are not known:
 * only the target then checks the reach. The tally may be NULL. */
int access_remotely(const struct access *access, struct target *target,
                    struct dimensions dimensions, struct tally *tally);
