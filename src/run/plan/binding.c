#include "run/plan/binding.h"

#include "base/alloc.h"
#include "run/plan/cpu_list.h"

/* Disjoint sets of CPUs, in the machine's own order. */
struct parts {
    hwloc_cpuset_t *sets;
    uint32_t count;
};

hwloc_topology_t binding_load_topology(bool caches)
{
    hwloc_topology_t topology = NULL;
    if (hwloc_topology_init(&topology) < 0)
        return NULL;
    /* The x86 component runs on every CPU in turn, which is slow where they are busy. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (!caches)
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

static bool is_cache(enum level level)
{
    return level >= LEVEL_L1 && level <= LEVEL_L3;
}

bool binding_needs_caches(const struct binding_policy *policy)
{
    return is_cache(policy->map) || is_cache(policy->bind) || is_cache(policy->rank);
}

enum level binding_rank_level(const struct binding_policy *policy)
{
    return policy->rank == LEVEL_NONE ? policy->map : policy->rank;
}

static hwloc_obj_type_t type_of(hwloc_topology_t topology, enum level level)
{
    static const hwloc_obj_type_t types[] = {
        [LEVEL_DEFAULT] = HWLOC_OBJ_MACHINE, [LEVEL_NONE] = HWLOC_OBJ_MACHINE,
        [LEVEL_THREAD] = HWLOC_OBJ_PU,       [LEVEL_CORE] = HWLOC_OBJ_CORE,
        [LEVEL_L1] = HWLOC_OBJ_L1CACHE,      [LEVEL_L2] = HWLOC_OBJ_L2CACHE,
        [LEVEL_L3] = HWLOC_OBJ_L3CACHE,      [LEVEL_NUMA] = HWLOC_OBJ_NUMANODE,
        [LEVEL_PACKAGE] = HWLOC_OBJ_PACKAGE,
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

/* Makes one part of each so many neighbours. */
static void parts_join(struct parts *parts, uint32_t group)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < parts->count; i++) {
        if (group == 0 || i % group == 0) {
            parts->sets[count++] = parts->sets[i];
            continue;
        }
        hwloc_bitmap_or(parts->sets[count - 1], parts->sets[count - 1], parts->sets[i]);
        hwloc_bitmap_free(parts->sets[i]);
    }
    parts->count = count;
}

/* The part in which the CPUs start. */
static uint32_t part_of(const struct parts *parts, hwloc_const_cpuset_t cpus)
{
    uint32_t index = 0;
    while (index + 1 < parts->count && !hwloc_bitmap_intersects(parts->sets[index], cpus))
        index++;
    return index;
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
    for (enum level level = LEVEL_L1; level <= LEVEL_L3; level++)
        facts->caches[level - LEVEL_L1] = count_parts(topology, all, level);
}

/* Whether ranks are dealt cores or hardware threads. */
static enum level unit_of(const struct binding_policy *policy, uint32_t count, uint32_t cores)
{
    if (policy->threads_are_cores || policy->map == LEVEL_THREAD ||
        (policy->bind == LEVEL_THREAD && (policy->width || policy->group)))
        return LEVEL_THREAD;
    bool short_of_cores = count > cores && policy->bind != LEVEL_DEFAULT && !policy->width &&
                          (!policy->overload || policy->bind == LEVEL_THREAD);
    return short_of_cores ? LEVEL_THREAD : LEVEL_CORE;
}

/* Deals a domain's units to every stride-th rank. Returns false if there are too few. */
static bool deal_units(const struct parts *units, const struct binding_policy *policy,
                       uint32_t count, uint32_t stride, hwloc_cpuset_t *cpus)
{
    bool packed = policy->width || policy->bind == LEVEL_CORE || policy->bind == LEVEL_THREAD ||
                  (policy->bind != LEVEL_DEFAULT && policy->map == LEVEL_CORE);
    size_t total = units->count;
    size_t width = packed ? max_size(policy->width, 1) : total / count;
    bool fits = width > 0 && count * width <= total;
    if (total == 0 || (!fits && !policy->overload))
        return false;
    if (!fits) {
        packed = true;
        width = min_size(max_size(width, 1), total);
    }
    for (size_t rank = 0; rank < count; rank++) {
        size_t first = packed ? rank * width : rank * total / count;
        for (size_t i = 0; i < width; i++)
            hwloc_bitmap_or(cpus[rank * stride], cpus[rank * stride],
                            units->sets[(first + i) % total]);
    }
    return true;
}

