/* The plan of the job that the command line describes. */
#include "base/alloc.h"
#include "run/plan/allocation.h"
#include "run/plan/environment.h"
#include "run/plan/pins.h"
#include "run/plan/plan.h"

#include <string.h>
#include <unistd.h>

/* The hosts from which a program's are taken, and what to call them in a message. */
struct supply {
    struct host_list hosts;
    const char *path;
    bool slurm;
};

static char *offer_all(struct pool *pool, const struct host_list *hosts, bool add_up,
                       struct claims *claims)
{
    for (uint32_t i = 0; i < hosts->count; i++) {
        uint32_t node = 0;
        char *error = pool_offer(pool, hosts->items[i], add_up, &node);
        if (error)
            return error;
        claims_add(claims, node, 0);
    }
    return NULL;
}

/* With no hostfile, a list brings its own slots, and a bare name is one. */
static char *offer_list(struct pool *pool, const struct host_list *list, struct claims *claims)
{
    for (uint32_t i = 0; i < list->count; i++) {
        struct host host = *list->items[i];
        uint32_t node = 0;
        host.slots = (uint32_t)max_size(host.slots, !host.by_cores);
        char *error = pool_offer(pool, &host, true, &node);
        if (error)
            return error;
        pool->nodes[node].slots_implied = !list->items[i]->slots;
        claims_add(claims, node, host.slots);
    }
    return NULL;
}

static const struct host *find_by_name(const struct host_list *list, const struct host *host)
{
    const struct host *found = hosts_find(list, host);
    for (uint32_t i = 0; !found && !*host->user && i < list->count; i++) {
        if (strcmp(list->items[i]->name, host->name) == 0)
            found = list->items[i];
    }
    return found;
}

/* With a hostfile, a list picks from it. */
static char *offer_filtered(struct pool *pool, const struct supply *supply,
                            const struct host_list *list, struct claims *claims)
{
    for (uint32_t i = 0; i < list->count; i++) {
        const struct host *listed = list->items[i];
        const struct host *found = find_by_name(&supply->hosts, listed);
        if (!found)
            return xasprintf("%s is not in the hostfile %s", listed->name, supply->path);
        uint32_t node = 0;
        char *error = pool_offer(pool, found, false, &node);
        if (error)
            return error;
        claims_add(claims, node, listed->slots);
    }
    return NULL;
}

/* The hosts that there are when no program names any, and that relative names count in: the
 * allocation's, the default hostfile's, or this one. They are read when they are first needed. */
struct fallback {
    const struct host_list *allocation;
    const char *allocation_error;
    const char *hostfile;
    struct host_list hosts;
};

static char *read_fallback(struct fallback *fallback, const struct pool *pool,
                           const struct host_list **hosts)
{
    *hosts = fallback->allocation->count ? fallback->allocation : &fallback->hosts;
    if (fallback->allocation_error)
        return xstrdup(fallback->allocation_error);
    if ((*hosts)->count)
        return NULL;
    return fallback->hostfile ? hosts_read_file(&fallback->hosts, fallback->hostfile)
                              : hosts_add(&fallback->hosts, pool->nodes[LOCAL_NODE].host);
}

static char *resolve(const struct host_list *list, const struct host_list *among,
                     struct fallback *fallback, const struct pool *pool, struct host_list *resolved)
{
    char *error = among ? NULL : read_fallback(fallback, pool, &among);
    return error ? error : pins_resolve(list, among, pool, resolved);
}

static char *read_hostfile(struct supply *file, const char *path, struct fallback *fallback,
                           const struct pool *pool)
{
    struct host_list written = {.allows_relative = true};
    char *error = hosts_read_file(&written, path);
    file->path = path;
    if (error || !written.has_relative) {
        file->hosts = written;
        return error;
    }
    error = text_locate(path, resolve(&written, NULL, fallback, pool, &file->hosts));
    hosts_free(&written);
    return error;
}

static bool follows_own_hosts(const struct plan *plan)
{
    return plan->policy.order == MAP_SEQUENCE && !*plan->policy.file;
}

/* The file has no path if there is none. */
static char *offer_program(struct plan *plan, struct pool *pool, struct fallback *fallback,
                           const struct supply *file, const struct program_options *given,
                           struct plan_program *program)
{
    struct host_list resolved = {0};
    const struct host_list *list = given->hosts.has_relative ? &resolved : &given->hosts;
    char *error = NULL;
    if (given->hosts.has_relative)
        error = resolve(&given->hosts, file->path ? &file->hosts : NULL, fallback, pool, &resolved);
    if (!error && !file->path)
        error = offer_list(pool, list, &program->claims);
    else if (!error && list->count)
        error = offer_filtered(pool, file, list, &program->claims);
    else if (!error)
        error = offer_all(pool, &file->hosts, pool->offer_count == 0, &program->claims);
    if (!error && follows_own_hosts(plan) && (list->count || given->hostfile))
        error = pins_add_sequence(pool, list->count ? list : &file->hosts, &program->pins);
    hosts_free(&resolved);
    return error;
}

/* A file whose form only one launcher reads says whose order of ranks is meant. */
static void heed_dialect(struct map_policy *policy, const struct host_list *file)
{
    if (file->dialects & DIALECT_OPEN_MPI)
        policy->in_rounds = policy->in_rounds && policy->quota;
    else if (file->dialects & DIALECT_HYDRA)
        policy->in_rounds = true;
}

