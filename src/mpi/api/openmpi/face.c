/* The rest of call/face.h for Open MPI, and the callbacks and data that its mpi.h names. */
#include "mpi/api/openmpi/abi.h"

#include "mpi/api/face_template.h"

#include <limits.h>

const int64_t face_displacement_current = OPENMPI_DISPLACEMENT_CURRENT;

/* Fortran's sentinels are common blocks, which a program's own definitions replace. */
EXPORTED int mpi_fortran_bottom_;
EXPORTED int mpi_fortran_in_place_;
EXPORTED int mpi_fortran_errcodes_ignore_;
EXPORTED int mpi_fortran_unweighted_;
EXPORTED int mpi_fortran_weights_empty_;
EXPORTED char mpi_fortran_argv_null_;
EXPORTED char mpi_fortran_argvs_null_;
EXPORTED abi_status mpi_fortran_status_ignore_;
EXPORTED abi_status mpi_fortran_statuses_ignore_;

EXPORTED void *MPI_F_STATUS_IGNORE = &mpi_fortran_status_ignore_;
EXPORTED void *MPI_F_STATUSES_IGNORE = &mpi_fortran_statuses_ignore_;
EXPORTED void *MPI_F08_STATUS_IGNORE = &mpi_fortran_status_ignore_;
EXPORTED void *MPI_F08_STATUSES_IGNORE = &mpi_fortran_statuses_ignore_;

/* The predefined callbacks are functions, which programs may call. */

static int copy_nothing(abi_handle owner, int keyval, void *state, void *value, void *copy,
                        int *keep)
{
    (void)owner;
    (void)keyval;
    (void)state;
    (void)value;
    (void)copy;
    *keep = 0;
    return MPI_SUCCESS;
}

static int copy_value(abi_handle owner, int keyval, void *state, void *value, void *copy, int *keep)
{
    (void)owner;
    (void)keyval;
    (void)state;
    *(void **)copy = value;
    *keep = 1;
    return MPI_SUCCESS;
}

static int delete_nothing(abi_handle owner, int keyval, void *value, void *state)
{
    (void)owner;
    (void)keyval;
    (void)value;
    (void)state;
    return MPI_SUCCESS;
}

#define ALIAS(name, function) EXPORTED __typeof__(function) name __attribute__((alias(#function)))
#define CALLBACKS(prefix)                                                                          \
    ALIAS(prefix##_NULL_COPY_FN, copy_nothing);                                                    \
    ALIAS(prefix##_DUP_FN, copy_value);                                                            \
    ALIAS(prefix##_NULL_DELETE_FN, delete_nothing)

CALLBACKS(OMPI_C_MPI);
CALLBACKS(OMPI_C_MPI_COMM);
CALLBACKS(OMPI_C_MPI_TYPE);
CALLBACKS(OMPI_C_MPI_WIN);

int abi_handle_to_int(enum handle_kind kind, abi_handle handle)
{
    int number = handle_to_int(abi_handle_in(kind, handle));
    if (is_made(number))
        return number;
    int theirs = openmpi_predefined_out(kind, number);
    return openmpi_predefined_in(kind, theirs) == number ? theirs : -1;
}

abi_handle abi_handle_from_int(enum handle_kind kind, int number)
{
    int ours = is_made(number) ? number : openmpi_predefined_in(kind, number);
    return abi_handle_out(kind, handle_from_int(ours));
}

int *face_weights_in(const int *weights)
{
    if ((intptr_t)weights == OPENMPI_UNWEIGHTED)
        return MPI_UNWEIGHTED;
    if ((intptr_t)weights == OPENMPI_WEIGHTS_EMPTY)
        return MPI_WEIGHTS_EMPTY;
    return (int *)weights;
}

void *face_buffer_out(void *buffer)
{
    return buffer;
}

/* The user's own codes follow MPI_ERR_LASTCODE, which differs. */
enum {
    USER_CODE_SHIFT = MPI_ERR_LASTCODE - OPENMPI_ERR_LASTCODE
};

int face_code_in(int code)
{
    if (code > OPENMPI_ERR_LASTCODE && code <= INT_MAX - USER_CODE_SHIFT)
        return code + USER_CODE_SHIFT;
    return face_error_in(code);
}

/* A class that Open MPI lacks becomes the nearest that it has. */
int face_code_out(int code)
{
    switch (code) {
    case MPI_ERR_ERRHANDLER:
        return OPENMPI_ERR_ARG;
    case MPI_ERR_ABI:
        return OPENMPI_ERR_OTHER;
    case MPI_T_ERR_NOT_ACCESSIBLE:
    case MPI_T_ERR_NOT_SUPPORTED:
        return OPENMPI_T_ERR_INVALID;
    default:
        return code > MPI_ERR_LASTCODE ? code - USER_CODE_SHIFT : face_error_out(code);
    }
}
