/* What becomes of receives when their sources go. Private to pml/. */
#pragma once

#include "mpi/pml/lane.h"

/* Describes why a receive or probe can never be matched and returns the class, or else returns
 * MPI_SUCCESS. Unless someone is blocked on it, sources that left in good order do not count. */
int departure_check(struct context *context, int source, bool blocked);

/* The same for one that is being posted, which also has its sources watched. */
int departure_expect(struct context *context, int source);

/* These fail the receives that name a peer that has gone, and those from any source. */
void departure_fail_receives(struct flow *flow);
void departure_hear_death(struct peer *peer);
