/* Where a window's memory is. A rank's *site* is its part of the window, with the words that guard
 * it. The ranks on a host allocate theirs in one System V segment, and are then *neighbours*: each
 * reaches the others' sites with loads and stores. A rank keeps nothing about any other site. */
#pragma once

#include "mpi/coll/coll.h"
#include "mpi/osc/claim.h"

#include <pthread.h>
#include <stdalign.h>

enum {
    SITE_ALIGNMENT = 128 /* the longest cache line, or two that are fetched together */
};

/* What an origin must know of a site to check an access. */
struct dimensions {
    int64_t size;
    int64_t unit; /* of displacements */
};

struct site {
    struct dimensions dimensions;
    int64_t distance; /* from here to the memory, which is the same in every mapping */

    /* These four are update.c's. */
    atomic_bool plain_updates; /* the guard's holder is not using atomics */
    bool adapter_updates;      /* under the guard */
    alignas(SITE_ALIGNMENT) pthread_mutex_t guard;
    alignas(SITE_ALIGNMENT) atomic_int updating; /* the neighbour that its rank is updating, + 1 */

    alignas(SITE_ALIGNMENT) struct window_lock lock;
};

static inline char *site_base(const struct site *site)
{
    return displace(site, site->distance);
}

struct sites {
    struct site *all; /* the neighbours', in order of rank; or else only this rank's */
    int count;
    struct site *own;
    struct dimensions common; /* those of every rank; or the unit is 0, because they differ */

    /* The rest is sites.c's own. */
    int first;    /* the lowest neighbour, */
    unsigned run; /* and how many ranks from it on are neighbours too */
    struct ranges neighbours;
    void *segment; /* or NULL */
    void *memory;  /* from malloc, or NULL */
};

/* What one rank brings to a new window. */
struct site_plan {
    int flavor;
    void *base; /* unless it is to be allocated */
    struct dimensions dimensions;
    size_t alignment;
    bool contiguous; /* with the previous neighbour's, if all wish it */
};

/* It is collective, and fails on every rank or on none. This rank's site is ready before any other
 * rank returns. Either way, sites_destroy follows. */
int sites_create(struct sites *sites, struct coll *coll, const struct site_plan *plan);
void sites_destroy(struct sites *sites);

/* Returns NULL unless the rank is a neighbour. A rank is its own, except in a dynamic window. */
struct site *sites_find(struct sites *sites, int rank);

/* The same, but it misses neighbours whose ranks do not follow the first's with no gap. */
static inline bool sites_find_quickly(const struct sites *sites, int rank, struct site **site)
{
    unsigned index = (unsigned)rank - (unsigned)sites->first;
    if (unlikely(index >= sites->run))
        return false;
    *site = &sites->all[index];
    return true;
}
