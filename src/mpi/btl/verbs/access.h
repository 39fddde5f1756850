/* Put, get and atomics. An operation is one signalled request, whose bytes at this end are inline,
 * in a send buffer, or registered where they are. */
#pragma once

#include "mpi/btl/rma.h"
#include "mpi/btl/verbs/send.h"

struct verbs_accesses {
    struct verbs_sender *sender;
    struct list started; /* oldest first */
};

void verbs_access_init(struct verbs_accesses *accesses, struct verbs_sender *sender);

/* These three are as in rma.h. */
struct rma_exposure *verbs_access_expose(struct verbs_adapter *adapter, void *base, size_t size,
                                         struct rma_key *key);
void verbs_access_withdraw(struct rma_exposure *exposure);
bool verbs_access_start(struct verbs_accesses *accesses, struct rma_operation *operation);

/* Finishes the operations whose requests have completed. Returns whether there were any. */
bool verbs_access_attend(struct verbs_accesses *accesses);

/* Drops the rest. The queue pair must have been stopped. */
void verbs_access_drop(struct verbs_accesses *accesses);
