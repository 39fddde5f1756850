/* Registrations of users' memory. One is kept for reuse only if it cannot go stale unnoticed: its
 * pages are watched (watch.h) or lasting (lasting.h), or the adapter pages them on demand. All that
 * are pinned stay within a budget.
 *
 * Unless said otherwise a region has relaxed ordering, so bytes land in it in any order, even after
 * those of a later request. Only a completion at this end says that they are there. */
#pragma once

#include "mpi/btl/verbs/adapter.h"

struct verbs_extent {
    uintptr_t start;
    uintptr_t end;
};

struct verbs_region {
    struct ibv_mr *mr;
    bool reused; /* it was last acquired from the cache */

    /* The rest is region.c's own. */
    bool watched;
    unsigned users;
    struct verbs_extent extent;
    void **tree; /* that finds it; NULL if it is not to be reused */
    struct verbs_stock *stock;
    struct list link; /* among its stock's idle regions */
};

/* How many bytes transfers may have pinned together. */
size_t verbs_region_budget(void);

/* The most bytes to register at a time, so that all the pieces of a transfer fit in the budget. */
size_t verbs_region_piece_max(void);

/* These return a region that covers the bytes, and that a peer can write if they are incoming, or
 * else read; or NULL. Each goes further than the one before: find looks in the cache, keep adds to
 * it, and acquire also registers what cannot be kept. */
typedef struct verbs_region *verbs_region_source(struct verbs_adapter *adapter, void *data,
                                                 size_t size, bool incoming);
verbs_region_source verbs_region_find, verbs_region_keep, verbs_region_acquire;

/* Registers exactly these bytes for every access that the adapter lets a peer make, in strict order
 * since no completion tells of them. Returns NULL if it cannot now. */
struct verbs_region *verbs_region_expose(struct verbs_adapter *adapter, void *data, size_t size);

/* Registers Skiff's own buffers, for which the budget keeps a share that transfers cannot take.
 * Returns NULL if it cannot now. */
struct verbs_region *verbs_region_for_buffers(struct verbs_adapter *adapter, void *data,
                                              size_t size);

/* NULL is allowed. */
void verbs_region_release(struct verbs_region *region);

/* Lets go of memory that the program has given up. */
void verbs_region_sweep(void);

/* Empties the cache. */
void verbs_region_forget_all(void);

/* Appends " cache=on", " cache=odp", or " cache=off cache_why=" and a word: what becomes of memory
 * from malloc. */
void verbs_region_describe(struct verbs_adapter *adapter, struct buffer *text);
