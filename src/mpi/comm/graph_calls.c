/* The calls on graph and distributed graph topologies. */
#include "base/alloc.h"
#include "gen/bodies.h"
#include "mpi/comm/check.h"
#include "mpi/comm/construct.h"

#include <limits.h>
#include <string.h>

int api_topo_test(struct comm *comm, int *status)
{
    *status = comm->topology ? comm->topology->kind : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

/* Copies as many values as there is room for. */
static int give(const char *name, const int *values, int count, int *out, int room)
{
    size_t given = min_size(count, room);
    TRY(check_array(name, out, (int64_t)given));
    if (given > 0)
        memcpy(out, values, given * sizeof *out);
    return MPI_SUCCESS;
}

static int check_ranks(const char *name, const int *ranks, int count, int size)
{
    TRY(check_array(name, ranks, count));
    for (int i = 0; i < count; i++)
        if (ranks[i] < 0 || ranks[i] >= size)
            return failure(MPI_ERR_RANK, "%s[%d] is %d, but the ranks are 0 to %d", name, i,
                           ranks[i], size - 1);
    return MPI_SUCCESS;
}

/* Graphs that every process knows whole */

static int check_graph(const struct comm *comm, int nnodes, const int *index, const int *edges)
{
    if (nnodes > comm->size)
        return failure(MPI_ERR_ARG, "nnodes is %d, but the communicator has %d processes", nnodes,
                       comm->size);
    TRY(check_array("index", index, nnodes));
    int end = 0;
    for (int i = 0; i < nnodes; i++) {
        if (index[i] < end)
            return failure(MPI_ERR_ARG, "index[%d] is %d, and must be at least %d", i, index[i],
                           end);
        end = index[i];
    }
    return check_ranks("edges", edges, end, nnodes);
}

int api_graph_create(struct comm *comm_old, int nnodes, const int index[], const int edges[],
                     int reorder, MPI_Comm *comm_graph)
{
    (void)reorder;
    TRY(check_graph(comm_old, nnodes, index, edges));
    struct comm *child = comm_first_ranks(comm_old, nnodes);
    if (child)
        child->topology = topology_graph(nnodes, index, edges, child->rank);
    *comm_graph = comm_handle(child);
    return MPI_SUCCESS;
}

int api_graph_map(struct comm *comm, int nnodes, const int index[], const int edges[], int *newrank)
{
    TRY(check_graph(comm, nnodes, index, edges));
    *newrank = comm->rank < nnodes ? comm->rank : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

int api_graphdims_get(struct comm *comm, int *nnodes, int *nedges)
{
    TRY(check_topology(comm, MPI_GRAPH));
    *nnodes = comm->topology->nodes;
    *nedges = comm->topology->ends[*nnodes - 1];
    return MPI_SUCCESS;
}

int api_graph_get(struct comm *comm, int maxindex, int maxedges, int index[], int edges[])
{
    TRY(check_topology(comm, MPI_GRAPH));
    const struct topology *graph = comm->topology;
    TRY(give("index", graph->ends, graph->nodes, index, maxindex));
    return give("edges", graph->edges, graph->ends[graph->nodes - 1], edges, maxedges);
}

int api_graph_neighbors_count(struct comm *comm, int rank, int *nneighbors)
{
    TRY(check_topology(comm, MPI_GRAPH));
    TRY(check_peer("rank", rank, comm));
    *nneighbors = graph_neighbors(comm->topology, rank).count;
    return MPI_SUCCESS;
}

int api_graph_neighbors(struct comm *comm, int rank, int maxneighbors, int neighbors[])
{
    int count;
    TRY(api_graph_neighbors_count(comm, rank, &count));
    return give("neighbors", graph_neighbors(comm->topology, rank).ranks, count, neighbors,
                maxneighbors);
}

/* Distributed graphs */

static int check_weights(const char *name, const int *weights, int count)
{
    if (weights == MPI_UNWEIGHTED)
        return MPI_SUCCESS;
    if (weights == MPI_WEIGHTS_EMPTY && count > 0)
        return failure(MPI_ERR_ARG, "%s is MPI_WEIGHTS_EMPTY, but there are edges", name);
    TRY(check_array(name, weights, count));
    for (int i = 0; i < count; i++)
        if (weights[i] < 0)
            return failure(MPI_ERR_ARG, "%s[%d] is %d, and must not be negative", name, i,
                           weights[i]);
    return MPI_SUCCESS;
}

/* With no edges the weights are never read, and only need to differ from NULL. */
static struct neighbors neighbors_of(int count, const int *ranks, const int *weights)
{
    struct neighbors neighbors = {count, (int *)ranks, NULL};
    if (weights != MPI_UNWEIGHTED)
        neighbors.weights = count > 0 ? (int *)weights : MPI_WEIGHTS_EMPTY;
    return neighbors;
}

static MPI_Comm create_distributed(struct comm *parent, const struct info *info,
                                   struct neighbors sources, struct neighbors destinations)
{
    struct comm *child = comm_first_ranks(parent, parent->size);
    child->topology = topology_distributed(sources, destinations);
    comm_set_hints(child, info);
    return child->object.handle;
}

int api_dist_graph_create_adjacent(struct comm *comm_old, int indegree, const int sources[],
                                   const int sourceweights[], int outdegree,
                                   const int destinations[], const int destweights[],
                                   struct info *info, int reorder, MPI_Comm *comm_dist_graph)
{
    (void)reorder;
    TRY(check_ranks("sources", sources, indegree, comm_old->size));
    TRY(check_ranks("destinations", destinations, outdegree, comm_old->size));
    TRY(check_weights("sourceweights", sourceweights, indegree));
    TRY(check_weights("destweights", destweights, outdegree));
    *comm_dist_graph =
        create_distributed(comm_old, info, neighbors_of(indegree, sources, sourceweights),
                           neighbors_of(outdegree, destinations, destweights));
    return MPI_SUCCESS;
}

/* What a process is told of an edge that it is on. */
struct edge_end {
    int outward;
    int other;
    int weight;
};

/* Sends each process its edge ends, and gives all that were sent to us, end to end. */
static int exchange_ends(struct comm *comm, struct buffer *by_rank, struct buffer *received)
{
    size_t *out_sizes = xcalloc(comm->size, sizeof *out_sizes);
    size_t *in_sizes = xcalloc(comm->size, sizeof *in_sizes);
    struct buffer out = {0};
    buffer_reserve(&out, 1);
    for (int rank = 0; rank < comm->size; rank++) {
        out_sizes[rank] = by_rank[rank].size;
        buffer_append(&out, buffer_text(&by_rank[rank]), by_rank[rank].size);
        buffer_free(&by_rank[rank]);
    }
    int error = coll_alltoall(&comm->coll, out_sizes, sizeof *out_sizes, in_sizes, NULL);
    if (!error) {
        size_t total = 0;
        for (int rank = 0; rank < comm->size; rank++)
            total += in_sizes[rank];
        char *in = buffer_reserve(received, total + 1);
        received->size = total;
        error = coll_alltoallv(&comm->coll, out.data, out_sizes, in, in_sizes, NULL);
    }
    buffer_free(&out);
    free(out_sizes);
    free(in_sizes);
    return error;
}

/* The caller frees ranks, which has the weights in it too. */
static struct neighbors pick_ends(const struct buffer *received, bool outward, bool weighted)
{
    const struct edge_end *ends = (const struct edge_end *)received->data;
    size_t count = received->size / sizeof *ends;
    struct neighbors picked = {.ranks = xcalloc(2 * count + 1, sizeof(int))};
    int *weights = picked.ranks + count;
    for (size_t i = 0; i < count; i++) {
        if (ends[i].outward != outward)
            continue;
        weights[picked.count] = ends[i].weight;
        picked.ranks[picked.count++] = ends[i].other;
    }
    picked.weights = weighted ? weights : NULL;
    return picked;
}

static int count_edges(int n, const int *degrees, int *edges)
{
    TRY(check_array("degrees", degrees, n));
    *edges = 0;
    for (int i = 0; i < n; i++) {
        if (degrees[i] < 0 || degrees[i] > INT_MAX - *edges)
            return failure(MPI_ERR_ARG, "degrees[%d] is %d, which is no number of edges", i,
                           degrees[i]);
        *edges += degrees[i];
    }
    return MPI_SUCCESS;
}

int api_dist_graph_create(struct comm *comm_old, int n, const int sources[], const int degrees[],
                          const int destinations[], const int weights[], struct info *info,
                          int reorder, MPI_Comm *comm_dist_graph)
{
    (void)reorder;
    int edges;
    TRY(check_ranks("sources", sources, n, comm_old->size));
    TRY(count_edges(n, degrees, &edges));
    TRY(check_ranks("destinations", destinations, edges, comm_old->size));
    TRY(check_weights("weights", weights, edges));

    bool weighted = weights != MPI_UNWEIGHTED;
    struct buffer *by_rank = xcalloc(comm_old->size, sizeof *by_rank);
    for (int i = 0, edge = 0; i < n; i++) {
        for (int end = edge + degrees[i]; edge < end; edge++) {
            int weight = weighted ? weights[edge] : 1;
            struct edge_end tail = {true, destinations[edge], weight};
            struct edge_end head = {false, sources[i], weight};
            buffer_append(&by_rank[sources[i]], &tail, sizeof tail);
            buffer_append(&by_rank[destinations[edge]], &head, sizeof head);
        }
    }
    struct buffer received = {0};
    int error = exchange_ends(comm_old, by_rank, &received);
    if (!error) {
        struct neighbors in = pick_ends(&received, false, weighted);
        struct neighbors out = pick_ends(&received, true, weighted);
        *comm_dist_graph = create_distributed(comm_old, info, in, out);
        free(in.ranks);
        free(out.ranks);
    }
    buffer_free(&received);
    free(by_rank);
    return error;
}

int api_dist_graph_neighbors_count(struct comm *comm, int *indegree, int *outdegree, int *weighted)
{
    TRY(check_topology(comm, MPI_DIST_GRAPH));
    *indegree = comm->topology->sources.count;
    *outdegree = comm->topology->destinations.count;
    *weighted = comm->topology->sources.weights != NULL;
    return MPI_SUCCESS;
}

static int give_weights(const char *name, const struct neighbors *from, int *out, int room)
{
    if (!from->weights || out == MPI_UNWEIGHTED || out == MPI_WEIGHTS_EMPTY)
        return MPI_SUCCESS;
    return give(name, from->weights, from->count, out, room);
}

int api_dist_graph_neighbors(struct comm *comm, int maxindegree, int sources[], int sourceweights[],
                             int maxoutdegree, int destinations[], int destweights[])
{
    TRY(check_topology(comm, MPI_DIST_GRAPH));
    const struct neighbors *in = &comm->topology->sources;
    const struct neighbors *out = &comm->topology->destinations;
    TRY(give("sources", in->ranks, in->count, sources, maxindegree));
    TRY(give_weights("sourceweights", in, sourceweights, maxindegree));
    TRY(give("destinations", out->ranks, out->count, destinations, maxoutdegree));
    return give_weights("destweights", out, destweights, maxoutdegree);
}
