#include "run/plan/allocation.h"

#include "base/alloc.h"

#include <ctype.h>
#include <string.h>

/* Slurm writes counts like "4(x2),8". */
static void apply_slurm_counts(struct host_list *list, const char *text)
{
    for (uint32_t next = 0; isdigit((unsigned char)*text);) {
        char *end = NULL;
        size_t slots = min_size(strtoul(text, &end, 10), SLOTS_MAX);
        size_t repeats = strncmp(end, "(x", 2) == 0 ? strtoul(end + 2, &end, 10) : 1;
        for (; repeats > 0 && next < list->count; repeats--)
            list->items[next++]->slots = (uint32_t)slots;
        text = end + strspn(end, "),");
    }
}

static const char *first_variable(const char *one, const char *other)
{
    const char *value = getenv(one);
    if (!value || !*value)
        value = getenv(other);
    return value && *value ? value : NULL;
}

char *allocation_read(struct host_list *list, bool *slurm)
{
    const char *nodes = first_variable("SLURM_JOB_NODELIST", "SLURM_NODELIST");
    /* Without a job, srun would queue for a new allocation. */
    *slurm = nodes && first_variable("SLURM_JOB_ID", "SLURM_JOBID");
    if (nodes) {
        /* Inside a step, the task counts describe only the step. */
        const char *counts =
            getenv("SLURM_STEP_NODELIST")
                ? getenv("SLURM_JOB_CPUS_PER_NODE")
                : first_variable("SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE");
        char *error = hosts_parse_list(list, nodes);
        apply_slurm_counts(list, counts ? counts : "");
        return text_locate("SLURM_JOB_NODELIST", error);
    }
    const char *path = getenv("PBS_NODEFILE");
    char *error = path && *path ? hosts_read_file(list, path) : NULL;
    for (uint32_t i = 0; i < list->count; i++)
        list->items[i]->slots = (uint32_t)max_size(list->items[i]->slots, 1);
    return text_locate("PBS_NODEFILE", error);
}
