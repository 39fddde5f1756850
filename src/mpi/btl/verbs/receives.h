/* An adapter's receive buffers. They are in its shared receive queue; or, if it has none, each
 * queue pair has some of its own. Those of the pool serve the first peers, and more are registered
 * as others connect, up to the adapter's receives_max.
 *
 * A sender that finds none waits and tries again, so a shortage costs only time. Functions that
 * return int give 0 or a negative errno. */
#pragma once

#include "mpi/btl/verbs/adapter.h"

/* Its address is its request's id. */
struct verbs_receive {
    struct ibv_recv_wr request;
    struct ibv_sge part;
    struct verbs_packet *packet;
    struct ibv_qp *owner;          /* NULL if it is shared, or free */
    struct verbs_receive *sibling; /* the owner's next. Its qp_context is the first */
};

/* They last as long as the adapter, which must have been started. */
struct verbs_receives *verbs_receives_create(struct verbs_adapter *adapter);

/* The most that a queue pair's own receive queue is given. */
enum {
    VERBS_OWN_RECEIVES_MAX = 32
};

/* Provides for one more queue pair, which is in the state INIT and among the adapter's pairs. */
int verbs_receives_provide(struct verbs_receives *receives, struct ibv_qp *qp);

/* Takes one that has completed, to be posted again. If its pair has ended, it will serve others. */
int verbs_receives_recycle(struct verbs_receives *receives, struct verbs_receive *receive,
                           bool pair_has_ended);

/* Whether a queue pair has receives of its own whose completions have not been recycled. */
static inline bool verbs_receives_are_held(const struct ibv_qp *qp)
{
    return qp->qp_context != NULL;
}

/* Takes back those of a stopped queue pair that is about to be destroyed. */
void verbs_receives_take_back(struct verbs_receives *receives, struct ibv_qp *qp);
