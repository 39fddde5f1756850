/* What an MPI_Request names: a request of the PML's kind, and what the Wait and Test families need
 * to know about it. Operations are pooled, and each keeps its handle from one use to the next. */
#pragma once

#include "mpi/comm/comm.h"

struct operation;

/* Any of the functions may be NULL. */
struct operation_kind {
    /* Starts operation->request anew, for MPI_Start. A kind that has this is persistent. */
    int (*start)(struct operation *operation);

    /* Without this, MPI_Cancel is an error. */
    int (*cancel)(struct operation *operation);

    /* Comes before a thread blocks on this operation alone, to fail one that could never end. */
    void (*blocking)(struct operation *operation);

    /* Gives the result of a request that is done, and may amend its status. The default is
     * request_result. */
    int (*result)(struct operation *operation);

    /* Frees the state, once the request is done and the user has let go. It never runs while a
     * channel is being polled, but after operation_abandon of a pending request it may run on the
     * progress thread, so a kind that calls the program here is never abandoned so. Only a kind
     * that has its own result may fail here. */
    int (*release)(struct operation *operation);
};

/* A plain send or receive. */
extern const struct operation_kind operation_transfer;

struct operation {
    struct request request;
    const struct operation_kind *kind;
    struct comm *comm; /* held; its handler gets the errors. It may be NULL */
    void *state;
    MPI_Request handle;
    bool active; /* started, and not yet completed by the user */

    /* Another, which must be done too before this one is: the send of an MPI_Isendrecv. */
    struct operation *partner;

    struct waiter *waiter; /* of an MPI_Waitany or MPI_Waitsome, which has set request.on_done */
    struct operation *next_spare;
    struct task reaper;
};

/* Unless the kind is persistent the operation is active, and the caller must start its request. */
struct operation *operation_create(const struct operation_kind *kind, struct comm *comm,
                                   void *state);

/* The request that an active operation is waiting for, or NULL if it is done. */
static inline struct request *operation_pending(struct operation *operation)
{
    if (!operation->request.done)
        return &operation->request;
    struct operation *partner = operation->partner;
    return unlikely(partner) && !partner->request.done ? &partner->request : NULL;
}

/* The result of an operation that is done. */
int operation_result(struct operation *operation);

/* Releases an operation whose request is not under way. */
int operation_destroy(struct operation *operation);

/* Takes the handle away now, and destroys the operation when its request is done. */
int operation_abandon(struct operation *operation);

/* Starts a request and ends it at once, with this status. */
void request_finish_as(struct request *request, const struct status *status);

/* Fails unless the handle names an operation: MPI_REQUEST_NULL and REQUEST_SENT do not. */
int check_operation(const char *name, MPI_Request handle, struct operation **operation);

/* Frees the pool, and takes away the handles of requests that the user left. */
void operations_close(void);

static const struct status status_empty = {.source = MPI_ANY_SOURCE, .tag = MPI_ANY_TAG};
static const struct status status_from_nobody = {.source = MPI_PROC_NULL, .tag = MPI_ANY_TAG};
