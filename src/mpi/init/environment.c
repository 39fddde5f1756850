/* What the library tells of itself and of its host, its clock, and its memory. */
#include "base/alloc.h"
#include "base/host.h"
#include "base/map.h"
#include "base/version.h"
#include "gen/bodies.h"
#include "mpi/btl/verbs/lasting.h"
#include "mpi/call/library.h"
#include "mpi/call/profiler.h"
#include "mpi/call/text.h"
#include "mpi/comm/info.h"

#include <time.h>

enum {
    LOGICAL_SIZE_MAX = 16,
};

int api_get_version(int *version, int *subversion)
{
    *version = MPI_VERSION;
    *subversion = MPI_SUBVERSION;
    return MPI_SUCCESS;
}

int api_get_library_version(char *version, int *resultlen)
{
    *resultlen = text_give("Skiff " SKIFF_VERSION, version, MPI_MAX_LIBRARY_VERSION_STRING);
    return MPI_SUCCESS;
}

int api_get_processor_name(char *name, int *resultlen)
{
    *resultlen = text_give(library_host(), name, face_max_processor_name);
    return MPI_SUCCESS;
}

int api_query_gpu_support(void)
{
    return 0;
}

double api_wtime(void)
{
    return (double)host_now() * 1e-9;
}

double api_wtick(void)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC, &tick);
    return (double)tick.tv_sec + (double)tick.tv_nsec * 1e-9;
}

/* The standard gives levels above 1 other meanings. */
int api_pcontrol(const int level)
{
    if (level == 0 || level == 1)
        profiler_pause(level == 0);
    return MPI_SUCCESS;
}

/* Memory */

static struct map allocations;

int api_alloc_mem(MPI_Aint size, struct info *info, void *baseptr)
{
    TRY(check_natural("size", size));
    size_t alignment;
    TRY(info_alignment(info, &alignment));
    void *base;
    if (posix_memalign(&base, alignment, max_size(size, 1)) != 0)
        return failure(MPI_ERR_NO_MEM, "size is %ld bytes, which cannot be allocated", (long)size);
    map_put(&allocations, &base, sizeof base, base);
    verbs_lasting_add(base, size);
    *(void **)baseptr = base;
    return MPI_SUCCESS;
}

int api_free_mem(void *base)
{
    if (base && !map_remove(&allocations, &base, sizeof base))
        return failure(MPI_ERR_BASE, "base did not come from MPI_Alloc_mem, or has been freed");
    verbs_lasting_remove(base);
    free(base);
    return MPI_SUCCESS;
}

/* The ABI. What a Fortran binding says of its compiler is kept, once, and given back. */

static struct info *fortran_info;

static struct {
    int size; /* 0 until they are set */
    char true_value[LOGICAL_SIZE_MAX];
    char false_value[LOGICAL_SIZE_MAX];
} booleans[LOGICAL_SIZE_MAX + 1];

int api_abi_get_version(int *abi_major, int *abi_minor)
{
    *abi_major = MPI_ABI_VERSION;
    *abi_minor = MPI_ABI_SUBVERSION;
    return MPI_SUCCESS;
}

int api_abi_get_info(MPI_Info *info)
{
    struct info *made = info_create(NULL);
    info_set_number(made, "mpi_aint_size", sizeof(MPI_Aint));
    info_set_number(made, "mpi_count_size", sizeof(MPI_Count));
    info_set_number(made, "mpi_offset_size", sizeof(MPI_Offset));
    *info = made->handle;
    return MPI_SUCCESS;
}

int api_abi_set_fortran_info(struct info *info)
{
    if (fortran_info)
        return failure(MPI_ERR_ABI, "Fortran's properties have already been set");
    fortran_info = info_create(info);
    return MPI_SUCCESS;
}

int api_abi_get_fortran_info(MPI_Info *info)
{
    *info = fortran_info ? info_create(fortran_info)->handle : MPI_INFO_NULL;
    return MPI_SUCCESS;
}

static int check_logical_size(int size)
{
    if (size < 1 || size > LOGICAL_SIZE_MAX)
        return failure(MPI_ERR_ARG, "logical_size is %d, not 1 to %d", size, LOGICAL_SIZE_MAX);
    return MPI_SUCCESS;
}

int api_abi_set_fortran_booleans(int logical_size, void *logical_true, void *logical_false)
{
    TRY(check_logical_size(logical_size));
    if (booleans[logical_size].size)
        return failure(MPI_ERR_ABI, "Fortran's booleans have already been set");
    booleans[logical_size].size = logical_size;
    memcpy(booleans[logical_size].true_value, logical_true, logical_size);
    memcpy(booleans[logical_size].false_value, logical_false, logical_size);
    return MPI_SUCCESS;
}

int api_abi_get_fortran_booleans(int logical_size, void *logical_true, void *logical_false,
                                 int *is_set)
{
    TRY(check_logical_size(logical_size));
    int size = booleans[logical_size].size;
    memcpy(logical_true, booleans[logical_size].true_value, size);
    memcpy(logical_false, booleans[logical_size].false_value, size);
    *is_set = size > 0;
    return MPI_SUCCESS;
}
