/* The head's side of MPI_Comm_spawn. */
#pragma once

#include "run/head/job.h"

void spawn_on_request(struct name spawner, struct reader *body);

/* Makes a job of a program that was started alone. */
void spawn_adopt(struct name name);