/* The parts to which ranks are dealt. If none are given, it is the groups to bind to, or the parts
 * to number the ranks round. */
static struct parts domains_of(hwloc_topology_t topology, hwloc_const_cpuset_t available,
                               const struct binding_policy *policy)
{
    bool as_bound = policy->map == LEVEL_DEFAULT && policy->group;
    enum level mapped = policy->map == LEVEL_DEFAULT ? policy->rank : policy->map;
    enum level level = as_bound ? policy->bind : mapped;
    uint32_t group = as_bound ? policy->group : policy->map_group;
    struct parts domains =
        parts_of(topology, available, level > LEVEL_CORE || group ? level : LEVEL_NONE);
    parts_join(&domains, group);
    return domains;
}

static bool deal_domains(hwloc_topology_t topology, hwloc_const_cpuset_t available,
                         const struct binding_policy *policy, uint32_t count, hwloc_cpuset_t *cpus)
{
    enum level unit = unit_of(policy, count, count_parts(topology, available, LEVEL_CORE));
    struct parts domains = domains_of(topology, available, policy);
    bool enough = domains.count > 0;
    /* Ranks beyond the quotas make the blocks longer. */
    uint32_t block =
        enough ? (uint32_t)max_size(policy->block, (count + domains.count - 1) / domains.count) : 0;
    for (uint32_t i = 0, first = 0; enough && i < domains.count && first < count; i++) {
        struct parts units = parts_of(topology, domains.sets[i], unit);
        if (policy->map > LEVEL_CORE && policy->bind == unit && !policy->width)
            parts_join(&units, policy->group);
        uint32_t stride = policy->block ? 1 : domains.count;
        uint32_t share = (uint32_t)min_size((count - first + stride - 1) / stride, block);
        enough = deal_units(&units, policy, share, stride, cpus + first);
        first += policy->block ? share : 1;
        parts_free(&units);
    }
    parts_free(&domains);
    return enough;
}

struct turn {
    uint32_t turn; /* how many ranks before this one are in its part */
    uint32_t part;
    hwloc_cpuset_t cpus;
};

static int compare_turns(const void *one, const void *other)
{
    const struct turn *first = one;
    const struct turn *second = other;
    if (first->turn != second->turn)
        return first->turn < second->turn ? -1 : 1;
    return (first->part > second->part) - (first->part < second->part);
}

/* Hands the same CPUs out afresh, going round the parts of one level. */
static void renumber(hwloc_topology_t topology, hwloc_const_cpuset_t available, enum level level,
                     uint32_t count, hwloc_cpuset_t *cpus)
{
    struct parts parts = parts_of(topology, available, level);
    uint32_t *taken = xcalloc(parts.count, sizeof *taken);
    struct turn *turns = xcalloc(count, sizeof *turns);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t part = part_of(&parts, cpus[i]);
        turns[i] = (struct turn){taken[part]++, part, cpus[i]};
    }
    qsort(turns, count, sizeof *turns, compare_turns);
    for (uint32_t i = 0; i < count; i++)
        cpus[i] = turns[i].cpus;
    free(turns);
    free(taken);
    parts_free(&parts);
}

static bool names_cpus(const struct binding_policy *policy)
{
    return *policy->cpus || *policy->user || policy->in_turn;
}

bool binding_restricts(const struct binding_policy *policy, bool alone)
{
    bool equal_shares = policy->bind == LEVEL_DEFAULT && !policy->width &&
                        policy->map <= LEVEL_CORE && !policy->map_group;
    return names_cpus(policy) || (policy->bind != LEVEL_NONE && !(alone && equal_shares));
}

