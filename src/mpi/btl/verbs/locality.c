#include "mpi/btl/verbs/locality.h"

#include "base/cpus.h"
#include "base/host.h"
#include "mpi/btl/verbs/adapter.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define NODES "%s/devices/system/node/"

struct numa {
    const char *sysfs;
    struct cpus online; /* these two are sets of nodes */
    struct cpus ours;
};

static void read_numa(struct numa *numa)
{
    const char *sysfs = secure_getenv("SYSFS_PATH");
    *numa = (struct numa){.sysfs = sysfs ? sysfs : "/sys"};
    numa->online = cpus_take_list(host_read_line(NODES "online", numa->sysfs));
    struct cpus allowed = {0};
    sched_getaffinity(getpid(), sizeof allowed.sets, allowed.sets); /* whichever thread asks */
    for (int node = 0; node < CPUS_MAX; node++) {
        if (!cpus_have(&numa->online, node))
            continue;
        struct cpus cpus =
            cpus_take_list(host_read_line(NODES "node%d/cpulist", numa->sysfs, node));
        CPU_AND_S(sizeof cpus.sets, cpus.sets, cpus.sets, allowed.sets);
        if (CPU_COUNT_S(sizeof cpus.sets, cpus.sets) > 0)
            cpus_add(&numa->ours, node);
    }
}

/* Returns LONG_MAX if it is not known. A node's file has a number for each node that is online. */
static long distance_to(const struct numa *numa, const struct verbs_adapter *adapter)
{
    const char *folder = adapter->context->device->ibdev_path;
    int home = (int)verbs_sysfs_number(-1, host_read_line("%s/device/numa_node", folder));
    char *row = host_read_line(NODES "node%d/distance", numa->sysfs, home);
    char *at = row;
    long least = LONG_MAX;
    for (int node = 0; row && node < CPUS_MAX; node++) {
        if (!cpus_have(&numa->online, node))
            continue;
        long distance = strtol(at, &at, 10);
        if (cpus_have(&numa->ours, node) && distance < least)
            least = distance;
    }
    free(row);
    return least;
}

void verbs_mark_near(struct verbs_address *addresses, size_t count)
{
    size_t alike = 0;
    while (alike < count && addresses[alike].adapter == addresses[0].adapter)
        alike++;
    long distances[VERBS_ADDRESSES_MAX] = {0};
    if (alike < count) {
        struct numa numa;
        read_numa(&numa);
        for (size_t i = 0; i < count; i++)
            distances[i] = distance_to(&numa, addresses[i].adapter);
    }
    for (size_t i = 0; i < count; i++) {
        addresses[i].near = true;
        for (size_t j = 0; j < count; j++) {
            if (distances[j] < distances[i] && addresses[j].megabits >= addresses[i].megabits)
                addresses[i].near = false;
        }
    }
}
