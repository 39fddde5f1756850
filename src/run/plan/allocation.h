/* The hosts that a batch system has given to the job in which mpirun runs. */
#pragma once

#include "run/plan/hosts.h"

/* Adds the hosts of the Slurm or PBS allocation that the environment describes, if there is one. */
char *allocation_read(struct host_list *list, bool *slurm);
