/* A set of CPUs, or of whatever else sysfs lists in the same way, such as NUMA nodes. */
#pragma once

#include <sched.h>
#include <stdbool.h>

enum {
    CPUS_MAX = 8192 /* as in Linux */
};

struct cpus {
    cpu_set_t sets[CPUS_MAX / CPU_SETSIZE];
};

static inline bool cpus_have(const struct cpus *cpus, int cpu)
{
    return CPU_ISSET_S((size_t)cpu, sizeof cpus->sets, cpus->sets);
}

void cpus_add(struct cpus *cpus, long cpu);

/* Returns -1 if there is none. */
int cpus_first(const struct cpus *cpus);

/* Reads a list such as "0-3,8", which may be NULL, and frees it. */
struct cpus cpus_take_list(char *line);

bool cpus_within(const struct cpus *part, const struct cpus *whole);
