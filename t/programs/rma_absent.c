/* usage: rma_absent busy|holder|sharer|target|adder
 *
 * Windows in which one rank does not take part. It is busy outside MPI; or it is killed, under
 * --keep-going, with exclusive or shared locks, as a target, or in the middle of accumulates. */
#include "rma_window.h"
#include "witness.h"

#include <signal.h>
#include <sys/time.h>

#define WORLD MPI_COMM_WORLD

enum {
    WORD = sizeof(int64_t),
    LARGE = 300000,
    TERMS = LARGE / sizeof(long double),
    USES = 3, /* the windows of each flavor */
};

static const int64_t one = 1;
static char bytes[LARGE];
static struct window windows[FLAVORS_MAX][USES];
static enum flavor flavors;
static int rank;
static int last;

static void open_windows(int uses, MPI_Aint size)
{
    rank = rank_in(WORLD);
    last = size_of(WORLD) - 1;
    flavors = flavor_count();
    for (enum flavor flavor = CREATED; flavor < flavors; flavor++)
        for (int use = 0; use < uses; use++)
            windows[flavor][use] = window_open(flavor, WORLD, size, 1);
}

static const char *file_of(const char *event, int whose)
{
    static char name[64];
    snprintf(name, sizeof name, "met-%s-%d", event, whose);
    return name;
}

/* The first word counts the updates, and the rest holds the stamp of the latest. */
static void update(const struct window *window)
{
    MPI_Win win = window->handle;
    MPI_Aint counter = window_at(window, 0, 0);
    int64_t updates;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Fetch_and_op(&one, &updates, MPI_INT64_T, 0, counter, MPI_SUM, win);
    MPI_Get(bytes, LARGE, MPI_BYTE, 0, counter + WORD, LARGE, MPI_BYTE, win);
    MPI_Win_flush(0, win);
    REQUIRE(updates == 0 || has_stamp(bytes, LARGE, (uint64_t)updates));
    stamp(bytes, LARGE, (uint64_t)updates + 1);
    MPI_Put(bytes, LARGE, MPI_BYTE, 0, counter + WORD, LARGE, MPI_BYTE, win);
    MPI_Win_unlock(0, win);
}

/* Rank 0 makes no call from before the first lock until after the last unlock. */
static void busy(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    open_windows(2, WORD + LARGE);
    for (enum flavor flavor = CREATED; rank == 0 && flavor < flavors; flavor++)
        post_to((2U << last) - 2, 0, windows[flavor][1].handle);
    rank == 0 ? post_text(file_of("away", 0), "") : await_file(file_of("away", 0));
    for (enum flavor flavor = CREATED; rank > 0 && flavor < flavors; flavor++) {
        update(&windows[flavor][0]);
        const struct window *posted = &windows[flavor][1];
        start_on(1, 0, posted->handle);
        MPI_Accumulate(&one, 1, MPI_INT64_T, 0, window_at(posted, 0, 0), 1, MPI_INT64_T, MPI_SUM,
                       posted->handle);
        MPI_Win_complete(posted->handle);
    }
    post_text(file_of("done", rank), "");
    for (int other = 1; other <= last; other++)
        await_file(file_of("done", other));

    for (enum flavor flavor = CREATED; flavor < flavors; flavor++) {
        struct window *pair = windows[flavor];
        if (rank == 0) {
            MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, pair[0].handle);
            REQUIRE(has_stamp(pair[0].memory + WORD, LARGE, (uint64_t)last));
            MPI_Win_unlock(0, pair[0].handle);
            MPI_Win_wait(pair[1].handle);
            REQUIRE(*(int64_t *)pair[1].memory == last);
        }
        window_close(&pair[0]);
        window_close(&pair[1]);
    }
    if (rank == 0)
        puts("ok");
}

/* What needs only the dead rank's memory may still work, where that is shared. */
static bool went_on(int code)
{
    if (code != MPI_SUCCESS && class_of(code) != MPI_ERR_PROC_ABORTED)
        print_error(code);
    return code == MPI_SUCCESS || class_of(code) == MPI_ERR_PROC_ABORTED;
}

static void prepare_for_death(void)
{
    open_windows(USES, LARGE);
    for (enum flavor flavor = CREATED; flavor < flavors; flavor++)
        for (int use = 0; use < USES; use++)
            MPI_Win_set_errhandler(windows[flavor][use].handle, MPI_ERRORS_RETURN);
}

/* All have left their collectives, and the last rank has made its preparations. */
static void meet(void)
{
    post_text(file_of("ready", rank), "");
    for (int other = 0; other <= last; other++)
        await_file(file_of("ready", other));
}

