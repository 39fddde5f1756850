/* Reads what a host has from /proc and /sys, opening no adapter. */
#include "check.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <glob.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/resource.h>
#include <sys/utsname.h>

const char *const survey_interface_counters[] = {
    "statistics/rx_errors",
    "statistics/tx_errors",
    "carrier_changes",
    NULL,
};

/* InfiniBand's own, then those with which mlx5 and Soft-RoCE count lost packets. */
const char *const survey_port_counters[] = {
    "counters/symbol_error",
    "counters/link_error_recovery",
    "counters/link_downed",
    "counters/port_rcv_errors",
    "counters/port_rcv_remote_physical_errors",
    "counters/port_rcv_constraint_errors",
    "counters/port_xmit_discards",
    "counters/port_xmit_constraint_errors",
    "counters/local_link_integrity_errors",
    "counters/excessive_buffer_overrun_errors",
    "hw_counters/packet_seq_err",
    "hw_counters/local_ack_timeout_err",
    "hw_counters/rcvd_seq_err",
    "hw_counters/retry_exceeded_err",
    NULL,
};

_Static_assert(sizeof survey_port_counters / sizeof(char *) <= COUNTERS_MAX, "too many counters");

static void read_counters(const char *folder, const char *const *names, double *counters)
{
    for (; *names; names++)
        *counters++ = read_number(folder, *names);
}

/* Returns, for free(), what follows the key on the nth line that starts with it; or NULL. */
static char *read_field(const char *path, const char *key, int nth)
{
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t room = 0;
    char *field = NULL;
    while (file && !field && getline(&line, &room, file) > 0) {
        if (strncmp(line, key, strlen(key)) != 0 || nth-- > 0)
            continue;
        const char *value = line + strlen(key) + strspn(line + strlen(key), " \t:");
        field = strndup(value, strcspn(value, "\n"));
    }
    free(line);
    if (file)
        fclose(file);
    return field;
}

static void survey_cpus(struct host *host)
{
    struct utsname system;
    uname(&system);
    char *model = read_field("/proc/cpuinfo", "model name", 0);
    SET_TEXT(host->cpu, "%s", model ? model : system.machine);
    free(model);

    /* A core is counted at the first of its threads. */
    glob_t found = {0};
    glob("/sys/devices/system/cpu/cpu[0-9]*/topology", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *folder = found.gl_pathv[i];
        double number = strtod(strpbrk(folder, "0123456789"), NULL);
        host->cores += read_number(folder, "thread_siblings_list") == number;
    }
    globfree(&found);
    host->threads = (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static bool is_routable(const struct ifaddrs *entry)
{
    if (!entry->ifa_addr || !(entry->ifa_flags & IFF_UP) || entry->ifa_flags & IFF_LOOPBACK)
        return false;
    const struct sockaddr_in6 *six = (const void *)entry->ifa_addr;
    return six->sin6_family == AF_INET ||
           (six->sin6_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&six->sin6_addr));
}

static void add_interface(struct host *host, const struct ifaddrs *entry)
{
    for (int i = 0; i < host->interface_count; i++)
        if (strcmp(host->interfaces[i].name, entry->ifa_name) == 0)
            return;
    struct interface *interface = &host->interfaces[host->interface_count++];
    SET_TEXT(interface->name, "%s", entry->ifa_name);
    int family = entry->ifa_addr->sa_family;
    const void *address = &((const struct sockaddr_in *)entry->ifa_addr)->sin_addr;
    if (family == AF_INET6)
        address = &((const struct sockaddr_in6 *)entry->ifa_addr)->sin6_addr;
    inet_ntop(family, address, interface->address, sizeof interface->address);

    char folder[DESCRIPTION_MAX];
    SET_TEXT(folder, "/sys/class/net/%s", entry->ifa_name);
    interface->gbps = interface_gbps(entry->ifa_name);
    interface->mtu = (int)read_number(folder, "mtu");
    read_counters(folder, survey_interface_counters, interface->counters);
}

static void survey_interfaces(struct host *host)
{
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) < 0)
        return;
    for (struct ifaddrs *entry = all; entry; entry = entry->ifa_next)
        if (is_routable(entry) && host->interface_count < INTERFACES_MAX)
            add_interface(host, entry);
    freeifaddrs(all);
}

/* Gives the file in /dev through which a program opens the device, or "" if the kernel has none. */
static void find_device_file(const char *device, char path[DESCRIPTION_MAX])
{
    glob_t found = {0};
    glob("/sys/class/infiniband_verbs/uverbs*", 0, NULL, &found);
    *path = '\0';
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char owner[WORD_MAX];
        read_word(found.gl_pathv[i], "ibdev", owner);
        if (strcmp(owner, device) == 0)
            set_text(path, DESCRIPTION_MAX, "/dev/infiniband/%s", basename(found.gl_pathv[i]));
    }
    globfree(&found);
}

/* The folder is /sys/class/infiniband/DEVICE/ports/NUMBER. A container sees every device there,
 * but has only those whose files it was given. */
