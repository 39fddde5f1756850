#include "mpi/comm/topology.h"

#include "base/alloc.h"

#include <limits.h>
#include <string.h>

enum {
    FACTORS_MAX = 31,    /* an int has fewer factors above 1 */
    DIVISORS_MAX = 1600, /* and no more divisors: 2095133040 has that many */
};

static int *copy_ints(const int *values, int count)
{
    int *copy = xcalloc(count + 1, sizeof *copy);
    if (count > 0)
        memcpy(copy, values, count * sizeof *copy);
    return copy;
}

static struct neighbors copy_neighbors(struct neighbors from)
{
    return (struct neighbors){
        .count = from.count,
        .ranks = copy_ints(from.ranks, from.count),
        .weights = from.weights ? copy_ints(from.weights, from.count) : NULL,
    };
}

static struct topology *create(struct topology shape, struct neighbors sources,
                               struct neighbors destinations)
{
    shape.references = 1;
    shape.sources = copy_neighbors(sources);
    shape.destinations = copy_neighbors(destinations);
    return xmemdup(&shape, sizeof shape);
}

struct topology *topology_grid(int dimensions, const int *lengths, const int *periodic, int rank)
{
    struct topology grid = {
        .kind = MPI_CART,
        .dimensions = dimensions,
        .lengths = copy_ints(lengths, dimensions),
        .periodic = copy_ints(periodic, dimensions),
    };
    struct neighbors around = {.ranks = xcalloc(dimensions + 1, 2 * sizeof(int))};
    for (int dimension = 0; dimension < dimensions; dimension++) {
        around.ranks[around.count++] = grid_shift(&grid, rank, dimension, -1);
        around.ranks[around.count++] = grid_shift(&grid, rank, dimension, 1);
    }
    struct topology *topology = create(grid, around, around);
    free(around.ranks);
    return topology;
}

struct topology *topology_graph(int nodes, const int *ends, const int *edges, int rank)
{
    struct topology graph = {
        .kind = MPI_GRAPH,
        .nodes = nodes,
        .ends = copy_ints(ends, nodes),
        .edges = copy_ints(edges, ends[nodes - 1]),
    };
    struct neighbors around = graph_neighbors(&graph, rank);
    return create(graph, around, around);
}

struct topology *topology_distributed(struct neighbors sources, struct neighbors destinations)
{
    return create((struct topology){.kind = MPI_DIST_GRAPH}, sources, destinations);
}

struct topology *topology_hold(struct topology *topology)
{
    if (topology)
        topology->references++;
    return topology;
}

void topology_release(struct topology *topology)
{
    if (!topology || --topology->references > 0)
        return;
    free(topology->sources.ranks);
    free(topology->sources.weights);
    free(topology->destinations.ranks);
    free(topology->destinations.weights);
    free(topology->lengths);
    free(topology->periodic);
    free(topology->ends);
    free(topology->edges);
    free(topology);
}

struct neighbors graph_neighbors(const struct topology *graph, int rank)
{
    int start = rank > 0 ? graph->ends[rank - 1] : 0;
    return (struct neighbors){.count = graph->ends[rank] - start, .ranks = graph->edges + start};
}

static int stride_of(const struct topology *grid, int dimension)
{
    int stride = 1;
    for (int later = dimension + 1; later < grid->dimensions; later++)
        stride *= grid->lengths[later];
    return stride;
}

int grid_coordinate(const struct topology *grid, int rank, int dimension)
{
    return rank / stride_of(grid, dimension) % grid->lengths[dimension];
}

int grid_shift(const struct topology *grid, int rank, int dimension, int64_t steps)
{
    int length = grid->lengths[dimension];
    int from = grid_coordinate(grid, rank, dimension);
    int64_t to = from + steps;
    if (grid->periodic[dimension])
        to = (to % length + length) % length;
    if (to < 0 || to >= length)
        return MPI_PROC_NULL;
    return rank + (int)(to - from) * stride_of(grid, dimension);
}

/* A search for the factors whose largest and smallest differ least. Of two such, it takes that
 * whose smallest factors are larger. */
struct factoring {
    int count;
    int divisor_count;
    int divisors[DIVISORS_MAX]; /* ascending */
    int trial[FACTORS_MAX];
    int best[FACTORS_MAX];
    int best_spread;
};

/* Anything above INT_MAX is as good as any other. */
static int64_t power(int64_t base, int exponent)
{
    int64_t result = 1;
    while (exponent-- > 0 && result <= INT_MAX)
        result *= base;
    return result;
}

static bool is_thicker(const struct factoring *search)
{
    int place = search->count - 1;
    while (place > 0 && search->trial[place] == search->best[place])
        place--;
    return search->trial[place] > search->best[place];
}

/* NOLINTNEXTLINE(misc-no-recursion): at most FACTORS_MAX deep */
static void try_factors(struct factoring *search, int place, int rest)
{
    int left = search->count - place;
    if (place > 0) {
        int64_t smallest_needed = (int64_t)search->trial[0] - search->best_spread;
        if (smallest_needed > 1 && power(smallest_needed, left) > rest)
            return;
    }
    if (left == 0) {
        int spread = search->trial[0] - search->trial[place - 1];
        if (spread < search->best_spread || (spread == search->best_spread && is_thicker(search))) {
            search->best_spread = spread;
            memcpy(search->best, search->trial, sizeof search->best);
        }
        return;
    }
    int largest = place > 0 && search->trial[place - 1] < rest ? search->trial[place - 1] : rest;
    for (int i = 0; i < search->divisor_count && search->divisors[i] <= largest; i++) {
        int factor = search->divisors[i];
        if (rest % factor != 0 || power(factor, left) < rest)
            continue;
        search->trial[place] = factor;
        try_factors(search, place + 1, rest / factor);
    }
}

static void list_divisors(struct factoring *search, int product)
{
    for (int divisor = 1; divisor <= product / divisor; divisor++)
        if (product % divisor == 0)
            search->divisors[search->divisor_count++] = divisor;
    for (int i = search->divisor_count - 1; i >= 0; i--)
        if (product / search->divisors[i] != search->divisors[i])
            search->divisors[search->divisor_count++] = product / search->divisors[i];
}

void grid_factorize(int product, int count, int *factors)
{
    struct factoring search = {.count = (int)min_size(count, FACTORS_MAX), .best_spread = INT_MAX};
    list_divisors(&search, product);
    try_factors(&search, 0, product);
    for (int i = 0; i < count; i++)
        factors[i] = i < search.count ? search.best[i] : 1;
}
