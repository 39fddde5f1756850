/* The library's one error convention. A function that can fail returns MPI_SUCCESS or an error
 * class of the standard ABI. Whoever first decides that something is an error describes it, once,
 * with failure(); callers pass the class up, and raise_error adds the call, the rank and the host.
 */
#pragma once

#include "base/compiler.h"

#include <mpi.h>

/* Records the calling thread's latest failure. The arguments may include failure_text(). */
SLOW_PATH void failure_describe(const char *format, ...) PRINTF_LIKE(1, 2);

/* Describes a failure and gives its class: return failure(MPI_ERR_TAG, "tag is %d", tag). */
#define failure(class, ...) (failure_describe(__VA_ARGS__), (class))

/* What the calling thread last described. It lasts until the next failure. */
const char *failure_text(void);
