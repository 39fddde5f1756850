#include "mpi/comm/hardware.h"

#include "base/alloc.h"
#include "base/host.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define SYSTEM "/sys/devices/system/"
#define PROVIDER "hwloc://"

static const struct {
    char uri[24];
    char aliases[2][20];
} names[RESOURCE_TYPES] = {
    [RESOURCE_MACHINE] = {PROVIDER "Machine", {"mpi_shared_memory", "host"}},
    [RESOURCE_PACKAGE] = {PROVIDER "Package", {"socket"}},
    [RESOURCE_NUMA_NODE] = {PROVIDER "NUMANode", {"numa"}},
    [RESOURCE_L3_CACHE] = {PROVIDER "L3Cache", {"l3ucache"}},
    [RESOURCE_L2_CACHE] = {PROVIDER "L2Cache", {"l2ucache"}},
    [RESOURCE_L1_CACHE] = {PROVIDER "L1Cache", {"l1dcache"}},
    [RESOURCE_CORE] = {PROVIDER "Core"},
    [RESOURCE_PU] = {PROVIDER "PU", {"hwthread"}},
};

const char *resource_type_uri(enum resource_type type)
{
    return names[type].uri;
}

enum resource_type resource_type_named(const char *name)
{
    if (!name || !*name)
        return RESOURCE_TYPES;
    enum resource_type type = 0;
    while (type < RESOURCE_TYPES && strcasecmp(name, names[type].uri) != 0 &&
           strcasecmp(name, names[type].uri + strlen(PROVIDER)) != 0 &&
           strcasecmp(name, names[type].aliases[0]) != 0 &&
           strcasecmp(name, names[type].aliases[1]) != 0)
        type++;
    return type;
}

static struct cpus read_siblings(int cpu, const char *file)
{
    return cpus_take_list(host_read_line(SYSTEM "cpu/cpu%d/topology/%s", cpu, file));
}

/* A kernel that knows nothing of NUMA has all of its memory in one node. */
static struct cpus read_numa_node(int cpu)
{
    struct cpus nodes = cpus_take_list(host_read_line(SYSTEM "node/online"));
    for (int node = 0; node < CPUS_MAX; node++) {
        if (!cpus_have(&nodes, node))
            continue;
        struct cpus cpus = cpus_take_list(host_read_line(SYSTEM "node/node%d/cpulist", node));
        if (cpus_have(&cpus, cpu))
            return cpus;
    }
    return cpus_take_list(host_read_line(SYSTEM "cpu/online"));
}

static void read_caches(struct resource *resources, int cpu)
{
#define CACHE SYSTEM "cpu/cpu%d/cache/index%d/"
    char *kind;
    for (int index = 0; (kind = host_read_line(CACHE "type", cpu, index)); index++) {
        struct cpus levels = cpus_take_list(host_read_line(CACHE "level", cpu, index));
        int type = RESOURCE_L1_CACHE + 1 - cpus_first(&levels);
        if (strcmp(kind, "Instruction\n") != 0 && type >= RESOURCE_L3_CACHE &&
            type <= RESOURCE_L1_CACHE)
            resources[type].cpus =
                cpus_take_list(host_read_line(CACHE "shared_cpu_list", cpu, index));
        free(kind);
    }
}

void hardware_read(struct hardware *hardware)
{
    struct resource *resources = hardware->resources;
    *hardware =
        (struct hardware){.resources[RESOURCE_MACHINE] = {.exists = true, .confines = true}};
    struct cpus allowed = {0};
    if (sched_getaffinity(0, sizeof allowed.sets, allowed.sets) < 0)
        return;
    int cpu = hardware->first_cpu = cpus_first(&allowed);
    resources[RESOURCE_PACKAGE].cpus = read_siblings(cpu, "core_siblings_list");
    resources[RESOURCE_NUMA_NODE].cpus = read_numa_node(cpu);
    read_caches(resources, cpu);
    resources[RESOURCE_CORE].cpus = read_siblings(cpu, "thread_siblings_list");
    cpus_add(&resources[RESOURCE_PU].cpus, cpu);

    for (struct resource *each = resources + 1; each < resources + RESOURCE_TYPES; each++) {
        each->exists = cpus_have(&each->cpus, cpu);
        each->confines = cpus_within(&allowed, &each->cpus);
        each->first_cpu = cpus_first(&each->cpus);
    }
}
