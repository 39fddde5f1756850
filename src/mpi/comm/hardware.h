/* The hardware that the calling thread is bound to, from its affinity mask and sysfs. */
#pragma once

#include "base/cpus.h"

/* Outermost first, on most machines. Ranks exchange these numbers, so they never change. */
enum resource_type {
    RESOURCE_MACHINE,
    RESOURCE_PACKAGE,
    RESOURCE_NUMA_NODE,
    RESOURCE_L3_CACHE,
    RESOURCE_L2_CACHE,
    RESOURCE_L1_CACHE,
    RESOURCE_CORE,
    RESOURCE_PU,
    RESOURCE_TYPES,
};

/* The instance of a type that has the first CPU on which the thread may run. */
struct resource {
    bool exists;
    bool confines; /* the thread may run nowhere else */
    int first_cpu;
    struct cpus cpus; /* empty for the machine */
};

struct hardware {
    int first_cpu;
    struct resource resources[RESOURCE_TYPES];
};

/* What cannot be read does not exist, but the machine always does. */
void hardware_read(struct hardware *hardware);

/* Such as "hwloc://NUMANode". */
const char *resource_type_uri(enum resource_type type);

/* Takes a URI, or a bare name of hwloc's or another MPI's, in any case. Returns RESOURCE_TYPES for
 * any other, and for NULL. */
enum resource_type resource_type_named(const char *name);
