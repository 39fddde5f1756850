/* The bodies of functions that only MPICH's library has, or that differ there. */
#include "mpi/api/mpich/abi.h"

/* The standard's answer from a library that is not of the standard ABI. */
int api_mpich_abi_get_version(int *abi_major, int *abi_minor)
{
    *abi_major = -1;
    *abi_minor = -1;
    return MPI_SUCCESS;
}

int api_mpix_gpu_query_support(int gpu_type, int *is_supported)
{
    (void)gpu_type;
    *is_supported = 0;
    return MPI_SUCCESS;
}
