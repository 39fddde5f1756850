/* One-sided communication between two ranks, in allocated windows: rma SECONDS MEASURE...
 *
 *     put:BYTES, get:BYTES   microseconds for one, and its flush
 *     atomic:8               the same for a fetch-and-add
 *     fence:BYTES            microseconds for an epoch in which each rank puts that much to the
 *                            other. With 0 it is the fence alone
 *     busy:MS                milliseconds to lock, add to and unlock a rank that computes so long
 */
#include "../../src/tools/measure_rma.h"
#include "measures.h"

enum {
    FENCES_A_SAMPLE = 16,
    DELAY_MILLISECONDS = 10,
    UPDATES = 5,
};

static double time_access(enum access access, int size, double seconds)
{
    struct pair pair = world_pair();
    double median = measure_access(&pair, access, size, 1, seconds).median;
    require(!pair.corrupt, "the data arrived changed");
    return median * 1e6;
}

static double put(int size, double seconds)
{
    return time_access(ACCESS_PUT, size, seconds);
}

static double get(int size, double seconds)
{
    return time_access(ACCESS_GET, size, seconds);
}

static double atomic(int size, double seconds)
{
    require(size == ATOMIC_BYTES, "an atomic has 8 bytes");
    return time_access(ACCESS_ATOMIC, size, seconds);
}

static double time_epochs(const struct payloads *payloads, int peer, MPI_Win window)
{
    int size = payloads->size;
    double start = MPI_Wtime();
    for (int i = 0; i < FENCES_A_SAMPLE; i++) {
        if (size)
            MPI_Put(payloads->out, size, MPI_BYTE, peer, 0, size, MPI_BYTE, window);
        MPI_Win_fence(0, window);
    }
    return (MPI_Wtime() - start) / FENCES_A_SAMPLE;
}

static double fence(int size, double seconds)
{
    struct pair pair = world_pair();
    struct payloads payloads = payloads_make(&pair, size, 1);
    struct payloads exposed = payloads;
    MPI_Win window = window_for(&pair, &exposed);
    double *samples = allocate(SAMPLES_MAX * sizeof *samples);
    int done = 0;
    double start = MPI_Wtime();
    for (int count = SAMPLES_MIN; (count = pair_agree(&pair, count));) {
        MPI_Win_fence(0, window);
        for (int i = 0; i < count; i++)
            samples[done++] = time_epochs(&payloads, pair.peer, window);
        payloads_check(&exposed, &pair);
        count = next_batch(done, MPI_Wtime() - start, seconds);
    }
    require(!pair.corrupt, "the data arrived changed");
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_free(&window);
    double median = median_of(samples, done);
    free(samples);
    payloads_free(&payloads);
    return median * 1e6;
}

static double time_update(MPI_Win window)
{
    static const int64_t one = 1;
    double start = milliseconds_now();
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    MPI_Accumulate(&one, 1, MPI_INT64_T, 1, 0, 1, MPI_INT64_T, MPI_SUM, window);
    MPI_Win_unlock(1, window);
    return milliseconds_now() - start;
}

static double busy(int milliseconds, double seconds)
{
    (void)seconds;
    bool is_busy = world_rank() == 1;
    int64_t *counter = NULL;
    MPI_Win window;
    MPI_Win_allocate(PAGE_BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &window);
    *counter = 0;
    double times[UPDATES];
    for (int i = 0; i < UPDATES; i++) {
        MPI_Barrier(MPI_COMM_WORLD);
        compute(is_busy ? milliseconds : DELAY_MILLISECONDS);
        times[i] = is_busy ? 0 : time_update(window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, world_rank(), 0, window);
    require(*counter == (is_busy ? UPDATES : 0), "an update was lost");
    MPI_Win_unlock(world_rank(), window);
    MPI_Win_free(&window);
    return median_of(times, UPDATES);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    require(world_size() == 2, "it takes two ranks");
    take_measures(
        argv + 1,
        (const struct measure[]){
            {"put", put}, {"get", get}, {"atomic", atomic}, {"fence", fence}, {"busy", busy}, {0}});
    MPI_Finalize();
    return EXIT_SUCCESS;
}
