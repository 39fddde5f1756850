/* The ranks of this job that share the segment: who has attached to it, and who has left. */
#pragma once

#include "mpi/btl/btl.h"

/* Is told, from inside the engine, of a neighbour that has no channel and should be met: it has
 * signalled, or it was awaited and is no longer unknown. */
typedef void neighbours_callback(uint32_t rank);

/* Takes the segment's descriptor, and attaches if it can. */
void neighbours_attach(int file, neighbours_callback *stirred);

enum meeting_way {
    MEET_BY_HANDSHAKE,
    MEET_IN_SEGMENT,
    MEET_LATER, /* it has not called MPI_Init, and may turn out to be of the first release */
};

/* Says how to meet another rank of this job. After MEET_LATER the callback will be told. */
enum meeting_way neighbours_find(uint32_t rank);

/* After MEET_IN_SEGMENT, makes the channel. It breaks when the rank is seen to have exited. */
struct channel *neighbours_meet(uint32_t rank);
