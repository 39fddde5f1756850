/* usage: rma_errors [range|epoch]
 *
 * With no argument, misuses windows whose errors are returned, and sees that no memory changes.
 * With one, rank 0 makes a fatal mistake. */
#include "api_cases.h"
#include "rma_window.h"

enum {
    INTS = 16, /* in rank 0's window. Each further rank has one more */
    UNTOUCHED = 77,
    MANY = 100000,
};

static struct window window;
static MPI_Win win;
static int data[MANY];
static int result[MANY];

static int ints_of(int target)
{
    return INTS + target;
}

static MPI_Aint int_at(int target, MPI_Aint index)
{
    return window.flavor == DYNAMIC ? window_at(&window, target, index * 4) : index;
}

static int put_one(int target)
{
    return MPI_Put(data, 1, MPI_INT, target, int_at(target, 0), 1, MPI_INT, win);
}

static int first_error(int code, int later)
{
    return class_of(code != MPI_SUCCESS ? code : later);
}

enum way {
    PUT,
    GET,
    ACCUMULATE,
    GET_ACCUMULATE,
    RGET,
    FETCH_AND_OP, /* these two are for one int */
    COMPARE_AND_SWAP,
};

/* Makes one access under a lock, and returns its class. Only the target may know its bounds, so an
 * error may come from the wait or the unlock. */
static int try_access(enum way way, int target, MPI_Aint at, int count, MPI_Datatype type)
{
    int bytes;
    MPI_Type_size(type, &bytes);
    int ints = count * bytes / 4;
    int code = MPI_SUCCESS;
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, target, 0, win), MPI_SUCCESS);
    if (way == PUT)
        code = MPI_Put(data, ints, MPI_INT, target, at, count, type, win);
    else if (way == GET)
        code = MPI_Get(result, ints, MPI_INT, target, at, count, type, win);
    else if (way == ACCUMULATE)
        code = MPI_Accumulate(data, ints, MPI_INT, target, at, count, type, MPI_SUM, win);
    else if (way == GET_ACCUMULATE)
        code = MPI_Get_accumulate(data, ints, MPI_INT, result, ints, MPI_INT, target, at, count,
                                  type, MPI_REPLACE, win);
    else if (way == RGET)
        code = MPI_Rget(result, ints, MPI_INT, target, at, count, type, win, &request);
    else if (way == FETCH_AND_OP)
        code = MPI_Fetch_and_op(data, result, MPI_INT, target, at, MPI_SUM, win);
    else
        code = MPI_Compare_and_swap(data, &(int){0}, result, MPI_INT, target, at, win);
    if (code == MPI_SUCCESS)
        code = MPI_Wait(&request, MPI_STATUS_IGNORE);
    return first_error(code, MPI_Win_unlock(target, win));
}

/* In every way, at this rank and at its neighbour. The index counts from the end if it says so. */
static void check_outside(bool from_end, MPI_Aint index, int count, MPI_Datatype type)
{
    enum way last = count == 1 && type == MPI_INT ? COMPARE_AND_SWAP : RGET;
    bool is_derived = type != MPI_INT;
    if (is_derived)
        MPI_Type_commit(&type);
    for (enum way way = PUT; way <= last; way++) {
        for (int own = 0; own < 2; own++) {
            int target = own ? rank : right;
            MPI_Aint at = int_at(target, index + (from_end ? ints_of(target) : 0));
            int class = try_access(way, target, at, count, type);
            if (!CHECK(class == MPI_ERR_RMA_RANGE || (class == MPI_ERR_DISP && at < 0)))
                printf("# way %d, index %ld, count %d: class %d\n", way, (long)index, count, class);
        }
    }
    if (is_derived)
        MPI_Type_free(&type);
}

static void an_access_past_either_end_is_refused(void)
{
    check_outside(true, 0, 1, MPI_INT);
    check_outside(true, -1, 2, MPI_INT);
    check_outside(true, 1 << 28, 1, MPI_INT);
    check_outside(false, 0, MANY, MPI_INT);
    check_outside(false, -1, 1, MPI_INT);
    check_outside(false, -1, 2, MPI_INT);
}

