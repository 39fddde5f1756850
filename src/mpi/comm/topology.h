/* Virtual topologies: who neighbours whom in a communicator. One never changes once it is built. */
#pragma once

#include "mpi/rte/failure.h"

#include <stdbool.h>

struct neighbors {
    int count;
    int *ranks;   /* in a grid, MPI_PROC_NULL stands beyond an edge */
    int *weights; /* NULL unless it is a weighted MPI_DIST_GRAPH */
};

struct topology {
    int references;
    int kind; /* MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH */

    /* This process's, in the order of the neighbourhood collectives. */
    struct neighbors sources;
    struct neighbors destinations;

    /* MPI_CART */
    int dimensions;
    int *lengths;
    int *periodic;

    /* MPI_GRAPH */
    int nodes;
    int *ends; /* where each node's edges end */
    int *edges;
};

/* These copy their arguments, which are already checked, and give the caller one reference. The
 * rank is this process's. */
struct topology *topology_grid(int dimensions, const int *lengths, const int *periodic, int rank);
struct topology *topology_graph(int nodes, const int *ends, const int *edges, int rank);
struct topology *topology_distributed(struct neighbors sources, struct neighbors destinations);

/* Both accept NULL. */
struct topology *topology_hold(struct topology *topology);
void topology_release(struct topology *topology);

/* Grids are numbered in row-major order. */
int grid_coordinate(const struct topology *grid, int rank, int dimension);

/* The rank so many steps along a dimension, or MPI_PROC_NULL. */
int grid_shift(const struct topology *grid, int rank, int dimension, int64_t steps);

/* Writes count factors of product, largest first, as close to each other as they can be. Both
 * numbers are positive. */
void grid_factorize(int product, int count, int *factors);

/* A graph node's neighbours, which point into the graph. */
struct neighbors graph_neighbors(const struct topology *graph, int rank);
