/* How an error leaves the library: it gains the call's name and goes to an error handler. */
#pragma once

#include "mpi/comm/comm.h"

/* Raises the error that failure_text() describes on the handler of an object (object.h), or on a
 * handler itself. If the handle is not valid, the error belongs to no object. Returns the code in
 * the user's ABI, unless the handler ends the job. The program's own handler may throw or jump
 * out, so it runs without the call's hold on the lock. */
SLOW_PATH int raise_error(const char *call, int error, enum handle_kind kind, void *handle);

/* Raises MPI_ERR_UNSUPPORTED_OPERATION, for what a face exports only so that programs load. */
SLOW_PATH int raise_absent(const char *call);

/* Sends the error that this call is about to return to that communicator's handler: for calls that
 * reach theirs through a request or a message. NULL does nothing. */
void raise_blame(struct comm *comm);
