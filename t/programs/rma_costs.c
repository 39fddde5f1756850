/* usage: rma_costs hold|churn COUNT
 *
 * What windows cost. "hold" has that many open at once, and prints the bytes that each takes of a
 * rank, on average. "churn" makes and frees that many, and fails if anything grows. */
#include "rma_window.h"
#include "witness.h"

#include <malloc.h>

#define WORLD MPI_COMM_WORLD

enum {
    WORD = sizeof(int64_t),
};

struct costs {
    long heap;
    long mapped; /* the bytes of shared mappings, whether touched or not */
    long shared; /* this rank's part of those that have been touched */
    long descriptors;
};

static struct costs costs_now(void)
{
    struct mallinfo2 heap = mallinfo2();
    struct costs costs = {.heap = (long)(heap.uordblks + heap.hblkhd)};
    char line[512];
    bool is_shared = false;
    FILE *maps = fopen("/proc/self/smaps", "r");
    REQUIRE(maps);
    while (fgets(line, sizeof line, maps)) {
        size_t name = strcspn(line, " ");
        if (line[name - 1] != ':')
            is_shared = line[name + 4] == 's';
        else if (is_shared && strncmp(line, "Size:", name) == 0)
            costs.mapped += 1024 * strtol(line + name, NULL, 10);
        else if (is_shared && strncmp(line, "Pss:", name) == 0)
            costs.shared += 1024 * strtol(line + name, NULL, 10);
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

static void hold(int argc, char **argv)
{
    long count = number_or(argc, argv, 2, 1);
    enum flavor flavors = flavor_count();
    struct window *windows = allocate((size_t)count * sizeof *windows);
    make_and_free(flavors, flavors);
    struct costs before = costs_now();
    for (long i = 0; i < count; i++)
        windows[i] = open_and_use((enum flavor)(i % flavors));
    struct costs after = costs_now();
    long bytes = after.heap - before.heap + after.shared - before.shared;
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
