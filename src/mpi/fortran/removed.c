/* What MPI 3.0 removed, and old programs still call. Its addresses are default integers. */
#include "gen/fortran/entries.h"

void fortran_errhandler_create(procedure *comm_errhandler_fn, int *errhandler, int *ierror)
{
    fortran_comm_create_errhandler(comm_errhandler_fn, errhandler, ierror);
}

void fortran_errhandler_get(const int *comm, int *errhandler, int *ierror)
{
    fortran_comm_get_errhandler(comm, errhandler, ierror);
}

void fortran_errhandler_set(const int *comm, const int *errhandler, int *ierror)
{
    fortran_comm_set_errhandler(comm, errhandler, ierror);
}

/* The low half serves for the differences that programs take. */
void fortran_address(const void *location, int *address, int *ierror)
{
    MPI_Aint whole = 0;
    fortran_get_address(location, &whole, ierror);
    *address = (int)whole;
}

void fortran_type_extent(const int *datatype, int *extent, int *ierror)
{
    MPI_Aint lower = 0;
    MPI_Aint whole = 0;
    fortran_type_get_extent(datatype, &lower, &whole, ierror);
    *extent = (int)whole;
}

void fortran_type_lb(const int *datatype, int *displacement, int *ierror)
{
    MPI_Aint lower = 0;
    MPI_Aint extent = 0;
    fortran_type_get_extent(datatype, &lower, &extent, ierror);
    *displacement = (int)lower;
}

void fortran_type_ub(const int *datatype, int *displacement, int *ierror)
{
    MPI_Aint lower = 0;
    MPI_Aint extent = 0;
    fortran_type_get_extent(datatype, &lower, &extent, ierror);
    *displacement = (int)(lower + extent);
}

void fortran_type_hvector(const int *count, const int *blocklength, const int *stride,
                          const int *oldtype, int *newtype, int *ierror)
{
    fortran_type_create_hvector(count, blocklength, &(MPI_Aint){*stride}, oldtype, newtype, ierror);
}

static MPI_Aint *widen(struct scratch *scratch, const int *numbers, int count)
{
    MPI_Aint *wide = scratch_take(scratch, count > 0 ? count * sizeof *wide : 0);
    for (int i = 0; i < count; i++)
        wide[i] = numbers[i];
    return wide;
}

void fortran_type_hindexed(const int *count, const int *array_of_blocklengths,
                           const int *array_of_displacements, const int *oldtype, int *newtype,
                           int *ierror)
{
    struct scratch scratch;
    scratch_begin(&scratch);
    MPI_Aint *wide = widen(&scratch, array_of_displacements, *count);
    fortran_type_create_hindexed(count, array_of_blocklengths, wide, oldtype, newtype, ierror);
    scratch_end(&scratch);
}

void fortran_type_struct(const int *count, const int *array_of_blocklengths,
                         const int *array_of_displacements, const int *array_of_types, int *newtype,
                         int *ierror)
{
    struct scratch scratch;
    scratch_begin(&scratch);
    MPI_Aint *wide = widen(&scratch, array_of_displacements, *count);
    fortran_type_create_struct(count, array_of_blocklengths, wide, array_of_types, newtype, ierror);
    scratch_end(&scratch);
}
