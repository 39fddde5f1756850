/* Costs that must not grow with the job: scaling SECONDS MEASURE...
 *
 * Microseconds one way for 8 bytes between ranks 0 and 1, while each has:
 *     idle:0         talked to every other rank of the job
 *     posted:N       N receives posted for rank 2
 *     unexpected:N   N messages from rank 2 that it has not received
 * And:
 *     waitall:N      microseconds a request, to start and complete N between ranks 0 and 1
 *     tags:N         microseconds a message, to N receives that rank 0 has posted for rank 1 with
 *                    different tags. Each message matches the last that is left
 *     backlog:N      the same for N synchronous sends that come before their receives
 *     init:0         the milliseconds that MPI_Init took in the median rank
 *     memory:0       the median rank's private KiB straight after MPI_Init
 */
#include "measures.h"

#include <time.h>

enum {
    TAG_OTHER = 10,
    TAG_RESUME = 11,
    BYSTANDER = 2,
    WAITALL_TURNS = 5,
    REVERSE_TURNS = 3,
};

static double init_milliseconds;
static double init_kibibytes;

/* The others sleep meanwhile, so that an MPI that spins does not take the pair's cores. */
static void rejoin(void)
{
    if (world_rank() == 0)
        for (int rank = 1; rank < world_size(); rank++)
            MPI_Send(NULL, 0, MPI_BYTE, rank, TAG_RESUME, MPI_COMM_WORLD);
    if (world_rank() == 0)
        return;
    int arrived = 0;
    while (MPI_Iprobe(0, TAG_RESUME, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE), !arrived)
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    MPI_Recv(NULL, 0, MPI_BYTE, 0, TAG_RESUME, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static double latency_of_first_two(double seconds)
{
    struct pair pair = world_pair();
    double median = 0;
    if (world_rank() < 2) {
        measure_latency(&pair, 8, seconds / 2);
        median = measure_latency(&pair, 8, seconds).median;
    }
    rejoin();
    return median * 1e6;
}

static double idle(int unused, double seconds)
{
    (void)unused;
    int first = world_rank() < 2 ? 2 : 0;
    int end = world_rank() < 2 ? world_size() : 2;
    for (int peer = first; peer < end; peer++)
        MPI_Sendrecv(NULL, 0, MPI_BYTE, peer, TAG_OTHER, NULL, 0, MPI_BYTE, peer, TAG_OTHER,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return latency_of_first_two(seconds);
}

/* Starts, on the ranks whose part it is, the messages from the bystander to the first two. */
static void start_others(bool sends, int count, MPI_Request *requests, int *started)
{
    for (int i = 0; sends && world_rank() == BYSTANDER && i < 2 * count; i++)
        MPI_Isend(NULL, 0, MPI_BYTE, i % 2, TAG_OTHER, MPI_COMM_WORLD, &requests[(*started)++]);
    for (int i = 0; !sends && world_rank() < 2 && i < count; i++)
        MPI_Irecv(NULL, 0, MPI_BYTE, BYSTANDER, TAG_OTHER, MPI_COMM_WORLD, &requests[(*started)++]);
}

static double latency_beside_queue(bool sends_first, int count, double seconds)
{
    require(world_size() == 3, "it takes three ranks");
    MPI_Request *requests = allocate(2 * (size_t)count * sizeof(MPI_Request));
    int started = 0;
    start_others(sends_first, count, requests, &started);
    /* Messages between two ranks keep their order, so this one comes after all of the above. */
    for (int rank = 0; rank < 2 && world_rank() == BYSTANDER; rank++)
        MPI_Ssend(NULL, 0, MPI_BYTE, rank, TAG_CONTROL, MPI_COMM_WORLD);
    if (world_rank() < 2)
        MPI_Recv(NULL, 0, MPI_BYTE, BYSTANDER, TAG_CONTROL, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    double time = latency_of_first_two(seconds);
    start_others(!sends_first, count, requests, &started);
    MPI_Waitall(started, requests, MPI_STATUSES_IGNORE);
    free(requests);
    return time;
}

static double posted(int count, double seconds)
{
    return latency_beside_queue(false, count, seconds);
}

static double unexpected(int count, double seconds)
{
    return latency_beside_queue(true, count, seconds);
}

static double waitall(int count, double seconds)
{
    (void)seconds;
    MPI_Request *requests = allocate((size_t)count * sizeof(MPI_Request));
    double *values = allocate((size_t)count * sizeof *values);
    struct pair pair = world_pair();
    double times[WAITALL_TURNS];
    int turns = 0;
    while (world_rank() < 2 && pair_agree(&pair, turns < WAITALL_TURNS)) {
        double start = MPI_Wtime();
        for (int i = 0; i < count; i++) {
            if (pair.leads)
                MPI_Irecv(&values[i], 1, MPI_DOUBLE, 1, TAG_DATA, pair.comm, &requests[i]);
            else
                MPI_Isend(&values[i], 1, MPI_DOUBLE, 0, TAG_DATA, pair.comm, &requests[i]);
        }
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
        times[turns++] = MPI_Wtime() - start;
    }
    rejoin();
    free(values);
    free(requests);
    return median_of(times, turns) / count * 1e6;
}

/* One rank starts its side of every message, each with its own tag. The other then does its side
 * in reverse, with blocking calls. Rank 0 receives. */
static double match_in_reverse(int count, bool receives_first)
{
    require(world_size() == 2, "it takes two ranks");
    MPI_Request *requests = allocate((size_t)count * sizeof(MPI_Request));
    int *values = allocate((size_t)count * sizeof *values);
    struct pair pair = world_pair();
    bool is_first = pair.leads == receives_first;
    double times[REVERSE_TURNS];
    for (int turn = 0; turn < REVERSE_TURNS; turn++) {
        for (int i = 0; i < count; i++) {
            values[i] = pair.leads ? -1 : i;
            if (is_first && pair.leads)
                MPI_Irecv(&values[i], 1, MPI_INT, 1, TAG_OTHER + i, pair.comm, &requests[i]);
            else if (is_first)
                MPI_Issend(&values[i], 1, MPI_INT, 0, TAG_OTHER + i, pair.comm, &requests[i]);
        }
        pair_agree(&pair, 1);
        double start = MPI_Wtime();
        for (int i = count - 1; i >= 0 && !is_first; i--) {
            if (pair.leads)
                MPI_Recv(&values[i], 1, MPI_INT, 1, TAG_OTHER + i, pair.comm, MPI_STATUS_IGNORE);
            else
                MPI_Send(&values[i], 1, MPI_INT, 0, TAG_OTHER + i, pair.comm);
        }
        MPI_Waitall(is_first ? count : 0, requests, MPI_STATUSES_IGNORE);
        pair_agree(&pair, 1);
        times[turn] = MPI_Wtime() - start;
        for (int i = 0; i < count; i++)
            require(values[i] == i, "a message matched the wrong receive");
    }
    free(values);
    free(requests);
    return median_of(times, REVERSE_TURNS) / count * 1e6;
}

static double tags(int count, double seconds)
{
    (void)seconds;
    return match_in_reverse(count, true);
}

static double backlog(int count, double seconds)
{
    (void)seconds;
    return match_in_reverse(count, false);
}

static double median_of_ranks(double value)
{
    double *values = allocate((size_t)world_size() * sizeof *values);
    MPI_Gather(&value, 1, MPI_DOUBLE, values, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    double median = median_of(values, world_size());
    free(values);
    return median;
}

static double init(int unused, double seconds)
{
    (void)unused, (void)seconds;
    return median_of_ranks(init_milliseconds);
}

static double memory(int unused, double seconds)
{
    (void)unused, (void)seconds;
    return median_of_ranks(init_kibibytes);
}

int main(int argc, char **argv)
{
    double start = milliseconds_now();
    MPI_Init(&argc, &argv);
    init_milliseconds = milliseconds_now() - start;
    init_kibibytes = proc_number("/proc/self/smaps_rollup", "Private_Dirty:");
    take_measures(argv + 1, (const struct measure[]){{"idle", idle},
                                                     {"posted", posted},
                                                     {"unexpected", unexpected},
                                                     {"waitall", waitall},
                                                     {"tags", tags},
                                                     {"backlog", backlog},
                                                     {"init", init},
                                                     {"memory", memory},
                                                     {0}});
    MPI_Finalize();
    return EXIT_SUCCESS;
}
