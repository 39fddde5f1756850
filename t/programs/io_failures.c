/* How the calls on files fail. usage: io_failures [WHAT ARGUMENT...]
 *
 *     (nothing)         bad arguments, on two ranks or more
 *     open NAME         the last rank prints the error of opening it to write, which all must share
 *     fill NAME         the same for writing 2 MiB from each rank, in every form
 *     die RANK HOW      that rank is killed, or with "leave" finalizes, while all use the file */
#include "io_forms.h"

#include <signal.h>
#include <sys/time.h>

enum {
    COUNT = 1 << 19
};

static char **arguments;
static int values[COUNT];

static void what_cannot_be_opened_says_why(void)
{
    const int create = MPI_MODE_RDWR | MPI_MODE_CREATE;
    MPI_File file = open_scratch();
    MPI_File other;
    char own_name[32];
    snprintf(own_name, sizeof own_name, "own.%d", rank);
    const struct {
        const char *name;
        int mode;
        int class;
    } refusals[] = {
        {"absent", MPI_MODE_RDONLY, MPI_ERR_NO_SUCH_FILE},
        {"absent/file", create, MPI_ERR_NO_SUCH_FILE},
        {"scratch", create | MPI_MODE_EXCL, MPI_ERR_FILE_EXISTS},
        {"scratch/file", create, MPI_ERR_BAD_FILE},
        {".", MPI_MODE_RDONLY, MPI_ERR_BAD_FILE},
        {"absent", MPI_MODE_CREATE, MPI_ERR_AMODE},
        {"absent", MPI_MODE_RDONLY | MPI_MODE_CREATE, MPI_ERR_AMODE},
        {"absent", rank == 1 ? create | MPI_MODE_WRONLY : create, MPI_ERR_AMODE},
        {"absent", rank == 1 ? create | MPI_MODE_APPEND : create, MPI_ERR_NOT_SAME},
        {own_name, create, MPI_ERR_NOT_SAME},
    };
    for (size_t i = 0; i < sizeof refusals / sizeof *refusals; i++)
        CHECK_CLASS(MPI_File_open(WORLD, refusals[i].name, refusals[i].mode, MPI_INFO_NULL, &other),
                    refusals[i].class);
    CHECK(access("absent", F_OK) != 0 && access(own_name, F_OK) != 0);
    CHECK_CLASS(MPI_File_delete("absent", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    OK(MPI_File_close(&file));
}

static void the_mode_is_enforced(void)
{
    MPI_File file = open_or_abort("modal", MPI_MODE_WRONLY | MPI_MODE_CREATE);
    for (enum how how = ALONE; how < HOWS; how++)
        CHECK_CLASS(transfer(file, (struct form){AT_OWN_POINTER, how, false}, 0, values, 1, MPI_INT,
                             MPI_STATUS_IGNORE),
                    MPI_ERR_ACCESS);
    OK(MPI_File_close(&file));
    file = open_or_abort("modal", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
    for (enum how how = ALONE; how < HOWS; how++)
        CHECK_CLASS(transfer(file, (struct form){AT_SHARED_POINTER, how, true}, 0, values, 1,
                             MPI_INT, MPI_STATUS_IGNORE),
                    MPI_ERR_READ_ONLY);
    CHECK_CLASS(MPI_File_set_size(file, 1), MPI_ERR_READ_ONLY);
    OK(MPI_File_close(&file));
}

static void one_ranks_mistake_fails_a_collective_on_all(void)
{
    MPI_File file = open_scratch();
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    for (enum how how = TOGETHER; how < HOWS; how++) {
        CHECK_CLASS(transfer(file, (struct form){AT_OFFSET, how, true}, rank == 1 ? -1 : 0, values,
                             1, MPI_INT, MPI_STATUS_IGNORE),
                    MPI_ERR_ARG);
        CHECK_CLASS(transfer(file, (struct form){AT_SHARED_POINTER, how, true}, 0, values,
                             rank == 1 ? 3 : 4, MPI_BYTE, MPI_STATUS_IGNORE),
                    MPI_ERR_TYPE);
    }
    CHECK_CLASS(
        MPI_File_set_view(file, 8, MPI_INT, MPI_INT, rank ? "unheard" : "native", MPI_INFO_NULL),
        MPI_ERR_UNSUPPORTED_DATAREP);
    MPI_Offset offset = -1;
    OK(MPI_File_get_byte_offset(file, 1, &offset));
    CHECK_EQUAL(offset, 4);
    CHECK_CLASS(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME);
    CHECK_CLASS(MPI_File_set_atomicity(file, rank), MPI_ERR_NOT_SAME);
    CHECK_CLASS(MPI_File_seek_shared(file, rank, MPI_SEEK_SET), MPI_ERR_NOT_SAME);
    OK(MPI_File_close(&file));
}

static void bad_views_and_places_are_refused(void)
{
    MPI_File file = open_scratch();
    const int displacements[][2] = {{-1, 4}, {4, 0}, {0, 1}};
    for (int i = 0; i < 3; i++) {
        MPI_Datatype type;
        MPI_Type_create_indexed_block(2, 2, displacements[i], MPI_INT, &type);
        MPI_Type_commit(&type);
        CHECK_CLASS(MPI_File_set_view(file, 0, MPI_INT, type, "native", MPI_INFO_NULL), MPI_ERR_IO);
        MPI_Type_free(&type);
    }
    CHECK_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL),
                MPI_ERR_TYPE);
    CHECK_CLASS(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native",
                                  MPI_INFO_NULL),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_write_at(file, INT64_MAX - 1, values, 1, MPI_INT, MPI_STATUS_IGNORE),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_seek(file, -1, MPI_SEEK_END), MPI_ERR_ARG);

    CHECK_CLASS(MPI_File_read_all_end(file, values, MPI_STATUS_IGNORE), MPI_ERR_IO);
    OK(MPI_File_write_all_begin(file, values, 0, MPI_INT));
    CHECK_CLASS(MPI_File_write_all_begin(file, values, 0, MPI_INT), MPI_ERR_IO);
    CHECK_CLASS(MPI_File_read_all_end(file, values, MPI_STATUS_IGNORE), MPI_ERR_IO);
    OK(MPI_File_write_all_end(file, values, MPI_STATUS_IGNORE));
    CHECK_EQUAL(size_of(file), 0);
    MPI_File stale = file;
    OK(MPI_File_close(&file));
    CHECK_CLASS(MPI_File_sync(stale), MPI_ERR_FILE);
}

