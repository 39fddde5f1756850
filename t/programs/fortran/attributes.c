/* The C side of module.f90's attributes. */
#include <mpi.h>

void read_in_c_(const MPI_Fint *comm, const MPI_Fint *key, MPI_Aint *value);
void set_in_c_(const MPI_Fint *comm, const MPI_Fint *key, MPI_Aint *address);

void read_in_c_(const MPI_Fint *comm, const MPI_Fint *key, MPI_Aint *value)
{
    MPI_Aint *pointer;
    int found;
    MPI_Comm_get_attr(MPI_Comm_f2c(*comm), *key, &pointer, &found);
    *value = found ? *pointer : 0;
}

void set_in_c_(const MPI_Fint *comm, const MPI_Fint *key, MPI_Aint *address)
{
    static int anything;
    MPI_Comm_set_attr(MPI_Comm_f2c(*comm), *key, &anything);
    *address = (MPI_Aint)&anything;
}
