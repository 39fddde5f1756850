/* What the programs that test verbs share. */
#pragma once

#include "witness.h"

/* Both ranks call this, and one's bytes go to the other, which checks them. */
static inline void pass(void *data, size_t size, int from, int to, uint64_t key)
{
    if (rank_in(MPI_COMM_WORLD) == from) {
        stamp(data, size, key);
        MPI_Send(data, (int)size, MPI_BYTE, to, 0, MPI_COMM_WORLD);
    } else if (rank_in(MPI_COMM_WORLD) == to) {
        MPI_Recv(data, (int)size, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        REQUIRE(has_stamp(data, size, key));
    }
}
