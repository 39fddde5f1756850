/* The face of MPICH's libmpifort. */
#include "gen/fortran/mpich.h"

#define FACE_HANDLE_SIZE sizeof(int)
#define FACE_COMM_SELF 0x44000001
#define FACE_KEYVAL_SHIFT 1
#define FACE_SHARES_STATE true

#include "mpi/fortran/face_template.h"

COMMON_BLOCK int mpipriv1_[2 + FACE_F_STATUS_SIZE];
COMMON_BLOCK int mpipriv2_[FACE_F_STATUS_SIZE + 1];
COMMON_BLOCK char mpiprivc_[2];
COMMON_BLOCK int mpifcmb5_;
COMMON_BLOCK int mpifcmb9_;
COMMON_BLOCK int mpifcmba_;

int MPIR_F08_MPI_BOTTOM;
int MPIR_F08_MPI_IN_PLACE;
int MPIR_F08_MPI_STATUS_IGNORE_OBJ[FACE_F_STATUS_SIZE];
int MPIR_F08_MPI_STATUSES_IGNORE_OBJ[FACE_F_STATUS_SIZE];

#define LINK_CONSTANT(name) name __asm__("__mpi_f08_link_constants_MOD_mpi_" #name)

int LINK_CONSTANT(buffer_automatic);
int LINK_CONSTANT(errcodes_ignore);
int LINK_CONSTANT(unweighted);
int LINK_CONSTANT(weights_empty);
char LINK_CONSTANT(argv_null);
char LINK_CONSTANT(argvs_null);

const struct sentinels sentinels = {
    .bottom = {&mpipriv1_[0], &MPIR_F08_MPI_BOTTOM},
    .in_place = {&mpipriv1_[1], &MPIR_F08_MPI_IN_PLACE},
    .buffer_automatic = {&mpifcmba_, &buffer_automatic},
    .unweighted = {&mpifcmb5_, &unweighted},
    .weights_empty = {&mpifcmb9_, &weights_empty},
    .errcodes_ignore = {&mpipriv2_[FACE_F_STATUS_SIZE], &errcodes_ignore},
    .status_ignore = {&mpipriv1_[2], MPIR_F08_MPI_STATUS_IGNORE_OBJ},
    .statuses_ignore = {&mpipriv2_[0], MPIR_F08_MPI_STATUSES_IGNORE_OBJ},
    .argv_null = {&mpiprivc_[1], &argv_null},
    .argvs_null = {&mpiprivc_[0], &argvs_null},
};

/* These are the C library's. */
#undef MPI_UNWEIGHTED
#undef MPI_WEIGHTS_EMPTY
extern int *const MPI_UNWEIGHTED, *const MPI_WEIGHTS_EMPTY;
extern const void *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
extern const void *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;

int *face_weights(bool empty)
{
    return empty ? MPI_WEIGHTS_EMPTY : MPI_UNWEIGHTED;
}

__attribute__((constructor)) static void tell_c(void)
{
    MPI_F_STATUS_IGNORE = sentinels.status_ignore.plain;
    MPI_F_STATUSES_IGNORE = sentinels.statuses_ignore.plain;
    MPI_F08_STATUS_IGNORE = sentinels.status_ignore.f08;
    MPI_F08_STATUSES_IGNORE = sentinels.statuses_ignore.f08;
}
