#include "run/plan/environment.h"

#include "control/rank.h"
#include "run/plan/text.h"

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

char *environment_check_settings(char *const *entries)
{
    char *error = NULL;
    for (enum setting setting = 0; setting < SETTING_COUNT && !error; setting++) {
        const char *value = environment_get(entries, settings[setting].variable);
        if (value && *value)
            error = text_locate(settings[setting].variable, setting_check(setting, value));
    }
    return error;
}