static char *offer_programs(struct plan *plan, struct pool *pool, const struct options *options,
                            struct fallback *fallback)
{
    struct supply first = {0};
    char *error = NULL;
    for (uint32_t i = 0; i < options->program_count && !error; i++) {
        const struct program_options *given = &options->programs[i];
        struct supply own = {0};
        struct supply *file = i > 0 && given->hostfile ? &own : &first;
        if (given->hostfile)
            error = read_hostfile(file, given->hostfile, fallback, pool);
        if (!error)
            error = offer_program(plan, pool, fallback, file, given, &plan->programs[i]);
        heed_dialect(&plan->policy, &file->hosts);
        hosts_free(&own.hosts);
    }
    hosts_free(&first.hosts);
    return error;
}

static char *offer_fallback(struct plan *plan, struct pool *pool, struct fallback *fallback)
{
    const struct host_list *hosts = NULL;
    struct claims unused = {0};
    char *error = read_fallback(fallback, pool, &hosts);
    if (!error)
        error = offer_all(pool, hosts, true, &unused);
    if (!error && follows_own_hosts(plan))
        error = pins_add_sequence(pool, hosts, &plan->programs[0].pins);
    heed_dialect(&plan->policy, &fallback->hosts);
    free(unused.items);
    return error;
}

static void choose_starters(struct pool *pool, enum starter starter,
                            const struct supply *allocation)
{
    pool->all_by_srun = starter == STARTER_SRUN;
    for (uint32_t i = 0; i < allocation->hosts.count; i++) {
        if (allocation->slurm && starter == STARTER_DEFAULT)
            free(hosts_add(&pool->for_srun, allocation->hosts.items[i]));
    }
}

static char *offer_hosts(struct plan *plan, struct pool *pool, const struct options *options)
{
    struct supply allocation = {0};
    /* An allocation that cannot be read matters only if no hosts are given. */
    char *allocation_error = allocation_read(&allocation.hosts, &allocation.slurm);
    choose_starters(pool, options->starter, &allocation);
    struct fallback fallback = {.allocation = &allocation.hosts,
                                .allocation_error = allocation_error,
                                .hostfile = options->default_hostfile};
    bool file_brings_hosts = *plan->policy.file && !allocation.hosts.count && !fallback.hostfile;
    char *error = offer_programs(plan, pool, options, &fallback);
    if (!error && pool->offer_count == 0 && !file_brings_hosts)
        error = offer_fallback(plan, pool, &fallback);
    if (!error && *plan->policy.file)
        error = pins_read_file(plan, pool);
    hosts_free(&fallback.hosts);
    free(allocation_error);
    hosts_free(&allocation.hosts);
    return error;
}

static void describe_program(struct order_program *program, const struct program_options *given,
                             const struct program_options *first, const char *here)
{
    const char *folder = given->folder ? given->folder : first->folder;
    const char *search = given->search ? given->search : first->search;
    words_add_all(&program->arguments, &given->arguments);
    words_add_all(&program->environment, &given->environment);
    program->folder_required = folder != NULL;
    program->folder = folder && *folder != '/' ? xasprintf("%s/%s", here, folder)
                                               : xstrdup(folder ? folder : here);
    program->search = xstrdup(search ? search : "");
}

/* If any program is to go without some of mpirun's variables, each gets its own share of them. */
static void share_out_variables(struct order *order, const struct options *options)
{
    bool differ = false;
    for (uint32_t i = 0; i < options->program_count; i++)
        differ = differ || options->programs[i].withheld.count;
    if (!differ)
        return;
    size_t inherited = order->environment.count - options->environment.count;
    for (uint32_t i = 0; i < options->program_count; i++) {
        struct words *own = &order->programs[i].environment;
        words_free(own);
        for (size_t j = 0; j < order->environment.count; j++) {
            const char *entry = order->environment.items[j];
            if (j >= inherited || !environment_matches_any(entry, &options->programs[i].withheld))
                words_add(own, entry);
        }
        words_add_all(own, &options->programs[i].environment);
    }
    words_free(&order->environment);
}

/* --pingpong and --check run mpirun itself as their ranks. */
static void describe_built_in(struct plan *plan, const struct pool *pool,
                              const struct options *options)
{
    struct order_program *program = &plan->order.programs[0];
    bool check = options->action == ACTION_CHECK;
    program->built_in = true;
    words_add(&program->arguments, "mpirun");
    words_add(&program->arguments, check ? "--check-rank" : "--pingpong-rank");
    for (size_t i = 1; i < options->action_arguments.count; i++)
        words_add(&program->arguments, options->action_arguments.items[i]);

    if (check) {
        plan->programs[0].count = 0;
        plan->programs[0].one_per_machine = true;
    } else if (!plan->programs[0].count) {
        plan->programs[0].count = 2;
    }
    if (pool->offer_count > 1 && plan->policy.order == MAP_DEFAULT)
        plan->policy.order = MAP_BY_NODE;
    plan->order.input_rank = NO_RANK;
}

char *plan_from_options(struct plan *plan, struct pool *pool, const struct options *options)
{
    plan_init(plan, options, options->program_count);
    plan->policy = options->map;
    plan->order.parent_port = xstrdup("");
    plan->order.input_rank = options->input_rank;

    char *here = get_current_dir_name();
    char *error = environment_check_settings(plan->order.environment.items);
    for (uint32_t i = 0; i < options->program_count; i++) {
        describe_program(&plan->order.programs[i], &options->programs[i], options->programs,
                         here ? here : "");
        if (options->dry_run && options->action == ACTION_RUN) {
            words_free(&plan->order.programs[i].arguments);
            words_add(&plan->order.programs[i].arguments, "true");
        }
        plan->programs[i].count = options->programs[i].count;
        if (!error)
            error = environment_check_settings(options->programs[i].environment.items);
    }
    free(here);
    share_out_variables(&plan->order, options);
    if (!error)
        error = offer_hosts(plan, pool, options);
    if (options->action == ACTION_PINGPONG || options->action == ACTION_CHECK)
        describe_built_in(plan, pool, options);
    return error;
}
