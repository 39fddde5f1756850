/* usage: survivor WAIT FATE [fatal|alone]
 *
 * The last rank sends rank 0 a farewell and meets its fate: kill, segv, exit, abort or hang. It is
 * absent if it is another program. The others wait for it, in recv, any, ssend or barrier, and
 * print how that ended. They then add up their ranks among themselves, unless rank 0 is alone. */
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FAREWELL = 1,
    NEVER,
    SUM,
};

static bool is(const char *word, const char *name)
{
    return strcmp(word, name) == 0;
}

static void meet_fate(const char *fate)
{
    int word = 42;
    MPI_Ssend(&word, 1, MPI_INT, 0, FAREWELL, MPI_COMM_WORLD);
    MPI_Send(&word, 1, MPI_INT, 0, FAREWELL, MPI_COMM_WORLD);
    if (is(fate, "kill"))
        raise(SIGKILL);
    if (is(fate, "segv"))
        raise(SIGSEGV);
    if (is(fate, "abort"))
        MPI_Abort(MPI_COMM_WORLD, 4);
    puts("waiting");
    fflush(stdout);
    while (is(fate, "hang"))
        pause();
    exit(3);
}

static int wait_for(const char *way, int victim)
{
    int word = 0;
    if (is(way, "ssend"))
        return MPI_Ssend(&word, 1, MPI_INT, victim, NEVER, MPI_COMM_WORLD);
    if (is(way, "barrier"))
        return MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Recv(&word, 1, MPI_INT, is(way, "any") ? MPI_ANY_SOURCE : victim, NEVER,
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void add_up(int rank, int count, int farewell)
{
    int sum = 0;
    if (rank > 0)
        MPI_Send(&rank, 1, MPI_INT, 0, SUM, MPI_COMM_WORLD);
    for (int other = 1, term = 0; rank == 0 && other < count; other++) {
        MPI_Recv(&term, 1, MPI_INT, other, SUM, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        sum += term;
    }
    if (rank == 0)
        printf("sum %d, farewell %d\n", sum, farewell);
}

int main(int argc, char **argv)
{
    const char *fate = argv[2];
    int rank = 0;
    int size = 0;
    int farewell = 0;
    int class = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *manner = argc > 3 ? argv[3] : "";
    if (!is(manner, "fatal"))
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    bool hears = rank == 0 && !is(fate, "absent");
    if (rank == size - 1)
        meet_fate(fate);
    if (hears)
        MPI_Recv(&class, 1, MPI_INT, size - 1, FAREWELL, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    MPI_Error_class(wait_for(argv[1], size - 1), &class);
    puts(class == MPI_ERR_PROC_ABORTED ? "told" : "not told");
    if (hears)
        MPI_Recv(&farewell, 1, MPI_INT, size - 1, FAREWELL, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    add_up(rank, is(manner, "alone") ? 1 : size - 1, farewell);
    return MPI_Finalize();
}
