/* Windows as objects: their making, attributes, names, hints and error handlers. */
#include "api_cases.h"
#include "rma_window.h"

static enum flavor flavors;
static MPI_Aint absent = -1; /* what stands for an attribute that is not there */

static void *attribute_of(MPI_Win win, int key)
{
    void *value = NULL;
    int found = 0;
    MPI_Win_get_attr(win, key, &value, &found);
    return found ? value : &absent;
}

static void a_window_describes_itself(void)
{
    const int standard[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_DYNAMIC,
                            MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED};
    MPI_Comm reversed;
    MPI_Group expected;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_group(reversed, &expected);
    for (enum flavor flavor = CREATED; flavor < flavors; flavor++) {
        bool is_dynamic = flavor == DYNAMIC;
        struct window window = window_open(flavor, reversed, 100 + rank, 1 + rank);
        MPI_Win win = window.handle;
        CHECK(attribute_of(win, MPI_WIN_BASE) == (is_dynamic ? MPI_BOTTOM : window.memory));
        CHECK_EQUAL(*(MPI_Aint *)attribute_of(win, MPI_WIN_SIZE), is_dynamic ? 0 : 100 + rank);
        CHECK_EQUAL(*(int *)attribute_of(win, MPI_WIN_DISP_UNIT), is_dynamic ? 1 : 1 + rank);
        CHECK_EQUAL(*(int *)attribute_of(win, MPI_WIN_CREATE_FLAVOR), standard[flavor]);
        CHECK_EQUAL(*(int *)attribute_of(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
        MPI_Group group;
        int likeness;
        MPI_Win_get_group(win, &group);
        MPI_Group_compare(group, expected, &likeness);
        CHECK_EQUAL(likeness, MPI_IDENT);
        MPI_Group_free(&group);
        window_close(&window);
        CHECK(window.handle == MPI_WIN_NULL);
    }
    MPI_Group_free(&expected);
    MPI_Comm_free(&reversed);
}

/* Rank 0 of the world is the last of the window, and alone has memory. */
static void a_window_outlives_its_communicator_and_may_be_empty(void)
{
    for (enum flavor flavor = CREATED; flavor < flavors; flavor++) {
        MPI_Comm reversed;
        MPI_Comm_split(WORLD, 0, -rank, &reversed);
        struct window window = window_open(flavor, reversed, rank ? 0 : size, 1);
        MPI_Comm_free(&reversed);
        char mark = (char)(rank + 1);
        post_to(rank ? 0 : (1U << size) - 1, 0, window.handle);
        start_on(1, 0, window.handle);
        MPI_Put(&mark, 1, MPI_CHAR, size - 1, window_at(&window, size - 1, rank), 1, MPI_CHAR,
                window.handle);
        MPI_Win_complete(window.handle);
        MPI_Win_wait(window.handle);
        for (int i = 0; i < window.size; i++)
            CHECK_EQUAL(window.memory[i], i + 1);
        window_close(&window);
    }
}

/* The first rank of a host asks for nothing. */
static void check_shared(MPI_Comm host, MPI_Info info)
{
    int place;
    int ranks;
    int *own;
    MPI_Win win;
    MPI_Comm_rank(host, &place);
    MPI_Comm_size(host, &ranks);
    MPI_Win_allocate_shared(place * (int)sizeof *own, sizeof *own, info, host, &own, &win);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    for (int i = 0; i < place; i++)
        own[i] = place;
    MPI_Win_sync(win);
    MPI_Barrier(host);
    MPI_Win_sync(win);
    int *next = NULL;
    MPI_Aint bytes;
    int unit;
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &next);
    CHECK_EQUAL(bytes, ranks > 1 ? sizeof *own : 0);
    for (int other = 1; other < ranks; other++) {
        int *theirs;
        MPI_Win_shared_query(win, other, &bytes, &unit, &theirs);
        CHECK_EQUAL(bytes, other * unit);
        CHECK(theirs[0] == other && theirs[other - 1] == other);
        CHECK(info != MPI_INFO_NULL || theirs == next);
        CHECK(other != place || theirs == own);
        next = theirs + other;
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

static void shared_memory_is_contiguous_unless_a_hint_allows_gaps(void)
{
    MPI_Comm host;
    MPI_Info info;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Info_create(&info);
    MPI_Info_set(info, "alloc_shared_noncontig", "true");
    check_shared(host, MPI_INFO_NULL);
    check_shared(host, info);
    MPI_Info_free(&info);
    MPI_Comm_free(&host);
}

static void other_windows_show_only_memory_that_can_be_reached(void)
{
    for (enum flavor flavor = CREATED; flavor < SHARED; flavor++) {
        struct window window = window_open(flavor, WORLD, 1, 1);
        MPI_Win_set_errhandler(window.handle, MPI_ERRORS_RETURN);
        *window.memory = (char)rank;
        MPI_Win_fence(0, window.handle);
        MPI_Aint bytes = 0;
        char *theirs = NULL;
        CHECK_CLASS(MPI_Win_shared_query(window.handle, right, &bytes, &(int){0}, &theirs),
                    flavor == DYNAMIC ? MPI_ERR_RMA_FLAVOR : MPI_SUCCESS);
        CHECK(bytes == 0 || (bytes == 1 && *theirs == right));
        window_close(&window);
    }
}

static int count_deletion(MPI_Win win, int key, void *value, void *total)
{
    (void)win;
    (void)key;
    *(int *)total += *(int *)value;
    return MPI_SUCCESS;
}

static void attributes_are_deleted_once(void)
{
    int key;
    int total = 0;
    int values[] = {1, 10, 100};
    struct window window = window_open(ALLOCATED, WORLD, 8, 1);
    MPI_Win win = window.handle;
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &key, &total);
    MPI_Win_set_attr(win, key, &values[0]);
    MPI_Win_set_attr(win, key, &values[1]);
    CHECK(total == 1 && attribute_of(win, key) == &values[1]);
    MPI_Win_delete_attr(win, key);
    CHECK(total == 11 && attribute_of(win, key) == &absent);
    MPI_Win_set_attr(win, key, &values[2]);
    CHECK_CLASS(MPI_Comm_set_attr(WORLD, key, NULL), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Win_set_attr(win, MPI_WIN_BASE, NULL), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Win_delete_attr(win, MPI_WIN_SIZE), MPI_ERR_KEYVAL);
    MPI_Win_free_keyval(&key);
    window_close(&window);
    CHECK_EQUAL(total, 111);
}

static const char *hint_of(MPI_Win win, const char *key)
{
    static char value[64];
    MPI_Info info;
    int found = 0;
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &found);
    MPI_Info_free(&info);
    return found ? value : "absent";
}

static void names_and_hints_are_kept(void)
{
    MPI_Info info;
    MPI_Win win;
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Info_create(&info);
    MPI_Info_set(info, "no_locks", "true");
    MPI_Info_set(info, "no_such_hint", "true");
    MPI_Win_create(NULL, 0, 1, info, WORLD, &win);
    CHECK_TEXT(hint_of(win, "no_locks"), "true");
    CHECK_TEXT(hint_of(win, "no_such_hint"), "absent");
    CHECK_TEXT(hint_of(win, "accumulate_ordering"), "rar,raw,war,waw");
    CHECK_TEXT(hint_of(win, "accumulate_ops"), "same_op_no_op");
    MPI_Info_delete(info, "no_locks");
    MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Win_set_info(win, info);
    CHECK_TEXT(hint_of(win, "accumulate_ordering"), "none");
    CHECK_TEXT(hint_of(win, "no_locks"), "true");

    MPI_Win_get_name(win, name, &(int){0});
    CHECK_TEXT(name, "");
    MPI_Win_set_name(win, "halo");
    MPI_Win_get_name(win, name, &(int){0});
    CHECK_TEXT(name, "halo");
    MPI_Win_free(&win);
    MPI_Info_free(&info);
}

static MPI_Win handled_window;
static int handled_class;

static void note_error(MPI_Win *win, int *code, ...)
{
    handled_window = *win;
    handled_class = class_of(*code);
}

static void errors_are_fatal_until_a_window_has_its_own_handler(void)
{
    MPI_Errhandler handler;
    struct window window = window_open(CREATED, WORLD, 8, 1);
    MPI_Win_get_errhandler(window.handle, &handler);
    CHECK(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    MPI_Win_create_errhandler(note_error, &handler);
    MPI_Win_set_errhandler(window.handle, handler);
    CHECK(MPI_Comm_set_errhandler(WORLD, handler) != MPI_SUCCESS);
    MPI_Errhandler_free(&handler);
    CHECK_CLASS(MPI_Win_complete(window.handle), MPI_ERR_RMA_SYNC);
    CHECK(handled_window == window.handle && handled_class == MPI_ERR_RMA_SYNC);
    MPI_Win_call_errhandler(window.handle, MPI_ERR_OTHER);
    CHECK_EQUAL(handled_class, MPI_ERR_OTHER);

    MPI_Win stale = window.handle;
    window_close(&window);
    CHECK_CLASS(MPI_Win_fence(0, stale), MPI_ERR_WIN);
    CHECK_CLASS(MPI_Win_sync(MPI_WIN_NULL), MPI_ERR_WIN);
}

static void a_window_that_cannot_be_made_fails_on_every_rank(void)
{
    MPI_Win win;
    char *memory = NULL;
    MPI_Aint vast = rank == size - 1 ? (MPI_Aint)1 << 60 : 8;
    CHECK_CLASS(MPI_Win_create(&memory, -1, 1, MPI_INFO_NULL, WORLD, &win), MPI_ERR_SIZE);
    CHECK_CLASS(MPI_Win_create(&memory, 8, 0, MPI_INFO_NULL, WORLD, &win), MPI_ERR_DISP);
    CHECK_CLASS(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_NULL, &win), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Win_allocate(vast, 1, MPI_INFO_NULL, WORLD, &memory, &win), MPI_ERR_NO_MEM);
    if (flavors > SHARED)
        CHECK_CLASS(MPI_Win_allocate_shared(vast, 1, MPI_INFO_NULL, WORLD, &memory, &win),
                    MPI_ERR_NO_MEM);
    else
        CHECK_CLASS(MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, WORLD, &memory, &win),
                    MPI_ERR_RMA_SHARED);
}

int main(void)
{
    cases_begin(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    flavors = flavor_count();
    CASE(a_window_describes_itself);
    CASE(a_window_outlives_its_communicator_and_may_be_empty);
    CASE(shared_memory_is_contiguous_unless_a_hint_allows_gaps);
    CASE(other_windows_show_only_memory_that_can_be_reached);
    CASE(attributes_are_deleted_once);
    CASE(names_and_hints_are_kept);
    CASE(errors_are_fatal_until_a_window_has_its_own_handler);
    CASE(a_window_that_cannot_be_made_fails_on_every_rank);
    return cases_end();
}
