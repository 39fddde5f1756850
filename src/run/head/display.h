/* What --display-map and --display-allocation say. */
#pragma once

#include "run/head/job.h"

void display_map(const struct job *job);
void display_allocation(const struct map_policy *policy);
