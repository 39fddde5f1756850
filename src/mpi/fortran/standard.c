/* The face of libmpifort_abi, with the common blocks of mpif.h and the modules. */
#include "gen/fortran/standard.h"

#define FACE_HANDLE_SIZE sizeof(void *)
#define FACE_COMM_SELF ((int)(intptr_t)MPI_COMM_SELF)
#define FACE_KEYVAL_SHIFT 0
#define FACE_SHARES_STATE false

#include "mpi/fortran/face_template.h"

COMMON_BLOCK int skiff_data_[6];
COMMON_BLOCK MPI_Status skiff_status_[2];
COMMON_BLOCK MPI_Status skiff_status_f08_[2];
COMMON_BLOCK char skiff_argv_[2];

const struct sentinels sentinels = {
    .bottom = {&skiff_data_[0], &skiff_data_[0]},
    .in_place = {&skiff_data_[1], &skiff_data_[1]},
    .buffer_automatic = {&skiff_data_[2], &skiff_data_[2]},
    .unweighted = {&skiff_data_[3], &skiff_data_[3]},
    .weights_empty = {&skiff_data_[4], &skiff_data_[4]},
    .errcodes_ignore = {&skiff_data_[5], &skiff_data_[5]},
    .status_ignore = {&skiff_status_[0], &skiff_status_f08_[0]},
    .statuses_ignore = {&skiff_status_[1], &skiff_status_f08_[1]},
    .argv_null = {&skiff_argv_[0], &skiff_argv_[0]},
    .argvs_null = {&skiff_argv_[1], &skiff_argv_[1]},
};

int *face_weights(bool empty)
{
    return empty ? MPI_WEIGHTS_EMPTY : MPI_UNWEIGHTED;
}
