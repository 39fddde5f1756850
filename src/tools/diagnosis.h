/* What one end of a link can see of its adapters: where to run so as to be near them, and what may
 * keep the link below its rate. */
#pragma once

#include "sysfs.h"

#include <glob.h>

enum {
    RAILS_MAX = 8,
    CAUSES_MAX = 4096,
    VERBS_MTU_MAX = 4096,
    PORT_ACTIVE = 4,
    /* With less, the buffers of a stream do not stay registered. */
    AMPLE_MEMLOCK_KIB = 64 << 10,
};

/* Lines of text, each of which names its host. */
struct causes {
    char host[MPI_MAX_PROCESSOR_NAME];
    char text[CAUSES_MAX];
};

struct adapter {
    char name[DESCRIPTION_MAX];
    char folder[PATH_MAX];
    char slot[PATH_MAX]; /* the same for all functions of one PCIe card */
};

__attribute__((format(printf, 2, 3))) static inline void add_cause(struct causes *causes,
                                                                   const char *format, ...)
{
    char cause[2 * DESCRIPTION_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    size_t used = strlen(causes->text);
    set_text(causes->text + used, sizeof causes->text - used, "%s%s%s\n", causes->host,
             *causes->host ? ": " : "", cause);
}

/* As for libibverbs. */
static inline const char *sysfs_root(void)
{
    const char *root = getenv("SYSFS_PATH");
    return root ? root : "/sys";
}

static inline void find_adapter(struct adapter *adapter, const char *class, const char *name)
{
    SET_TEXT(adapter->name, "%.*s", (int)strcspn(name, ":,"), name);
    SET_TEXT(adapter->folder, "%s/class/%s/%s", sysfs_root(), class, adapter->name);
    char device[PATH_MAX];
    SET_TEXT(device, "%s/device", adapter->folder);
    if (!realpath(device, adapter->slot))
        SET_TEXT(adapter->slot, "%s", device);
    char *function = strchr(basename(adapter->slot), '.');
    if (function)
        *function = '\0';
}

/* Finds the adapter of each rail, and returns how many there are. */
static inline int find_adapters(const char *link, struct adapter adapters[RAILS_MAX])
{
    char name[DESCRIPTION_MAX];
    link_value(link, "interface", name);
    if (*name) {
        find_adapter(adapters, "net", name);
        return 1;
    }
    link_value(link, "device", name);
    if (!*name)
        return 0;
    find_adapter(adapters, "infiniband", name);
    link_value(link, "others", name);
    int count = 1;
    char *rest = NULL;
    for (char *other = strtok_r(name, ",", &rest); other && count < RAILS_MAX;
         other = strtok_r(NULL, ",", &rest))
        find_adapter(&adapters[count++], "infiniband", other);
    return count;
}

/* Gives those of this thread's CPUs that are on the adapter's NUMA node. Returns false if the
 * adapter does not say where it is. The kernel's mask is in words of 32 bits, the highest first. */
static inline bool find_near_cpus(const char *adapter_folder, cpu_set_t *near)
{
    enum {
        WORD_BITS = 32
    };
    char path[PATH_MAX];
    SET_TEXT(path, "%s/device/local_cpus", adapter_folder);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char mask[PATH_MAX] = "";
    bool known = fgets(mask, sizeof mask, file) != NULL;
    fclose(file);

    CPU_ZERO(near);
    sched_getaffinity(0, sizeof *near, near);
    unsigned long word = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++, word >>= 1) {
        if (cpu % WORD_BITS == 0) {
            char *last = strrchr(mask, ',');
            word = strtoul(last ? last + 1 : mask, NULL, 16);
            *(last ? last : mask) = '\0';
        }
        if (!(word & 1))
            CPU_CLR(cpu, near);
    }
    return known;
}

/* These two never take a CPU that the rank does not have, and an empty set changes nothing. */

static inline void bind_near_active_ports(void)
{
    char path[PATH_MAX];
    glob_t ports = {0};
    SET_TEXT(path, "%s/class/infiniband/*/ports/*", sysfs_root());
    glob(path, 0, NULL, &ports);
    cpu_set_t all;
    CPU_ZERO(&all);
    for (size_t i = 0; i < ports.gl_pathc; i++) {
        cpu_set_t near;
        SET_TEXT(path, "%s/../..", ports.gl_pathv[i]);
        if (read_number(ports.gl_pathv[i], "state") == PORT_ACTIVE && find_near_cpus(path, &near))
            CPU_OR(&all, &all, &near);
    }
    globfree(&ports);
    sched_setaffinity(0, sizeof all, &all);
}

