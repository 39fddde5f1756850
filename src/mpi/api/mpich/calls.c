/* The bodies of functions that only MPICH's library has, or that differ there. */
#include "mpi/api/mpich/abi.h"
#include "mpi/datatype/datatype.h"

/* The standard's answer from a library that is not of the standard ABI. */
int api_mpich_abi_get_version(int *abi_major, int *abi_minor)
{
    *abi_major = -1;
    *abi_minor = -1;
    return MPI_SUCCESS;
}

int api_type_extent(struct datatype *datatype, MPI_Aint *extent)
{
    *extent = datatype->layout.extent;
    return MPI_SUCCESS;
}

int api_type_lb(struct datatype *datatype, MPI_Aint *displacement)
{
    *displacement = datatype->layout.lower_bound;
    return MPI_SUCCESS;
}

int api_type_ub(struct datatype *datatype, MPI_Aint *displacement)
{
    *displacement = datatype->layout.lower_bound + datatype->layout.extent;
    return MPI_SUCCESS;
}

int api_status_copy(const struct statuses *from, struct statuses *to)
{
    *(abi_status *)to = *(const abi_status *)from;
    return MPI_SUCCESS;
}

int api_query_gpu_support(void)
{
    return 0;
}

int api_mpix_gpu_query_support(int gpu_type, int *is_supported)
{
    (void)gpu_type;
    *is_supported = 0;
    return MPI_SUCCESS;
}
