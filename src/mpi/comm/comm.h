/* Communicators: a context for messages and a state for collectives, over one group or two. */
#pragma once

#include "base/map.h"
#include "mpi/coll/coll.h"
#include "mpi/comm/object.h"
#include "mpi/comm/topology.h"

struct comm {
    struct object object;
    struct context *context;
    int peer_count; /* ranks that messages can name: the remote group's, if there is one */
    int references; /* the handle's, and one for each request */
    int rank;
    int size;
    struct roster *group;
    struct roster *remote; /* NULL unless it is an intercommunicator */
    struct coll coll;

    MPI_Session session;       /* the one that it stems from, or NULL */
    bool follows_world;        /* it stems from MPI_COMM_WORLD, and nobody chose its handler */
    struct topology *topology; /* or NULL */
    struct object *owner;      /* the window or file whose own it is, which gets its errors */

    uint64_t children;
    struct map id_uses; /* for context_id.c */

    struct send_buffer *send_buffer; /* or NULL */
    void *connection;                /* dpm/'s; a new communicator's is NULL */
};

/* The calls up to dpm/, which defines this. Any may be NULL. */
struct comm_hooks {
    int (*initialized)(void); /* in MPI_Init, once MPI_COMM_WORLD and MPI_COMM_SELF exist */
    void (*closing)(void);    /* before the PML closes; communicators still exist */
    void (*errhandler_changed)(struct comm *comm);
    void (*freeing)(struct comm *comm); /* its handle is about to go */
};

extern const struct comm_hooks comm_hooks;

/* Makes a communicator, with a handle. It holds the rosters; remote is NULL for an
 * intracommunicator. The error handler and session are the parent's, which may be NULL. */
struct comm *comm_create(uint64_t id, struct roster *group, struct roster *remote,
                         const struct comm *parent);

/* Makes MPI_COMM_WORLD and MPI_COMM_SELF. */
void comm_create_predefined(void);

/* Deletes the attributes, then the handle. It fails, and the handle stays, if a callback does. */
int comm_free(struct comm *comm);

/* Takes away the handle, with no callbacks to the user. */
void comm_discard(struct comm *comm);

void comm_destroy(struct comm *comm);

static inline struct comm *comm_hold(struct comm *comm)
{
    comm->references++;
    return comm;
}

static inline void comm_release(struct comm *comm)
{
    if (unlikely(--comm->references == 0))
        comm_destroy(comm);
}

/* The handle of a communicator that may be NULL. */
static inline MPI_Comm comm_handle(const struct comm *comm)
{
    return comm ? comm->object.handle : MPI_COMM_NULL;
}

void comm_set_errhandler(struct comm *comm, struct errhandler *handler);

/* Keeps the hints that the standard defines for communicators. from may be NULL. */
void comm_set_hints(struct comm *comm, const struct info *from);

/* Fills an empty info with every hint, and with what carries each open link. */
void comm_describe(const struct comm *comm, struct info *info);
