/* usage: fate [FATE [RANK [NUMBER]]]
 *
 * Every rank greets, and then one rank meets a fate while the others wait for a message from it.
 * With no fate, all add up their ranks and finalize. It is plain MPI, for any implementation. */
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    TAG = 3
};

static const char *fate = "";

static bool is(const char *name)
{
    return strcmp(fate, name) == 0;
}

static void meet_fate(int number)
{
    if (is("abort"))
        MPI_Abort(MPI_COMM_WORLD, number);
    if (is("signal"))
        raise(number);
    if (is("exit"))
        exit(number);
    while (is("hang"))
        pause();
}

static void finalize(void)
{
    int sum = 0;
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d finalize at exit\n", sum);
    MPI_Finalize();
}

static int number_at(int argc, char **argv, int index)
{
    return index < argc ? (int)strtol(argv[index], NULL, 10) : 0;
}

int main(int argc, char **argv)
{
    int rank = 0;
    int size = 0;
    int sum = 0;
    char host[256] = "";
    fate = argc > 1 ? argv[1] : "";
    int chosen = number_at(argc, argv, 2);
    int number = number_at(argc, argv, 3);

    if (is("late"))
        atexit(finalize);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    gethostname(host, sizeof host - 1);
    if (!is("alone"))
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d on %s: sum %d\n", rank, size, host, sum);
    fflush(stdout);

    if (rank == chosen)
        meet_fate(number);
    else if (is("abort") || is("signal") || is("exit") || is("hang"))
        MPI_Recv(&sum, 1, MPI_INT, chosen, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!is("late"))
        MPI_Finalize();
    return is("return") && rank == chosen ? number : 0;
}
