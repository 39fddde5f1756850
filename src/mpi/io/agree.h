/* How the ranks of a file come to one outcome. If any rank's errand has an error, all end with one:
 * their own, or else that of the lowest rank that has any, with its cause. */
#pragma once

#include "mpi/io/errand.h"

/* For a step, whose next it names. It also replaces each of the values, which are i64 and fill size
 * bytes, with the greatest that any rank has. */
void agree(struct errand *errand, void *values, size_t size, errand_step *next);

/* The rest block, and so are barriers too. */
void agree_on_outcome(struct errand *errand);

/* Gives every rank the values of rank 0. */
void agree_with_first(struct errand *errand, void *values, size_t size);

/* The error is MPI_ERR_NOT_SAME if the ranks' values differ. */
void agree_on_argument(struct errand *errand, const char *name, int64_t value);
