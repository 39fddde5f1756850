/* The part of face.h for the faces whose handles are the same numbers in Fortran as in C. */
#include "mpi/fortran/face.h"

void *handle_in(enum kind kind, int handle)
{
    (void)kind;
    return (void *)(intptr_t)handle; /* NOLINT(performance-no-int-to-ptr): the ABI's own form */
}

int handle_out(enum kind kind, void *handle)
{
    (void)kind;
    return (int)(intptr_t)handle;
}

/* C passes these all their arguments by reference, as Fortran does. */

procedure *face_operator(procedure *function)
{
    return function;
}

procedure *face_errhandler(enum kind kind, procedure *function)
{
    (void)kind;
    return function;
}
