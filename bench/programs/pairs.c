/* Every rank exchanges a message with every other: pairs GATE-FILE SECONDS MEASURE...
 *
 *     first:BYTES     the milliseconds of one round. As the first measure, it makes first contact
 *     later:BYTES     the median of further rounds
 *     memory:0        the mean rank's KiB: its proportional share of pages, and its page tables
 *     descriptors:0   the most that a rank has open
 *
 * A round lasts from the opening of the gate until the last rank has all its messages. */
#include "gate.h"

#include <dirent.h>

enum {
    ROUNDS_MIN = 4,
    ROUNDS_MAX = 31,
};

static struct gate *gate;

static double over_ranks(double value, MPI_Op op)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, op, MPI_COMM_WORLD);
    return value;
}

static char byte_for(int round, int from, int to)
{
    return (char)(1 + (round + 7 * from + 3 * to) % 127);
}

static double time_round(size_t bytes, char *out, char *in)
{
    static int round;
    int rank = world_rank();
    int size = world_size();
    MPI_Request *requests = allocate(2 * (size_t)size * sizeof(MPI_Request));
    round++;
    for (int other = 0; other < size; other++)
        memset(out + other * bytes, byte_for(round, rank, other), bytes);

    double start = gate_pass(gate);
    int count = 0;
    for (int step = 1; step < size; step++) {
        int from = (rank + size - step) % size;
        MPI_Irecv(in + from * bytes, (int)bytes, MPI_BYTE, from, TAG_DATA, MPI_COMM_WORLD,
                  &requests[count++]);
    }
    for (int step = 1; step < size; step++) {
        int to = (rank + step) % size;
        MPI_Isend(out + to * bytes, (int)bytes, MPI_BYTE, to, TAG_DATA, MPI_COMM_WORLD,
                  &requests[count++]);
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    double spent = over_ranks(milliseconds_now() - start, MPI_MAX);

    for (int from = 0; from < size; from++) {
        memset(out, byte_for(round, from, rank), bytes);
        require(from == rank || memcmp(in + from * bytes, out, bytes) == 0,
                "a message arrived changed");
    }
    free(requests);
    return spent;
}

static double time_rounds(int bytes, int least, double seconds)
{
    char *out = allocate((size_t)bytes * (size_t)world_size());
    char *in = allocate((size_t)bytes * (size_t)world_size());
    double times[ROUNDS_MAX];
    int rounds = 0;
    for (double spent = 0; rounds < least || (rounds < ROUNDS_MAX && spent < seconds * 1e3);
         rounds++)
        spent += times[rounds] = time_round((size_t)bytes, out, in);
    free(out);
    free(in);
    return median_of(times, rounds);
}

static double first(int bytes, double seconds)
{
    (void)seconds;
    return time_rounds(bytes, 1, 0);
}

static double later(int bytes, double seconds)
{
    return time_rounds(bytes, ROUNDS_MIN, seconds);
}

/* A rank's share depends on the others, so none does anything else until all have looked. */
static double memory(int unused, double seconds)
{
    (void)unused, (void)seconds;
    gate_pass(gate);
    double kibibytes =
        proc_number("/proc/self/smaps_rollup", "Pss:") + proc_number("/proc/self/status", "VmPTE:");
    gate_pass(gate);
    return over_ranks(kibibytes, MPI_SUM) / world_size();
}

static double descriptors(int unused, double seconds)
{
    (void)unused, (void)seconds;
    DIR *folder = opendir("/proc/self/fd");
    require(folder, "cannot read /proc/self/fd");
    int count = -1; /* the folder's own */
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return over_ranks(count, MPI_MAX);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    gate = gate_map(argv[1]);
    take_measures(argv + 2, (const struct measure[]){{"first", first},
                                                     {"later", later},
                                                     {"memory", memory},
                                                     {"descriptors", descriptors},
                                                     {0}});
    MPI_Finalize();
    return EXIT_SUCCESS;
}
