/* The calls on Cartesian topologies. */
#include "base/alloc.h"
#include "gen/bodies.h"
#include "mpi/comm/check.h"
#include "mpi/comm/construct.h"

/* Gives the number of processes in a grid, which must fit the communicator. */
static int measure(const struct comm *comm, int ndims, const int *dims, const int *periods,
                   int *size)
{
    TRY(check_not_negative("ndims", ndims, MPI_ERR_DIMS));
    TRY(check_array("dims", dims, ndims));
    TRY(check_array("periods", periods, ndims));
    int64_t product = 1;
    for (int i = 0; i < ndims; i++) {
        if (dims[i] <= 0)
            return failure(MPI_ERR_DIMS, "dims[%d] is %d, and must be positive", i, dims[i]);
        product *= dims[i];
        if (product > comm->size)
            return failure(MPI_ERR_ARG, "dims need more than the communicator's %d processes",
                           comm->size);
    }
    *size = (int)product;
    return MPI_SUCCESS;
}

int api_cart_create(struct comm *comm_old, int ndims, const int dims[], const int periods[],
                    int reorder, MPI_Comm *comm_cart)
{
    (void)reorder;
    int size;
    TRY(measure(comm_old, ndims, dims, periods, &size));
    struct comm *child = comm_first_ranks(comm_old, size);
    if (child)
        child->topology = topology_grid(ndims, dims, periods, child->rank);
    *comm_cart = comm_handle(child);
    return MPI_SUCCESS;
}

int api_cart_map(struct comm *comm, int ndims, const int dims[], const int periods[], int *newrank)
{
    int size;
    TRY(measure(comm, ndims, dims, periods, &size));
    *newrank = comm->rank < size ? comm->rank : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

int api_cartdim_get(struct comm *comm, int *ndims)
{
    TRY(check_topology(comm, MPI_CART));
    *ndims = comm->topology->dimensions;
    return MPI_SUCCESS;
}

int api_cart_coords(struct comm *comm, int rank, int maxdims, int coords[])
{
    TRY(check_topology(comm, MPI_CART));
    TRY(check_peer("rank", rank, comm));
    const struct topology *grid = comm->topology;
    if (maxdims < grid->dimensions)
        return failure(MPI_ERR_ARG, "maxdims is %d, but the grid has %d dimensions", maxdims,
                       grid->dimensions);
    TRY(check_array("coords", coords, grid->dimensions));
    for (int i = 0; i < grid->dimensions; i++)
        coords[i] = grid_coordinate(grid, rank, i);
    return MPI_SUCCESS;
}

int api_cart_get(struct comm *comm, int maxdims, int dims[], int periods[], int coords[])
{
    TRY(api_cart_coords(comm, comm->rank, maxdims, coords));
    const struct topology *grid = comm->topology;
    TRY(check_array("dims", dims, grid->dimensions));
    TRY(check_array("periods", periods, grid->dimensions));
    for (int i = 0; i < grid->dimensions; i++) {
        dims[i] = grid->lengths[i];
        periods[i] = grid->periodic[i] != 0;
    }
    return MPI_SUCCESS;
}

int api_cart_rank(struct comm *comm, const int coords[], int *rank)
{
    TRY(check_topology(comm, MPI_CART));
    const struct topology *grid = comm->topology;
    TRY(check_array("coords", coords, grid->dimensions));
    int found = 0;
    for (int i = 0; i < grid->dimensions; i++) {
        found = grid_shift(grid, found, i, coords[i]);
        if (found == MPI_PROC_NULL)
            return failure(MPI_ERR_ARG, "coords[%d] is %d, but that dimension is 0 to %d", i,
                           coords[i], grid->lengths[i] - 1);
    }
    *rank = found;
    return MPI_SUCCESS;
}

int api_cart_shift(struct comm *comm, int direction, int disp, int *rank_source, int *rank_dest)
{
    TRY(check_topology(comm, MPI_CART));
    const struct topology *grid = comm->topology;
    if (direction < 0 || direction >= grid->dimensions)
        return failure(MPI_ERR_ARG, "direction is %d, but the grid has %d dimensions", direction,
                       grid->dimensions);
    *rank_source = grid_shift(grid, comm->rank, direction, -(int64_t)disp);
    *rank_dest = grid_shift(grid, comm->rank, direction, disp);
    return MPI_SUCCESS;
}

static bool in_one_slice(const struct topology *grid, const int *remain_dims, int a, int b)
{
    for (int i = 0; i < grid->dimensions; i++)
        if (!remain_dims[i] && grid_coordinate(grid, a, i) != grid_coordinate(grid, b, i))
            return false;
    return true;
}

static struct topology *slice_topology(const struct topology *grid, const int *remain_dims,
                                       int rank)
{
    int *lengths = xcalloc(grid->dimensions + 1, sizeof *lengths);
    int *periodic = xcalloc(grid->dimensions + 1, sizeof *periodic);
    int kept = 0;
    for (int i = 0; i < grid->dimensions; i++) {
        if (!remain_dims[i])
            continue;
        lengths[kept] = grid->lengths[i];
        periodic[kept++] = grid->periodic[i];
    }
    struct topology *slice = topology_grid(kept, lengths, periodic, rank);
    free(lengths);
    free(periodic);
    return slice;
}

int api_cart_sub(struct comm *comm, const int remain_dims[], MPI_Comm *newcomm)
{
    TRY(check_topology(comm, MPI_CART));
    const struct topology *grid = comm->topology;
    TRY(check_array("remain_dims", remain_dims, grid->dimensions));
    struct roster *slice = roster_create();
    for (int rank = 0; rank < comm->size; rank++)
        if (in_one_slice(grid, remain_dims, rank, comm->rank))
            roster_append(slice, comm->group, rank);
    struct comm *child = comm_of_members(comm, slice);
    child->topology = slice_topology(grid, remain_dims, child->rank);
    *newcomm = child->object.handle;
    return MPI_SUCCESS;
}

int api_dims_create(int nnodes, int ndims, int dims[])
{
    if (nnodes <= 0)
        return failure(MPI_ERR_ARG, "nnodes is %d, and must be positive", nnodes);
    TRY(check_not_negative("ndims", ndims, MPI_ERR_DIMS));
    TRY(check_array("dims", dims, ndims));
    int rest = nnodes;
    int open = 0;
    for (int i = 0; i < ndims; i++) {
        if (dims[i] < 0 || (dims[i] > 0 && rest % dims[i] != 0))
            return failure(MPI_ERR_DIMS, "dims[%d] is %d, which does not fit a grid of %d", i,
                           dims[i], nnodes);
        if (dims[i] == 0)
            open++;
        else
            rest /= dims[i];
    }
    if (open == 0)
        return rest == 1 ? MPI_SUCCESS
                         : failure(MPI_ERR_DIMS, "the product of dims is not %d", nnodes);
    int *factors = xcalloc(open, sizeof *factors);
    grid_factorize(rest, open, factors);
    for (int i = 0, next = 0; i < ndims; i++)
        if (dims[i] == 0)
            dims[i] = factors[next++];
    free(factors);
    return MPI_SUCCESS;
}
