/* This node's CPUs: how many there are, and which of them each rank gets. */
#include "base/alloc.h"
#include "base/log.h"
#include "run/node/node.h"
#include "run/plan/binding.h"

#include <inttypes.h>
#include <unistd.h>

/* hwloc opens some thirty files for each CPU, so it waits until there is a question for it. */
static hwloc_topology_t topology(void)
{
    static hwloc_topology_t loaded;
    if (!loaded && !(loaded = binding_load_topology())) {
        log_say("hwloc cannot describe this host: %m");
        _exit(EXIT_FAILURE);
    }
    return loaded;
}

void cpus_count(bool survey, struct node_facts *facts)
{
    facts->threads = uv_available_parallelism();
    facts->kernel_threads = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
    if (survey)
        binding_count_parts(topology(), facts);
}

/* An unbound rank may run anywhere, so it leaves nothing free. */
static hwloc_cpuset_t free_cpus(void)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_dup(hwloc_topology_get_topology_cpuset(topology()));
    list_each(job, &this_node.jobs, struct local_job, link) {
        for (uint32_t i = 0; i < job->rank_count && !hwloc_bitmap_iszero(cpus); i++) {
            const struct local_rank *rank = &job->ranks[i];
            if (rank->phase <= PHASE_RUNNING)
                hwloc_bitmap_andnot(cpus, cpus, rank->cpus ? rank->cpus : cpus);
        }
    }
    return cpus;
}

static void report_binding(const struct local_rank *rank)
{
    char *place = rank->cpus ? binding_describe(topology(), rank->cpus) : NULL;
    node_say("", "%s: %srank %" PRIu64 " is %s%s", this_node.host,
             *rank->job->order.parent_port ? "spawned " : "", rank->name.rank,
             place ? "bound to " : "not bound", place ? place : "");
    free(place);
}

static bool may_use_all_cpus(const struct local_job *job)
{
    bool alone = job->machine_size == 1 && list_empty(&this_node.jobs);
    return job->oversubscribed || !binding_restricts(&job->order.binding, alone);
}

char *cpus_assign(struct local_job *job)
{
    if (may_use_all_cpus(job) && !job->order.report_bindings)
        return NULL;
    hwloc_cpuset_t available = free_cpus();
    hwloc_cpuset_t *sets = xcalloc(job->machine_size, sizeof(hwloc_cpuset_t));
    for (uint32_t i = 0; i < job->machine_size; i++)
        sets[i] = hwloc_bitmap_alloc();
    char *error =
        job->oversubscribed || hwloc_bitmap_iszero(available)
            ? NULL
            : binding_assign(topology(), available, &job->order.binding, job->machine_size, sets);
    for (uint32_t i = 0; i < job->rank_count; i++) {
        struct local_rank *rank = &job->ranks[i];
        if (!hwloc_bitmap_iszero(sets[rank->machine_rank]))
            rank->cpus = hwloc_bitmap_dup(sets[rank->machine_rank]);
        if (job->order.report_bindings && !error)
            report_binding(rank);
    }
    for (uint32_t i = 0; i < job->machine_size; i++)
        hwloc_bitmap_free(sets[i]);
    free(sets);
    hwloc_bitmap_free(available);
    return error;
}

/* A made-up topology is for showing what would be done. */
cpu_set_t *cpus_mask(const struct local_rank *rank, size_t *size)
{
    if (!rank->cpus || !hwloc_topology_is_thissystem(topology()))
        return NULL;
    unsigned count = (unsigned)hwloc_bitmap_nr_ulongs(rank->cpus);
    unsigned long *mask = xcalloc(count, sizeof *mask);
    hwloc_bitmap_to_ulongs(rank->cpus, count, mask);
    *size = count * sizeof *mask;
    return (cpu_set_t *)mask;
}
