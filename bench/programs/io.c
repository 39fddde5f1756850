/* A cube of doubles in one file, of which each rank has a block: io FILE SECONDS MEASURE...
 *
 *     write:EDGE   the milliseconds to create FILE.array, set the view, write collectively and
 * close read:EDGE    the same to open it and read it back both:EDGE    the one and then the other
 *
 * Nothing is synced, so the figures are those of the library and the page cache, not of the disk.
 */
#include "measures.h"

enum {
    DIMENSIONS = 3,
    ROUNDS_MIN = 5,
    ROUNDS_MAX = 31,
};

static char path[4096];

struct block {
    MPI_Datatype type;
    int count;
    double *values;
    double *copy;
};

static struct block block_make(int edge)
{
    int parts[DIMENSIONS] = {0};
    int sizes[DIMENSIONS];
    int lengths[DIMENSIONS];
    int starts[DIMENSIONS];
    struct block block = {.count = 1};
    MPI_Dims_create(world_size(), DIMENSIONS, parts);
    for (int i = DIMENSIONS - 1, rank = world_rank(); i >= 0; rank /= parts[i--]) {
        sizes[i] = edge;
        starts[i] = rank % parts[i] * edge / parts[i];
        lengths[i] = (rank % parts[i] + 1) * edge / parts[i] - starts[i];
        block.count *= lengths[i];
    }
    MPI_Type_create_subarray(DIMENSIONS, sizes, lengths, starts, MPI_ORDER_C, MPI_DOUBLE,
                             &block.type);
    MPI_Type_commit(&block.type);
    block.values = allocate((size_t)block.count * sizeof(double));
    block.copy = allocate((size_t)block.count * sizeof(double));
    for (int i = 0, size = world_size(), rank = world_rank(); i < block.count; i++)
        block.values[i] = (double)i * size + rank + 1;
    return block;
}

/* Milliseconds, by the slowest rank. */
static double pass(const struct block *block, bool writing)
{
    MPI_File file = MPI_FILE_NULL;
    int mode = writing ? MPI_MODE_WRONLY | MPI_MODE_CREATE : MPI_MODE_RDONLY;
    MPI_Barrier(MPI_COMM_WORLD);
    double start = milliseconds_now();
    MPI_File_open(MPI_COMM_WORLD, path, mode, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_DOUBLE, block->type, "native", MPI_INFO_NULL);
    if (writing)
        MPI_File_write_all(file, block->values, block->count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    else
        MPI_File_read_all(file, block->copy, block->count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    double spent = milliseconds_now() - start;
    MPI_Allreduce(MPI_IN_PLACE, &spent, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return spent;
}

static double time_passes(int edge, double seconds, bool count_write, bool count_read)
{
    struct block block = block_make(edge);
    size_t bytes = (size_t)block.count * sizeof(double);
    double times[ROUNDS_MAX];
    double total = 0;
    int rounds = 0;
    while (rounds < ROUNDS_MIN || (rounds < ROUNDS_MAX && total < seconds * 1e3)) {
        memset(block.copy, 0, bytes);
        double write_time = pass(&block, true);
        double read_time = pass(&block, false);
        require(memcmp(block.values, block.copy, bytes) == 0, "the array came back changed");
        if (world_rank() == 0)
            MPI_File_delete(path, MPI_INFO_NULL);
        times[rounds++] = count_write * write_time + count_read * read_time;
        total += write_time + read_time;
    }
    MPI_Type_free(&block.type);
    free(block.values);
    free(block.copy);
    return median_of(times, rounds);
}

static double writing(int edge, double seconds)
{
    return time_passes(edge, seconds, true, false);
}

static double reading(int edge, double seconds)
{
    return time_passes(edge, seconds, false, true);
}

static double both(int edge, double seconds)
{
    return time_passes(edge, seconds, true, true);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    require(argc > 1, "usage: io FILE SECONDS MEASURE...");
    snprintf(path, sizeof path, "%s.array", argv[1]);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    take_measures(argv + 2, (const struct measure[]){
                                {"write", writing}, {"read", reading}, {"both", both}, {0}});
    MPI_Finalize();
    return EXIT_SUCCESS;
}