static void so_is_one_that_a_datatype_leads_out(void)
{
    MPI_Datatype type;
    MPI_Type_vector(2, 1, 3, MPI_INT, &type);
    check_outside(true, -3, 1, type);
    MPI_Type_vector(2, 1, -3, MPI_INT, &type);
    check_outside(false, 2, 1, type);
    MPI_Type_indexed(3, (int[]){1, 1, 1}, (int[]){0, 1000, 1}, MPI_INT, &type);
    check_outside(false, 0, 1, type);
    MPI_Type_create_resized(MPI_INT, 0, 16, &type);
    check_outside(true, -8, 3, type);
    MPI_Type_create_resized(MPI_INT, 0, -16, &type);
    check_outside(false, 7, 3, type);

    MPI_Datatype wide;
    MPI_Type_vector(2, 1, 1000, MPI_INT, &wide);
    MPI_Type_create_resized(wide, 0, 4, &type);
    check_outside(false, 0, 1, type);
    MPI_Type_free(&wide);

    /* A type may span regions of a dynamic window, so the attached pieces may have been moved. */
    MPI_Barrier(WORLD);
    if (window.flavor == DYNAMIC) {
        memset(window.memory, 0, (size_t)window.size);
        result[0] = result[1] = result[2] = UNTOUCHED;
    }
}

/* Each of these is inside the window if its arithmetic wraps. */
static void or_whose_address_overflows(void)
{
    MPI_Datatype type;
    MPI_Type_create_resized(MPI_INT, 0, (MPI_Aint)1 << 62, &type);
    check_outside(false, 0, 5, type);
    CHECK_EQUAL(try_access(PUT, right, INT64_MAX, 1, MPI_INT), MPI_ERR_RMA_RANGE);
    CHECK_EQUAL(try_access(GET, right, INT64_MAX - 3, 2, MPI_INT), MPI_ERR_RMA_RANGE);
    if (window.flavor != DYNAMIC)
        check_outside(false, (MPI_Aint)1 << 62, 1, MPI_INT);
}

static void an_access_that_only_just_fits_is_not(void)
{
    MPI_Datatype padded;
    MPI_Type_create_resized(MPI_INT, -400, 800, &padded);
    MPI_Type_commit(&padded);
    MPI_Aint last = int_at(right, ints_of(right) - 1);
    CHECK_EQUAL(try_access(GET, right, int_at(right, 0), ints_of(right), MPI_INT), MPI_SUCCESS);
    CHECK_EQUAL(try_access(GET, right, last, 1, padded), MPI_SUCCESS);
    CHECK_EQUAL(try_access(PUT, right, int_at(right, ints_of(right)), 0, MPI_INT), MPI_SUCCESS);
    for (int i = 0; i < ints_of(right); i++) {
        CHECK_EQUAL(result[i], 0);
        result[i] = UNTOUCHED;
    }
    MPI_Type_free(&padded);
}

static void active_epochs_report_a_bad_access_and_end(void)
{
    MPI_Aint end = int_at(right, ints_of(right));
    MPI_Win_fence(0, win);
    int code = MPI_Put(data, 1, MPI_INT, right, end, 1, MPI_INT, win);
    CHECK_EQUAL(first_error(code, MPI_Win_fence(MPI_MODE_NOSUCCEED, win)), MPI_ERR_RMA_RANGE);

    post_to(1U << left, 0, win);
    start_on(1U << right, 0, win);
    code = MPI_Get(result, 1, MPI_INT, right, end, 1, MPI_INT, win);
    CHECK_EQUAL(first_error(code, MPI_Win_complete(win)), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(MPI_Win_wait(win), MPI_SUCCESS);
}

static void check_no_epoch(int target)
{
    MPI_Request request;
    MPI_Aint at = int_at(target, 0);
    const int codes[] = {
        put_one(target),
        MPI_Get(result, 1, MPI_INT, target, at, 1, MPI_INT, win),
        MPI_Accumulate(data, 1, MPI_INT, target, at, 1, MPI_INT, MPI_SUM, win),
        MPI_Fetch_and_op(data, result, MPI_INT, target, at, MPI_SUM, win),
        MPI_Compare_and_swap(data, &(int){0}, result, MPI_INT, target, at, win),
        MPI_Rput(data, 1, MPI_INT, target, at, 1, MPI_INT, win, &request),
        MPI_Win_flush(target, win),
        MPI_Win_flush_local(target, win),
        MPI_Win_unlock(target, win),
    };
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++)
        if (!CHECK_CLASS(codes[i], MPI_ERR_RMA_SYNC))
            printf("# in call %zu\n", i);
}

