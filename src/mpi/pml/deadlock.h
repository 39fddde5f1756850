/* Whether a rank that has reached SKIFF_UNEXPECTED_MAX will wait for ever. Private to pml/.
 *
 * Time cannot tell, since the rank that it waits for may be computing. So it sends a QUERY to each
 * rank that could end its wait. A blocked rank passes the first query of a search on in the same
 * way, and sends a REPLY once all those have replied and if it is still in the same wait. Any other
 * rank stays silent. Replies follow whatever was in flight, so a full set proves a deadlock.
 *
 * Only a rank with one thread in MPI, which waits for one send, receive or probe, counts as
 * blocked. That includes MPI_Waitall and blocking collectives. */
#pragma once

#include "mpi/link/peer.h"

void deadlock_open(void);

/* Call it at intervals, with a sender whom the limit denies credit, or with NULL if there is none.
 * It ends the job if it proves a deadlock, and tells the user if it long cannot. */
void deadlock_check(const struct peer *denied);
