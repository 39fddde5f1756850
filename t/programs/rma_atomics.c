/* usage: rma_atomics ROUNDS LARGE
 *
 * The order of one origin's accumulates, some of LARGE ints; and what must hold while all ranks
 * work on rank 0's memory at once, for at least ROUNDS rounds each, unless that is 0. */
#include "api_cases.h"
#include "rma_values.h"
#include "rma_window.h"

#include <sched.h>

enum {
    ROUNDS_MAX = 5000,
    ELEMENTS = 48,
    ROW_BYTES = ELEMENTS * EXTENT_MAX,
    WRITES = 40,
};

static int rounds;
static int large;
static enum flavor flavors;
static struct window window;

/* A rank that reaches the target by loads and stores would finish before another had begun. So each
 * goes on until all have had their rounds. */
struct race {
    int rounds;
    MPI_Request finish;
};

static bool race_goes_on(struct race *race)
{
    int done = 0;
    if (race->rounds == rounds)
        MPI_Ibarrier(WORLD, &race->finish);
    if (race->rounds >= rounds) {
        sched_yield();
        MPI_Test(&race->finish, &done, MPI_STATUS_IGNORE);
    }
    if (!done && race->rounds >= rounds + ROUNDS_MAX)
        done = MPI_Wait(&race->finish, MPI_STATUS_IGNORE) == MPI_SUCCESS;
    race->rounds += !done;
    return !done;
}

static int64_t total_of(int64_t number)
{
    MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_INT64_T, MPI_SUM, WORLD);
    return number;
}

static void read_target(void *into, int bytes, MPI_Aint offset)
{
    MPI_Get(into, bytes, MPI_BYTE, 0, window_at(&window, 0, offset), bytes, MPI_BYTE,
            window.handle);
    MPI_Win_flush(0, window.handle);
}

static void replace(const int *values, int count, MPI_Datatype type, int target, MPI_Aint at)
{
    bool is_plain = type == MPI_INT;
    MPI_Accumulate(values, count, MPI_INT, target, at, is_plain ? count : 1, type, MPI_REPLACE,
                   window.handle);
}

static void check_order(int target, MPI_Datatype type, int stride)
{
    MPI_Aint first = window_at(&window, target, (MPI_Aint)sizeof(int) * 2 * large * rank);
    MPI_Aint last = first + (MPI_Aint)sizeof(int) * stride * (large - 1);
    int *values = zeroed(3 * (size_t)large * sizeof *values);
    int *later = values + large;
    int *fetched = later + large;
    int small[2] = {-1, -2};
    int seen[3];
    for (int i = 0; i < 2 * large; i++)
        values[i] = i + 1;

    replace(values, large, type, target, first);
    MPI_Fetch_and_op(&small[0], &seen[0], MPI_INT, target, last, MPI_REPLACE, window.handle);
    replace(&small[1], 1, MPI_INT, target, first);
    MPI_Get_accumulate(NULL, 0, MPI_INT, fetched, large, MPI_INT, target, first,
                       type == MPI_INT ? large : 1, type, MPI_NO_OP, window.handle);
    replace(&small[1], 1, MPI_INT, target, last);
    replace(later, large, type, target, first);
    MPI_Fetch_and_op(NULL, &seen[1], MPI_INT, target, last, MPI_NO_OP, window.handle);
    MPI_Fetch_and_op(NULL, &seen[2], MPI_INT, target, first, MPI_NO_OP, window.handle);
    MPI_Win_flush(target, window.handle);

    CHECK_EQUAL(seen[0], large);
    CHECK_EQUAL(fetched[0], small[1]);
    CHECK_EQUAL(fetched[large / 2], values[large / 2]);
    CHECK_EQUAL(fetched[large - 1], small[0]);
    CHECK_EQUAL(seen[1], later[large - 1]);
    CHECK_EQUAL(seen[2], later[0]);
    free(values);
}

static void small_accumulates_and_large_ones_keep_their_order(void)
{
    MPI_Datatype alternate;
    MPI_Type_vector(large, 1, 2, MPI_INT, &alternate);
    MPI_Type_commit(&alternate);
    check_order(0, MPI_INT, 1);
    check_order(0, alternate, 2);
    MPI_Type_free(&alternate);
}

static void each_of_many_writes_is_seen_by_the_next(void)
{
    MPI_Aint at = window_at(&window, right, 0);
    int64_t values[WRITES + 1];
    int64_t seen[WRITES + 1];
    for (int i = 1; i <= WRITES; i++) {
        values[i] = i;
        if (i % 3)
            MPI_Fetch_and_op(&values[i], &seen[i], MPI_INT64_T, right, at, MPI_REPLACE,
                             window.handle);
        else
            MPI_Accumulate(&values[i], 1, MPI_INT64_T, right, at, 1, MPI_INT64_T, MPI_REPLACE,
                           window.handle);
    }
    MPI_Win_flush_local(right, window.handle);
    for (int i = 1; i <= WRITES; i++)
        CHECK(i % 3 == 0 || seen[i] == i - 1);
}

