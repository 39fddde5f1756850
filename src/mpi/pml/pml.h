/* Point-to-point messaging: MPI's rules of matching and order, over any BTL.
 *
 * Arguments are already checked, and no rank is MPI_PROC_NULL. Tags are 0 to INT_MAX. A receive
 * or probe may name MPI_ANY_SOURCE and MPI_ANY_TAG. An operation that involves a process that has
 * gone fails with MPI_ERR_PROC_ABORTED; none waits for it for ever. The exception is a small
 * standard send to one that left in good order, which is dropped. */
#pragma once

#include "mpi/pml/request.h"
#include "mpi/progress/progress.h"
#include "mpi/rte/failure.h"

/* Open the run-time environment, the links and the PML; and close them, once every send has been
 * delivered or its peer has gone. The pair may be repeated, but not nested. */
int pml_open(void);
void pml_close(void);

/* Waits until the context's operations are done, and its messages would survive an exit. */
void pml_flush(struct context *context);

/* Closes or reopens the short cuts, after profiler_is_on has changed. */
void pml_heed_profiler(void);

enum send_mode {
    SEND_STANDARD,
    SEND_SYNCHRONOUS,
};

/* These two start an operation, whose errors appear in the request. It may be done on return. */
void pml_isend(struct context *context, const struct span *span, int destination, int tag,
               enum send_mode mode, struct request *request);
void pml_irecv(struct context *context, const struct span *span, int source, int tag,
               struct request *request);

/* Sends a small message at once if its channel has room, with no request. Otherwise it
 * returns false, and the caller must go on to pml_isend or pml_send, which also try this first. */
bool pml_try_send(struct context *context, const struct span *span, int destination, int tag);

int pml_send(struct context *context, const struct span *span, int destination, int tag,
             enum send_mode mode);
int pml_recv(struct context *context, const struct span *span, int source, int tag,
             struct status *status);

/* Ends a send or a receive that has not matched, with status.cancelled set: at once, or when the
 * receiver has agreed. That includes a send that has already failed for want of a receiver. Any
 * other request goes on. */
void pml_cancel(struct request *request);

/* A message that has come before its receive. */
struct arrival;

/* Looks for a message, and waits for one if asked to. If taken is not NULL, a message that is found
 * leaves the queue, to be given to pml_irecv_taken. */
int pml_probe(struct context *context, int source, int tag, bool wait, bool *found,
              struct status *status, struct arrival **taken);
void pml_irecv_taken(struct arrival *taken, const struct span *span, struct request *request);
