/* Going on after a rank has failed, where the options ask for that. The others are told, so that
 * those who wait for it get an error. */
#pragma once

#include "run/head/job.h"

/* Returns whether the job goes on without that rank, having done all that then needs doing. If not,
 * the failure's status becomes that of the first one which the job went on from. */
bool survival_absorbs(struct job *job, struct failure *failure);

/* Tells a rank that has just begun of those that failed before. */
void survival_on_begin(struct job *job, uint32_t rank);

/* Says how many failed, if they were too many to name. All the job's ranks are gone. */
void survival_conclude(const struct job *job);

/* Tells all ranks of a job what has become of one rank, of that job or another. */
void survival_announce(uint64_t audience, struct name subject, enum rank_state state);
