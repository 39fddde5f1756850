/* What a communicator keeps for its collectives, and collectives on plain bytes for the library's
 * own use. The typed ones are in collectives.h. */
#pragma once

#include "mpi/datatype/op.h"
#include "mpi/pml/pml.h"

/* The context ids from id + 1 to id + COLL_CONTEXTS are kept for collectives, in every release. */
enum {
    COLL_CONTEXTS = 3
};

/* A communicator embeds this. It may be moved. All else is made on first use. */
struct coll {
    uint64_t id;
    struct roster *group;
    struct roster *remote; /* NULL unless it is an intercommunicator's */
    struct teams *teams;
};

/* Holds the rosters. The id is that of the communicator's point-to-point context. */
void coll_init(struct coll *coll, uint64_t id, struct roster *group, struct roster *remote);

/* Collectives that are under way, and persistent ones, outlive it. */
void coll_destroy(struct coll *coll);

/* An intercommunicator's local group, as if it were an intracommunicator; it lasts as long as coll
 * does. For an intracommunicator, coll itself. */
struct coll *coll_local(struct coll *coll);

/* These mean what MPI's do, on intercommunicators too (MPI_ROOT, MPI_PROC_NULL, results from the
 * remote group). A send buffer may be MPI_IN_PLACE where MPI allows. Sizes are in bytes, and the v
 * forms lay the pieces end to end.
 *
 * With request NULL they block and return the result. Otherwise they start the request and return
 * MPI_SUCCESS; it may be done at once. The buffers must outlive it, but sizes need not. */
int coll_barrier(struct coll *coll, struct request *request);
int coll_bcast(struct coll *coll, void *data, size_t size, int root, struct request *request);
int coll_gather(struct coll *coll, const void *mine, size_t size, void *all, int root,
                struct request *request);
int coll_gatherv(struct coll *coll, const void *mine, size_t size, void *all, const size_t *sizes,
                 int root, struct request *request);
int coll_allgather(struct coll *coll, const void *mine, size_t size, void *all,
                   struct request *request);
int coll_allgatherv(struct coll *coll, const void *mine, size_t size, void *all,
                    const size_t *sizes, struct request *request);
int coll_alltoall(struct coll *coll, const void *out, size_t size, void *in,
                  struct request *request);
int coll_alltoallv(struct coll *coll, const void *out, const size_t *out_sizes, void *in,
                   const size_t *in_sizes, struct request *request);

/* The type and the operator are predefined ones, such as MPI_INT and MPI_MAX. */
int coll_allreduce(struct coll *coll, const void *mine, void *result, int count, MPI_Datatype type,
                   MPI_Op op, struct request *request);