bool binding_is_required(const struct binding_policy *policy)
{
    return !policy->optional && (policy->bind > LEVEL_NONE || policy->width || names_cpus(policy));
}

static char *assign_by_parts(hwloc_topology_t topology, hwloc_const_cpuset_t available,
                             const struct binding_policy *policy, uint32_t count,
                             hwloc_cpuset_t *cpus)
{
    if (policy->bind == LEVEL_NONE || hwloc_bitmap_iszero(available))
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
    if (binding_rank_level(policy) != LEVEL_DEFAULT)
        renumber(topology, available, binding_rank_level(policy), count, cpus);
    if (policy->bind == LEVEL_DEFAULT || (policy->width && policy->bind <= LEVEL_CORE))
        return NULL;
    struct parts parts = parts_of(topology, available, policy->bind);
    parts_join(&parts, policy->group);
    for (uint32_t i = 0; i < count; i++)
        hwloc_bitmap_copy(cpus[i], parts.sets[part_of(&parts, cpus[i])]);
    parts_free(&parts);
    return NULL;
}

/* What the numbers in a list of cores count. */
static struct parts numbered_units(hwloc_topology_t topology, hwloc_const_cpuset_t within,
                                   const struct binding_policy *policy)
{
    return parts_of(topology, within, policy->threads_are_cores ? LEVEL_THREAD : LEVEL_CORE);
}

static char *explain_missing(const char *noun, uint32_t number, uint32_t count)
{
    return xasprintf("there is no %s %u among the %u that may be used (they count from 0)", noun,
                     number, count);
}

/* Ranks share the whole list unless they are told how to divide it. */
static char *assign_listed(hwloc_topology_t topology, hwloc_const_cpuset_t available,
                           const struct binding_policy *policy, uint32_t count,
                           hwloc_cpuset_t *cpus)
{
    struct parts units =
        numbered_units(topology, hwloc_topology_get_topology_cpuset(topology), policy);
    struct buffer numbers = {0};
    cpu_list_parse(policy->cpus, &numbers);
    size_t size = numbers.size / sizeof(uint32_t);
    struct reader left = reader_of(numbers.data, numbers.size);
    hwloc_cpuset_t listed = hwloc_bitmap_alloc();
    char *error = NULL;
    if (policy->ordered && count > size && !policy->overload)
        error = xasprintf("%u ranks do not fit on the ordered list %s (lengthen it, or add "
                          "--bind-to :overload-allowed)",
                          count, policy->cpus);
    for (size_t i = 0; i < size && !error; i++) {
        uint32_t number = get_u32(&left);
        if (number >= units.count) {
            error = explain_missing("core", number, units.count);
            break;
        }
        hwloc_bitmap_or(listed, listed, units.sets[number]);
        for (size_t rank = i; policy->ordered && rank < count; rank += size)
            hwloc_bitmap_copy(cpus[rank], units.sets[number]);
    }

    hwloc_cpuset_t usable = hwloc_bitmap_alloc();
    hwloc_bitmap_and(usable, listed, available);
    if (!error && !policy->ordered && (policy->bind != LEVEL_DEFAULT || policy->width))
        error = assign_by_parts(topology, usable, policy, count, cpus);
    for (uint32_t i = 0; i < count && !error; i++) {
        if (hwloc_bitmap_iszero(cpus[i]))
            hwloc_bitmap_copy(cpus[i], listed);
    }
    hwloc_bitmap_free(usable);
    hwloc_bitmap_free(listed);
    buffer_free(&numbers);
    parts_free(&units);
    return error;
}