static inline void bind_near_link(const char *link)
{
    struct adapter adapters[RAILS_MAX];
    cpu_set_t near;
    if (find_adapters(link, adapters) && find_near_cpus(adapters->folder, &near))
        sched_setaffinity(0, sizeof near, &near);
}

static inline void diagnose_slot(const struct adapter *adapter, double gbps, struct causes *causes)
{
    const double payload_share = 0.9; /* of a packet on PCIe, at the usual 256 bytes */
    double width = read_number(adapter->folder, "device/current_link_width");
    double speed = read_number(adapter->folder, "device/current_link_speed");
    double coding = speed < 8 ? 8.0 / 10 : 128.0 / 130;
    double capacity = width * speed * coding * payload_share;
    if (capacity > 0 && capacity < gbps)
        add_cause(causes,
                  "%s is on PCIe x%g at %g GT/s, which carries about %.0f of its %g Gbit/s "
                  "(the card can do x%g at %g GT/s)",
                  adapter->name, width, speed, capacity, gbps,
                  read_number(adapter->folder, "device/max_link_width"),
                  read_number(adapter->folder, "device/max_link_speed"));
}

static inline void diagnose_adapters(const char *link, struct causes *causes)
{
    struct adapter adapters[RAILS_MAX];
    int count = find_adapters(link, adapters);
    for (const struct adapter *adapter = adapters; adapter < adapters + count; adapter++) {
        int sharers = 0;
        const struct adapter *first = NULL;
        for (const struct adapter *other = adapters; other < adapters + count; other++) {
            if (strcmp(other->slot, adapter->slot) == 0 && sharers++ == 0)
                first = other;
        }
        if (first == adapter)
            diagnose_slot(adapter, sharers * link_gbps(link), causes);
    }
    if (count == 0)
        return;

    /* Further rails may lie beyond the node to which the first has drawn the rank. */
    cpu_set_t near;
    if (find_near_cpus(adapters->folder, &near) && CPU_COUNT(&near) == 0)
        add_cause(causes, "%s is on NUMA node %g, and the rank may use no CPU there",
                  adapters->name, read_number(adapters->folder, "device/numa_node"));
    char parent[WORD_MAX];
    read_word(adapters->folder, "parent", parent);
    if (*parent)
        add_cause(causes, "%s is Soft-RoCE, in which the CPU does an adapter's work",
                  adapters->name);
}

static inline void diagnose_registration(const char *link, struct causes *causes)
{
    static const char *const reasons[][2] = {
        {"setting", "SKIFF_VERBS_CACHE says so"},
        {"userfaultfd", "userfaultfd is refused or too old"},
        {"fork", "Linux is older than 5.12"},
    };
    char why[DESCRIPTION_MAX];
    link_value(link, "cache_why", why);
    for (size_t i = 0; i < sizeof reasons / sizeof *reasons; i++) {
        if (strcmp(why, reasons[i][0]) == 0)
            add_cause(causes,
                      "the registration cache is off (%s), so each large message is registered "
                      "anew; see man skiff-verbs",
                      reasons[i][1]);
    }
    double memlock = link_number(link, "memlock_kib");
    if (memlock > 0 && memlock < AMPLE_MEMLOCK_KIB)
        add_cause(causes, "locked memory is limited to %.0f KiB (raise ulimit -l)", memlock);
}

/* What only this end can see. */
static inline void diagnose_end(const char *link, struct causes *causes)
{
    diagnose_adapters(link, causes);
    diagnose_registration(link, causes);
    char folder[PATH_MAX];
    char governor[WORD_MAX];
    SET_TEXT(folder, "%s/devices/system/cpu/cpu%d/cpufreq", sysfs_root(), sched_getcpu());
    read_word(folder, "scaling_governor", governor);
    if (*governor && strcmp(governor, "performance") != 0)
        add_cause(causes, "the CPU's frequency governor is %s, not performance", governor);
}

/* What holds for both ends. */
static inline void diagnose_link(const char *link, struct causes *causes)
{
    double mtu = link_number(link, "mtu");
    if (mtu > 0 && mtu < VERBS_MTU_MAX)
        add_cause(causes,
                  "the MTU is %g; for %d, RoCE needs 4200 or more on both interfaces and the "
                  "switches between",
                  mtu, VERBS_MTU_MAX);
    if (strncmp(link, "tcp ", strlen("tcp ")) == 0)
        add_cause(causes, "TCP copies through the kernel, at the pace of one CPU");
}
