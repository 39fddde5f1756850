/* Microseconds a call, on the whole world: collectives SECONDS MEASURE...
 *
 *     allreduce:BYTES   a sum of doubles
 *     bcast:BYTES       from rank 0
 *     alltoall:BYTES    for each pair
 *
 * Calls run back to back in batches. A batch takes as long as its slowest rank, and the figure is
 * that of the median batch. */
#include "measures.h"

enum {
    BATCHES = 9
};

struct buffers {
    int size;
    double *out;
    double *in;
};

static void call_allreduce(const struct buffers *with)
{
    MPI_Allreduce(with->out, with->in, with->size / (int)sizeof(double), MPI_DOUBLE, MPI_SUM,
                  MPI_COMM_WORLD);
}

static void call_bcast(const struct buffers *with)
{
    MPI_Bcast(with->out, with->size, MPI_BYTE, 0, MPI_COMM_WORLD);
}

static void call_alltoall(const struct buffers *with)
{
    MPI_Alltoall(with->out, with->size, MPI_BYTE, with->in, with->size, MPI_BYTE, MPI_COMM_WORLD);
}

static double time_batch(void (*call)(const struct buffers *), const struct buffers *with,
                         int calls)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int i = 0; i < calls; i++)
        call(with);
    double spent = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &spent, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return spent;
}

/* Every value sent is the rank's number plus one, from which the last one received is known. */
static double time_calls(void (*call)(const struct buffers *), int size, int blocks, double seconds,
                         double expected)
{
    require(size > 0 && size % (int)sizeof(double) == 0, "the size must be a multiple of 8");
    size_t bytes = (size_t)size * (size_t)blocks;
    size_t count = bytes / sizeof(double);
    struct buffers with = {size, allocate(bytes), allocate(bytes)};
    for (size_t i = 0; i < count; i++)
        with.out[i] = world_rank() + 1;

    call(&with);
    int calls = 1;
    while (time_batch(call, &with, calls) < seconds / BATCHES / 2)
        calls *= 2;
    double times[BATCHES];
    int batches = 0;
    for (double spent = 0; batches < BATCHES && spent < 2 * seconds; batches++)
        spent += times[batches] = time_batch(call, &with, calls);

    require((call == call_bcast ? with.out : with.in)[count - 1] == expected, "a wrong result");
    free(with.out);
    free(with.in);
    return median_of(times, batches) / calls * 1e6;
}

static double allreduce(int size, double seconds)
{
    return time_calls(call_allreduce, size, 1, seconds, world_size() * (world_size() + 1) / 2.0);
}

static double bcast(int size, double seconds)
{
    return time_calls(call_bcast, size, 1, seconds, 1);
}

static double alltoall(int size, double seconds)
{
    return time_calls(call_alltoall, size, world_size(), seconds, world_size());
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    take_measures(argv + 1,
                  (const struct measure[]){
                      {"allreduce", allreduce}, {"bcast", bcast}, {"alltoall", alltoall}, {0}});
    MPI_Finalize();
    return EXIT_SUCCESS;
}
