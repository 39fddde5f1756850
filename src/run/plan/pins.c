#include "run/plan/pins.h"

#include "base/alloc.h"
#include "run/plan/cpu_list.h"

#include <string.h>

static bool is_taken(const struct host *host, const struct host_list *list,
                     const struct host_list *resolved, const struct pool *pool)
{
    const struct host *known = hosts_find(&pool->hosts, host);
    bool offered = known ? pool->nodes[known->index].offered
                         : host_is_local(host) && pool->nodes[LOCAL_NODE].offered;
    return offered || hosts_find(list, host) || hosts_find(resolved, host);
}

static char *add_with_slots(struct host_list *list, struct host host, uint32_t slots)
{
    host.slots = slots;
    return hosts_add(list, &host);
}

static char *add_empty(struct host_list *resolved, const struct host_list *list, uint32_t wanted,
                       const struct host_list *supply, const struct pool *pool)
{
    uint32_t found = 0;
    char *error = NULL;
    for (uint32_t i = 0; i < supply->count && !error && (!wanted || found < wanted); i++) {
        if (is_taken(supply->items[i], list, resolved, pool))
            continue;
        error = add_with_slots(resolved, *supply->items[i], 0);
        found++;
    }
    if (!error && found < max_size(wanted, 1))
        error = xasprintf("+e asks for more hosts than the %u that are unused", found);
    return error;
}

static char *add_numbered(struct host_list *resolved, const char *name, uint32_t slots,
                          const struct host_list *supply)
{
    uint32_t index = 0;
    if (supply->count && text_to_number(name + 2, 0, supply->count - 1, &index))
        return add_with_slots(resolved, *supply->items[index], slots);
    return xasprintf("there is no %s among %u host%s (they count from +n0)", name, supply->count,
                     supply->count == 1 ? "" : "s");
}

char *pins_resolve(const struct host_list *list, const struct host_list *supply,
                   const struct pool *pool, struct host_list *resolved)
{
    resolved->dialects = list->dialects;
    char *error = NULL;
    for (size_t i = 0; i < list->mention_count && !error; i++) {
        struct mention mention = list->mentions[i];
        const struct host *host = list->items[mention.index];
        if (host->name[0] != '+')
            error = add_with_slots(resolved, *host, mention.slots);
        else if (host->name[1] == 'e')
            error = add_empty(resolved, list, mention.slots, supply, pool);
        else
            error = add_numbered(resolved, host->name, mention.slots, supply);
    }
    return error;
}

/* Batch systems and users disagree on whether a name has its domain. */
static bool is_same_name(const char *one, const char *other)
{
    size_t size = min_size(strlen(one), strlen(other));
    const char *rest = one[size] ? one + size : other + size;
    return strncasecmp(one, other, size) == 0 && (!*rest || *rest == '.');
}

static bool find_offered(const struct pool *pool, const struct host *host, uint32_t *node)
{
    const struct host *known = hosts_find(&pool->hosts, host);
    *node = known ? known->index : LOCAL_NODE;
    if ((known || host_is_local(host)) && pool->nodes[*node].offered)
        return true;
    for (uint32_t i = 0; i < pool->offer_count; i++) {
        *node = pool->offer[i];
        if (is_same_name(pool->nodes[*node].name, host->name))
            return true;
    }
    return false;
}

char *pins_add_sequence(struct pool *pool, const struct host_list *list, struct buffer *pins)
{
    bool brings_hosts = pool->offer_count == 0;
    uint32_t *nodes = xcalloc(list->count, sizeof *nodes);
    char *error = NULL;
    for (uint32_t i = 0; i < list->count && !error; i++) {
        struct host host = *list->items[i];
        host.slots = (uint32_t)max_size(host.slots, 1);
        if (brings_hosts)
            error = pool_offer(pool, &host, true, &nodes[i]);
        else if (!find_offered(pool, &host, &nodes[i]))
            error = xasprintf("%s is not among the job's hosts", host.name);
    }
    for (size_t i = 0; i < list->mention_count; i++)
        put_u32(pins, nodes[list->mentions[i].index]);
    free(nodes);
    return error;
}

