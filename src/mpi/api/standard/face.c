#include "mpi/api/standard/abi.h"

#include "mpi/api/face_template.h"

const int64_t face_displacement_current = MPI_DISPLACEMENT_CURRENT;

int *face_weights_in(const int *weights)
{
    return (int *)weights;
}

void *face_buffer_out(void *buffer)
{
    return buffer;
}

int face_code_in(int code)
{
    return code;
}

int face_code_out(int code)
{
    return code;
}