static MPI_File handled_file;
static int handled_class;

static void handler(MPI_File *file, int *code, ...)
{
    handled_file = *file;
    handled_class = class_of(*code);
    *code = MPI_SUCCESS;
}

static void a_requests_error_goes_to_its_files_handler(void)
{
    MPI_Errhandler errhandler;
    MPI_File_create_errhandler(handler, &errhandler);
    MPI_File file = open_or_abort("/dev/full", MPI_MODE_WRONLY);
    MPI_File_set_errhandler(file, errhandler);
    MPI_Errhandler_free(&errhandler);
    OK(transfer(file, (struct form){AT_OFFSET, ALONE_IMMEDIATE, true}, 0, values, COUNT, MPI_INT,
                MPI_STATUS_IGNORE));
    CHECK(handled_file == file);
    CHECK_EQUAL(handled_class, MPI_ERR_NO_SPACE);
    OK(MPI_File_close(&file));
}

static void a_close_that_fails_can_be_repeated(void)
{
    MPI_File file = open_scratch();
    CHECK(rank != 0 || unlink("scratch") == 0);
    CHECK_CLASS(MPI_File_close(&file), MPI_ERR_NO_SUCH_FILE);
    OK(MPI_File_close(&file));
    CHECK(file == MPI_FILE_NULL);
}

/* Returns the class. */
static int show_shared_error(int code)
{
    int class = class_of(code);
    MPI_Bcast(&class, 1, MPI_INT, 0, WORLD);
    CHECK_CLASS(code, class);
    if (rank == size - 1)
        puts(complaint_of(code));
    return class;
}

