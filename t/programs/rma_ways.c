/* usage: rma_ways rdma [atomics] | turns | unfreed | shared
 *
 * The ways in which an access or a lock gets through, told apart by the order of events. */
#include "rma_window.h"
#include "witness.h"

#define WORLD MPI_COMM_WORLD

enum {
    WORD = sizeof(int64_t),
    LARGE = 100000,
    TESTS_IN_VAIN = 2000,
};

static const int64_t one = 1;

static void use_while_away(MPI_Win win, bool has_atomics)
{
    static char bytes[LARGE];
    stamp(bytes, LARGE, 7);
    MPI_Put(bytes, LARGE, MPI_BYTE, 0, WORD, LARGE, MPI_BYTE, win);
    MPI_Win_flush(0, win);
    memset(bytes, 0, LARGE);
    MPI_Get(bytes, LARGE, MPI_BYTE, 0, WORD, LARGE, MPI_BYTE, win);
    MPI_Win_flush(0, win);
    REQUIRE(has_stamp(bytes, LARGE, 7));

    int64_t old = 0;
    int done = false;
    MPI_Request request;
    MPI_Rget_accumulate(&one, 1, MPI_INT64_T, &old, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, MPI_SUM,
                        win, &request);
    for (int tests = 0; !done && (has_atomics || tests < TESTS_IN_VAIN); tests++)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    REQUIRE(done == has_atomics);
    post_text("met-done", "");
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE(old == 1);
}

/* Rank 0 has no progress thread, so only an adapter can serve while it is away. */
static void rdma(int argc, char **argv)
{
    struct window window = window_open(CREATED, WORLD, WORD + LARGE, 1);
    MPI_Win_lock_all(0, window.handle);
    if (rank_in(WORLD) == 1) {
        MPI_Put(&one, WORD, MPI_BYTE, 0, WORD, WORD, MPI_BYTE, window.handle);
        MPI_Fetch_and_op(&one, &(int64_t){0}, MPI_INT64_T, 0, 0, MPI_SUM, window.handle);
        MPI_Win_flush(0, window.handle);
        MPI_Barrier(WORLD);
        await_file("met-away");
        use_while_away(window.handle, strcmp(argv[argc - 1], "atomics") == 0);
        puts("ok");
    } else {
        MPI_Barrier(WORLD);
        post_text("met-away", "");
        await_file("met-done");
    }
    MPI_Win_unlock_all(window.handle);
    window_close(&window);
}

/* All but the last rank spin on the lock, and stop only for what the last writes under it. */
static void spin_on_lock(const struct window *window, int type)
{
    bool writes = rank_in(WORLD) == size_of(WORLD) - 1;
    MPI_Aint at = window_at(window, 0, 0);
    for (int64_t seen = writes; true;) {
        MPI_Win_lock(writes ? MPI_LOCK_EXCLUSIVE : type, 0, 0, window->handle);
        writes ? MPI_Put(&one, WORD, MPI_BYTE, 0, at, WORD, MPI_BYTE, window->handle)
               : MPI_Get(&seen, WORD, MPI_BYTE, 0, at, WORD, MPI_BYTE, window->handle);
        MPI_Win_unlock(0, window->handle);
        if (seen)
            return;
    }
}

/* Rank 0 shares the lock until rank 1 has shared it too, while rank 2 waits to have it alone. */
static void pass_a_waiter(const struct window *window)
{
    int rank = rank_in(WORLD);
    if (rank == 0)
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->handle);
    MPI_Barrier(WORLD);
    if (rank == 1)
        usleep(5000); /* so that rank 2 is most likely first */
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Win_lock(rank == 1 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, window->handle);
    MPI_Win_unlock(0, window->handle);
    if (rank == 1)
        MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
}

static void turns(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    for (enum flavor flavor = DYNAMIC; flavor <= ALLOCATED; flavor++) {
        for (int trial = 0; trial < 3; trial++) {
            struct window window = window_open(flavor, WORLD, WORD, 1);
            if (trial == 2)
                pass_a_waiter(&window);
            else
                spin_on_lock(&window, trial ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE);
            window_close(&window);
        }
    }
    if (rank_in(WORLD) == 0)
        puts("ok");
}

/* Rank 0 finalizes with its window open and locked. */
static void unfreed(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    static int64_t exposed = 42;
    int64_t fetched = 0;
    MPI_Win win;
    MPI_Win_create(&exposed, WORD, 1, MPI_INFO_NULL, WORLD, &win);
    if (rank_in(WORLD) == 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Barrier(WORLD);
    if (rank_in(WORLD) == 0)
        return;
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    MPI_Get(&fetched, WORD, MPI_BYTE, 0, 0, WORD, MPI_BYTE, win);
    MPI_Win_unlock(0, win);
    printf("%d\n", (int)fetched);
    if (rank_in(WORLD) == 1)
        MPI_Win_free(&win);
}

/* Says whether an allocated window can be loaded from, and then makes a shared one. */
static void shared(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    MPI_Aint size;
    char *base;
    struct window window = window_open(ALLOCATED, WORLD, WORD, 1);
    MPI_Win_fence(0, window.handle);
    MPI_Accumulate(&one, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, MPI_SUM, window.handle);
    MPI_Win_fence(0, window.handle);
    MPI_Win_shared_query(window.handle, 1, &size, &(int){0}, &base);
    if (rank_in(WORLD) == 0)
        printf("sum %d, %d bytes in reach\n", (int)*(int64_t *)window.memory, (int)size);
    fflush(stdout);
    window_close(&window);
    window = window_open(SHARED, WORLD, WORD, 1);
    window_close(&window);
}

int main(int argc, char **argv)
{
    static const struct named_case cases[] = {
        {"rdma", rdma}, {"turns", turns}, {"unfreed", unfreed}, {"shared", shared}, {0}};
    return run_case(cases, argc, argv);
}
