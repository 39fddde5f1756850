/* Registrations of users' memory. One is kept for reuse only if it cannot go stale unnoticed, and
 * all together stay within a budget. */
#pragma once

#include "mpi/btl/verbs/adapter.h"

struct verbs_region {
    struct ibv_mr *mr;
    bool reused; /* it was last acquired from the cache */

    struct list link; /* in the cache, unless it is not to be reused */
    uintptr_t start;
    uintptr_t end;
    unsigned users;
    bool watched; /* otherwise it is cached as lasting memory, or not at all */
};

/* The most bytes to register at a time, so that all the pieces of a transfer fit in the budget. */
size_t verbs_region_piece_max(void);

/* Returns a region that covers the bytes, and that a peer can write if they are incoming. Returns
 * NULL if they cannot be registered now. */
struct verbs_region *verbs_region_acquire(struct verbs_adapter *adapter, void *data, size_t size,
                                          bool incoming);

/* Registers exactly these bytes for every access that the adapter lets a peer make. Returns NULL if
 * it cannot now. */
struct verbs_region *verbs_region_expose(struct verbs_adapter *adapter, void *data, size_t size);

/* Registers send buffers, for which the budget keeps a share that transfers cannot take. Returns
 * NULL if it cannot now. */
struct verbs_region *verbs_region_for_buffers(struct verbs_adapter *adapter, void *data,
                                              size_t size);

/* NULL is allowed. */
void verbs_region_release(struct verbs_region *region);

/* Lets go of memory that the program has given up. */
void verbs_region_sweep(void);

/* Empties the cache. */
void verbs_region_forget_all(void);