static void an_access_outside_an_epoch_is_refused(void)
{
    check_no_epoch(right);
    check_no_epoch(rank);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    check_no_epoch(right);
    MPI_Win_unlock(rank, win);
    check_no_epoch(rank);
    MPI_Win_lock_all(0, win);
    MPI_Win_unlock_all(win);
    check_no_epoch(right);

    MPI_Win_fence(0, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    check_no_epoch(right);
    post_to(1U << left, 0, win);
    check_no_epoch(left);
    start_on(1U << right, 0, win);
    check_no_epoch(rank);
    MPI_Win_complete(win);
    check_no_epoch(right);
    MPI_Win_wait(win);
}

#define OUT_OF_TURN(call) CHECK_CLASS(call, MPI_ERR_RMA_SYNC)

static void an_epoch_that_has_not_begun_cannot_end(void)
{
    OUT_OF_TURN(MPI_Win_unlock_all(win));
    OUT_OF_TURN(MPI_Win_flush_all(win));
    OUT_OF_TURN(MPI_Win_flush_local_all(win));
    OUT_OF_TURN(MPI_Win_complete(win));
    OUT_OF_TURN(MPI_Win_wait(win));
    OUT_OF_TURN(MPI_Win_test(win, &(int){0}));
}

static void check_nothing_else_begins(void)
{
    MPI_Win copy = win;
    OUT_OF_TURN(MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win));
    OUT_OF_TURN(MPI_Win_lock_all(0, win));
    OUT_OF_TURN(start_on(1U << right, 0, win));
    OUT_OF_TURN(MPI_Win_fence(0, win));
    OUT_OF_TURN(MPI_Win_free(&copy));
    CHECK(copy == win);
}

static void epochs_do_not_nest_and_a_window_in_one_is_not_freed(void)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, win);
    check_nothing_else_begins();
    OUT_OF_TURN(MPI_Win_unlock_all(win));
    CHECK_CLASS(MPI_Win_unlock(right, win), MPI_SUCCESS);

    MPI_Win_lock_all(0, win);
    check_nothing_else_begins();
    OUT_OF_TURN(MPI_Win_unlock(right, win));
    CHECK_CLASS(MPI_Win_unlock_all(win), MPI_SUCCESS);

    MPI_Barrier(WORLD);
    post_to(1U << left, 0, win);
    OUT_OF_TURN(MPI_Win_post(MPI_GROUP_EMPTY, 0, win));
    OUT_OF_TURN(MPI_Win_free(&(MPI_Win){win}));
    start_on(1U << right, 0, win);
    check_nothing_else_begins();
    CHECK_CLASS(MPI_Win_complete(win), MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_wait(win), MPI_SUCCESS);

    int fetched;
    MPI_Win_fence(0, win);
    MPI_Get(&fetched, 1, MPI_INT, right, int_at(right, 0), 1, MPI_INT, win);
    OUT_OF_TURN(MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win));
    OUT_OF_TURN(MPI_Win_free(&(MPI_Win){win}));
    CHECK_CLASS(MPI_Win_fence(MPI_MODE_NOSUCCEED, win), MPI_SUCCESS);
}

static void never_called(void *terms, void *sums, int *count, MPI_Datatype *type)
{
    CHECK(!terms && !sums && !count && !type);
}