static void opening(void)
{
    MPI_File file;
    show_shared_error(MPI_File_open(WORLD, arguments[0], MPI_MODE_WRONLY | MPI_MODE_CREATE,
                                    MPI_INFO_NULL, &file));
}

static void filling(void)
{
    MPI_File file =
        open_or_abort(arguments[0], MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE);
    view_cyclic(file, 1000, MPI_INT, "native");
    int class =
        show_shared_error(MPI_File_write_all(file, values, COUNT, MPI_INT, MPI_STATUS_IGNORE));
    for (int i = 0; i < HOWS * (AT_SHARED_POINTER + 1); i++) {
        struct form form = {i / HOWS, i % HOWS, true};
        /* In a collective, the last rank alone has data. */
        int count = form.how < TOGETHER || rank == size - 1 ? COUNT : 0;
        view_bytes(file);
        OK(MPI_File_set_atomicity(file, i % 2));
        CHECK_CLASS(transfer(file, form, 0, values, count, MPI_INT, MPI_STATUS_IGNORE), class);
    }
    OK(MPI_File_set_size(file, 0));
    view_cyclic(file, 4, MPI_INT, "native");
    CHECK_CLASS(MPI_File_write(file, values, COUNT, MPI_INT, MPI_STATUS_IGNORE), class);
    view_bytes(file);
    CHECK_CLASS(MPI_File_preallocate(file, sizeof values), class);
    OK(MPI_File_set_size(file, 0));
    OK(MPI_File_write_at_all(file, rank, values, 1, MPI_BYTE, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
}

/* The alarm strikes somewhere in the loop, and is left to kill. Each survivor says how it ended. */
static void dying(int victim, const char *how)
{
    MPI_File file = open_or_abort("doomed", MPI_MODE_RDWR | MPI_MODE_CREATE);
    HINTS(file, "romio_cb_read", "enable", "romio_cb_write", "enable", "cb_buffer_size", "100000");
    view_cyclic(file, 1000, MPI_INT, "native");
    bool locking = strcmp(how, "locking") == 0;
    OK(MPI_File_set_atomicity(file, locking));
    if (rank != victim)
        MPI_Send(NULL, 0, MPI_INT, victim, 0, WORLD);
    for (int other = 1; rank == victim && other < size; other++)
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == victim && strcmp(how, "leave") == 0)
        return;
    if (rank == victim)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1 + getpid() % 50 * 1000},
                  NULL);
    int code = MPI_SUCCESS;
    for (int i = 0; !code; i++) {
        struct form form = {AT_OFFSET, locking ? i % 2 : TOGETHER + i % 3, i % 2};
        code = transfer(file, form, 0, values, COUNT / 8, MPI_INT, MPI_STATUS_IGNORE);
    }
    CHECK_CLASS(code, MPI_ERR_PROC_ABORTED);
    CHECK_CLASS(MPI_File_sync(file), MPI_ERR_PROC_ABORTED);
    CHECK_CLASS(MPI_File_close(&file), MPI_ERR_PROC_ABORTED);
    puts(tap.failed_checks ? "wrong" : "released");
}

int main(int argc, char **argv)
{
    cases_begin(MPI_THREAD_SINGLE);
    arguments = argv + 2;
    if (argc == 4 && strcmp(argv[1], "die") == 0) {
        dying((int)strtol(argv[2], NULL, 10), argv[3]);
        return MPI_Finalize();
    }
    if (argc == 3) {
        run_case(strcmp(argv[1], "open") == 0 ? opening : filling, argv[1]);
        return cases_end();
    }
    CASE(what_cannot_be_opened_says_why);
    CASE(the_mode_is_enforced);
    CASE(one_ranks_mistake_fails_a_collective_on_all);
    CASE(bad_views_and_places_are_refused);
    CASE(a_requests_error_goes_to_its_files_handler);
    CASE(a_close_that_fails_can_be_repeated);
    return cases_end();
}
