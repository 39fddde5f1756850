/* A non-blocking collective (NBC), persistent or not: a schedule that has been recorded, for the
 * progress engine to carry out. It holds the contexts, layouts and operator that it needs. */
#pragma once

#include "mpi/coll/schedule.h"

/* Begins a collective that does not block. Give the schedule to one algorithm, and then start
 * schedule->nbc. */
struct schedule *nbc_create(struct coll *coll, enum form form);

/* Starts the request, which may be done at once. A persistent NBC may be started again each
 * time that it is done, and is freed by the caller; any other frees itself. */
void nbc_start(struct nbc *nbc, struct request *request);
void nbc_free(struct nbc *nbc);