static void bad_operators_and_types_are_refused(void)
{
    MPI_Op own;
    MPI_Datatype mixed;
    MPI_Datatype one;
    MPI_Op_create(never_called, true, &own);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4},
                           (MPI_Datatype[]){MPI_INT, MPI_FLOAT}, &mixed);
    MPI_Type_commit(&mixed);
    MPI_Type_contiguous(1, MPI_INT, &one);
    MPI_Aint at = int_at(right, 0);
    MPI_Win_lock_all(0, win);
    CHECK_CLASS(MPI_Put(data, 1, MPI_INT, right, at, 1, one, win), MPI_ERR_TYPE);
    MPI_Type_commit(&one);

#define ACCUMULATED(from, to, op) MPI_Accumulate(data, 1, from, right, at, 1, to, op, win)
    CHECK_CLASS(ACCUMULATED(MPI_INT, MPI_INT, own), MPI_ERR_OP);
    CHECK_CLASS(ACCUMULATED(MPI_INT, MPI_INT, MPI_OP_NULL), MPI_ERR_OP);
    CHECK_CLASS(ACCUMULATED(MPI_INT, MPI_INT, MPI_NO_OP), MPI_ERR_OP);
    CHECK_CLASS(ACCUMULATED(MPI_INT, MPI_INT, MPI_MAXLOC), MPI_ERR_OP);
    CHECK_CLASS(ACCUMULATED(MPI_FLOAT, MPI_FLOAT, MPI_BXOR), MPI_ERR_OP);
    CHECK_CLASS(ACCUMULATED(MPI_INT, MPI_FLOAT, MPI_SUM), MPI_ERR_TYPE);
    CHECK_CLASS(ACCUMULATED(mixed, mixed, MPI_REPLACE), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Fetch_and_op(data, result, MPI_INT, right, at, own, win), MPI_ERR_OP);
    CHECK_CLASS(MPI_Fetch_and_op(data, result, one, right, at, MPI_SUM, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Compare_and_swap(data, data, result, MPI_FLOAT, right, at, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Get_accumulate(data, 1, MPI_INT, result, 1, MPI_FLOAT, right, at, 1, MPI_INT,
                                   MPI_SUM, win),
                MPI_ERR_TYPE);

    /* The standard does not say which class tells of more data than there is room for. */
    CHECK(MPI_Put(data, 2, MPI_INT, right, at, 1, MPI_INT, win) != MPI_SUCCESS);
    CHECK(MPI_Get(result, 1, MPI_INT, right, at, 2, MPI_INT, win) != MPI_SUCCESS);
    CHECK(MPI_Accumulate(data, 2, MPI_INT, right, at, 1, MPI_INT, MPI_SUM, win) != MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_unlock_all(win), MPI_SUCCESS);
    MPI_Type_free(&one);
    MPI_Type_free(&mixed);
    MPI_Op_free(&own);
}

static void bad_ranks_locks_and_assertions_are_refused(void)
{
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Win_lock(-5, right, 0, win), MPI_ERR_LOCKTYPE);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, right, MPI_MODE_NOPUT, win), MPI_ERR_ASSERT);
    CHECK_CLASS(MPI_Win_fence(MPI_MODE_NOCHECK, win), MPI_ERR_ASSERT);
    CHECK_CLASS(MPI_Win_post(MPI_GROUP_NULL, 0, win), MPI_ERR_GROUP);
    MPI_Win_lock_all(0, win);
    CHECK_CLASS(MPI_Put(data, 1, MPI_INT, size, 0, 1, MPI_INT, win), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Put(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, 1, MPI_INT, win), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Put(data, -1, MPI_INT, right, 0, -1, MPI_INT, win), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Win_flush(size, win), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Get(result, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win), MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_unlock_all(win), MPI_SUCCESS);
}

