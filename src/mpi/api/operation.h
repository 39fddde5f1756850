/* What an MPI_Request names: a request of the PML's kind, and what the Wait and Test families need
 * to know about it. Operations are pooled, and each keeps its handle from one use to the next. */
#pragma once

#include "mpi/comm/comm.h"

/* The request of a send that is already over. It has no operation. */
#define REQUEST_SENT ((MPI_Request)handle_from_int(HANDLE_SENT))

/* The three functions that one collective's body serves. */
enum form {
    FORM_BLOCKING,
    FORM_IMMEDIATE,
    FORM_PERSISTENT,
};

struct operation;

/* Any of the functions may be NULL. */
struct operation_kind {
    /* Starts operation->request anew, for MPI_Start. A kind that has this is persistent. */
    int (*start)(struct operation *operation);

    /* Without this, MPI_Cancel is an error. */
    int (*cancel)(struct operation *operation);

    /* Gives the result of a request that is done, and may amend its status. The default is
     * request_result. */
    int (*result)(struct operation *operation);

    /* Frees the state, once the request is done and the user has let go. It never runs while a
     * channel is being polled. */
    int (*release)(struct operation *operation);
};

struct operation {
    struct request request;
    const struct operation_kind *kind;
    struct comm *comm; /* held; its handler gets the errors. It may be NULL */
    void *state;
    MPI_Request handle;
    bool active; /* started, and not yet completed by the user */

    struct operation *next_spare;
    struct task reaper;
};

/* Unless the kind is persistent the operation is active, and the caller must start its request. */
struct operation *operation_create(const struct operation_kind *kind, struct comm *comm,
                                   void *state);

/* Releases an operation whose request is not under way. */
int operation_destroy(struct operation *operation);

/* Takes the handle away now, and destroys the operation when its request is done. */
int operation_abandon(struct operation *operation);

/* Returns a request that is complete, with this status. */
MPI_Request operation_completed(const struct status *status);

/* Fails unless the handle names an operation: MPI_REQUEST_NULL and REQUEST_SENT do not. */
int check_operation(const char *name, MPI_Request handle, struct operation **operation);

/* Frees the pool, and all that the user left, once the PML has closed. */
void operations_close(void);

extern const struct status status_empty;
