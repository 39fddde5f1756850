/* Parts of arrays of many dimensions. Each dimension, from the one that varies fastest, wraps the
 * layout so far in another, whose extent is that of the whole dimension. */
#include "base/alloc.h"
#include "mpi/datatype/recipe.h"

#include <inttypes.h>

/* What is taken from one dimension: runs of equal length, and perhaps a shorter one after them. */
struct selection {
    int64_t size;
    int64_t start;
    int64_t runs;
    int64_t length;
    int64_t step;
    int64_t last_length;
};

/* The places of the arguments in each recipe. */
enum {
    SUBARRAY_DIMENSIONS,
    SUBARRAY_SIZES,
    SUBARRAY_SUBSIZES,
    SUBARRAY_STARTS,
};

enum {
    DARRAY_PROCESSES,
    DARRAY_RANK,
    DARRAY_DIMENSIONS,
    DARRAY_SIZES,
    DARRAY_DISTRIBUTIONS,
    DARRAY_ARGUMENTS,
    DARRAY_GRID,
};

static int64_t number(const struct recipe *recipe, int argument, int64_t index)
{
    return recipe->ingredients[argument].numbers[index];
}

static int init_selected(struct layout *layout, const struct selection *selection,
                         struct layout *inner)
{
    int64_t unit = inner->extent;
    struct block run = {selection->start * unit, selection->length, inner, 0};
    if (selection->last_length == 0)
        return layout_init_strided(layout, selection->runs, selection->step * unit, run);

    struct layout *runs = layout_create();
    int error = layout_init_strided(runs, selection->runs, selection->step * unit, run);
    int64_t last_start = selection->start + selection->runs * selection->step;
    struct block blocks[] = {{0, 1, runs, 0},
                             {last_start * unit, selection->last_length, inner, 0}};
    if (!error)
        error = layout_init_listed(layout, COUNT_OF(blocks), xmemdup(blocks, sizeof blocks));
    layout_release(runs);
    return error;
}

static int init_dimension(struct layout *layout, const struct selection *selection,
                          struct layout *inner)
{
    int64_t extent = 0;
    if (__builtin_mul_overflow(selection->size, inner->extent, &extent))
        return layout_too_large();
    int error = init_selected(layout, selection, inner);
    return error ? error : layout_resize(layout, 0, extent);
}

typedef int selector(const struct recipe *recipe, int64_t dimension, struct selection *selection);

static int init_array(struct layout *layout, const struct recipe *recipe, int64_t dimensions,
                      selector *select)
{
    int64_t order = number(recipe, recipe->ingredient_count - 1, 0);
    if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN)
        return failure(MPI_ERR_ARG, "order is %" PRId64 ", not MPI_ORDER_C or MPI_ORDER_FORTRAN",
                       order);

    struct layout *inner = &recipe->types[0]->layout;
    layout_hold(inner);
    for (int64_t i = 0;; i++) {
        bool outermost = i == dimensions - 1;
        struct layout *outer = outermost ? layout : layout_create();
        struct selection selection = {0};
        int error = select(recipe, order == MPI_ORDER_C ? dimensions - 1 - i : i, &selection);
        if (!error)
            error = init_dimension(outer, &selection, inner);
        layout_release(inner);
        if (error && !outermost)
            layout_release(outer);
        if (error || outermost)
            return error;
        inner = outer;
    }
}

static int select_subarray(const struct recipe *recipe, int64_t dimension,
                           struct selection *selection)
{
    int64_t size = number(recipe, SUBARRAY_SIZES, dimension);
    int64_t length = number(recipe, SUBARRAY_SUBSIZES, dimension);
    int64_t start = number(recipe, SUBARRAY_STARTS, dimension);
    if (length < 0 || length > size || start < 0 || start > size - length)
        return failure(MPI_ERR_ARG,
                       "in dimension %" PRId64 ", %" PRId64 " (array_of_subsizes) from %" PRId64
                       " (array_of_starts) does not lie within %" PRId64 " (array_of_sizes)",
                       dimension, length, start, size);
    *selection = (struct selection){.size = size, .start = start, .runs = 1, .length = length};
    return MPI_SUCCESS;
}

