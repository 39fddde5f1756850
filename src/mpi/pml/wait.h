/* What this process is blocked on. Private to pml/. */
#pragma once

#include "mpi/pml/request.h"

/* What a thread is blocked on, if it is one request. */
extern const struct request *pml_awaited;

/* Appends where the rank is, for the report on a job that hangs. */
void wait_describe(struct buffer *text);
