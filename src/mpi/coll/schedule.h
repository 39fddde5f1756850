/* A schedule is a plan that has been written down, for the progress engine to carry out. It holds
 * the contexts, layouts and operator that it needs. */
#pragma once

#include "mpi/coll/plan.h"

/* Begins a collective that does not block. Give the plan to one algorithm, and then start
 * plan->schedule. */
struct plan *schedule_create(struct coll *coll, bool persistent);

/* Starts the request, which may be done at once. A persistent schedule may be started again each
 * time that it is done, and is freed by the caller; any other frees itself. */
void schedule_start(struct schedule *schedule, struct request *request);
void schedule_free(struct schedule *schedule);
