#include "run/plan/environment.h"

#include "base/alloc.h"
#include "control/rank.h"
#include "run/plan/text.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <string.h>

const char *environment_get(char *const *entries, const char *key)
{
    const char *value = NULL;
    size_t size = strlen(key);
    for (; entries && *entries; entries++) {
        if (strncmp(*entries, key, size) == 0 && (*entries)[size] == '=')
            value = *entries + size + 1;
    }
    return value;
}

bool environment_matches(const char *entry, const char *key)
{
    size_t size = strcspn(key, "*");
    return strncmp(entry, key, size) == 0 && (key[size] ? !key[size + 1] : entry[size] == '=');
}

bool environment_matches_any(const char *entry, const struct words *keys)
{
    for (size_t i = 0; i < keys->count; i++) {
        if (environment_matches(entry, keys->items[i]))
            return true;
    }
    return false;
}

static bool starts_with_any(const char *entry, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (*entry == *starts[i] && strncmp(entry, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

bool environment_is_of_host(const char *entry)
{
    /* clang-format off */
    static const char *const starts[] = {
        "HOSTNAME=", "HOST=", "HOSTTYPE=", "MACHTYPE=", "OSTYPE=",
        "HOME=", "USER=", "LOGNAME=", "SHELL=", "MAIL=", "SHLVL=", "PWD=", "OLDPWD=", "_=",
        "SSH_", "KRB5CCNAME=", "TMUX=", "TMUX_PANE=", "STY=", "TMPDIR=",
        "DISPLAY=", "XAUTHORITY=", "WAYLAND_DISPLAY=", "DBUS_SESSION_BUS_ADDRESS=",
        "XDG_RUNTIME_DIR=", "XDG_SESSION_", "XDG_SEAT=", "XDG_VTNR=",
        "SLURMD_NODENAME=", "SLURM_NODEID=", "SLURM_CPUS_ON_NODE=", "SLURM_TOPOLOGY_ADDR",
        "SLURM_PROCID=", "SLURM_LOCALID=", "SLURM_GTIDS=", "SLURM_TASK_PID=", "SLURM_CPU_BIND",
        "PBS_NODENUM=", "PBS_VNODENUM=",
    };
    /* clang-format on */
    return starts_with_any(entry, starts, COUNT_OF(starts));
}

bool environment_is_of_rank(const char *entry)
{
    /* clang-format off */
    static const char *const starts[] = {
        (RANK_DAEMON_VARIABLE "="), (RANK_NAME_VARIABLE "="), (OPEN_MPI_TRAP_KEY "="),
        "PMI_", "PMIX_", "OMPI_COMM_WORLD_", "OMPI_UNIVERSE_SIZE=",
        "OMPI_WORLD_", "OMPI_NUM_APP_CTX=", "OMPI_FIRST_RANKS=", "OMPI_APP_CTX_NUM_PROCS=",
        "OMPI_COMMAND=", "OMPI_ARGV=", "OMPI_MCA_orte_num_nodes=", "OMPI_MCA_orte_app_num=",
        "MPI_LOCALRANKID=", "MPI_LOCALNRANKS=",
    };
    /* clang-format on */
    return starts_with_any(entry, starts, COUNT_OF(starts));
}

static bool is_interface(char *item)
{
    const char *name = strsep(&item, "/");
    if (!item)
        return strlen(name) < IFNAMSIZ && !strchr(name, ' ');
    struct in6_addr address;
    uint32_t bits = 0;
    bool wide = strchr(name, ':') != NULL;
    return inet_pton(wide ? AF_INET6 : AF_INET, name, &address) == 1 &&
           text_to_number(item, 0, wide ? 128 : 32, &bits);
}

static bool is_device(char *item)
{
    const char *name = strsep(&item, ":");
    const char *port = strsep(&item, ":");
    uint32_t number = 0;
    return *name && (!port || text_to_number(port, 1, UINT8_MAX, &number)) &&
           (!item || text_to_number(item, 0, UINT8_MAX, &number));
}

static bool is_list_of(const char *value, bool (*is_item)(char *item))
{
    struct words items = {0};
    words_split(&items, value, ",");
    bool valid = items.count > 0;
    for (size_t i = 0; i < items.count; i++)
        valid = valid && is_item(items.items[i]);
    words_free(&items);
    return valid;
}

static bool is_valid(enum setting setting, const char *value)
{
    unsigned transports = 0;
    uint16_t port = 0;
    uint16_t last_port = 0;
    uint32_t number = 0;
    uint64_t size = 0;
    char *end = NULL;
    switch (setting) {
    case SETTING_BTL:
        return setting_parse_btl(value, &transports);
    case SETTING_UNEXPECTED_MAX:
        return setting_parse_size(value, 0, &size);
    case SETTING_TCP_INCLUDE:
    case SETTING_TCP_EXCLUDE:
        return is_list_of(value, is_interface);
    case SETTING_TCP_PORTS:
        return setting_parse_ports(value, &port, &last_port);
    case SETTING_VERBS_DEVICE:
        return is_list_of(value, is_device);
    case SETTING_VERBS_LEVEL:
        return text_to_number(value, 0, 15, &number);
    case SETTING_VERBS_TRAFFIC_CLASS:
        return text_to_number(value, 0, UINT8_MAX, &number);
    case SETTING_VERBS_TIMEOUT:
        return text_to_number(value, 1, 31, &number);
    case SETTING_VERBS_RETRIES:
        return text_to_number(value, 0, 7, &number);
    case SETTING_VERBS_PKEY:
        return strtoul(value, &end, 0) <= UINT16_MAX && end != value && !*end;
    case SETTING_ERRHANDLER:
        return text_is_one_of(value, settings[setting].form);
    case SETTING_PROGRESS:
    case SETTING_PROFILE:
    case SETTING_CROWDED:
    case SETTING_TCP_RENO:
    case SETTING_VERBS_RING:
    case SETTING_VERBS_CACHE:
    case SETTING_VERBS_RELAXED:
        return strcmp(value, "on") == 0 || strcmp(value, "off") == 0;
    default:
        return true;
    }
}

char *environment_check_setting(enum setting setting, const char *value)
{
    if (is_valid(setting, value))
        return NULL;
    return xasprintf("\"%s\" is not of the form %s", value, settings[setting].form);
}

char *environment_check_settings(char *const *entries)
{
    char *error = NULL;
    for (enum setting setting = 0; setting < SETTING_COUNT && !error; setting++) {
        const char *value = environment_get(entries, settings[setting].variable);
        if (value && *value)
            error =
                text_locate(settings[setting].variable, environment_check_setting(setting, value));
    }
    return error;
}