static void no_ticket_is_given_twice(void)
{
    const int64_t one = 1;
    int64_t last = -1;
    int64_t sum = 0;
    struct race race = {0};
    while (race_goes_on(&race)) {
        int64_t ticket;
        MPI_Fetch_and_op(&one, &ticket, MPI_INT64_T, 0, window_at(&window, 0, 0), MPI_SUM,
                         window.handle);
        MPI_Win_flush(0, window.handle);
        CHECK(ticket > last);
        sum += last = ticket;
    }
    int64_t tickets = total_of(race.rounds);
    CHECK_EQUAL(total_of(sum), tickets * (tickets - 1) / 2);
}

/* The counters share a word, so a swap must leave its neighbours alone. */
static void only_one_swap_of_a_value_succeeds(void)
{
    static const int offsets[] = {7, 4, 0, 8};
    char seen[4][EXTENT_MAX] = {{0}};
    int64_t wins[4] = {0};
    for (struct race race = {0}; race_goes_on(&race);) {
        int which = (race.rounds + rank) % 4;
        const struct base *base = base_at(which);
        char next[EXTENT_MAX];
        char old[EXTENT_MAX];
        value_store(base, next, (struct value){value_load(base, seen[which]).number + 1, 0});
        MPI_Compare_and_swap(next, seen[which], old, base->handle, 0,
                             window_at(&window, 0, offsets[which]), window.handle);
        MPI_Win_flush(0, window.handle);
        bool won = memcmp(old, seen[which], (size_t)base->extent) == 0;
        wins[which] += won;
        memcpy(seen[which], won ? next : old, (size_t)base->extent);
    }
    for (int which = 0; which < 4; which++) {
        const struct base *base = base_at(which);
        char expected[EXTENT_MAX];
        int64_t total = total_of(wins[which]);
        value_store(base, expected, (struct value){(double)total, 0});
        read_target(seen[which], base->extent, offsets[which]);
        CHECK(first_difference(base, seen[which], expected, 1) < 0);
    }
}

/* Applies a row of terms to the type's row in the target, by one of several mixes of calls. Returns
 * how many elements it fetched. */
static int update_row(int which, int way, MPI_Op op, const char *terms, char *fetched)
{
    const struct base *base = base_at(which);
    MPI_Datatype type = base->handle;
    MPI_Aint at = window_at(&window, 0, which * ROW_BYTES);
    MPI_Win win = window.handle;
    if (way == 0) {
        MPI_Accumulate(terms, ELEMENTS, type, 0, at, ELEMENTS, type, op, win);
        return 0;
    }
    if (way == 1) {
        MPI_Get_accumulate(terms, ELEMENTS, type, fetched, ELEMENTS, type, 0, at, ELEMENTS, type,
                           op, win);
        return ELEMENTS;
    }
    if (way == 2) {
        MPI_Aint second = at + base->extent;
        MPI_Fetch_and_op(terms, fetched, type, 0, at, op, win);
        MPI_Accumulate(terms, 1, type, 0, second, 1, type, op, win);
        MPI_Accumulate(terms, ELEMENTS - 2, type, 0, second + base->extent, ELEMENTS - 2, type, op,
                       win);
        return 1;
    }
    MPI_Datatype alternate;
    MPI_Type_vector(ELEMENTS / 2, 1, 2, type, &alternate);
    MPI_Type_commit(&alternate);
    for (int odd = 0; odd < 2; odd++)
        MPI_Accumulate(terms, ELEMENTS / 2, type, 0, at + odd * base->extent, 1, alternate, op,
                       win);
    MPI_Type_free(&alternate);
    return 0;
}

/* Numbers are each raised by one in a round. A pair's index is always minus its number, so one that
 * is torn shows. */
