/* MPICH's ABI: handles are integers, and most constants have other values. */
#pragma once

/* mpi.h would declare the functions with the standard ABI's types. */
#define SKIFF_NO_PROTOTYPES

#include "gen/bodies.h"
#include "gen/mpich_constants.h"
#include "mpi/pml/request.h"

typedef int abi_handle;

typedef struct {
    unsigned size_low;
    unsigned size_high_and_cancelled; /* the flag is the lowest bit */
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
} abi_status;

#define ABI_STATUS_IGNORE ((abi_status *)handle_from_int(MPICH_STATUS_IGNORE))

/* Handles that the library makes are the same numbers in both ABIs. */
static inline bool is_made(int handle)
{
    return handle >= HANDLE_SENT && handle < HANDLE_LIMIT;
}

/* MPI::ERRORS_THROW_EXCEPTIONS, and the handler that stands for it, or 0 until that is needed. */
enum {
    MPICH_ERRORS_THROW_EXCEPTIONS = 0x54000002
};
extern int mpich_thrower;
int mpich_make_thrower(void);

static inline void *abi_handle_in(enum handle_kind kind, abi_handle handle)
{
    if (kind == HANDLE_ERRHANDLER && handle == MPICH_ERRORS_THROW_EXCEPTIONS)
        return handle_from_int(mpich_make_thrower());
    return handle_from_int(is_made(handle) ? handle : mpich_predefined_in(kind, handle));
}

static inline abi_handle abi_handle_out(enum handle_kind kind, void *handle)
{
    int number = handle_to_int(handle);
    if (kind == HANDLE_ERRHANDLER && mpich_thrower && number == mpich_thrower)
        return MPICH_ERRORS_THROW_EXCEPTIONS;
    return is_made(number) ? number : mpich_predefined_out(kind, number);
}

/* A file alone is a pointer here. */
static inline MPI_File abi_file_in(MPI_File file)
{
    return file ? file : MPI_FILE_NULL;
}

static inline MPI_File abi_file_out(MPI_File file)
{
    return file == MPI_FILE_NULL ? NULL : file;
}

static inline void *abi_buffer_in(const void *buffer)
{
    if (unlikely((intptr_t)buffer == MPICH_IN_PLACE))
        return MPI_IN_PLACE;
    if (unlikely((intptr_t)buffer == MPICH_BUFFER_AUTOMATIC))
        return MPI_BUFFER_AUTOMATIC;
    return (void *)buffer;
}

static inline void abi_status_get_private(const abi_status *theirs, struct status *status)
{
    status->size = (size_t)(theirs->size_high_and_cancelled >> 1) << 32 | theirs->size_low;
    status->cancelled = theirs->size_high_and_cancelled & 1;
}

static inline void abi_status_put_private(abi_status *theirs, const struct status *status)
{
    theirs->size_low = (unsigned)status->size;
    theirs->size_high_and_cancelled = (unsigned)(status->size >> 32) << 1 | status->cancelled;
}
