#include "run/plan/binding.h"

#include "base/alloc.h"

/* Disjoint sets of CPUs, in the machine's own order. */
struct parts {
    hwloc_cpuset_t *sets;
    uint32_t count;
};

hwloc_topology_t binding_load_topology(void)
{
    hwloc_topology_t topology = NULL;
    if (hwloc_topology_init(&topology) < 0)
        return NULL;
    /* The x86 component runs on every CPU in turn, which is slow where they are busy. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_NO_DISTANCES |
                                           HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
                                           HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS);
    if (hwloc_topology_load(topology) < 0) {
        hwloc_topology_destroy(topology);
        return NULL;
    }
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    if (hwloc_topology_is_thissystem(topology) &&
        hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD) == 0 &&
        !hwloc_bitmap_isincluded(hwloc_topology_get_topology_cpuset(topology), allowed))
        hwloc_topology_restrict(topology, allowed, 0);
    hwloc_bitmap_free(allowed);
    return topology;
}

static hwloc_obj_type_t type_of(hwloc_topology_t topology, enum level level)
{
    static const hwloc_obj_type_t types[] = {
        [LEVEL_DEFAULT] = HWLOC_OBJ_MACHINE, [LEVEL_NONE] = HWLOC_OBJ_MACHINE,
        [LEVEL_THREAD] = HWLOC_OBJ_PU,       [LEVEL_CORE] = HWLOC_OBJ_CORE,
        [LEVEL_NUMA] = HWLOC_OBJ_NUMANODE,   [LEVEL_PACKAGE] = HWLOC_OBJ_PACKAGE,
    };
    if (level < COUNT_OF(types) && hwloc_get_nbobjs_by_type(topology, types[level]) > 0)
        return types[level];
    return level == LEVEL_CORE ? HWLOC_OBJ_PU : HWLOC_OBJ_MACHINE;
}

/* NUMA nodes may have no CPUs, or the same ones as another, so each part takes what is left. */
static struct parts parts_of(hwloc_topology_t topology, hwloc_const_cpuset_t within,
                             enum level level)
{
    hwloc_obj_type_t type = type_of(topology, level);
    struct parts parts = {
        .sets = xcalloc((size_t)hwloc_get_nbobjs_by_type(topology, type), sizeof(hwloc_cpuset_t))};
    hwloc_cpuset_t left = hwloc_bitmap_dup(within);
    for (hwloc_obj_t object = NULL;
         (object = hwloc_get_next_obj_by_type(topology, type, object));) {
        if (!hwloc_bitmap_intersects(object->cpuset, left))
            continue;
        hwloc_cpuset_t set = parts.sets[parts.count++] = hwloc_bitmap_alloc();
        hwloc_bitmap_and(set, object->cpuset, left);
        hwloc_bitmap_andnot(left, left, set);
    }
    hwloc_bitmap_free(left);
    return parts;
}

static void parts_free(struct parts *parts)
{
    for (uint32_t i = 0; i < parts->count; i++)
        hwloc_bitmap_free(parts->sets[i]);
    free(parts->sets);
}

static uint32_t count_parts(hwloc_topology_t topology, hwloc_const_cpuset_t within,
                            enum level level)
{
    struct parts parts = parts_of(topology, within, level);
    parts_free(&parts);
    return parts.count;
}

void binding_count_parts(hwloc_topology_t topology, struct node_facts *facts)
{
    hwloc_const_cpuset_t all = hwloc_topology_get_topology_cpuset(topology);
    facts->threads = count_parts(topology, all, LEVEL_THREAD);
    facts->cores = count_parts(topology, all, LEVEL_CORE);
    facts->numas = count_parts(topology, all, LEVEL_NUMA);
    facts->packages = count_parts(topology, all, LEVEL_PACKAGE);
}

/* Whether ranks are dealt cores or hardware threads. */
static enum level unit_of(const struct binding_policy *policy, uint32_t count, uint32_t cores)
{
    if (policy->threads_are_cores || policy->map == LEVEL_THREAD ||
        (policy->bind == LEVEL_THREAD && policy->width))
        return LEVEL_THREAD;
    bool short_of_cores = count > cores && policy->bind != LEVEL_DEFAULT && !policy->width;
    return short_of_cores ? LEVEL_THREAD : LEVEL_CORE;
}

/* Deals a domain's units to every stride-th rank. Returns false if there are too few. */
static bool deal_units(const struct parts *units, const struct binding_policy *policy,
                       uint32_t count, uint32_t stride, hwloc_cpuset_t *cpus)
{
    bool packed = policy->width || policy->bind == LEVEL_CORE || policy->bind == LEVEL_THREAD ||
                  (policy->bind != LEVEL_DEFAULT && policy->map == LEVEL_CORE);
    uint32_t width = packed ? (uint32_t)max_size(policy->width, 1) : units->count / count;
    if (width == 0 || (uint64_t)count * width > units->count)
        return false;
    for (size_t rank = 0; rank < count; rank++) {
        size_t first = packed ? rank * width : rank * units->count / count;
        for (size_t i = first; i < first + width; i++)
            hwloc_bitmap_or(cpus[rank * stride], cpus[rank * stride], units->sets[i]);
    }
    return true;
}

/* Turns a rank's units into the part that the policy binds to: the one in which they start. */
static void fit_to_part(const struct parts *parts, hwloc_cpuset_t cpus)
{
    for (uint32_t i = 0; i < parts->count; i++) {
        if (hwloc_bitmap_intersects(parts->sets[i], cpus)) {
            hwloc_bitmap_copy(cpus, parts->sets[i]);
            return;
        }
    }
}

static bool deal_domains(hwloc_topology_t topology, hwloc_const_cpuset_t available,
                         const struct binding_policy *policy, uint32_t count, hwloc_cpuset_t *cpus)
{
    enum level unit = unit_of(policy, count, count_parts(topology, available, LEVEL_CORE));
    struct parts domains =
        parts_of(topology, available, policy->map >= LEVEL_NUMA ? policy->map : LEVEL_NONE);
    bool enough = domains.count > 0;
    /* Ranks beyond the quotas make the blocks longer. */
    uint32_t block =
        enough ? (uint32_t)max_size(policy->block, (count + domains.count - 1) / domains.count) : 0;
    for (uint32_t i = 0, first = 0; enough && i < domains.count && first < count; i++) {
        struct parts units = parts_of(topology, domains.sets[i], unit);
        uint32_t stride = policy->block ? 1 : domains.count;
        uint32_t share = (uint32_t)min_size((count - first + stride - 1) / stride, block);
        enough = deal_units(&units, policy, share, stride, cpus + first);
        first += policy->block ? share : 1;
        parts_free(&units);
    }
    parts_free(&domains);
    return enough;
}

bool binding_restricts(const struct binding_policy *policy, bool alone)
{
    bool equal_shares = policy->bind == LEVEL_DEFAULT && !policy->width && policy->map < LEVEL_NUMA;
    return policy->bind != LEVEL_NONE && !(alone && equal_shares);
}

char *binding_assign(hwloc_topology_t topology, hwloc_const_cpuset_t available,
                     const struct binding_policy *policy, uint32_t count, hwloc_cpuset_t *cpus)
{
    if (policy->bind == LEVEL_NONE)
        return NULL;
    if (!deal_domains(topology, available, policy, count, cpus)) {
        for (uint32_t i = 0; i < count; i++)
            hwloc_bitmap_zero(cpus[i]);
        if (!policy->width)
            return NULL;
        return xasprintf("%u ranks of PE=%u do not fit on %u cores (lower one, or add "
                         "--bind-to none)",
                         count, policy->width, count_parts(topology, available, LEVEL_CORE));
    }
    if (policy->bind == LEVEL_DEFAULT || (policy->width && policy->bind < LEVEL_NUMA))
        return NULL;
    struct parts parts = parts_of(topology, available, policy->bind);
    for (uint32_t i = 0; i < count; i++)
        fit_to_part(&parts, cpus[i]);
    parts_free(&parts);
    return NULL;
}

static void describe_set(struct buffer *text, const char *noun, hwloc_const_bitmap_t set)
{
    char *list = NULL;
    hwloc_bitmap_list_asprintf(&list, set);
    buffer_printf(text, "%s%s%s %s", text->size ? ", " : "", noun,
                  hwloc_bitmap_weight(set) == 1 ? "" : "s", list);
    free(list);
}

static void describe_parts(struct buffer *text, const char *noun, hwloc_topology_t topology,
                           hwloc_obj_type_t type, hwloc_const_cpuset_t cpus)
{
    hwloc_bitmap_t numbers = hwloc_bitmap_alloc();
    for (hwloc_obj_t object = NULL;
         (object = hwloc_get_next_obj_by_type(topology, type, object));) {
        if (hwloc_bitmap_intersects(object->cpuset, cpus))
            hwloc_bitmap_set(numbers, object->logical_index);
    }
    if (!hwloc_bitmap_iszero(numbers))
        describe_set(text, noun, numbers);
    hwloc_bitmap_free(numbers);
}

char *binding_describe(hwloc_topology_t topology, hwloc_const_cpuset_t cpus)
{
    struct buffer text = {0};
    describe_parts(&text, "package", topology, HWLOC_OBJ_PACKAGE, cpus);
    describe_parts(&text, "core", topology, HWLOC_OBJ_CORE, cpus);
    describe_set(&text, "CPU", cpus);
    return buffer_text(&text);
}
