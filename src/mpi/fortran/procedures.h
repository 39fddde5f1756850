/* What Fortran's header and modules name, besides the table's functions. */
#pragma once

#include "mpi/fortran/face.h"

/* The predefined callbacks. */
void fortran_dup(void *owner, void *keyval, void *state, const MPI_Aint *value, MPI_Aint *copy,
                 int *keep, int *ierror);
void fortran_narrow_dup(void *owner, void *keyval, void *state, const int *value, int *copy,
                        int *keep, int *ierror);
void fortran_null_copy(void *owner, void *keyval, void *state, void *value, void *copy, int *keep,
                       int *ierror);
void fortran_null_delete(void *owner, void *keyval, void *value, void *state, int *ierror);
void fortran_null_conversion(void); /* it is known by its address */

/* The operators on handles. */
int fortran_equal(const int *a, const int *b);
int fortran_differ(const int *a, const int *b);

/* MPI_Sizeof: of what a descriptor describes, and of types that the other MPIs' modules list. */
typedef void sizeof_function(const void *x, int *size, int *ierror);
sizeof_function fortran_sizeof, fortran_sizeof_1, fortran_sizeof_2, fortran_sizeof_4,
    fortran_sizeof_8, fortran_sizeof_16, fortran_sizeof_32;