int layout_init_subarray(struct layout *layout, const struct recipe *recipe)
{
    return init_array(layout, recipe, number(recipe, SUBARRAY_DIMENSIONS, 0), select_subarray);
}

/* Every distribution deals runs of some length to the processes in turn. */
static int dealt_length(const struct recipe *recipe, int64_t dimension, int64_t *length)
{
    int64_t size = number(recipe, DARRAY_SIZES, dimension);
    int64_t processes = number(recipe, DARRAY_GRID, dimension);
    int64_t distribution = number(recipe, DARRAY_DISTRIBUTIONS, dimension);
    int64_t argument = number(recipe, DARRAY_ARGUMENTS, dimension);
    if (size < 1)
        return failure(MPI_ERR_ARG, "array_of_gsizes[%" PRId64 "] is %" PRId64 ", not positive",
                       dimension, size);

    int64_t least = 1;
    if (distribution == MPI_DISTRIBUTE_BLOCK || distribution == MPI_DISTRIBUTE_NONE)
        least = (size - 1) / processes + 1;
    else if (distribution != MPI_DISTRIBUTE_CYCLIC)
        return failure(MPI_ERR_ARG, "array_of_distribs[%" PRId64 "] is not a distribution",
                       dimension);

    bool by_default = argument == DARRAY_DEFAULT_ARGUMENT || distribution == MPI_DISTRIBUTE_NONE;
    *length = by_default ? least : argument;
    if (*length < least)
        return failure(MPI_ERR_ARG,
                       "array_of_dargs[%" PRId64 "] is %" PRId64 ", but must be at least %" PRId64,
                       dimension, argument, least);
    return MPI_SUCCESS;
}

static int select_darray(const struct recipe *recipe, int64_t dimension,
                         struct selection *selection)
{
    int64_t length = 1;
    int error = dealt_length(recipe, dimension, &length);
    if (error)
        return error;

    /* The grid of processes is in C's order, whatever the array's is. */
    int64_t processes = number(recipe, DARRAY_GRID, dimension);
    int64_t place = number(recipe, DARRAY_RANK, 0);
    for (int64_t i = number(recipe, DARRAY_DIMENSIONS, 0) - 1; i > dimension; i--)
        place /= number(recipe, DARRAY_GRID, i);
    place %= processes;

    int64_t size = number(recipe, DARRAY_SIZES, dimension);
    int64_t whole_runs = size / length;
    *selection = (struct selection){
        .size = size,
        .start = place <= whole_runs ? place * length : 0,
        .runs = whole_runs / processes + (place < whole_runs % processes),
        .length = length,
        .step = processes <= whole_runs ? processes * length : 0,
        .last_length = place == whole_runs % processes ? size % length : 0,
    };
    return MPI_SUCCESS;
}

int layout_init_darray(struct layout *layout, const struct recipe *recipe)
{
    int64_t processes = number(recipe, DARRAY_PROCESSES, 0);
    int64_t rank = number(recipe, DARRAY_RANK, 0);
    int64_t dimensions = number(recipe, DARRAY_DIMENSIONS, 0);
    if (rank < 0 || rank >= processes)
        return failure(MPI_ERR_ARG, "rank is %" PRId64 ", but size is %" PRId64, rank, processes);

    int64_t grid = 1;
    for (int64_t i = 0; i < dimensions && grid > 0 && grid <= processes; i++)
        grid *= number(recipe, DARRAY_GRID, i);
    if (grid != processes)
        return failure(MPI_ERR_ARG,
                       "array_of_psizes must be positive, and multiply to size, which is %" PRId64,
                       processes);
    return init_array(layout, recipe, dimensions, select_darray);
}
