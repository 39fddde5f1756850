/* This node's CPUs: how many there are, and which of them each rank gets. */
#include "base/cpus.h"
#include "base/alloc.h"
#include "base/log.h"
#include "run/node/node.h"
#include "run/plan/binding.h"
#include "run/plan/policy.h"
#include "run/tree/router.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* hwloc opens some thirty files for each CPU, so it waits until there is a question for it. */
static hwloc_topology_t topology_with(bool caches)
{
    static hwloc_topology_t loaded;
    static bool has_caches;
    if (loaded && (has_caches || !caches))
        return loaded;
    if (loaded)
        hwloc_topology_destroy(loaded);
    has_caches = caches;
    if (!(loaded = binding_load_topology(caches))) {
        log_say("hwloc cannot describe this host: %m");
        _exit(EXIT_FAILURE);
    }
    return loaded;
}

static hwloc_topology_t topology(void)
{
    return topology_with(false);
}

void cpus_count(bool survey, bool caches, struct node_facts *facts)
{
    facts->threads = uv_available_parallelism();
    facts->kernel_threads = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
    if (survey)
        binding_count_parts(topology_with(caches), facts);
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
             rank->job->order.spawned ? "spawned " : "", rank->name.rank,
             place ? "bound to " : "not bound", place ? place : "");
    free(place);
}

static bool may_use_all_cpus(const struct local_job *job)
{
    const struct binding_policy *policy = &job->order.binding;
    bool alone = job->machine_size == 1 && list_empty(&this_node.jobs);
    return !job->order.rank_slots.count &&
           (!binding_restricts(policy, alone) ||
            (job->oversubscribed && !policy->overload && !binding_is_required(policy)));
}

static char *assign_by_policy(struct local_job *job)
{
    const struct binding_policy *policy = &job->order.binding;
    hwloc_cpuset_t available = free_cpus();
    if (policy->overload && hwloc_bitmap_iszero(available))
        hwloc_bitmap_copy(available, hwloc_topology_get_topology_cpuset(topology()));
    else if (!policy->overload && job->oversubscribed)
        hwloc_bitmap_zero(available);
    hwloc_cpuset_t *sets = xcalloc(job->machine_size, sizeof(hwloc_cpuset_t));
    for (uint32_t i = 0; i < job->machine_size; i++)
        sets[i] = hwloc_bitmap_alloc();
    char *error = binding_assign(topology(), available, policy, job->machine_size, sets);
    for (uint32_t i = 0; i < job->rank_count && !error; i++) {
        struct local_rank *rank = &job->ranks[i];
        if (!hwloc_bitmap_iszero(sets[rank->machine_rank]))
            rank->cpus = hwloc_bitmap_dup(sets[rank->machine_rank]);
    }
    for (uint32_t i = 0; i < job->machine_size; i++)
        hwloc_bitmap_free(sets[i]);
    free(sets);
    hwloc_bitmap_free(available);
    return error;
}

static char *assign_by_rankfile(struct local_job *job)
{
    const struct words *slots = &job->order.rank_slots;
    for (uint32_t i = 0; i < job->rank_count; i++) {
        struct local_rank *rank = &job->ranks[i];
        const char *own = rank->name.rank < slots->count ? slots->items[rank->name.rank] : "";
        if (!*own)
            continue;
        rank->cpus = hwloc_bitmap_alloc();
        char *cause = binding_assign_slots(topology(), &job->order.binding, own, rank->cpus);
        if (!cause)
            continue;
        char *error = xasprintf("the rankfile gives rank %" PRIu64 " slot=%s, but %s",
                                rank->name.rank, own, cause);
        free(cause);
        return error;
    }
    return NULL;
}

/* Some containers forbid the call, whatever it asks for. Returns 0 or an errno. */
static int try_binding(void)
{
    struct cpus own;
    bool works = sched_getaffinity(0, sizeof own, own.sets) == 0 &&
                 sched_setaffinity(0, sizeof own, own.sets) == 0;
    return works ? 0 : errno;
}

static char *unbind_if_refused(struct local_job *job)
{
    int refusal = try_binding();
    bool any_bound = false;
    for (uint32_t i = 0; i < job->rank_count && refusal; i++) {
        any_bound = any_bound || job->ranks[i].cpus;
        hwloc_bitmap_free(job->ranks[i].cpus);
        job->ranks[i].cpus = NULL;
    }
    const struct binding_policy *policy = &job->order.binding;
    bool required = job->order.rank_slots.count ? !policy->optional : binding_is_required(policy);
    if (!any_bound || !required)
        return NULL;
    return xasprintf("cannot bind ranks: %s (add --bind-to :if-supported to run them unbound)",
                     strerror(refusal));
}

char *cpus_assign(struct local_job *job)
{
    const struct words *own = &job->order.node_bindings;
    if (router_self() < own->count && *own->items[router_self()])
        free(policy_parse_bind(&job->order.binding, own->items[router_self()]));
    if (may_use_all_cpus(job) && !job->order.report_bindings)
        return NULL;
    topology_with(binding_needs_caches(&job->order.binding));
    char *error = job->order.rank_slots.count ? assign_by_rankfile(job) : assign_by_policy(job);
    if (!error)
        error = unbind_if_refused(job);
    for (uint32_t i = 0; i < job->rank_count && job->order.report_bindings && !error; i++)
        report_binding(&job->ranks[i]);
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
