/* The lock of MPI_Win_lock. It lies beside the memory that it guards. A neighbour takes it for
 * itself, and the owner takes it for any other origin, so all wait in one line.
 *
 * Nothing rings when it is released. Whoever has a claim polls, each millisecond once asleep. */
#pragma once

#include "base/list.h"
#include "mpi/link/roster.h"

#include <stdatomic.h>

/* It starts zeroed. */
struct window_lock {
    atomic_int holders; /* how many share it; or ~rank, if that one holds it exclusively */
    atomic_uint issued; /* tickets */
    atomic_uint served;
};

/* Takes the lock if that needs no waiting, and passes nobody who waits. */
bool window_lock_try(struct window_lock *lock, int rank, bool exclusive);

/* Lets go of it, in whichever way it is held. No later access passes those made under it. */
void window_lock_release(struct window_lock *lock);

/* A place in the line. */
struct claim {
    struct window_lock *lock;
    int rank; /* for which it is made */
    bool exclusive;
    struct roster *members; /* of the window */

    /* Called from a poll. It fails if the holder has gone. Nothing says who shares a lock, so it
     * also fails if that keeps the line still for a second, and any member has gone. */
    void (*done)(struct claim *claim, int error);

    /* The rest is claim.c's own. */
    struct list link;
    unsigned ticket;
    unsigned served_seen;
    uint64_t moved_at;
};

void claim_start(struct claim *claim);

/* Fails every claim on a lock that is about to be freed. */
void claims_end(const struct window_lock *lock);

/* Takes the lock for this process, waiting if need be. */
int window_lock_take(struct window_lock *lock, bool exclusive, struct roster *members);
