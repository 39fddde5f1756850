/* usage: rma_threads ROUNDS
 *
 * Threads use windows at once: one window together, and each its own. */
#include "rma_window.h"
#include "witness.h"

#include <pthread.h>

#define WORLD MPI_COMM_WORLD

enum {
    THREADS = 4,
    WORD = sizeof(int64_t),
    SLICE = 40000, /* each thread of each rank has one in every window, after a counter */
};

static const int64_t one = 1;
static int rank;
static int size;
static int rounds;
static enum flavor flavor;
static struct window common;
static MPI_Comm comms[THREADS];

static void in_threads(void *(*work)(void *number))
{
    static int numbers[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        REQUIRE(pthread_create(&threads[i], NULL, work, &numbers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void write_and_read_back(int target, MPI_Aint at, int round)
{
    int bytes = round % 4 ? 1 + round : SLICE;
    uint64_t key = mix((uint64_t)(at + round));
    char *buffer = allocate(SLICE);
    MPI_Request request;
    stamp(buffer, (size_t)bytes, key);
    MPI_Put(buffer, bytes, MPI_BYTE, target, at, bytes, MPI_BYTE, common.handle);
    round % 3 ? MPI_Win_flush(target, common.handle) : MPI_Win_flush_all(common.handle);
    memset(buffer, 0, (size_t)bytes);
    MPI_Rget(buffer, bytes, MPI_BYTE, target, at, bytes, MPI_BYTE, common.handle, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE(has_stamp(buffer, (size_t)bytes, key));
    free(buffer);
}

static MPI_Aint slice_at(int target, int thread)
{
    return window_at(&common, target, WORD + (MPI_Aint)(rank * THREADS + thread) * SLICE);
}

static void *share_an_epoch(void *number)
{
    int thread = *(int *)number;
    int64_t last = -1;
    for (int round = 0; round < rounds; round++) {
        int64_t ticket = -1;
        MPI_Fetch_and_op(&one, &ticket, MPI_INT64_T, 0, window_at(&common, 0, 0), MPI_SUM,
                         common.handle);
        MPI_Win_flush_local(0, common.handle);
        REQUIRE(ticket > last);
        last = ticket;
        int target = (round + thread) % size;
        write_and_read_back(target, slice_at(target, thread), round);
    }
    return NULL;
}

static void *lock_a_target_each(void *number)
{
    int target = *(int *)number;
    for (int round = 0; target < size && round < rounds; round++) {
        int64_t count;
        MPI_Aint at = window_at(&common, target, 0);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, common.handle);
        MPI_Get(&count, 1, MPI_INT64_T, target, at, 1, MPI_INT64_T, common.handle);
        MPI_Win_flush(target, common.handle);
        count++;
        MPI_Put(&count, 1, MPI_INT64_T, target, at, 1, MPI_INT64_T, common.handle);
        MPI_Win_unlock(target, common.handle);
    }
    return NULL;
}

static void *fence_a_window_each(void *number)
{
    int thread = *(int *)number;
    int right = (rank + 1) % size;
    struct window own = window_open(flavor, comms[thread], WORD, 1);
    for (int64_t round = 0, value = thread; round < rounds / 4; round++, value += THREADS) {
        MPI_Win_fence(0, own.handle);
        MPI_Put(&value, 1, MPI_INT64_T, right, window_at(&own, right, 0), 1, MPI_INT64_T,
                own.handle);
        MPI_Win_fence(0, own.handle);
        REQUIRE(*(int64_t *)own.memory == value);
    }
    window_close(&own);
    return NULL;
}

static void require_count(int64_t expected)
{
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, common.handle);
    REQUIRE(*(int64_t *)common.memory == expected);
    *(int64_t *)common.memory = 0;
    MPI_Win_unlock(rank, common.handle);
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    rank = rank_in(WORLD);
    size = size_of(WORLD);
    rounds = (int)number_or(argc, argv, 1, 40);
    REQUIRE(provided == MPI_THREAD_MULTIPLE && size <= THREADS && rounds < SLICE);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (enum flavor end = flavor_count(); flavor < end; flavor++) {
        common = window_open(flavor, WORLD, WORD + size * THREADS * SLICE, 1);
        MPI_Win_lock_all(0, common.handle);
        in_threads(share_an_epoch);
        MPI_Win_unlock_all(common.handle);
        require_count(rank ? 0 : size * THREADS * rounds);
        in_threads(lock_a_target_each);
        require_count(size * rounds);
        window_close(&common);
        in_threads(fence_a_window_each);
    }
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&comms[i]);
    if (rank == 0)
        puts("ok");
    return MPI_Finalize();
}
