/* Between two ranks: p2p [--threads] SECONDS MEASURE...
 *
 *     latency:BYTES   microseconds one way
 *     stream:BYTES    microseconds a message, in windows of 64 Isends
 *     waiting:SECONDS the percentage of a core that a rank uses while it waits that long
 */
#include "measures.h"

#include <time.h>
#include <unistd.h>

enum {
    WINDOW = 64
};

static double stream(int size, double seconds)
{
    struct pair pair = world_pair();
    double rate = measure_stream(&pair, size, WINDOW, false, seconds).median;
    require(!pair.corrupt, "a message arrived changed");
    return 1e6 / rate;
}

static double waiting(int wait, double seconds)
{
    (void)seconds;
    struct pair pair = world_pair();
    pair_agree(&pair, 1);
    clock_t used = clock();
    double start = MPI_Wtime();
    if (!pair.leads)
        sleep((unsigned)wait);
    pair_agree(&pair, 1);
    return 100.0 * (double)(clock() - used) / CLOCKS_PER_SEC / (MPI_Wtime() - start);
}

int main(int argc, char **argv)
{
    bool threads = argc > 1 && strcmp(argv[1], "--threads") == 0;
    int wanted = threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided = 0;
    MPI_Init_thread(&argc, &argv, wanted, &provided);
    require(provided >= wanted, "this MPI lacks MPI_THREAD_MULTIPLE");
    require(world_size() == 2, "it takes two ranks");
    take_measures(argv + 1 + threads,
                  (const struct measure[]){
                      {"latency", latency}, {"stream", stream}, {"waiting", waiting}, {0}});
    MPI_Finalize();
    return EXIT_SUCCESS;
}
