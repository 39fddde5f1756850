/* Replaces two of MPI's functions, as a profiler does, and prints how often they were called. */
#include <mpi.h>
#include <stdio.h>

static int calls;

int MPI_Comm_rank(MPI_Comm comm, int *rank)
{
    calls++;
    return PMPI_Comm_rank(comm, rank);
}

int MPI_Finalize(void)
{
    printf("%d calls\n", calls);
    return PMPI_Finalize();
}

int main(void)
{
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_rank(MPI_COMM_SELF, &rank);
    return MPI_Finalize();
}