static char *check_allowed(hwloc_topology_t topology, hwloc_const_cpuset_t cpus)
{
    hwloc_const_cpuset_t all = hwloc_topology_get_topology_cpuset(topology);
    if (hwloc_bitmap_isincluded(cpus, all))
        return NULL;
    char *wanted = NULL;
    char *allowed = NULL;
    hwloc_bitmap_list_asprintf(&wanted, cpus);
    hwloc_bitmap_list_asprintf(&allowed, all);
    char *error = xasprintf("cannot bind to CPU %s: only %s may be used", wanted, allowed);
    free(wanted);
    free(allowed);
    return error;
}

/* Hydra's lists have the system's numbers. */
static char *assign_by_numbers(hwloc_topology_t topology, const struct binding_policy *policy,
                               uint32_t count, hwloc_cpuset_t *cpus)
{
    hwloc_const_cpuset_t all = hwloc_topology_get_topology_cpuset(topology);
    char *error = NULL;
    int cpu = -1;
    for (uint32_t i = 0, size = 0; i < count && !error; i++) {
        if (policy->in_turn) {
            cpu = hwloc_bitmap_next(all, cpu == hwloc_bitmap_last(all) ? -1 : cpu);
            hwloc_bitmap_only(cpus[i], (unsigned)cpu);
        } else {
            cpu_list_pick(policy->user, i, &size, cpus[i]);
            error = check_allowed(topology, cpus[i]);
        }
    }
    return error;
}

char *binding_assign(hwloc_topology_t topology, hwloc_const_cpuset_t available,
                     const struct binding_policy *policy, uint32_t count, hwloc_cpuset_t *cpus)
{
    if (*policy->user || policy->in_turn)
        return assign_by_numbers(topology, policy, count, cpus);
    if (*policy->cpus)
        return assign_listed(topology, available, policy, count, cpus);
    return assign_by_parts(topology, available, policy, count, cpus);
}

struct slot_reader {
    hwloc_topology_t topology;
    const struct binding_policy *policy;
    hwloc_cpuset_t cpus;
    char *error;
};

static bool has_all(struct slot_reader *reader, const char *noun, hwloc_const_bitmap_t numbers,
                    const struct parts *parts)
{
    int last = hwloc_bitmap_last(numbers); /* -1 for a star */
    if (!reader->error && last >= (int)parts->count)
        reader->error = explain_missing(noun, (uint32_t)last, parts->count);
    return !reader->error;
}

static void add_cores(struct slot_reader *reader, hwloc_const_cpuset_t within,
                      hwloc_const_bitmap_t cores, bool physical)
{
    struct parts units = numbered_units(reader->topology, within, reader->policy);
    for (uint32_t i = 0; i < units.count && (physical || has_all(reader, "core", cores, &units));
         i++) {
        if (physical ? hwloc_bitmap_intersects(cores, units.sets[i]) : hwloc_bitmap_isset(cores, i))
            hwloc_bitmap_or(reader->cpus, reader->cpus, units.sets[i]);
    }
    parts_free(&units);
}

static bool add_slot(void *context, hwloc_const_bitmap_t packages, hwloc_const_bitmap_t cores)
{
    struct slot_reader *reader = context;
    hwloc_const_cpuset_t all = hwloc_topology_get_topology_cpuset(reader->topology);
    if (!packages) {
        if (reader->policy->physical && !hwloc_bitmap_isfull(cores))
            reader->error = check_allowed(reader->topology, cores);
        add_cores(reader, all, cores, reader->policy->physical);
        return !reader->error;
    }
    struct parts parts = parts_of(reader->topology, all, LEVEL_PACKAGE);
    for (uint32_t i = 0; i < parts.count && has_all(reader, "package", packages, &parts); i++) {
        if (hwloc_bitmap_isset(packages, i))
            add_cores(reader, parts.sets[i], cores, false);
    }
    parts_free(&parts);
    return !reader->error;
}

char *binding_assign_slots(hwloc_topology_t topology, const struct binding_policy *policy,
                           const char *slots, hwloc_cpuset_t cpus)
{
    struct slot_reader reader = {topology, policy, cpus, NULL};
    cpu_list_each_slot(slots, add_slot, &reader);
    return reader.error;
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
