/* The job of a batch system in which mpirun runs: Slurm, PBS, Grid Engine or LSF. Where the
 * environment speaks of several, the first of those counts. */
#pragma once

#include "run/plan/hosts.h"

/* Adds the job's hosts, if there is one, and says whether srun can reach them. */
char *allocation_read(struct host_list *list, bool *slurm);

/* Adds the program that runs a command on the job's other hosts, if that is qrsh or blaunch. */
void allocation_find_agent(struct words *agent);

/* Likewise for "sge" or "lsf", in a job or not. For any other name it adds nothing. */
void allocation_name_agent(const char *system, struct words *agent);
