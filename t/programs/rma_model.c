/* usage: rma_model EPOCHS LARGEST [FLAVOR]
 *
 * Seeded random operations, in windows of each flavor and epochs of each kind, held against a model
 * of every rank's memory. Each flavor has that many epochs, and some of its operations move about
 * LARGEST bytes. */
#include "api_cases.h"
#include "rma_series.h"

#include <sched.h>

enum synchronisation {
    FENCE,
    POST_START,
    LOCK_IN_TURN, /* one target at a time, often exclusively */
    LOCK_EACH,
    LOCK_ALL,
    SYNCHRONISATIONS
};

enum {
    RANKS_MAX = 16,
    USUAL_BITS = 16, /* in the size of all but the largest operations */
    EPOCHS_FOR_A_LARGE = 20,
};

static int epochs;
static long largest;
static struct window window;
static char *models[RANKS_MAX];

static struct {
    int number;
    enum synchronisation synchronisation;
    struct series series[SERIES_MAX];
    int count;
    /* This rank's operations that are not known to be complete. */
    struct operation pending[SERIES_MAX * STEPS_MAX];
    int pending_count;
} epoch;

static int unit_of(int target)
{
    return window.flavor == DYNAMIC ? 1 : UNIT_MAX >> (target + window.flavor) % 4;
}

static MPI_Aint size_of(int target)
{
    return (RANDOM_SPREAD + 1) * largest + (1 << 18) + target * 40;
}

static void compare(const struct series *series, const char *what, const char *got,
                    const char *expected, long count)
{
    long at = first_difference(series->base, got, expected, count);
    if (CHECK(at < 0) || tap.failed_checks > TAP_REPORTS_MAX)
        return;
    printf("# %s window, epoch %d, synchronisation %d, series %d: %ld of %s from %d to %d: "
           "element %ld of the %s is %g, not %g\n",
           flavor_name(window.flavor), epoch.number, epoch.synchronisation,
           (int)(series - epoch.series), series->elements, series->base->name, series->origin,
           series->target, at, what,
           value_load(series->base, got + at * series->base->extent).number,
           value_load(series->base, expected + at * series->base->extent).number);
}

static long random_elements(const struct base *base, bool is_large)
{
    if (is_large)
        return random_between(largest / 2, largest) / base->extent;
    return tap_random(4) ? random_between(0, 1L << random_between(0, USUAL_BITS)) / base->extent
                         : 1;
}

/* Slices abut, and where the unit allows some are not aligned. */
static void plan_epoch(void)
{
    MPI_Aint used[RANKS_MAX] = {0};
    epoch.count = 0;
    for (long tries = random_between(0, SERIES_MAX); tries > 0; tries--) {
        struct series series = {.origin = (int)tap_random((uint64_t)size)};
        series.target = (int)tap_random((uint64_t)size);
        bool is_large = epoch.count == 0 && epoch.number % EPOCHS_FOR_A_LARGE == 0;
        do
            series.base = base_at((int)tap_random(BASES));
        while (is_large && series.base->extent < 8); /* the model's time goes by elements */
        series.elements = random_elements(series.base, is_large);
        series.model = models[series.target];
        series.unit = unit_of(series.target);
        series.room = room_for(series.elements);
        int alignment = series.unit == 1 && tap_random(8) == 0 ? 1 : EXTENT_MAX;
        series.start = (used[series.target] + alignment - 1) / alignment * alignment;
        MPI_Aint end = series.start + series.room * series.base->extent;
        if (end > size_of(series.target))
            continue;
        used[series.target] = end;
        fill_randomly(series.base, series.model + series.start, series.room);
        epoch.series[epoch.count++] = series;
    }
}

static void store_slices(void)
{
    for (const struct series *series = epoch.series; series < epoch.series + epoch.count; series++)
        if (series->target == rank)
            memcpy(window.memory + series->start, series->model + series->start,
                   (size_t)(series->room * series->base->extent));
}

static void check_slices(void)
{
    for (const struct series *series = epoch.series; series < epoch.series + epoch.count; series++)
        if (series->target == rank)
            compare(series, "slice", window.memory + series->start, series->model + series->start,
                    series->room);
}

