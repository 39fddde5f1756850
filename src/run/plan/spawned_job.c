/* The plan of a job that a rank asks for. The info keys of MPI_Comm_spawn are rows of the option
 * table's kind, and most stand for options. */
#include "base/alloc.h"
#include "run/plan/environment.h"
#include "run/plan/option_table.h"
#include "run/plan/plan.h"
#include "run/plan/policy.h"
#include "run/plan/soft.h"

#include <string.h>

/* The keys that are about one program. */
enum key {
    KEY_HOST,
    KEY_HOSTFILE,
    KEY_ADD_HOST,
    KEY_ADD_HOSTFILE,
    KEY_FOLDER,
    KEY_PATH,
    KEY_VARIABLES,
    KEY_SOFT,
    KEY_NOT_MPI,
    KEY_COUNT,
};

/* One program's info, as it is read. What it says in options is for the whole job. */
struct info_parser {
    struct parser parser;
    const char *values[KEY_COUNT];
};

static char *keep(struct parser *parser, const struct option *option, const char *value)
{
    container_of(parser, struct info_parser, parser)->values[option->detail] = value;
    return NULL;
}

/* It is a variable, which is often an MCA key. */
static char *set_parameter(struct parser *parser, const struct option *option, const char *value)
{
    static const char prefix[] = "OMPI_MCA_";
    (void)option;
    size_t size = strcspn(value, "=");
    if (!size || !value[size])
        return xasprintf("\"%s\" is not KEY=VALUE", value);
    words_add(&parser->options->environment, value);
    char *name = xstrndup(value, size);
    const char *key = name + (strncmp(name, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0);
    char *error = text_locate(key, apply_mca_key(parser, key, value + size + 1));
    free(name);
    return error;
}

/* Open MPI 5 takes PMIx's names too. The standard has unknown keys ignored. */
static const struct option rows[] = {
    {"host hosts PMIX_HOST pmix.host", "LIST", keep, KEY_HOST, NULL},
    {"hostfile PMIX_HOSTFILE pmix.hostfile", "FILE", keep, KEY_HOSTFILE, NULL},
    {"add-host PMIX_ADD_HOST pmix.addhost", "LIST", keep, KEY_ADD_HOST, NULL},
    {"add-hostfile PMIX_ADD_HOSTFILE pmix.addhostfile", "FILE", keep, KEY_ADD_HOSTFILE, NULL},
    {"wdir PMIX_WDIR pmix.wdir", "FOLDER", keep, KEY_FOLDER, NULL},
    {"path", "FOLDERS", keep, KEY_PATH, NULL},
    {"env PMIX_ENVAR", "LINES", keep, KEY_VARIABLES, NULL},
    {"soft", "COUNTS", keep, KEY_SOFT, NULL},
    {"ompi_non_mpi", "1", keep, KEY_NOT_MPI, NULL},
    {"ompi_param", "KEY=VALUE", set_parameter, 0, NULL},
    MEANS("map_by PMIX_MAPBY pmix.mapby", "POLICY", "--map-by $"),
    MEANS("rank_by PMIX_RANKBY pmix.rankby", "ORDER", "--rank-by $"),
    MEANS("bind_to PMIX_BINDTO pmix.bindto", "PART", "--bind-to $"),
    MEANS("npernode", "N", "-N $"),
    IF_TRUE("pernode", "-N 1"),
    MEANS("ppr", "N:PART", "--map-by ppr:$"),
    IF_TRUE("display_map pmix.dispmap", "--display-map"),
    IF_TRUE("ompi_preload_binary PMIX_PRELOAD_BIN pmix.preloadbin", "--preload-binary"),
    MEANS("ompi_preload_files PMIX_PRELOAD_FILES pmix.preloadfiles", "FILES", "--preload-files $"),
    MEANS("mpi_initial_errhandler", "HANDLER", "--initial-errhandler $"),
    ONLY("mapper PMIX_MAPPER pmix.mapper", "round_robin|ppr", "use host and map_by"),
    ONLY("ompi_stdin_target PMIX_STDIN_TGT pmix.stdin", "none", "only the first job reads stdin"),
};

static char *read_info(struct info_parser *info, const struct spawn_program *asked)
{
    static const struct option_list keys = {rows, COUNT_OF(rows)};
    char *error = NULL;
    memset(info->values, 0, sizeof info->values);
    for (uint32_t i = 0; i < asked->info_count && !error; i += 2) {
        const struct option *row = option_find_in(&keys, asked->info[i]);
        if (row)
            error = text_locate(asked->info[i], row->apply(&info->parser, row, asked->info[i + 1]));
    }
    return error;
}

static char *resolve(const char *folder, const char *path)
{
    return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", folder, path);
}

static char *read_hosts(struct host_list *hosts, const char *folder, const char *list_key,
                        const char *list, const char *file)
{
    if (list)
        return text_locate(list_key, hosts_parse_list(hosts, list));
    char *path = file ? resolve(folder, file) : NULL;
    char *error = path ? hosts_read_file(hosts, path) : NULL;
    free(path);
    return error;
}

/* A name with no user or port means the pool's host of that name, however that is reached. */
static const struct host *as_known(const struct pool *pool, const struct host *host)
{
    for (uint32_t i = 0; !*host->user && !host->port && i < pool->offer_count; i++) {
        const struct host *known = pool->nodes[pool->offer[i]].host;
        if (strcmp(known->name, host->name) == 0)
            return known;
    }
    return host;
}

static char *claim_hosts(struct pool *pool, const struct host_list *hosts, struct claims *claims)
{
    for (uint32_t i = 0; i < hosts->count; i++) {
        uint32_t node = 0;
        char *error = pool_offer(pool, as_known(pool, hosts->items[i]), false, &node);
        if (error)
            return error;
        claims_add(claims, node, hosts->items[i]->slots);
    }
    return NULL;
}

/* Added hosts join the pool for good. The children go there unless they are given other hosts. */
static char *choose_hosts(struct pool *pool, const char *const *values, const char *folder,
                          struct claims *claims)
{
    struct host_list added = {0};
    struct host_list chosen = {0};
    char *error =
        read_hosts(&added, folder, "add-host", values[KEY_ADD_HOST], values[KEY_ADD_HOSTFILE]);
    if (!error)
        error = read_hosts(&chosen, folder, "host", values[KEY_HOST], values[KEY_HOSTFILE]);
    if (!error)
        error = claim_hosts(pool, &added, claims);
    if (!error && chosen.count) {
        claims->count = 0;
        error = claim_hosts(pool, &chosen, claims);
    }
    hosts_free(&added);
    hosts_free(&chosen);
    return error;
}

static char *describe_program(struct order_program *program, const struct spawn_program *asked,
                              const char *const *values, const char *here)
{
    const char *folder = values[KEY_FOLDER];
    for (uint32_t i = 0; i < asked->argument_count; i++)
        words_add(&program->arguments, asked->arguments[i]);
    program->folder_required = folder != NULL;
    program->folder = folder ? resolve(here, folder) : xstrdup(here);
    program->search = xstrdup(values[KEY_PATH] ? values[KEY_PATH] : "");

    words_split(&program->environment, values[KEY_VARIABLES] ? values[KEY_VARIABLES] : "", "\n");
    for (size_t i = 0; i < program->environment.count; i++) {
        const char *entry = program->environment.items[i];
        if (!strchr(entry, '=') || *entry == '=')
            return xasprintf("env: \"%s\" is not KEY=VALUE", entry);
    }
    return environment_check_settings(program->environment.items);
}

static char *describe_count(struct plan_program *program, uint32_t count, const char *soft)
{
    program->count = count;
    program->soft = soft ? xstrdup(soft) : NULL;
    if (count == 0 || count > JOB_RANKS_MAX)
        return xasprintf("the number of processes must be from 1 to %d", JOB_RANKS_MAX);
    if (soft && !soft_count(soft, count, count))
        return xasprintf("soft: \"%s\" allows no count from 1 to %u (write it like 1:8:2,16)", soft,
                         count);
    return NULL;
}

static char *describe_job(struct plan *plan, const struct options *given, const char *here)
{
    plan->policy = given->map;
    plan->display_map = plan->display_map || given->display_map;
    plan->order.always_send = plan->order.always_send || given->preload_binary;
    plan->order.report_bindings = plan->order.report_bindings || given->report_bindings;
    words_add_all(&plan->order.environment, &given->environment);
    for (size_t i = 0; i < given->preload_files.count; i++)
        words_take(&plan->preload_files, resolve(here, given->preload_files.items[i]));
    if (given->map.order >= MAP_SEQUENCE)
        return xstrdup("seq and rankfile can map only mpirun's own programs (use host, and "
                       "MPI_Comm_spawn_multiple)");
    char *error = environment_check_settings(given->environment.items);
    return error ? error : policy_check(&plan->policy);
}

char *plan_from_spawn(struct plan *plan, struct pool *pool, const struct options *options,
                      const struct spawn_request *request)
{
    static char *const nothing[] = {NULL};
    plan_init(plan, options, request->program_count);
    struct options given = {
        .map = plan->policy, .programs = xcalloc(1, sizeof *given.programs), .program_count = 1};
    struct info_parser info = {.parser = {.options = &given,
                                          .program = given.programs,
                                          .next = nothing,
                                          .environment = nothing,
                                          .source = SOURCE_COMMAND_LINE,
                                          .map_is_default = true,
                                          .width_is_default = true}};
    const char *const *values = info.values;
    bool strangers = false;
    char *error = request->program_count ? NULL : xstrdup("no program was given");
    for (uint32_t i = 0; i < request->program_count && !error; i++) {
        const struct spawn_program *asked = &request->programs[i];
        error = read_info(&info, asked);
        if (!error)
            error = describe_program(&plan->order.programs[i], asked, values, request->folder);
        if (!error)
            error = describe_count(&plan->programs[i], asked->count, values[KEY_SOFT]);
        if (!error)
            error = choose_hosts(pool, values, request->folder, &plan->programs[i].claims);
        strangers = strangers || (values[KEY_NOT_MPI] && text_is_true(values[KEY_NOT_MPI]));
    }
    mca_conclude(&info.parser);
    if (!error)
        error = describe_job(plan, &given, request->folder);
    plan->order.spawned = true;
    plan->order.parent_port = xstrdup(strangers ? "" : request->port);
    plan->order.report_starts = plan->order.report_starts || strangers;
    free(info.parser.btl);
    options_free(&given);
    return error;
}
