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
char *apply_btl(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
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

char *apply_mca_key(struct parser *parser, const char *key, const char *value)
{
    struct options *options = parser->options;
    const struct option *option = option_find_in(&compat_keys, key);
    if (option)
        return option->apply(parser, option, value);

    bool true_anyway = !strcmp(key, "pml") && !strcmp(value, "ob1");
    if (!true_anyway && strcmp(value, OPEN_MPI_TRAP) != 0 &&
        !words_contain(&options->ignored_keys, key))
        words_add(&options->ignored_keys, key);
    return NULL;
}

char *apply_mca(struct parser *parser, const struct option *option, const char *key)
{
    (void)option;
    const char *value = parser_take(parser);
    if (!value)
        return xasprintf("%s needs a value", key);
    return text_locate(key, apply_mca_key(parser, key, value));
}
