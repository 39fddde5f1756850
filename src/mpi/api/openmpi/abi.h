/* The ABI of Open MPI 4.1 and 5.0: handles are pointers, and the predefined ones are addresses. */
#pragma once

/* mpi.h would declare the functions with the standard ABI's types. */
#define SKIFF_NO_PROTOTYPES

#include "gen/bodies.h"
#include "gen/openmpi_constants.h"
#include "mpi/api/openmpi/objects.h"
#include "mpi/pml/request.h"

typedef void *abi_handle;

/* Fortran's status is the same six words, with an integer's alignment. */
typedef struct __attribute__((packed, aligned(4))) {
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
    int cancelled;
    size_t size;
} abi_status;

#define ABI_STATUS_IGNORE NULL

static inline bool is_made(intptr_t number)
{
    return number >= HANDLE_SENT && number < HANDLE_LIMIT;
}

/* A handle that the library makes is twice its number, plus one. An object's address is even, and
 * may be as small in an executable that is not position-independent. */
static inline void *abi_handle_in(enum handle_kind kind, abi_handle handle)
{
    (void)kind;
    const struct object_slot *first = &object_slots[object_hash(handle)];
    if (likely(first->address == handle))
        return first->handle;
    if (unlikely(!((intptr_t)handle & 1)))
        return object_slot(handle)->handle;
    intptr_t number = (intptr_t)handle >> 1;
    return is_made(number) ? handle_from_int((int)number) : NULL;
}

static inline abi_handle abi_handle_out(enum handle_kind kind, void *handle)
{
    (void)kind;
    int number = handle_to_int(handle);
    return number < OBJECT_HANDLES ? object_addresses[number] : handle_from_int(2 * number + 1);
}

static inline MPI_File abi_file_in(MPI_File file)
{
    return abi_handle_in(HANDLE_FILE, file);
}

static inline MPI_File abi_file_out(MPI_File file)
{
    return abi_handle_out(HANDLE_FILE, file);
}

/* To and from Fortran's numbers. What is no handle becomes -1 or NULL, as in Open MPI. */
int abi_handle_to_int(enum handle_kind kind, abi_handle handle);
abi_handle abi_handle_from_int(enum handle_kind kind, int number);

/* MPI_BOTTOM and MPI_IN_PLACE are the standard's. */
static inline void *abi_buffer_in(const void *buffer)
{
    return (void *)buffer;
}

static inline void abi_status_get_private(const abi_status *theirs, struct status *status)
{
    status->size = theirs->size;
    status->cancelled = theirs->cancelled != 0;
}

static inline void abi_status_put_private(abi_status *theirs, const struct status *status)
{
    theirs->size = status->size;
    theirs->cancelled = status->cancelled;
}
