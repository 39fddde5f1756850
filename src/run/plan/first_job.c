/* The plan of the job that the command line describes. */
#include "base/alloc.h"
#include "run/plan/allocation.h"
#include "run/plan/environment.h"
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
        host.slots = (uint32_t)max_size(host.slots, 1);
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

static char *offer_file(struct pool *pool, const char *path, const struct host_list *list,
                        struct claims *claims)
{
    struct supply supply = {.path = path};
    bool first = pool->offer_count == 0;
    char *error = hosts_read_file(&supply.hosts, path);
    if (!error)
        error = list->count ? offer_filtered(pool, &supply, list, claims)
                            : offer_all(pool, &supply.hosts, first, claims);
    hosts_free(&supply.hosts);
    return error;
}

static char *offer_default(struct pool *pool, const struct options *options,
                           const struct supply *allocation)
{
    struct claims unused = {0};
    uint32_t node = 0;
    char *error = NULL;
    if (allocation->hosts.count)
        error = offer_all(pool, &allocation->hosts, true, &unused);
    else if (options->default_hostfile)
        error = offer_file(pool, options->default_hostfile, &(struct host_list){0}, &unused);
    else
        error = pool_offer(pool, pool->nodes[LOCAL_NODE].host, false, &node);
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
    char *error = NULL;
    /* An allocation that cannot be read matters only if no hosts are given. */
    char *allocation_error = allocation_read(&allocation.hosts, &allocation.slurm);
    choose_starters(pool, options->starter, &allocation);
    for (uint32_t i = 0; i < options->program_count && !error; i++) {
        const struct program_options *program = &options->programs[i];
        const char *path = program->hostfile ? program->hostfile : options->programs[0].hostfile;
        struct claims *claims = &plan->programs[i].claims;
        error = path ? offer_file(pool, path, &program->hosts, claims)
                     : offer_list(pool, &program->hosts, claims);
    }
    if (!error && pool->offer_count == 0)
        error = allocation_error ? xstrdup(allocation_error)
                                 : offer_default(pool, options, &allocation);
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
    plan->order.parent_port = xstrdup("");
    plan->order.input_rank = options->input_rank;

    char *here = get_current_dir_name();
    char *error = environment_check_settings(plan->order.environment.items);
    for (uint32_t i = 0; i < options->program_count; i++) {
        describe_program(&plan->order.programs[i], &options->programs[i], options->programs,
                         here ? here : "");
        plan->programs[i].count = options->programs[i].count;
        if (!error)
            error = environment_check_settings(options->programs[i].environment.items);
    }
    free(here);
    if (!error)
        error = offer_hosts(plan, pool, options);
    if (options->action == ACTION_PINGPONG || options->action == ACTION_CHECK)
        describe_built_in(plan, pool, options);
    return error;
}
