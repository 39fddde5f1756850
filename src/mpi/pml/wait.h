/* What this process is blocked on. Private to pml/. */
#pragma once

#include "mpi/pml/request.h"

/* Waits as progress_wait_on does with the request as its key, and has it known meanwhile that
 * this thread is blocked on that request. A probe is described by one that is never posted. */
void wait_blocked_on(struct request *request, bool (*ready)(void *request));

/* Returns the request that a thread is blocked on, or NULL. Of several, it is the latest. */
const struct request *wait_request(void);

/* Counts such waits, so that one can be told from the next. */
extern uint64_t waits_begun;

/* Appends where the rank is, for the report on a job that hangs. */
void wait_describe(struct buffer *text);
