/* usage: io_numbers write|read NAME
 *
 * The ranks write the lines that "seq -w 0 9999" prints, taking them in turn; or read the file, and
 * check that it holds those. Rank 0 prints how each rank reached it. */
#include "io_forms.h"

enum {
    LINES = 10000,
    WIDTH = 5,
};

static bool writing;
static const char *name;

static void show_access(MPI_File file)
{
    char way = hint_of(file, "skiff_file_access")[0];
    char *ways = calloc((size_t)size + 1, 1);
    MPI_Gather(&way, 1, MPI_CHAR, ways, 1, MPI_CHAR, 0, WORLD);
    if (rank == 0)
        puts(ways);
    free(ways);
}

/* Half go collectively, and the rest one rank at a time. */
static void numbers(void)
{
    static char lines[LINES * WIDTH + 1];
    static char found[LINES * WIDTH];
    int bytes = 0;
    for (int line = rank; line < LINES; line += size)
        bytes += sprintf(lines + bytes, "%04d\n", line);
    MPI_File file =
        open_or_abort(name, writing ? MPI_MODE_WRONLY | MPI_MODE_CREATE : MPI_MODE_RDONLY);
    show_access(file);
    view_cyclic(file, WIDTH, MPI_CHAR, "native");
    char *data = writing ? lines : found;
    OK(transfer(file, (struct form){AT_OWN_POINTER, TOGETHER, writing}, 0, data, bytes / 2,
                MPI_CHAR, MPI_STATUS_IGNORE));
    OK(transfer(file, (struct form){AT_OWN_POINTER, ALONE, writing}, 0, data + bytes / 2,
                bytes - bytes / 2, MPI_CHAR, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
    CHECK(writing || memcmp(found, lines, (size_t)bytes) == 0);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    writing = strcmp(argv[1], "write") == 0;
    name = argv[2];
    cases_begin(MPI_THREAD_SINGLE);
    CASE(numbers);
    return cases_end();
}
