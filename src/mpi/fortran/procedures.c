#include "mpi/fortran/procedures.h"

#include "mpi/fortran/arguments.h"
#include "mpi/fortran/descriptor.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* NOLINTBEGIN(misc-unused-parameters): the standard gives these their arguments */

void fortran_dup(void *owner, void *keyval, void *state, const MPI_Aint *value, MPI_Aint *copy,
                 int *keep, int *ierror)
{
    *copy = *value;
    *keep = true;
    *ierror = MPI_SUCCESS;
}

void fortran_narrow_dup(void *owner, void *keyval, void *state, const int *value, int *copy,
                        int *keep, int *ierror)
{
    *copy = *value;
    *keep = true;
    *ierror = MPI_SUCCESS;
}

void fortran_null_copy(void *owner, void *keyval, void *state, void *value, void *copy, int *keep,
                       int *ierror)
{
    *keep = false;
    *ierror = MPI_SUCCESS;
}

void fortran_null_delete(void *owner, void *keyval, void *value, void *state, int *ierror)
{
    *ierror = MPI_SUCCESS;
}

void fortran_null_conversion(void)
{
}

int fortran_equal(const int *a, const int *b)
{
    return *a == *b;
}

int fortran_differ(const int *a, const int *b)
{
    return *a != *b;
}

#define SIZEOF(name, bytes)                                                                        \
    void name(const void *x, int *size, int *ierror)                                               \
    {                                                                                              \
        *size = bytes;                                                                             \
        give_error(ierror, MPI_SUCCESS);                                                           \
    }

SIZEOF(fortran_sizeof, (int)descriptor_element_size(x))
SIZEOF(fortran_sizeof_1, 1)
SIZEOF(fortran_sizeof_2, 2)
SIZEOF(fortran_sizeof_4, 4)
SIZEOF(fortran_sizeof_8, 8)
SIZEOF(fortran_sizeof_16, 16)
SIZEOF(fortran_sizeof_32, 32)

/* NOLINTEND(misc-unused-parameters) */
