#include "run/plan/allocation.h"

#include "base/alloc.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

/* The shell that salloc starts on a node is a step, but one that stands for the whole job. */
#define SLURM_INTERACTIVE_STEP "4294967290"

struct batch_system {
    const char *variable; /* that is set in its jobs, and gives their hosts */
    char *(*read)(struct host_list *list, const char *value);
    const char *agent; /* for allocation_name_agent */
};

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

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *either(const char *one, const char *other)
{
    return variable(one) ? variable(one) : variable(other);
}

static char *read_slurm(struct host_list *list, const char *nodes)
{
    /* Inside a step, the task counts describe only the step. */
    const char *step = either("SLURM_STEP_ID", "SLURM_STEPID");
    bool in_step =
        getenv("SLURM_STEP_NODELIST") && !(step && strcmp(step, SLURM_INTERACTIVE_STEP) == 0);
    const char *counts = in_step ? variable("SLURM_JOB_CPUS_PER_NODE")
                                 : either("SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE");
    char *error = hosts_parse_list(list, nodes);
    apply_slurm_counts(list, counts ? counts : "");
    return error;
}

/* The file names a host once for each slot. */
static char *read_node_file(struct host_list *list, const char *path)
{
    char *error = hosts_read_file(list, path);
    for (uint32_t i = 0; i < list->count; i++)
        list->items[i]->slots = (uint32_t)max_size(list->items[i]->slots, 1);
    return error;
}

/* These systems may give this host a domain that it does not know that it has. It must be known for
 * what it is, since mpirun may be using the one task that qrsh would be allowed here. */
static char *add_counted(struct host_list *list, const char *name, const char *count)
{
    char own[HOST_NAME_MAX + 1] = "";
    gethostname(own, sizeof own);
    bool here = list->count == 0 || strcmp(list->items[0]->name, own) == 0;
    if (here && strncasecmp(name, own, strlen(own)) == 0 && name[strlen(own)] == '.')
        name = own;
    char *text = count ? xasprintf("%s:%s", name, count) : text_visible(name);
    char *error =
        count ? hosts_parse_list(list, text) : xasprintf("%s has no count of slots", text);
    free(text);
    return error;
}

/* "n1 2 all.q@n1 UNDEFINED". A host has a line for each queue in which the job has slots. */
static char *read_queue_line(void *list, char *line)
{
    struct words fields = {0};
    words_split(&fields, line, " \t");
    char *error = fields.count ? add_counted(list, fields.items[0], fields.items[1]) : NULL;
    words_free(&fields);
    return error;
}

static char *read_grid_engine(struct host_list *list, const char *path)
{
    struct buffer text = {0};
    char *error = text_read_file("hostfile", path, &text);
    if (!error)
        error = text_each_line(path, &text, read_queue_line, list);
    buffer_free(&text);
    return error || list->count ? error : xasprintf("the hostfile %s names no host", path);
}

/* "n1 2 n2 1". */
static char *read_lsf(struct host_list *list, const char *text)
{
    struct words fields = {0};
    words_split(&fields, text, " \t");
    char *error = NULL;
    for (size_t i = 0; i < fields.count && !error; i += 2)
        error = add_counted(list, fields.items[i], fields.items[i + 1]);
    words_free(&fields);
    return error;
}

static const struct batch_system *find_system(void)
{
    static const struct batch_system systems[] = {
        {"SLURM_JOB_NODELIST", read_slurm, ""}, {"SLURM_NODELIST", read_slurm, ""},
        {"PBS_NODEFILE", read_node_file, ""},   {"PE_HOSTFILE", read_grid_engine, "sge"},
        {"LSB_MCPU_HOSTS", read_lsf, "lsf"},    {"LSB_DJOB_HOSTFILE", read_node_file, "lsf"},
    };
    for (size_t i = 0; i < COUNT_OF(systems); i++) {
        if (variable(systems[i].variable))
            return &systems[i];
    }
    return NULL;
}

char *allocation_read(struct host_list *list, bool *slurm)
{
    const struct batch_system *system = find_system();
    /* Without a job, srun would queue for a new allocation. */
    *slurm = system && system->read == read_slurm && either("SLURM_JOB_ID", "SLURM_JOBID");
    return system ? text_locate(system->variable, system->read(list, variable(system->variable)))
                  : NULL;
}

void allocation_find_agent(struct words *agent)
{
    const struct batch_system *system = find_system();
    if (system)
        allocation_name_agent(system->agent, agent);
}

void allocation_name_agent(const char *system, struct words *agent)
{
    bool sge = strcmp(system, "sge") == 0;
    if (!sge && strcmp(system, "lsf") != 0)
        return;
    /* A job's PATH may lack the system's own folder. */
    char *path = NULL;
    if (sge && variable("SGE_ROOT") && variable("ARC"))
        path = xasprintf("%s/bin/%s/qrsh", variable("SGE_ROOT"), variable("ARC"));
    if (!sge && variable("LSF_BINDIR"))
        path = xasprintf("%s/blaunch", variable("LSF_BINDIR"));
    words_add(agent, path && access(path, X_OK) == 0 ? path : sge ? "qrsh" : "blaunch");
    free(path);
}
