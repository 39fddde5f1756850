/* The plan of a job that a rank asks for, with the info keys of MPI_Comm_spawn. */
#include "base/alloc.h"
#include "run/plan/environment.h"
#include "run/plan/plan.h"

#include <limits.h>
#include <string.h>

/* "a", "a:b" or "a:b:c", made ascending. */
struct triplet {
    long first;
    long last;
    long step;
};

/* Returns what follows the triplet and its comma, or NULL. */
static const char *parse_triplet(const char *text, struct triplet *triplet)
{
    long numbers[3] = {0, 0, 1};
    size_t count = 0;
    do {
        char *end = NULL;
        text += count > 0;
        numbers[count] = strtol(text, &end, 10);
        if (end == text || numbers[count] < -INT_MAX || numbers[count] > INT_MAX)
            return NULL;
        text = end + strspn(end, " ");
    } while (++count < 3 && *text == ':');

    *triplet = (struct triplet){numbers[0], count > 1 ? numbers[1] : numbers[0], numbers[2]};
    if (triplet->step == 0 || (*text && *text != ','))
        return NULL;
    if (triplet->step < 0) {
        long steps = (triplet->first - triplet->last) / -triplet->step;
        *triplet = (struct triplet){numbers[0] + steps * numbers[2], numbers[0], -numbers[2]};
    }
    return text + (*text == ',');
}

uint32_t plan_soft_count(const char *soft, uint32_t most, uint32_t limit)
{
    long below = 0;
    long above = (long)limit + 1;
    while (*soft) {
        struct triplet range;
        if (!(soft = parse_triplet(soft, &range)))
            return 0;
        long top = range.last < most ? range.last : most;
        long next = range.first;
        if (range.first <= top) {
            long fit = top - (top - range.first) % range.step;
            below = fit > below ? fit : below;
            next = fit + range.step;
        }
        if (next > 0 && next <= range.last && next < above)
            above = next;
    }
    return (uint32_t)(below > 0 ? below : above <= limit ? above : 0);
}

static const char *info_get(const struct spawn_program *program, const char *key)
{
    for (uint32_t i = 0; i < program->info_count; i += 2) {
        if (strcmp(program->info[i], key) == 0)
            return program->info[i + 1];
    }
    return NULL;
}

static char *resolve(const char *folder, const char *path)
{
    return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", folder, path);
}

static char *read_hosts(struct host_list *hosts, const struct spawn_program *program,
                        const char *folder, const char *list_key, const char *file_key)
{
    const char *list = info_get(program, list_key);
    const char *file = info_get(program, file_key);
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
static char *choose_hosts(struct pool *pool, const struct spawn_program *program,
                          const char *folder, struct claims *claims)
{
    struct host_list added = {0};
    struct host_list chosen = {0};
    char *error = read_hosts(&added, program, folder, "add-host", "add-hostfile");
    if (!error)
        error = read_hosts(&chosen, program, folder, "host", "hostfile");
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
                              const char *here)
{
    const char *folder = info_get(asked, "wdir");
    const char *search = info_get(asked, "path");
    const char *variables = info_get(asked, "env");
    for (uint32_t i = 0; i < asked->argument_count; i++)
        words_add(&program->arguments, asked->arguments[i]);
    program->folder_required = folder != NULL;
    program->folder = folder ? resolve(here, folder) : xstrdup(here);
    program->search = xstrdup(search ? search : "");

    words_split(&program->environment, variables ? variables : "", "\n");
    for (size_t i = 0; i < program->environment.count; i++) {
        const char *entry = program->environment.items[i];
        if (!strchr(entry, '=') || *entry == '=')
            return xasprintf("env: \"%s\" is not KEY=VALUE", entry);
    }
    return environment_check_settings(program->environment.items);
}

static char *describe_count(struct plan_program *program, const struct spawn_program *asked)
{
    const char *soft = info_get(asked, "soft");
    program->count = asked->count;
    program->soft = soft ? xstrdup(soft) : NULL;
    if (asked->count == 0 || asked->count > JOB_RANKS_MAX)
        return xasprintf("the number of processes must be from 1 to %d", JOB_RANKS_MAX);
    if (soft && !plan_soft_count(soft, asked->count, asked->count))
        return xasprintf("soft: \"%s\" allows no count from 1 to %u (write it like 1:8:2,16)", soft,
                         asked->count);
    return NULL;
}

char *plan_from_spawn(struct plan *plan, struct pool *pool, const struct options *options,
                      const struct spawn_request *request)
{
    plan_init(plan, options, request->program_count);
    plan->order.parent_port = xstrdup(request->port);

    char *error = request->program_count ? NULL : xstrdup("no program was given");
    for (uint32_t i = 0; i < request->program_count && !error; i++) {
        const struct spawn_program *asked = &request->programs[i];
        error = describe_program(&plan->order.programs[i], asked, request->folder);
        if (!error)
            error = describe_count(&plan->programs[i], asked);
        if (!error)
            error = choose_hosts(pool, asked, request->folder, &plan->programs[i].claims);
    }
    return error;
}