static void only_attached_memory_is_reached(void)
{
    static int spare[INTS];
    if (window.flavor != DYNAMIC) {
        CHECK_CLASS(MPI_Win_attach(win, spare, sizeof spare), MPI_ERR_RMA_FLAVOR);
        CHECK_CLASS(MPI_Win_detach(win, window.memory), MPI_ERR_RMA_FLAVOR);
        return;
    }
    MPI_Aint own;
    MPI_Aint theirs;
    MPI_Get_address(spare, &own);
    MPI_Sendrecv(&own, 1, MPI_AINT, left, 0, &theirs, 1, MPI_AINT, right, 0, WORLD,
                 MPI_STATUS_IGNORE);
    CHECK_CLASS(MPI_Win_attach(win, window.memory + 4, 4), MPI_ERR_RMA_ATTACH);
    CHECK_CLASS(MPI_Win_attach(win, window.memory - 4, 8), MPI_ERR_RMA_ATTACH);
    CHECK(MPI_Win_detach(win, spare) != MPI_SUCCESS);
    CHECK_EQUAL(try_access(GET, right, 0, 1, MPI_INT), MPI_ERR_RMA_RANGE);
    for (int stage = 0; stage < 3; stage++) {
        bool is_attached = stage == 1;
        if (stage > 0)
            is_attached ? MPI_Win_attach(win, spare, sizeof spare) : MPI_Win_detach(win, spare);
        MPI_Barrier(WORLD);
        CHECK_EQUAL(try_access(PUT, right, theirs, INTS, MPI_INT),
                    is_attached ? MPI_SUCCESS : MPI_ERR_RMA_RANGE);
        MPI_Barrier(WORLD);
        CHECK_EQUAL(spare[INTS - 1], is_attached ? data[0] : 0);
        memset(spare, 0, sizeof spare);
    }
}

static void (*misuse)(void);

static void try_misuse(void)
{
    misuse();
    MPI_Barrier(WORLD);
    for (int i = 0; i < window.size; i++)
        CHECK_EQUAL(window.memory[i], 0);
    for (int i = 0; i < MANY; i++)
        CHECK_EQUAL(result[i], UNTOUCHED);

    MPI_Barrier(WORLD);
    CHECK_EQUAL(try_access(PUT, right, int_at(right, 0), 1, MPI_INT), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    CHECK_EQUAL(*(int *)window.memory, data[0]);
}

static void open_window(enum flavor flavor)
{
    window = window_open(flavor, WORLD, 4 * ints_of(rank), 4);
    win = window.handle;
    for (int i = 0; i < MANY; i++) {
        data[i] = 1;
        result[i] = UNTOUCHED;
    }
}

/* After each misuse, no memory has changed and the window still works. */
static void in_each_flavor(void (*test)(void), const char *name)
{
    misuse = test;
    for (enum flavor flavor = CREATED, end = flavor_count(); flavor < end; flavor++) {
        char title[128];
        snprintf(title, sizeof title, "%s, %s", name, flavor_name(flavor));
        open_window(flavor);
        MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
        run_case(try_misuse, title);
        window_close(&window);
    }
}

#define IN_EACH_FLAVOR(function) in_each_flavor(function, #function)

int main(int argc, char **argv)
{
    cases_begin(MPI_THREAD_SINGLE);
    if (argc > 1) {
        open_window(CREATED);
        if (rank == 0 && strcmp(argv[1], "range") == 0)
            try_access(PUT, 1, ints_of(1), 1, MPI_INT);
        else if (rank == 0)
            put_one(1);
        window_close(&window);
        return cases_end();
    }
    IN_EACH_FLAVOR(an_access_past_either_end_is_refused);
    IN_EACH_FLAVOR(so_is_one_that_a_datatype_leads_out);
    IN_EACH_FLAVOR(or_whose_address_overflows);
    IN_EACH_FLAVOR(an_access_that_only_just_fits_is_not);
    IN_EACH_FLAVOR(active_epochs_report_a_bad_access_and_end);
    IN_EACH_FLAVOR(an_access_outside_an_epoch_is_refused);
    IN_EACH_FLAVOR(an_epoch_that_has_not_begun_cannot_end);
    IN_EACH_FLAVOR(epochs_do_not_nest_and_a_window_in_one_is_not_freed);
    IN_EACH_FLAVOR(bad_operators_and_types_are_refused);
    IN_EACH_FLAVOR(bad_ranks_locks_and_assertions_are_refused);
    IN_EACH_FLAVOR(only_attached_memory_is_reached);
    return cases_end();
}
