/* The standard ABI, which is the library's own: nothing needs translating. */
#pragma once

#include "gen/bodies.h"
#include "mpi/pml/request.h"

#include <string.h>

typedef void *abi_handle;
typedef MPI_Status abi_status;

#define ABI_STATUS_IGNORE MPI_STATUS_IGNORE

static inline void *abi_handle_in(enum handle_kind kind, abi_handle handle)
{
    (void)kind;
    return handle;
}

static inline abi_handle abi_handle_out(enum handle_kind kind, void *handle)
{
    (void)kind;
    return handle;
}

static inline MPI_File abi_file_in(MPI_File file)
{
    return file;
}

static inline MPI_File abi_file_out(MPI_File file)
{
    return file;
}

static inline void *abi_buffer_in(const void *buffer)
{
    return (void *)buffer;
}

/* The private words hold the size in bytes, then whether the request was cancelled. */
static inline void abi_status_get_private(const abi_status *theirs, struct status *status)
{
    memcpy(&status->size, theirs->MPI_internal, sizeof status->size);
    status->cancelled = theirs->MPI_internal[2] != 0;
}

static inline void abi_status_put_private(abi_status *theirs, const struct status *status)
{
    memcpy(theirs->MPI_internal, &status->size, sizeof status->size);
    theirs->MPI_internal[2] = status->cancelled;
}
