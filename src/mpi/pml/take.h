/* The short cut by which a receive takes its message straight from the channel. Private to pml/. */
#pragma once

#include "mpi/pml/flow.h"

/* As btl_take, and it repays the credit. With may_spin it goes on trying for a moment, where that
 * delays nothing else. */
static ALWAYS_INLINE long take(struct flow *flow, uint64_t id, uint64_t label, void *buffer,
                               size_t room, bool may_spin)
{
    long size = flow->take(flow->channel, id, label, buffer, room);
    int spins = unlikely(size == BTL_TAKE_EMPTY) && may_spin ? progress_spins_allowed() : 0;
    for (; spins && size == BTL_TAKE_EMPTY; spins--) {
        progress_relax();
        size = flow->take(flow->channel, id, label, buffer, room);
    }
    if (likely(size >= 0))
        flow_repay(flow, (size_t)size);
    return size;
}
