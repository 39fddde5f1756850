/* Argument checks, for the generated entry points and for bodies. Each takes the argument's name,
 * and returns MPI_SUCCESS or the standard's class, having described the failure. Those that are
 * inline return a constant, so that a failure does not rejoin the fast path. The checks of objects
 * are with their subjects, and hold what they find (hold.h). */
#pragma once

#include "mpi/call/handle.h"

/* Returns from the calling function if the call fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        int try_error = (call);                                                                    \
        if (unlikely(try_error != MPI_SUCCESS))                                                    \
            return try_error;                                                                      \
    } while (0)

/* "a communicator", and so on. */
const char *handle_noun(enum handle_kind kind);

SLOW_PATH void describe_bad_handle(const char *name, enum handle_kind kind, const void *handle);

static inline int check_pointer(const char *name, const void *pointer)
{
    return likely(pointer) ? MPI_SUCCESS : failure(MPI_ERR_ARG, "%s is NULL", name);
}

/* An array may be NULL if it is empty. */
static inline int check_array(const char *name, const void *array, int64_t length)
{
    return length > 0 ? check_pointer(name, array) : MPI_SUCCESS;
}

static inline int check_not_negative(const char *name, int64_t value, int class)
{
    if (unlikely(value < 0))
        return failure(class, "%s is %lld, and must not be negative", name, (long long)value);
    return MPI_SUCCESS;
}

static inline int check_count(const char *name, int64_t count)
{
    return check_not_negative(name, count, MPI_ERR_COUNT);
}

static inline int check_natural(const char *name, int64_t value)
{
    return check_not_negative(name, value, MPI_ERR_ARG);
}

static inline int check_tag(const char *name, int tag)
{
    return check_not_negative(name, tag, MPI_ERR_TAG);
}

static inline int check_any_tag(const char *name, int tag)
{
    return tag == MPI_ANY_TAG ? MPI_SUCCESS : check_tag(name, tag);
}

/* Fails unless MPI_Init or a session is in force. A valid communicator implies it. */
int check_initialized(void);
