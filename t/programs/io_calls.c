/* The calls on files, one behaviour to a case. It runs on any number of ranks, wherever they are,
 * so only rank 0 looks at a file without MPI. */
#include "io_forms.h"

#include <fcntl.h>
#include <sys/stat.h>

#define GIB (INT64_C(1) << 30)

enum {
    RECORDS = 50,
    LONG_COUNT = 3 << 19, /* of ints: more than one batch or window */
};

static MPI_Offset shared_pointer(MPI_File file)
{
    MPI_Offset position = -1;
    MPI_Barrier(WORLD);
    OK(MPI_File_get_position_shared(file, &position));
    MPI_Barrier(WORLD);
    return position;
}

static void a_file_tells_how_it_was_opened(void)
{
    int mode = MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_UNIQUE_OPEN | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File file = open_or_abort("ufs:told", mode);
    int number = 0;
    OK(MPI_File_get_amode(file, &number));
    CHECK_EQUAL(number, mode);
    MPI_Group group;
    OK(MPI_File_get_group(file, &group));
    MPI_Group_rank(group, &number);
    CHECK_EQUAL(number, rank);
    MPI_Group_free(&group);
    CHECK(MPI_File_f2c(MPI_File_c2f(file)) == file);
    CHECK_TEXT(hint_of(file, "filename"), "told");

    CHECK(rank != 0 || (access("told", F_OK) == 0 && mkdir("away", 0700) == 0));
    CHECK(rank != 0 || chdir("away") == 0);
    OK(MPI_File_close(&file));
    CHECK(file == MPI_FILE_NULL);
    CHECK(rank != 0 || (chdir("..") == 0 && rmdir("away") == 0 && access("told", F_OK) != 0));
}

static void a_view_is_given_back_though_its_types_were_freed(void)
{
    MPI_File file = open_scratch();
    view_cyclic(file, 3, MPI_LONG, "external32");
    MPI_Offset displacement = -1;
    MPI_Datatype etype;
    MPI_Datatype filetype;
    char datarep[MPI_MAX_DATAREP_STRING];
    OK(MPI_File_get_view(file, &displacement, &etype, &filetype, datarep));
    CHECK(displacement == 0 && etype == MPI_LONG);
    CHECK_TEXT(datarep, "external32");
    MPI_Aint extent = 0;
    OK(MPI_File_get_type_extent(file, filetype, &extent));
    CHECK_EQUAL(extent, 3 * size * 4);
    OK(MPI_Type_free(&filetype));
    OK(MPI_File_get_byte_offset(file, 4, &displacement));
    CHECK_EQUAL(displacement, (3 * size + 3 * rank + 1) * 4);
    OK(MPI_File_close(&file));
}

static void hints_are_rank_0s_and_keep_to_stripes(void)
{
    MPI_File file = open_scratch();
    HINTS(file, "cb_buffer_size", rank == 0 ? "1000" : "7", "cb_nodes", "nonsense", "unheard", "1");
    CHECK_TEXT(hint_of(file, "cb_buffer_size"), "1000");
    CHECK_TEXT(hint_of(file, "unheard"), "");
    HINTS(file, "striping_unit", "300");
    CHECK_TEXT(hint_of(file, "cb_buffer_size"), "900");
    HINTS(file, "striping_factor", "7", "cb_nodes", "6", "collective_buffering", "false");
    CHECK_TEXT(hint_of(file, "cb_buffer_size"), "300");
    CHECK_TEXT(hint_of(file, "cb_nodes"), "1");
    CHECK_TEXT(hint_of(file, "romio_cb_write"), "disable");
    OK(MPI_File_close(&file));
}

static void appending_starts_at_the_end_and_sizes_change(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "file_perm", "0600");
    MPI_File file;
    OK(MPI_File_open(WORLD, "grown", MPI_MODE_WRONLY | MPI_MODE_CREATE, info, &file));
    MPI_Info_free(&info);
    OK(MPI_File_preallocate(file, 100000));
    OK(MPI_File_preallocate(file, 10));
    CHECK_EQUAL(size_of(file), 100000);
    OK(MPI_File_set_size(file, 77));
    OK(MPI_File_sync(file));
    OK(MPI_File_close(&file));
    struct stat status;
    CHECK(rank != 0 || (stat("grown", &status) == 0 && (status.st_mode & 0777) == 0600));

    file = open_or_abort("grown", MPI_MODE_RDWR | MPI_MODE_APPEND);
    MPI_Offset position = -1;
    OK(MPI_File_get_position(file, &position));
    CHECK_EQUAL(position, 77);
    CHECK_EQUAL(shared_pointer(file), 77);
    OK(MPI_File_close(&file));
    if (rank == 0)
        OK(MPI_File_delete("grown", MPI_INFO_NULL));
}

