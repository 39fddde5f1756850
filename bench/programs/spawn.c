/* The spawn loop: spawn SECONDS round:MOST
 *
 * In a round the parents spawn one child, merge with it, free the result and disconnect. The figure
 * is the milliseconds of the median round, of at most so many. */
#include "measures.h"

static char *program;

static void meet_and_part(MPI_Comm other, bool is_child)
{
    MPI_Comm merged = MPI_COMM_NULL;
    MPI_Intercomm_merge(other, is_child, &merged);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&other);
}

static double round_time(int most, double seconds)
{
    double *times = allocate((size_t)most * sizeof *times);
    double start = MPI_Wtime();
    int rounds = 0;
    for (int more = 1; more; MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD)) {
        double before = MPI_Wtime();
        MPI_Comm child = MPI_COMM_NULL;
        MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &child,
                       MPI_ERRCODES_IGNORE);
        meet_and_part(child, false);
        times[rounds++] = MPI_Wtime() - before;
        more = rounds < most && (rounds < SAMPLES_MIN || MPI_Wtime() - start < seconds);
    }
    double median = median_of(times, rounds);
    free(times);
    return median * 1e3;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    program = argv[0];
    MPI_Comm parent = MPI_COMM_NULL;
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL)
        meet_and_part(parent, true);
    else
        take_measures(argv + 1, (const struct measure[]){{"round", round_time}, {0}});
    MPI_Finalize();
    return EXIT_SUCCESS;
}
