/* The values of --map-by, --bind-to and --mca. */
#include "base/alloc.h"
#include "run/plan/environment.h"
#include "run/plan/option_table.h"

#include <string.h>

static enum level level_named(const char *name)
{
    static const struct {
        const char *name;
        enum level level;
    } levels[] = {
        {"none", LEVEL_NONE}, {"hwthread", LEVEL_THREAD}, {"core", LEVEL_CORE},
        {"numa", LEVEL_NUMA}, {"socket", LEVEL_PACKAGE},  {"package", LEVEL_PACKAGE},
    };
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        if (strcasecmp(name, levels[i].name) == 0)
            return levels[i].level;
    }
    return LEVEL_DEFAULT;
}

static bool apply_modifier(struct map_policy *map, const char *word)
{
    if (strncasecmp(word, "PE=", 3) == 0)
        return text_to_number(word + 3, 1, SLOTS_MAX, &map->binding.width);
    if (strcasecmp(word, "OVERSUBSCRIBE") == 0)
        map->oversubscription = OVERSUBSCRIBE_ALLOW;
    else if (strcasecmp(word, "NOOVERSUBSCRIBE") == 0)
        map->oversubscription = OVERSUBSCRIBE_REFUSE;
    else if (strcasecmp(word, "NOLOCAL") == 0)
        map->no_local = true;
    else if (strcasecmp(word, "HWTCPUS") == 0)
        map->binding.threads_are_cores = true;
    else
        return false;
    return true;
}

/* Returns how many of the words name the policy. The rest are modifiers. */
static size_t apply_policy(struct map_policy *map, const struct words *words)
{
    const char *name = words->items[0];
    if (strcasecmp(name, "ppr") == 0 && words->count >= 3) {
        map->quota_level = level_named(words->items[2]);
        bool known = map->quota_level > LEVEL_NONE || strcasecmp(words->items[2], "node") == 0;
        return known && text_to_number(words->items[1], 1, SLOTS_MAX, &map->quota) ? 3 : 0;
    }
    bool by_node = strcasecmp(name, "node") == 0;
    if (!by_node && strcasecmp(name, "slot") != 0 && level_named(name) <= LEVEL_NONE)
        return 0;
    map->order = by_node ? MAP_BY_NODE : MAP_BY_SLOT;
    map->binding.map = level_named(name);
    return 1;
}

char *apply_map_by(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    struct words words = {0};
    words_split(&words, value, ":,");
    bool valid = words.count > 0;
    for (size_t i = valid ? apply_policy(&parser->options->map, &words) : 0; i < words.count; i++)
        valid = valid && apply_modifier(&parser->options->map, words.items[i]);
    words_free(&words);
    if (valid)
        return NULL;
    return xasprintf("\"%s\" is not slot, node, hwthread, core, numa, socket, package or "
                     "ppr:N:node, with any of :PE=N, :OVERSUBSCRIBE and :NOOVERSUBSCRIBE",
                     value);
}

char *apply_bind_to(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    char *name = xstrndup(value, strcspn(value, ":"));
    enum level level = level_named(name);
    const char *modifier = value + strlen(name);
    free(name);
    parser->options->map.binding.bind = level;
    /* Both modifiers describe what Skiff does anyway. */
    if (level != LEVEL_DEFAULT && (!*modifier || strcasecmp(modifier, ":overload-allowed") == 0 ||
                                   strcasecmp(modifier, ":if-supported") == 0))
        return NULL;
    return xasprintf("\"%s\" is not none, hwthread, core, numa, socket or package", value);
}

/* Leaves out the transports that only Open MPI has. */
static char *apply_btl(struct parser *parser, const char *value)
{
    struct words foreign = {0};
    struct words names = {0};
    words_split(&foreign, "uct ofi usnic smcuda ugni portals4", " ");
    words_split(&names, value + (*value == '^'), ",");
    struct buffer kept = {0};
    buffer_printf(&kept, "%sself", *value == '^' ? "^" : "");
    for (size_t i = 0; i < names.count; i++) {
        if (!words_contain(&foreign, names.items[i]) && strcmp(names.items[i], "self") != 0)
            buffer_printf(&kept, ",%s", names.items[i]);
    }
    char *error = parser_apply(parser, "btl", buffer_text(&kept));
    buffer_free(&kept);
    words_free(&names);
    words_free(&foreign);
    return error;
}

/* "ssh : rsh" is a list of choices. */
static char *apply_agent(struct parser *parser, const char *value)
{
    const char *end = strstr(value, " : ");
    char *first = xstrndup(value, end ? (size_t)(end - value) : strlen(value));
    char *error = parser_apply(parser, "agent", first);
    free(first);
    return error;
}

static char *parse_port(const char *value, uint32_t *number)
{
    if (text_to_number(value, 1, UINT16_MAX, number))
        return NULL;
    return xasprintf("\"%s\" is not a number from 1 to %d", value, UINT16_MAX);
}

static bool is_false(const char *value)
{
    return !*value || !strcmp(value, "0") || !strcasecmp(value, "false") ||
           !strcasecmp(value, "no");
}

/* Returns the option that a key stands for, or NULL. */
static const char *option_for_key(const char *key)
{
    static const char *const pairs[][2] = {
        {"plm_rsh_args", "agent-args"},
        {"plm_rsh_no_tree_spawn", "no-tree"},
        {"plm_rsh_num_concurrent", "fanout"},
        {"pls_rsh_num_concurrent", "fanout"},
        {"btl_tcp_if_include", "tcp-include"},
        {"btl_tcp_if_exclude", "tcp-exclude"},
        {"btl_openib_if_include", "verbs-device"},
        {"btl_openib_ib_service_level", "verbs-level"},
        {"btl_openib_pkey", "verbs-pkey"},
        {"orte_default_hostfile", "default-hostfile"},
        {"rmaps_base_oversubscribe", "oversubscribe"},
        {"rmaps_base_no_oversubscribe", "nooversubscribe"},
        {"rmaps_base_mapping_policy", "map-by"},
        {"hwloc_base_binding_policy", "bind-to"},
        {"hwloc_base_report_bindings", "report-bindings"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (strcmp(key, pairs[i][0]) == 0)
            return pairs[i][1];
    }
    return NULL;
}

char *apply_mca_key(struct parser *parser, const char *key, const char *value)
{
    struct options *options = parser->options;
    const char *name = option_for_key(key);
    if (name && !option_find(name)->value)
        return is_false(value) ? NULL : parser_apply(parser, name, NULL);
    if (name)
        return parser_apply(parser, name, value);
    if (strcmp(key, "btl") == 0)
        return apply_btl(parser, value);
    if (!strcmp(key, "plm_rsh_agent") || !strcmp(key, "pls_rsh_agent") ||
        !strcmp(key, "orte_rsh_agent"))
        return apply_agent(parser, value);
    if (strcmp(key, "btl_tcp_port_min_v4") == 0)
        return parse_port(value, &options->port_first);
    if (strcmp(key, "btl_tcp_port_range_v4") == 0)
        return parse_port(value, &options->port_count);

    bool true_anyway =
        !strcmp(key, "orte_keep_fqdn_hostnames") || (!strcmp(key, "pml") && !strcmp(value, "ob1"));
    if (!true_anyway && strcmp(value, OPEN_MPI_TRAP) != 0 &&
        !words_contain(&options->ignored_keys, key))
        words_add(&options->ignored_keys, key);
    return NULL;
}
