/* What reaches the system when ranks write scattered data collectively. The library's calls of
 * pwrite come here first. It runs on one host, with at least SERVERS ranks. */
#include "io_forms.h"

#include <sys/syscall.h>

enum {
    STRIPE = 1 << 16,
    SERVERS = 4,
    START = 1000, /* of the data, within the first stripe */
    COUNT = 100000,
    WRITES_MAX = 1000,
};

static struct {
    off_t first;
    off_t end;
} writes[WRITES_MAX];
static int write_count;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
ssize_t pwrite(int descriptor, const void *data, size_t bytes, off_t offset)
{
    if (write_count < WRITES_MAX) {
        writes[write_count].first = offset;
        writes[write_count].end = offset + (off_t)bytes;
    }
    write_count++;
    return syscall(SYS_pwrite64, descriptor, data, bytes, offset);
}

/* Returns how many writes all ranks have made. */
static int write_scattered(MPI_File file)
{
    static int values[COUNT];
    MPI_Datatype share;
    MPI_Type_vector(COUNT, 1, size, MPI_INT, &share);
    MPI_Type_commit(&share);
    OK(MPI_File_set_view(file, START + 4 * rank, MPI_INT, share, "native", MPI_INFO_NULL));
    MPI_Type_free(&share);
    write_count = 0;
    OK(MPI_File_write_all(file, values, COUNT, MPI_INT, MPI_STATUS_IGNORE));
    int total = 0;
    MPI_Allreduce(&write_count, &total, 1, MPI_INT, MPI_SUM, WORLD);
    return total;
}

static void writes_are_long_and_keep_to_stripes(void)
{
    off_t end = START + (off_t)4 * COUNT * size;
    MPI_File file = open_scratch();
    CHECK_EQUAL(write_scattered(file), end / (1 << 20) + 1);
    CHECK(write_count == 0 || writes[0].end - writes[0].first > STRIPE);

    HINTS(file, "striping_unit", "65536", "striping_factor", "4", "cb_nodes", "5");
    CHECK_EQUAL(write_scattered(file), end / STRIPE + 1);
    for (int i = 0; i < write_count && i < WRITES_MAX; i++) {
        CHECK(writes[i].first == START || writes[i].first % STRIPE == 0);
        CHECK(writes[i].end == end || writes[i].end % STRIPE == 0);
        CHECK_EQUAL(writes[i].first / STRIPE % SERVERS, rank);
    }
    OK(MPI_File_close(&file));
}

int main(void)
{
    cases_begin(MPI_THREAD_SINGLE);
    CASE(writes_are_long_and_keep_to_stripes);
    return cases_end();
}
