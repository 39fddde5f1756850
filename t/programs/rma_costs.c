/* usage: rma_costs hold|churn COUNT
 *
 * What windows cost. "hold" has that many open at once, and prints the bytes that each takes of a
 * rank, on average, over what a communicator does. "churn" makes and frees that many, and fails if
 * anything grows. */
#include "rma_window.h"
#include "witness.h"

#include <limits.h>
#include <malloc.h>

#define WORLD MPI_COMM_WORLD

enum {
    WORD = sizeof(int64_t),
};

struct costs {
    long heap;
    long mapped; /* the bytes of shared mappings, whether touched or not */
    long descriptors;
};

static struct costs costs_now(void)
{
    struct mallinfo2 heap = mallinfo2();
    struct costs costs = {.heap = (long)(heap.uordblks + heap.hblkhd)};
    char line[2 * PATH_MAX];
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps);
    while (fgets(line, sizeof line, maps)) {
        char *rest = NULL;
        unsigned long start = strtoul(line, &rest, 16);
        unsigned long end = strtoul(rest + 1, &rest, 16);
        costs.mapped += rest[strlen(" rwx")] == 's' ? (long)(end - start) : 0;
    }
    fclose(maps);
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder);
    while (readdir(folder))
        costs.descriptors++;
    closedir(folder);
    return costs;
}

/* Each rank adds to its neighbour, in an epoch of each of two kinds. */
static struct window open_and_use(enum flavor flavor)
{
    static const int64_t one = 1;
    int right = (rank_in(WORLD) + 1) % size_of(WORLD);
    struct window window = window_open(flavor, WORLD, WORD, 1);
    MPI_Aint at = window_at(&window, right, 0);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, window.handle);
    MPI_Accumulate(&one, 1, MPI_INT64_T, right, at, 1, MPI_INT64_T, MPI_SUM, window.handle);
    MPI_Win_unlock(right, window.handle);
    MPI_Barrier(WORLD);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window.handle);
    MPI_Accumulate(&one, 1, MPI_INT64_T, right, at, 1, MPI_INT64_T, MPI_SUM, window.handle);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window.handle);
    REQUIRE(*(int64_t *)window.memory == 2);
    free(window.addresses);
    window.addresses = NULL;
    return window;
}

static void make_and_free(long count, enum flavor flavors)
{
    for (long i = 0; i < count; i++) {
        struct window window = open_and_use((enum flavor)(i % flavors));
        window_close(&window);
    }
}

/* A window has a communicator, whose tables grow a little with its ranks, up to a limit. */
static long heap_of_communicators(long count)
{
    MPI_Comm *comms = allocate((size_t)count * sizeof *comms);
    MPI_Aint *gathered = allocate((size_t)size_of(WORLD) * sizeof *gathered);
    long before = costs_now().heap;
    for (long i = 0; i < count; i++) {
        MPI_Comm_dup(WORLD, &comms[i]);
        MPI_Allgather(MPI_IN_PLACE, 1, MPI_AINT, gathered, 1, MPI_AINT, comms[i]);
        MPI_Barrier(comms[i]);
    }
    long bytes = costs_now().heap - before;
    for (long i = 0; i < count; i++)
        MPI_Comm_free(&comms[i]);
    free(gathered);
    free(comms);
    return bytes;
}

static void hold(int argc, char **argv)
{
    long count = number_or(argc, argv, 2, 1);
    enum flavor flavors = flavor_count();
    struct window *windows = allocate((size_t)count * sizeof *windows);
    make_and_free(flavors, flavors);
    long bytes = -heap_of_communicators(count);
    struct costs before = costs_now();
    for (long i = 0; i < count; i++)
        windows[i] = open_and_use((enum flavor)(i % flavors));
    struct costs after = costs_now();
    bytes += after.heap - before.heap + (after.mapped - before.mapped) / size_of(WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_LONG, MPI_SUM, WORLD);
    if (rank_in(WORLD) == 0)
        printf("%ld\n", bytes / count / size_of(WORLD));
    for (long i = 0; i < count; i++)
        window_close(&windows[i]);
    free(windows);
}

/* The least that malloc gives is 32 bytes, so one block lost by each window of one flavor shows. */
static void churn(int argc, char **argv)
{
    long count = number_or(argc, argv, 2, 1);
    enum flavor flavors = flavor_count();
    make_and_free(count / 5, flavors);
    struct costs before = costs_now();
    make_and_free(count, flavors);
    struct costs after = costs_now();
    REQUIRE(after.descriptors == before.descriptors);
    REQUIRE(after.mapped == before.mapped);
    REQUIRE(after.heap - before.heap < 32 * count / flavors);
    MPI_Barrier(WORLD);
    if (rank_in(WORLD) == 0)
        puts("nothing grew");
}

int main(int argc, char **argv)
{
    return run_case((const struct named_case[]){{"hold", hold}, {"churn", churn}, {0}}, argc, argv);
}
