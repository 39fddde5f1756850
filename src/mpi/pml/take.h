/* The short cut by which a receive takes its message straight from the channel. Private to pml/. */
#pragma once

#include "mpi/pml/flow.h"

/* Goes on trying for a moment, where that delays nothing else. */
static inline long take_soon(struct flow *flow, uint64_t id, uint64_t label, void *buffer,
                             size_t room)
{
    long size = BTL_TAKE_EMPTY;
    for (int spins = progress_spins_allowed(); spins && size == BTL_TAKE_EMPTY; spins--) {
        progress_relax();
        size = flow->take(flow->channel, id, label, buffer, room);
    }
    return size;
}