static void retire(struct operation *operation)
{
    compare(operation->series, "result", operation->result.memory, operation->expected,
            operation->result.room);
    operation_free_buffers(operation);
}

/* The operations on a target, or on MPI_ANY_SOURCE, are now complete at this end. */
static void completed(int target)
{
    for (int i = 0; i < epoch.pending_count; i++) {
        struct operation *operation = &epoch.pending[i];
        if (operation->series &&
            (target == MPI_ANY_SOURCE || operation->series->target == target)) {
            retire(operation);
            operation->series = NULL;
        }
    }
}

static void flush(const struct series *series, bool is_local)
{
    bool all = tap_random(2);
    if (series->origin != rank)
        return;
    if (all)
        (is_local ? MPI_Win_flush_local_all : MPI_Win_flush_all)(window.handle);
    else
        (is_local ? MPI_Win_flush_local : MPI_Win_flush)(series->target, window.handle);
    completed(all ? MPI_ANY_SOURCE : series->target);
}

static void take_step(const struct series *series, enum kind kind, MPI_Op op, bool is_passive)
{
    struct operation *operation = &epoch.pending[epoch.pending_count];
    operation_draw(operation, series, kind, op);
    bool has_request = is_passive && kind < FETCH_AND_OP && tap_random(3) == 0;
    MPI_Request request = MPI_REQUEST_NULL;
    if (series->origin == rank)
        operation_call(operation, &window, has_request ? &request : NULL);
    operation_free_types(operation);
    if (series->origin != rank) {
        operation_free_buffers(operation);
    } else if (has_request) {
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        retire(operation);
    } else {
        epoch.pending_count++;
    }
}

/* With no flush between them, only accumulates of one operator may follow each other. */
static void run_series(const struct series *series)
{
    bool is_passive = epoch.synchronisation >= LOCK_IN_TURN;
    enum kind last_kind = series->elements != 1      ? GET_ACCUMULATE
                          : is_integer(series->base) ? COMPARE_AND_SWAP
                                                     : FETCH_AND_OP;
    MPI_Op op = random_op(series->base);
    enum kind kind = (enum kind)random_between(PUT, last_kind);
    for (long steps = random_between(1, STEPS_MAX); steps > 0; steps--) {
        take_step(series, kind, op, is_passive);
        if (is_passive && tap_random(4) == 0)
            flush(series, true);
        if (is_passive && tap_random(2)) {
            flush(series, false);
            op = random_op(series->base);
            kind = (enum kind)random_between(PUT, last_kind);
        } else if (kind == PUT || kind == GET) {
            return;
        } else if (kind != COMPARE_AND_SWAP) {
            kind = (enum kind)random_between(ACCUMULATE,
                                             series->elements == 1 ? FETCH_AND_OP : GET_ACCUMULATE);
        }
    }
}

static void run_every_series(void)
{
    for (int i = 0; i < epoch.count; i++)
        run_series(&epoch.series[i]);
}

/* In the two active kinds nothing but the window's own calls keeps the ranks in step. */

static void run_between_fences(void)
{
    store_slices();
    MPI_Win_fence(tap_random(2) ? MPI_MODE_NOPRECEDE : 0, window.handle);
    run_every_series();
    MPI_Win_fence(tap_random(2) ? MPI_MODE_NOSUCCEED | MPI_MODE_NOPUT : 0, window.handle);
    completed(MPI_ANY_SOURCE);
    check_slices();
}

static void run_posted_and_started(void)
{
    unsigned everyone = tap_random(3) ? 0 : (1U << size) - 1;
    unsigned origins = everyone;
    unsigned targets = everyone;
    for (int i = 0; i < epoch.count; i++) {
        origins |= (unsigned)(epoch.series[i].target == rank) << epoch.series[i].origin;
        targets |= (unsigned)(epoch.series[i].origin == rank) << epoch.series[i].target;
    }
    int assertions = tap_random(4) ? 0 : MPI_MODE_NOCHECK;
    store_slices();
    post_to(origins, assertions, window.handle);
    if (assertions)
        MPI_Barrier(WORLD);
    start_on(targets, assertions, window.handle);
    run_every_series();
    MPI_Win_complete(window.handle);
    completed(MPI_ANY_SOURCE);
    if (tap_random(2))
        MPI_Win_wait(window.handle);
    else
        for (int done = 0; !done; sched_yield())
            MPI_Win_test(window.handle, &done);
    check_slices();
}