/* A rankfile's lines, in the order in which they stand. */
struct rankfile {
    struct host_list hosts; /* a mention for each */
    struct buffer ranks;    /* u32 */
    struct words slots;
};

static char *parse_rank_line(void *context, char *line)
{
    struct rankfile *file = context;
    uint32_t rank = 0;
    const char *slots = NULL;
    char *error = hosts_parse_rank(&file->hosts, line, &rank, &slots);
    if (error)
        return error;
    if (*slots && !cpu_list_each_slot(slots, NULL, NULL)) {
        char *shown = text_visible(slots);
        error = xasprintf("slot=%s is not like 2, 0,2-3, PACKAGE:CORES or 0:*;1:0", shown);
        free(shown);
    }
    put_u32(&file->ranks, rank);
    words_add(&file->slots, slots);
    return error;
}

/* Puts the lines in order of rank. */
static char *sort_ranks(struct rankfile *file, struct words *slots)
{
    size_t count = file->slots.count;
    size_t *lines = xcalloc(count, sizeof *lines); /* from 1 */
    struct reader ranks = reader_of(file->ranks.data, file->ranks.size);
    char *error = count ? NULL : xstrdup("it names no rank");
    for (size_t i = 0; i < count && !error; i++) {
        uint32_t rank = get_u32(&ranks);
        if (rank < count && lines[rank])
            error = xasprintf("rank %u has two lines", rank);
        else if (rank < count)
            lines[rank] = i + 1;
    }
    struct mention *sorted = xcalloc(count, sizeof *sorted);
    for (size_t rank = 0; rank < count && !error; rank++) {
        if (!lines[rank]) {
            error = xasprintf("rank %zu has no line", rank);
            break;
        }
        sorted[rank] = file->hosts.mentions[lines[rank] - 1];
        words_add(slots, file->slots.items[lines[rank] - 1]);
    }
    if (!error)
        memcpy(file->hosts.mentions, sorted, count * sizeof *sorted);
    free(sorted);
    free(lines);
    return error;
}

static char *read_rankfile(const char *path, struct rankfile *file, struct words *slots)
{
    struct buffer text = {0};
    char *error = text_read_file("rankfile", path, &text);
    if (!error)
        error = hosts_each_line(path, &text, parse_rank_line, file);
    buffer_free(&text);
    return error ? error : text_locate(path, sort_ranks(file, slots));
}

static char *resolve_in_pool(struct host_list *list, const struct pool *pool)
{
    if (!list->has_relative)
        return NULL;
    struct host_list supply = {0};
    struct host_list resolved = {0};
    for (uint32_t i = 0; i < max_size(pool->offer_count, 1); i++)
        free(hosts_add(&supply, pool->nodes[pool->offer_count ? pool->offer[i] : LOCAL_NODE].host));
    char *error = pins_resolve(list, &supply, pool, &resolved);
    hosts_free(&supply);
    hosts_free(list);
    *list = resolved;
    return error;
}

char *pins_read_file(struct plan *plan, struct pool *pool)
{
    const char *path = plan->policy.file;
    struct rankfile file = {.hosts.allows_relative = true};
    char *error = plan->policy.order == MAP_RANKFILE
                      ? read_rankfile(path, &file, &plan->order.rank_slots)
                      : hosts_read_file(&file.hosts, path);
    if (!error)
        error = text_locate(path, resolve_in_pool(&file.hosts, pool));
    if (!error)
        error = text_locate(path, pins_add_sequence(pool, &file.hosts, &plan->programs[0].pins));
    hosts_free(&file.hosts);
    buffer_free(&file.ranks);
    words_free(&file.slots);
    return error;
}
