/* Three ranks, of which the last finalizes at once. A wait for any of several receives goes on
 * while one of them can still match, and no longer. */
#include "api_cases.h"

static void wait_for_both(void)
{
    MPI_Request requests[2];
    int index = -1;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Irecv(NULL, 0, MPI_INT, 2, 0, WORLD, &requests[0]);
    MPI_Irecv(NULL, 0, MPI_INT, 1, 0, WORLD, &requests[1]);
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, 2, 1, WORLD, MPI_STATUS_IGNORE), MPI_ERR_PROC_ABORTED);
    MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    CHECK_CLASS(MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_EQUAL(index, 1);
    CHECK_CLASS(MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE), MPI_ERR_PROC_ABORTED);
    CHECK_EQUAL(index, 0);
}

int main(void)
{
    cases_begin(MPI_THREAD_SINGLE);
    if (rank == 0)
        wait_for_both();
    if (rank == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    }
    tap.failed_tests = tap.failed_checks;
    return cases_end();
}
