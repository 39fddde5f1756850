/* What the bodies of all collectives share. Each checks its arguments, and only then begins a
 * schedule: a call that is refused must not use up a tag. */
#pragma once

#include "gen/bodies.h"
#include "mpi/coll/collectives.h"
#include "mpi/coll/nbc.h"
#include "mpi/comm/check.h"
#include "mpi/datatype/check.h"
#include "mpi/request/operation.h"

/* Returns the given schedule for the blocking form, and otherwise an NBC's. */
static inline struct schedule *collective_begin(struct schedule *blocking, struct comm *comm,
                                                enum form form)
{
    if (form != FORM_BLOCKING)
        return nbc_create(&comm->coll, form);
    schedule_open(blocking, &comm->coll, form, NULL);
    return blocking;
}

MPI_Request collective_request(struct nbc *nbc, struct comm *comm, enum form form);

static inline int collective_end(struct schedule *schedule, struct comm *comm, enum form form,
                                 MPI_Request *request)
{
    if (form == FORM_BLOCKING)
        return schedule_close(schedule);
    *request = collective_request(schedule->nbc, comm, form);
    return MPI_SUCCESS;
}

static inline bool is_root(int root, const struct comm *comm)
{
    return root == (comm->remote ? MPI_ROOT : comm->rank);
}

/* Refuses one place in memory as both the source and the destination of data. */
static inline int check_distinct(const void *sent, const void *received, int64_t count)
{
    if (unlikely(sent == received) && count > 0 && sent != MPI_BOTTOM)
        return failure(MPI_ERR_BUFFER, "sendbuf and recvbuf overlap (use MPI_IN_PLACE)");
    return MPI_SUCCESS;
}