static void single_and_many_elements_of_every_type_are_updated_whole(void)
{
    static _Alignas(EXTENT_MAX) char terms[BASES][ROW_BYTES];
    static _Alignas(EXTENT_MAX) char fetched[BASES][ROW_BYTES];
    int counts[BASES];
    int highest = 0;
    struct race race = {0};
    while (race_goes_on(&race)) {
        highest = race.rounds + rank;
        for (int which = 0; which < BASES; which++) {
            const struct base *base = base_at(which);
            struct value term = {base->index_at ? highest : 1, -highest};
            for (int i = 0; i < ELEMENTS; i++)
                value_store(base, terms[which] + i * base->extent, term);
            counts[which] =
                update_row(which, (int)tap_random(4), base->index_at ? MPI_MAXLOC : MPI_SUM,
                           terms[which], fetched[which]);
        }
        MPI_Win_flush(0, window.handle);
        for (int which = 0; which < BASES; which++) {
            const struct base *base = base_at(which);
            for (int i = 0; base->index_at && i < counts[which]; i++) {
                struct value value = value_load(base, fetched[which] + i * base->extent);
                CHECK_EQUAL(value.index, -value.number);
            }
        }
    }
    int64_t total = total_of(race.rounds);
    MPI_Allreduce(MPI_IN_PLACE, &highest, 1, MPI_INT, MPI_MAX, WORLD);
    read_target(fetched, sizeof fetched, 0);
    for (int which = 0; which < BASES; which++) {
        const struct base *base = base_at(which);
        value_store(base, terms[0], (struct value){base->index_at ? highest : (double)total, 0});
        for (int i = 0; i < ELEMENTS; i++)
            CHECK_EQUAL(value_load(base, fetched[which] + i * base->extent).number,
                        value_load(base, terms[0]).number);
    }
}

/* Each word is raised apart from the other, and rank 0 uses loads and stores. */
static void raise_both_words(void)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
    for (MPI_Aint offset = 0; offset <= ROW_BYTES; offset += ROW_BYTES) {
        int word;
        if (rank == 0) {
            ++*(volatile int *)(window.memory + offset);
            sched_yield();
            continue;
        }
        read_target(&word, sizeof word, offset);
        word++;
        MPI_Put(&word, 1, MPI_INT, 0, window_at(&window, 0, offset), 1, MPI_INT, window.handle);
        MPI_Win_flush_local(0, window.handle);
    }
    MPI_Win_unlock(0, window.handle);
}

static int read_both_words(bool locks_all)
{
    int words[2];
    locks_all ? MPI_Win_lock_all(0, window.handle)
              : MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.handle);
    read_target(&words[0], sizeof(int), 0);
    sched_yield();
    read_target(&words[1], sizeof(int), ROW_BYTES);
    locks_all ? MPI_Win_unlock_all(window.handle) : MPI_Win_unlock(0, window.handle);
    CHECK_EQUAL(words[0], words[1]);
    return words[0];
}

static void an_exclusive_lock_keeps_out_writers_and_readers(void)
{
    int raises = 0;
    MPI_Win_unlock_all(window.handle);
    for (struct race race = {0}; race_goes_on(&race);) {
        uint64_t choice = tap_random(4);
        raises += choice >= 2;
        choice >= 2 ? raise_both_words() : (void)read_both_words(choice);
    }
    int64_t total = total_of(raises);
    CHECK_EQUAL(read_both_words(false), total);
    MPI_Win_lock_all(0, window.handle);
}

/* A case begins and ends with all of a zeroed window locked. */
static void in_each_flavor(void (*test)(void), const char *name)
{
    for (enum flavor flavor = CREATED; flavor < flavors; flavor++) {
        char title[128];
        snprintf(title, sizeof title, "%s, %s", name, flavor_name(flavor));
        bool is_large = test == small_accumulates_and_large_ones_keep_their_order && rank == 0;
        MPI_Aint bytes = is_large ? (MPI_Aint)sizeof(int) * 2 * large * size : BASES * ROW_BYTES;
        window = window_open(flavor, WORLD, bytes, 1);
        MPI_Win_lock_all(0, window.handle);
        run_case(test, title);
        MPI_Win_unlock_all(window.handle);
        window_close(&window);
    }
}

#define IN_EACH_FLAVOR(function) in_each_flavor(function, #function)

int main(int argc, char **argv)
{
    cases_begin(MPI_THREAD_SINGLE);
    if (argc < 3)
        return EXIT_FAILURE;
    rounds = (int)strtol(argv[1], NULL, 0);
    large = (int)strtol(argv[2], NULL, 0);
    flavors = flavor_count();
    tap.random = (uint64_t)rank << 32;
    IN_EACH_FLAVOR(small_accumulates_and_large_ones_keep_their_order);
    IN_EACH_FLAVOR(each_of_many_writes_is_seen_by_the_next);
    if (rounds == 0)
        return cases_end();
    IN_EACH_FLAVOR(no_ticket_is_given_twice);
    IN_EACH_FLAVOR(only_one_swap_of_a_value_succeeds);
    IN_EACH_FLAVOR(single_and_many_elements_of_every_type_are_updated_whole);
    IN_EACH_FLAVOR(an_exclusive_lock_keeps_out_writers_and_readers);
    return cases_end();
}
