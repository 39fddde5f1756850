/* Windows: a rank's memory, its side as a target and as an origin, and the epochs that it is in. */
#pragma once

#include "mpi/osc/service.h"
#include "mpi/osc/target.h"

/* How MPI_Win_lock, MPI_Win_lock_all or MPI_Win_start has opened targets. */
enum opening {
    OPENING_NONE,
    OPENING_LOCKED,
    OPENING_UNCHECKED, /* MPI_MODE_NOCHECK, so no lock was taken */
    OPENING_STARTED,
};

/* The ranks of a post or a start. */
struct partners {
    struct target **targets; /* NULL outside the epoch */
    int count;
};

struct epochs {
    /* An access to this rank, or to any if it is MPI_ANY_SOURCE, needs no closer look. */
    int known_open;

    bool fenced;     /* the last fence may have begun an epoch, */
    bool fence_used; /* and an access shows that it did */
    enum opening all;
    struct map openings; /* by rank */
    struct partners access;
    struct partners exposure;
};

/* What has been done to neighbours since the last flush. */
enum {
    UNFENCED_PLAIN = 1 << 0,
    UNFENCED_ATOMIC = 1 << 1,
};

struct win {
    struct object object;
    struct comm *comm; /* its own */
    struct sites sites;
    struct epochs epochs;
    unsigned unfenced;
    struct targets targets;
    struct service service;
    int flavor;

    /* What the predefined attributes point to, in the user's ABI. */
    struct {
        MPI_Aint size;
        int unit;
        int flavor;
        int model;
    } told;
};

/* These two are collective. If the second fails, the window stays: others may still use it. */
int win_create(struct comm *comm, const struct site_plan *plan, struct win **made);
int win_free(struct win *win);

/* Frees the windows that the program has left. Each is served until all its ranks have come here,
 * as it would be by an MPI whose MPI_Finalize is a barrier. */
void windows_close(void);
