/* The part of face.h that reads the same in every face. Each face.c includes it once, after its own
 * abi.h. */
#pragma once

#include "mpi/call/face.h"

#include <string.h>

void *face_handle_at(enum handle_kind kind, const struct handles *array, int64_t index)
{
    return abi_handle_in(kind, ((const abi_handle *)array)[index]);
}

void face_handle_put(enum handle_kind kind, struct handles *array, int64_t index, void *handle)
{
    ((abi_handle *)array)[index] = abi_handle_out(kind, handle);
}

struct status face_status_at(const struct statuses *array, int index)
{
    const abi_status *theirs = (const abi_status *)array + index;
    struct status status = {
        .source = face_rank_in(theirs->MPI_SOURCE),
        .tag = face_tag_in(theirs->MPI_TAG),
        .error = face_code_in(theirs->MPI_ERROR),
    };
    abi_status_get_private(theirs, &status);
    return status;
}

void face_status_put(struct statuses *array, int index, const struct status *status)
{
    abi_status *theirs = (abi_status *)array + index;
    theirs->MPI_SOURCE = face_rank_out(status->source);
    theirs->MPI_TAG = face_tag_out(status->tag);
    abi_status_put_private(theirs, status);
}

void face_status_put_error(struct statuses *array, int index, int error)
{
    ((abi_status *)array)[index].MPI_ERROR = face_code_out(error);
}

void face_status_put_private(struct statuses *array, int index, const struct status *status)
{
    abi_status_put_private((abi_status *)array + index, status);
}

/* Fortran's status is an array of integers, which may be less aligned than C's. */
int api_status_copy(const struct statuses *from, struct statuses *to)
{
    memmove(to, from, sizeof(abi_status));
    return MPI_SUCCESS;
}

void face_call_op(user_function *function, bool large, const void *in, void *inout, int64_t count,
                  MPI_Datatype datatype)
{
    abi_handle type = abi_handle_out(HANDLE_DATATYPE, datatype);
    int small_count = (int)count;
    if (large)
        ((void (*)(const void *, void *, int64_t *, abi_handle *))function)(in, inout, &count,
                                                                            &type);
    else
        ((void (*)(const void *, void *, int *, abi_handle *))function)(in, inout, &small_count,
                                                                        &type);
}

int face_call_copy(user_function *function, enum handle_kind kind, void *owner, int keyval,
                   void *state, void *value, void **copy, int *keep)
{
    typedef int copier(abi_handle, int, void *, void *, void *, int *);
    abi_handle handle = abi_handle_out(kind, owner);
    return face_code_in(((copier *)function)(handle, keyval, state, value, copy, keep));
}

int face_call_delete(user_function *function, enum handle_kind kind, void *owner, int keyval,
                     void *state, void *value)
{
    typedef int deleter(abi_handle, int, void *, void *);
    return face_code_in(((deleter *)function)(abi_handle_out(kind, owner), keyval, value, state));
}

int face_call_errhandler(user_function *function, enum handle_kind kind, void *owner, int code)
{
    abi_handle handle = abi_handle_out(kind, owner);
    MPI_File file = abi_file_out(owner);
    int their_code = face_code_out(code);
    ((void (*)(void *, int *, ...))function)(kind == HANDLE_FILE ? (void *)&file : &handle,
                                             &their_code);
    return their_code;
}

int face_call_query(user_function *function, void *state, struct status *status)
{
    abi_status theirs = {0};
    face_status_put((struct statuses *)&theirs, 0, status);
    int code = ((int (*)(void *, abi_status *))function)(state, &theirs);
    *status = face_status_at((struct statuses *)&theirs, 0);
    return face_code_in(code);
}

int face_call_extent(user_function *function, MPI_Datatype datatype, MPI_Aint *extent, void *state)
{
    typedef int measurer(abi_handle, MPI_Aint *, void *);
    return ((measurer *)function)(abi_handle_out(HANDLE_DATATYPE, datatype), extent, state);
}

int face_call_conversion(user_function *function, bool large, void *memory, MPI_Datatype datatype,
                         int64_t count, void *file, int64_t position, void *state)
{
    typedef int converter(void *, abi_handle, int, void *, int64_t, void *);
    typedef int large_converter(void *, abi_handle, int64_t, void *, int64_t, void *);
    abi_handle type = abi_handle_out(HANDLE_DATATYPE, datatype);
    if (large)
        return ((large_converter *)function)(memory, type, count, file, position, state);
    return ((converter *)function)(memory, type, (int)count, file, position, state);
}