static void meet_and_lose_last(void)
{
    meet();
    if (rank == last)
        raise(SIGKILL);
}

static void use_under_lock(const struct window *window, int type, int target)
{
    static long double terms[TERMS];
    static int64_t fetched;
    MPI_Win win = window->handle;
    MPI_Aint at = window_at(window, target, 0);
    int code = MPI_Win_lock(type, target, 0, win);
    REQUIRE(went_on(code));
    if (code != MPI_SUCCESS)
        return;
    REQUIRE(went_on(MPI_Accumulate(terms, TERMS, MPI_LONG_DOUBLE, target, at, TERMS,
                                   MPI_LONG_DOUBLE, MPI_SUM, win)));
    REQUIRE(went_on(MPI_Win_flush(target, win)));
    REQUIRE(went_on(MPI_Get(bytes, LARGE, MPI_BYTE, target, at, LARGE, MPI_BYTE, win)));
    REQUIRE(went_on(MPI_Fetch_and_op(NULL, &fetched, MPI_INT64_T, target, at, MPI_NO_OP, win)));
    REQUIRE(went_on(MPI_Win_unlock(target, win)));
}

static void outlive(void)
{
    for (enum flavor flavor = CREATED; flavor < flavors; flavor++)
        for (int use = 0; use < USES; use++)
            REQUIRE(went_on(MPI_Win_free(&windows[flavor][use].handle)));
    puts("outlived");
}

/* A lock need not be taken until an access has been completed under it. */
static void touch(const struct window *window)
{
    MPI_Get(bytes, 1, MPI_BYTE, 0, window_at(window, 0, 0), 1, MPI_BYTE, window->handle);
    MPI_Win_flush(0, window->handle);
}

static void holder(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    prepare_for_death();
    for (enum flavor flavor = CREATED; rank == last && flavor < flavors; flavor++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, windows[flavor][0].handle);
        touch(&windows[flavor][0]);
    }
    meet_and_lose_last();
    for (enum flavor flavor = CREATED; flavor < flavors; flavor++)
        use_under_lock(&windows[flavor][0], rank ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0);
    outlive();
}

/* A lock does not know its sharers, so giving up takes a while. Each rank tries only one window. */
static void sharer(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    prepare_for_death();
    if (rank == last) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, windows[CREATED][0].handle);
        touch(&windows[CREATED][0]);
        MPI_Win_lock_all(0, windows[ALLOCATED][0].handle);
        touch(&windows[ALLOCATED][0]);
    }
    meet_and_lose_last();
    use_under_lock(&windows[rank ? CREATED : ALLOCATED][0], MPI_LOCK_EXCLUSIVE, 0);
    outlive();
}

/* The others lock the last rank, wait for it as an origin, and fence with it. */
static void target(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    prepare_for_death();
    meet_and_lose_last();
    for (enum flavor flavor = CREATED; flavor < flavors; flavor++) {
        use_under_lock(&windows[flavor][0], MPI_LOCK_EXCLUSIVE, last);
        MPI_Win win = windows[flavor][1].handle;
        MPI_Group dead = group_of(1U << last);
        int code = MPI_Win_post(dead, 0, win);
        REQUIRE(class_of(code ? code : MPI_Win_wait(win)) == MPI_ERR_PROC_ABORTED);
        code = MPI_Win_start(dead, 0, win);
        REQUIRE(went_on(code ? code : MPI_Win_complete(win)));
        REQUIRE(class_of(MPI_Win_complete(win)) == MPI_ERR_RMA_SYNC);
        MPI_Group_free(&dead);
        REQUIRE(class_of(MPI_Win_fence(0, windows[flavor][2].handle)) == MPI_ERR_PROC_ABORTED);
    }
    outlive();
}

/* The last rank spends nearly all its time inside accumulates on rank 0, where its alarm finds it.
 * The others then accumulate there. */
static void adder(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    prepare_for_death();
    meet();
    if (rank == last) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
        for (;;)
            use_under_lock(&windows[ALLOCATED][0], MPI_LOCK_SHARED, 0);
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int code = MPI_Recv(NULL, 0, MPI_INT, last, 0, WORLD, MPI_STATUS_IGNORE);
    REQUIRE(class_of(code) == MPI_ERR_PROC_ABORTED);
    use_under_lock(&windows[ALLOCATED][0], MPI_LOCK_SHARED, 0);
    outlive();
}

int main(int argc, char **argv)
{
    static const struct named_case cases[] = {{"busy", busy},     {"holder", holder},
                                              {"sharer", sharer}, {"target", target},
                                              {"adder", adder},   {0}};
    return run_case(cases, argc, argv);
}
