#include "base/cpus.h"

#include <stdlib.h>

void cpus_add(struct cpus *cpus, long cpu)
{
    CPU_SET_S((size_t)cpu, sizeof cpus->sets, cpus->sets);
}

int cpus_first(const struct cpus *cpus)
{
    for (int cpu = 0; cpu < CPUS_MAX; cpu++) {
        if (cpus_have(cpus, cpu))
            return cpu;
    }
    return -1;
}

struct cpus cpus_take_list(char *line)
{
    struct cpus cpus = {0};
    for (char *at = line; at && *at >= '0' && *at <= '9'; at += *at == ',') {
        long first = strtol(at, &at, 10);
        long last = *at == '-' ? strtol(at + 1, &at, 10) : first;
        for (long cpu = first; cpu <= last && cpu < CPUS_MAX; cpu++)
            cpus_add(&cpus, cpu);
    }
    free(line);
    return cpus;
}

bool cpus_within(const struct cpus *part, const struct cpus *whole)
{
    struct cpus both;
    CPU_AND_S(sizeof both.sets, both.sets, part->sets, whole->sets);
    return CPU_EQUAL_S(sizeof both.sets, both.sets, part->sets);
}