static bool read_port(const char *folder, struct port *port)
{
    const char *device = folder + strlen("/sys/class/infiniband/");
    SET_TEXT(port->device, "%.*s", (int)strcspn(device, "/"), device);
    char file[DESCRIPTION_MAX];
    find_device_file(port->device, file);
    if (*file && access(file, F_OK) < 0)
        return false;

    char state[WORD_MAX];
    read_word(folder, "state", state);
    const char *obstacle = "";
    if (access(file, R_OK | W_OK) < 0)
        obstacle = *file ? " but not open to this user" : " but ib_uverbs is not loaded";
    SET_TEXT(port->state, "%s%s", state + strspn(state, "0123456789: "), obstacle);
    port->active = strcmp(port->state, "ACTIVE") == 0;
    port->number = (int)strtol(basename(folder), NULL, 10);
    port->gbps = read_number(folder, "rate");
    read_word(folder, "link_layer", port->link_layer);
    read_word(folder, "../../fw_ver", port->firmware);
    port->pcie_width = (int)read_number(folder, "../../device/current_link_width");
    port->pcie_width_max = (int)read_number(folder, "../../device/max_link_width");
    port->pcie_gts = read_number(folder, "../../device/current_link_speed");
    read_counters(folder, survey_port_counters, port->counters);
    return true;
}

static void survey_ports(struct host *host)
{
    glob_t found = {0};
    glob("/sys/class/infiniband/*/ports/*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && host->port_count < PORTS_MAX; i++)
        host->port_count += read_port(found.gl_pathv[i], &host->ports[host->port_count]);
    globfree(&found);
}

void survey_host(struct host *host)
{
    memset(host, 0, sizeof *host);
    char name[MPI_MAX_PROCESSOR_NAME];
    int size = 0;
    MPI_Get_processor_name(name, &size);
    SET_TEXT(host->name, "%s", name);
    if (readlink("/proc/self/exe", host->program, sizeof host->program - 1) < 0)
        *host->program = '\0';
    read_word("/proc/sys/kernel/random", "boot_id", host->machine);

    /* The hard limit is what counts, since a process can raise the soft one to it. */
    struct rlimit memlock;
    getrlimit(RLIMIT_MEMLOCK, &memlock);
    host->memlock = memlock.rlim_max == RLIM_INFINITY ? -1 : (double)memlock.rlim_max;

    survey_cpus(host);
    survey_interfaces(host);
    survey_ports(host);
}

int survey_active_ports(const struct host *host)
{
    int count = 0;
    for (int i = 0; i < host->port_count; i++)
        count += host->ports[i].active;
    return count;
}

/* Returns what follows the port in the first DEVICE[:PORT[:GID]] of a list that names it, or NULL.
 */
static const char *find_in_list(const char *list, const struct port *port)
{
    for (const char *at = list; *at; at += strcspn(at, ","), at += *at == ',') {
        char pattern[DESCRIPTION_MAX];
        SET_TEXT(pattern, "%.*s", (int)strcspn(at, ":,"), at);
        at += strcspn(at, ":,");
        bool has_number = *at == ':' && at[1] != '*';
        if (fnmatch(pattern, port->device, 0) == 0 &&
            (!has_number || strtol(at + 1, NULL, 10) == port->number))
            return *at == ':' ? at + 1 + strcspn(at + 1, ":,") : at;
    }
    return NULL;
}

bool survey_select_port(const struct port *port, char setting[DESCRIPTION_MAX])
{
    const char *list = getenv("SKIFF_VERBS_DEVICE");
    list = list && *list ? list : "*";
    const char *gid = find_in_list(list + (*list == '^'), port);
    if (*list == '^')
        gid = gid ? NULL : "";
    if (!gid || !port->active)
        return false;
    set_text(setting, DESCRIPTION_MAX, "SKIFF_VERBS_DEVICE=%s:%d%.*s", port->device, port->number,
             (int)strcspn(gid, ","), gid);
    return true;
}

int survey_selected_ports(const struct host *host)
{
    char setting[DESCRIPTION_MAX];
    int count = 0;
    for (int i = 0; i < host->port_count; i++)
        count += survey_select_port(&host->ports[i], setting);
    return count;
}

/* These files have a line of names and then a line of values, which both start with the key. */
static double read_statistic(const char *path, const char *key, const char *name)
{
    char *names = read_field(path, key, 0);
    char *values = read_field(path, key, 1);
    char *at = values;
    char *rest = NULL;
    double found = 0;
    for (char *word = values ? strtok_r(names, " ", &rest) : NULL; word;
         word = strtok_r(NULL, " ", &rest)) {
        double value = strtod(at, &at);
        found = strcmp(word, name) == 0 ? value : found;
    }
    free(values);
    free(names);
    return found;
}

/* A segment that then arrived twice was only late, as happens whenever a host is busy. */
struct tcp_counts survey_tcp(void)
{
    return (struct tcp_counts){
        .sent = read_statistic("/proc/net/snmp", "Tcp:", "OutSegs"),
        .resent = read_statistic("/proc/net/snmp", "Tcp:", "RetransSegs") -
                  read_statistic("/proc/net/netstat", "TcpExt:", "TCPDSACKRecvSegs"),
    };
}