static void the_shared_pointer_gives_each_record_a_place_of_its_own(void)
{
    MPI_File file = open_scratch();
    OK(MPI_File_set_view(file, 5, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    int records[RECORDS][2];
    MPI_Request requests[RECORDS];
    for (int i = 0; i < RECORDS; i++) {
        records[i][0] = rank;
        records[i][1] = i;
        requests[i] = MPI_REQUEST_NULL;
        if (i % 3)
            OK(MPI_File_iwrite_shared(file, records[i], 2, MPI_INT, &requests[i]));
        else
            OK(MPI_File_write_shared(file, records[i], 2, MPI_INT, MPI_STATUS_IGNORE));
    }
    OK(MPI_Waitall(RECORDS, requests, MPI_STATUSES_IGNORE));
    CHECK_EQUAL(shared_pointer(file), 2 * RECORDS * size);

    int record[2] = {0};
    int *next = calloc((size_t)size, sizeof *next);
    for (int i = 0; rank == size - 1 && i < RECORDS * size; i++) {
        OK(MPI_File_read(file, record, 2, MPI_INT, MPI_STATUS_IGNORE));
        CHECK(record[0] >= 0 && record[0] < size && record[1] == next[record[0]]++);
    }
    free(next);

    OK(MPI_File_seek_shared(file, -2 * RECORDS * size, MPI_SEEK_END));
    int sum = 0;
    for (int i = 0; i < RECORDS; i++, sum += record[1])
        OK(transfer(file, (struct form){AT_SHARED_POINTER, i % 2 ? ALONE : ALONE_IMMEDIATE, false},
                    0, record, 2, MPI_INT, MPI_STATUS_IGNORE));
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQUAL(sum, size * RECORDS * (RECORDS - 1) / 2);
    OK(MPI_File_close(&file));
}

/* Rank r has r values, after one that each rank has put at the shared pointer. */
static void ordered_calls_go_by_rank(void)
{
    int *values = calloc((size_t)size, sizeof *values);
    int before = size + rank * (rank - 1) / 2;
    int total = size * (size - 1) / 2;
    for (enum how how = TOGETHER; how < HOWS; how++) {
        MPI_File file = open_scratch();
        OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
        OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
        for (int i = 0; i < rank; i++)
            values[i] = before + i;
        MPI_Status status;
        OK(transfer(file, (struct form){AT_SHARED_POINTER, how, true}, 0, values, rank, MPI_INT,
                    &status));
        CHECK_EQUAL(count_of(&status, MPI_INT), rank);
        CHECK_EQUAL(shared_pointer(file), size + total);
        for (int i = size, value = 0; i < size + total; i++) {
            OK(MPI_File_read_at(file, i, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
            CHECK_EQUAL(value, i);
        }
        OK(MPI_File_seek_shared(file, -total, MPI_SEEK_CUR));
        memset(values, 0, (size_t)size * sizeof *values);
        OK(transfer(file, (struct form){AT_SHARED_POINTER, how, false}, 0, values, rank, MPI_INT,
                    &status));
        for (int i = 0; i < rank; i++)
            CHECK_EQUAL(values[i], before + i);
        OK(MPI_File_close(&file));
    }
    free(values);
}

static void a_sequential_view_starts_at_the_shared_pointer(void)
{
    MPI_File file = open_or_abort("tape", MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_SEQUENTIAL |
                                              MPI_MODE_DELETE_ON_CLOSE);
    OK(MPI_File_write_shared(file, "abc", 3, MPI_CHAR, MPI_STATUS_IGNORE));
    OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native",
                         MPI_INFO_NULL));
    OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_EQUAL(size_of(file), 7 * size);
    CHECK_CLASS(MPI_File_write_at(file, 0, &rank, 1, MPI_INT, MPI_STATUS_IGNORE),
                MPI_ERR_UNSUPPORTED_OPERATION);
    OK(MPI_File_close(&file));
}

static void data_lies_beyond_4_gib(void)
{
    MPI_Datatype spread;
    MPI_Type_create_resized(MPI_INT64_T, 0, 3 * GIB, &spread);
    MPI_Type_commit(&spread);
    MPI_File file = open_scratch();
    HINTS(file, "romio_cb_write", "enable", "romio_cb_read", "enable");
    OK(MPI_File_set_view(file, GIB + 8 * rank, MPI_INT64_T, spread, "native", MPI_INFO_NULL));
    for (enum how how = ALONE; how < HOWS; how++) {
        int64_t values[3] = {rank, GIB + how, -rank};
        int64_t found[3] = {0};
        OK(transfer(file, (struct form){AT_OFFSET, how, true}, 0, values, 3, MPI_INT64_T,
                    MPI_STATUS_IGNORE));
        OK(transfer(file, (struct form){AT_OFFSET, (how + 2) % HOWS, false}, 0, found, 3,
                    MPI_INT64_T, MPI_STATUS_IGNORE));
        CHECK(memcmp(values, found, sizeof found) == 0);
    }
    MPI_Barrier(WORLD);
    CHECK_EQUAL(size_of(file), 7 * GIB + 8 * size);
    OK(MPI_File_close(&file));
    MPI_Type_free(&spread);
}

static void long_transfers_arrive_whole(void)
{
    int *values = malloc(2 * LONG_COUNT * sizeof *values);
    MPI_Datatype every_other;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &every_other);
    MPI_Type_commit(&every_other);
    MPI_File file = open_scratch();
    for (enum how how = ALONE_IMMEDIATE; how <= TOGETHER; how++) {
        view_cyclic(file, how == TOGETHER ? 100 : LONG_COUNT, MPI_INT, "native");
        for (int i = 0; i < LONG_COUNT; i++)
            values[2 * i] = i * size + rank;
        OK(transfer(file, (struct form){AT_OFFSET, how, true}, 0, values, LONG_COUNT, every_other,
                    MPI_STATUS_IGNORE));
        OK(transfer(file, (struct form){AT_OFFSET, how, false}, 0, values, LONG_COUNT, MPI_INT,
                    MPI_STATUS_IGNORE));
        for (int i = 0; i < LONG_COUNT; i++)
            CHECK_EQUAL(values[i], i * size + rank);
    }
    OK(MPI_File_close(&file));
    MPI_Type_free(&every_other);
    free(values);
}

/* Each rank starts its calls only after the one before it has returned from its own. */
static void immediate_collectives_wait_for_nobody(void)
{
    MPI_File file = open_scratch();
    HINTS(file, "romio_cb_write", "enable", "cb_buffer_size", "16");
    view_cyclic(file, 1, MPI_INT, "native");
    int values[RECORDS];
    MPI_Request requests[RECORDS];
    MPI_Recv(NULL, 0, MPI_INT, rank ? left : MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < RECORDS; i++) {
        values[i] = i * size + rank;
        OK(MPI_File_iwrite_all(file, &values[i], 1, MPI_INT, &requests[i]));
    }
    OK(MPI_File_write_at(file, RECORDS, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    MPI_Send(NULL, 0, MPI_INT, right ? right : MPI_PROC_NULL, 0, WORLD);
    OK(MPI_Request_free(&requests[0]));
    OK(MPI_Waitall(RECORDS, requests, MPI_STATUSES_IGNORE));
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    OK(MPI_File_read_at_all(file, rank * RECORDS, values, RECORDS, MPI_INT, MPI_STATUS_IGNORE));
    for (int i = 0; i < RECORDS; i++)
        CHECK_EQUAL(values[i], rank * RECORDS + i);
    OK(MPI_File_close(&file));
}

/* All ranks write and read the same scattered places, each with a value of its own. */
static void atomic_accesses_never_mix(void)
{
    enum {
        RUNS = 500
    };
    MPI_Datatype scattered;
    MPI_Type_vector(RUNS, 1, 3, MPI_INT, &scattered);
    MPI_Type_commit(&scattered);
    MPI_File file = open_scratch();
    OK(MPI_File_set_view(file, 0, MPI_INT, scattered, "native", MPI_INFO_NULL));
    OK(MPI_File_set_atomicity(file, 2));
    int flag = 0;
    OK(MPI_File_get_atomicity(file, &flag));
    CHECK_EQUAL(flag, 1);
    for (int round = 0; round < 3 * HOWS; round++) {
        int values[RUNS];
        for (int i = 0; i < RUNS; i++)
            values[i] = round * size + rank;
        OK(transfer(file, (struct form){AT_OFFSET, round % HOWS, true}, 0, values, RUNS, MPI_INT,
                    MPI_STATUS_IGNORE));
        OK(MPI_File_read_at(file, 0, values, RUNS, MPI_INT, MPI_STATUS_IGNORE));
        CHECK(memcmp(values, values + 1, sizeof values - sizeof *values) == 0);
    }
    OK(MPI_File_close(&file));
    MPI_Type_free(&scattered);
}

/* The last rank writes between the others' places, and is no part of their collective. */
static void holes_are_left_alone(void)
{
    enum {
        COUNT = 2000
    };
    MPI_File file = open_scratch();
    HINTS(file, "romio_cb_write", "enable");
    view_cyclic(file, 1, MPI_INT, "native");
    int values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = i * size + rank + 1;
    bool apart = rank == size - 1;
    MPI_Request request;
    OK(MPI_File_iwrite_all(file, values, apart ? 0 : COUNT, MPI_INT, &request));
    for (int i = 0; apart && i < COUNT; i++) {
        OK(MPI_File_write(file, &values[i], 1, MPI_INT, MPI_STATUS_IGNORE));
        OK(MPI_Test(&request, &(int){0}, MPI_STATUS_IGNORE));
    }
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    int found[COUNT];
    OK(MPI_File_read_at(file, 0, found, COUNT, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(memcmp(values, found, sizeof found) == 0);
    OK(MPI_File_close(&file));
}

static void a_read_only_view_may_overlap(void)
{
    MPI_File file = open_or_abort("letters", MPI_MODE_WRONLY | MPI_MODE_CREATE);
    OK(MPI_File_write_at_all(file, 0, "abcdefgh", rank == 0 ? 8 : 0, MPI_CHAR, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
    MPI_Datatype sliding;
    MPI_Type_vector(3, 3, 1, MPI_CHAR, &sliding);
    MPI_Type_commit(&sliding);
    file = open_or_abort("letters", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
    HINTS(file, "romio_cb_read", "enable");
    OK(MPI_File_set_view(file, 0, MPI_CHAR, sliding, "native", MPI_INFO_NULL));
    char text[20] = "";
    OK(MPI_File_read_all(file, text, sizeof text - 1, MPI_CHAR, MPI_STATUS_IGNORE));
    CHECK_TEXT(text, "abcbcdcdefghgh");
    OK(MPI_File_close(&file));
    MPI_Type_free(&sliding);
}

/* Rank 0 is outside MPI until it sees the file grow. */
static void rank_0_serves_while_it_computes(void)
{
    MPI_File file = open_scratch();
    OK(MPI_File_set_atomicity(file, true));
    if (rank != 0)
        OK(MPI_File_write_shared(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE));
    for (off_t bytes = 0; rank == 0 && bytes < size - 1; usleep(1000)) {
        int descriptor = open("scratch", O_RDONLY);
        bytes = lseek(descriptor, 0, SEEK_END);
        close(descriptor);
    }
    CHECK_EQUAL(shared_pointer(file), size - 1);
    OK(MPI_File_close(&file));
}

int main(void)
{
    cases_begin(MPI_THREAD_SINGLE);
    CASE(a_file_tells_how_it_was_opened);
    CASE(a_view_is_given_back_though_its_types_were_freed);
    CASE(hints_are_rank_0s_and_keep_to_stripes);
    CASE(appending_starts_at_the_end_and_sizes_change);
    CASE(the_shared_pointer_gives_each_record_a_place_of_its_own);
    CASE(ordered_calls_go_by_rank);
    CASE(a_sequential_view_starts_at_the_shared_pointer);
    CASE(data_lies_beyond_4_gib);
    CASE(long_transfers_arrive_whole);
    CASE(immediate_collectives_wait_for_nobody);
    CASE(atomic_accesses_never_mix);
    CASE(holes_are_left_alone);
    CASE(a_read_only_view_may_overlap);
    CASE(rank_0_serves_while_it_computes);
    return cases_end();
}
