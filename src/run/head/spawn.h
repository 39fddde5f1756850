/* The head's side of MPI_Comm_spawn. */
#pragma once

#include "run/head/job.h"

void spawn_on_request(struct name spawner, struct reader *body);
