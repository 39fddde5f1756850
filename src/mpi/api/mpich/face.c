#include "mpi/api/mpich/abi.h"

#include "mpi/api/face_template.h"

#include <limits.h>

const int64_t face_displacement_current = MPICH_DISPLACEMENT_CURRENT;

static int *const standard_unweighted = MPI_UNWEIGHTED;
static int *const standard_weights_empty = MPI_WEIGHTS_EMPTY;

/* MPICH's mpi.h leaves these to the library, as symbols. */
#undef MPI_UNWEIGHTED
#undef MPI_WEIGHTS_EMPTY
#undef MPI_T_PVAR_ALL_HANDLES

static int unweighted;
static int weights_empty;
static int status_ignored;
static int statuses_ignored;

EXPORTED int *const MPI_UNWEIGHTED = &unweighted;
EXPORTED int *const MPI_WEIGHTS_EMPTY = &weights_empty;
EXPORTED void *const MPI_T_PVAR_ALL_HANDLES = (void *)1; /* as in the standard ABI */
EXPORTED int *MPI_F_STATUS_IGNORE = &status_ignored;
EXPORTED int *MPI_F_STATUSES_IGNORE = &statuses_ignored;
EXPORTED void *MPI_F08_STATUS_IGNORE = &status_ignored;
EXPORTED void *MPI_F08_STATUSES_IGNORE = &statuses_ignored;

/* What MPICH's MPI_COMM_DUP_FN and its kin stand for. */
EXPORTED int MPIR_Dup_fn(int owner, int keyval, void *state, void *value, void *copy, int *keep);

int MPIR_Dup_fn(int owner, int keyval, void *state, void *value, void *copy, int *keep)
{
    (void)owner;
    (void)keyval;
    (void)state;
    *(void **)copy = value;
    *keep = 1;
    return MPI_SUCCESS;
}

int *face_weights_in(const int *weights)
{
    if (weights == &unweighted)
        return standard_unweighted;
    if (weights == &weights_empty)
        return standard_weights_empty;
    return (int *)weights;
}

void *face_buffer_out(void *buffer)
{
    return buffer == MPI_BUFFER_AUTOMATIC ? handle_from_int(MPICH_BUFFER_AUTOMATIC) : buffer;
}

/* The user's own codes follow MPI_ERR_LASTCODE, which differs. */
enum {
    USER_CODE_SHIFT = MPICH_ERR_LASTCODE - MPI_ERR_LASTCODE
};

int face_code_in(int code)
{
    return code > MPICH_ERR_LASTCODE ? code - USER_CODE_SHIFT : face_error_in(code);
}

int face_code_out(int code)
{
    if (code > MPI_ERR_LASTCODE && code <= INT_MAX - USER_CODE_SHIFT)
        return code + USER_CODE_SHIFT;
    return face_error_out(code);
}