static void with_own_lock(void (*work)(void))
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window.handle);
    work();
    MPI_Win_unlock(rank, window.handle);
}

static void run_locking_in_turn(void)
{
    with_own_lock(store_slices);
    MPI_Barrier(WORLD);
    for (const struct series *series = epoch.series; series < epoch.series + epoch.count;
         series++) {
        int type = tap_random(2) ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED;
        if (series->origin == rank)
            MPI_Win_lock(type, series->target, 0, window.handle);
        run_series(series);
        if (series->origin == rank)
            MPI_Win_unlock(series->target, window.handle);
        completed(series->target);
    }
    MPI_Barrier(WORLD);
    with_own_lock(check_slices);
}

static void run_locking_each(void)
{
    int assertions = tap_random(3) ? 0 : MPI_MODE_NOCHECK;
    with_own_lock(store_slices);
    MPI_Barrier(WORLD);
    for (int target = 0; target < size; target++)
        MPI_Win_lock(MPI_LOCK_SHARED, target, assertions, window.handle);
    run_every_series();
    for (int target = 0; target < size; target++) {
        MPI_Win_unlock(target, window.handle);
        completed(target);
    }
    MPI_Barrier(WORLD);
    with_own_lock(check_slices);
}

static void run_locking_all(void)
{
    bool checks_inside = tap_random(2);
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(tap_random(3) ? 0 : MPI_MODE_NOCHECK, window.handle);
    store_slices();
    MPI_Win_sync(window.handle);
    MPI_Barrier(WORLD);
    run_every_series();
    (checks_inside ? MPI_Win_flush_all : MPI_Win_unlock_all)(window.handle);
    completed(MPI_ANY_SOURCE);
    MPI_Barrier(WORLD);
    if (checks_inside) {
        MPI_Win_sync(window.handle);
        check_slices();
        MPI_Win_unlock_all(window.handle);
    } else {
        with_own_lock(check_slices);
    }
}

static void try_flavor(enum flavor flavor)
{
    static void (*const runners[SYNCHRONISATIONS])(void) = {
        run_between_fences, run_posted_and_started, run_locking_in_turn, run_locking_each,
        run_locking_all};
    window.flavor = flavor;
    window = window_open(flavor, WORLD, size_of(rank), unit_of(rank));
    random_seed(flavor);
    for (epoch.number = 0; epoch.number < epochs; epoch.number++) {
        epoch.synchronisation = (enum synchronisation)tap_random(SYNCHRONISATIONS);
        epoch.pending_count = 0;
        plan_epoch();
        runners[epoch.synchronisation]();
    }
    window_close(&window);
}

static enum flavor first_flavor;
static enum flavor flavor_end;

static void windows_agree_with_the_model(void)
{
    for (int target = 0; target < size; target++)
        models[target] = zeroed((size_t)size_of(target));
    for (enum flavor flavor = first_flavor; flavor < flavor_end; flavor++)
        try_flavor(flavor);
    for (int target = 0; target < size; target++)
        free(models[target]);
}

int main(int argc, char **argv)
{
    cases_begin(MPI_THREAD_SINGLE);
    if (argc < 3 || size > RANKS_MAX)
        return EXIT_FAILURE;
    epochs = (int)strtol(argv[1], NULL, 0);
    largest = strtol(argv[2], NULL, 0);
    first_flavor = argc > 3 ? (enum flavor)strtol(argv[3], NULL, 0) : CREATED;
    flavor_end = argc > 3 ? first_flavor + 1 : flavor_count();
    CASE(windows_agree_with_the_model);
    return cases_end();
}
