/* A run is the first job and all that it spawns. */
#pragma once

#include "base/list.h"
#include "run/plan/options.h"
#include "run/plan/pool.h"

struct run {
    const struct options *options;
    struct pool pool;
    struct list jobs; /* oldest first */
    uint32_t jobs_launched;
    uint64_t start_time; /* by host_now */
    bool ending;
};

extern struct run this_run;

/* Whether this is the first call with the topic. */
bool run_is_first_mention(const char *topic);
