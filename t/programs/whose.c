/* Rank 0 prints the first word of its library's version, and the job's size as all have counted it.
 * It is plain MPI, for any implementation. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(void)
{
    static char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int rank = 0;
    int count = 0;
    MPI_Init(NULL, NULL);
    MPI_Get_library_version(library, &count);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%.*s %d\n", (int)strcspn(library, " "), library, count);
    return MPI_Finalize();
}
