/* Which adapters are nearest to this process, by the firmware's distances between NUMA nodes. */
#pragma once

#include "mpi/btl/verbs/address.h"

/* An address is near unless one that is as fast is nearer to a CPU on which the process may run. */
void verbs_mark_near(struct verbs_address *addresses, size_t count);
