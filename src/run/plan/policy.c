#include "run/plan/policy.h"

#include "base/alloc.h"
#include "run/plan/cpu_list.h"
#include "run/plan/text.h"

#include <ctype.h>
#include <string.h>

/* The words that are no level are numbered after those that are. */
enum word {
    WORD_UNKNOWN = LEVEL_DEFAULT,
    WORD_SLOT = LEVEL_COUNT,
    WORD_NODE,
    WORD_MACHINE,
    WORD_PPR,
    WORD_SEQUENCE,
    WORD_RANKFILE,
    WORD_SPAN,
    WORD_FILL,
    WORD_CPU_LIST,
    WORD_USER,
    WORD_IN_TURN,
    WORD_OVERSUBSCRIBE,
    WORD_NO_OVERSUBSCRIBE,
    WORD_NO_LOCAL,
    WORD_THREADS,
    WORD_CORES,
    WORD_INHERIT,
    WORD_NO_INHERIT,
    WORD_ORDERED,
    WORD_OVERLOAD,
    WORD_NO_OVERLOAD,
    WORD_IF_SUPPORTED,
};

struct keyword {
    const char *text;
    int word;
};

/* clang-format off */
static const struct keyword places[] = {
    {"none", LEVEL_NONE}, {"hwthread", LEVEL_THREAD}, {"core", LEVEL_CORE},
    {"l1cache", LEVEL_L1}, {"l1dcache", LEVEL_L1}, {"l1icache", LEVEL_L1}, {"l1ucache", LEVEL_L1},
    {"l2cache", LEVEL_L2}, {"l2dcache", LEVEL_L2}, {"l2icache", LEVEL_L2}, {"l2ucache", LEVEL_L2},
    {"l3cache", LEVEL_L3}, {"l3dcache", LEVEL_L3}, {"l3icache", LEVEL_L3}, {"l3ucache", LEVEL_L3},
    {"numa", LEVEL_NUMA}, {"socket", LEVEL_PACKAGE}, {"package", LEVEL_PACKAGE},
    {"board", WORD_MACHINE}, {"machine", WORD_MACHINE}, {"slot", WORD_SLOT}, {"node", WORD_NODE},
    {"ppr", WORD_PPR}, {"sequential", WORD_SEQUENCE}, {"rankfile", WORD_RANKFILE},
    {"span", WORD_SPAN}, {"fill", WORD_FILL}, {"cpu-list", WORD_CPU_LIST},
    {"cpulist", WORD_CPU_LIST}, {"user", WORD_USER}, {"rr", WORD_IN_TURN}, {NULL, 0},
};

static const struct keyword map_modifiers[] = {
    {"oversubscribe", WORD_OVERSUBSCRIBE}, {"nooversubscribe", WORD_NO_OVERSUBSCRIBE},
    {"nolocal", WORD_NO_LOCAL}, {"hwtcpus", WORD_THREADS}, {"corecpus", WORD_CORES},
    {"inherit", WORD_INHERIT}, {"noinherit", WORD_NO_INHERIT}, {"span", WORD_SPAN},
    {"ordered", WORD_ORDERED}, {NULL, 0},
};

static const struct keyword bind_modifiers[] = {
    {"overload-allowed", WORD_OVERLOAD}, {"oversubscribe-allowed", WORD_OVERLOAD},
    {"no-overload", WORD_NO_OVERLOAD}, {"if-supported", WORD_IF_SUPPORTED},
    {"ordered", WORD_ORDERED}, {NULL, 0},
};
/* clang-format on */

static int look_up(const struct keyword *keywords, const char *text)
{
    int found = WORD_UNKNOWN;
    for (; text && keywords->text; keywords++) {
        if (strncasecmp(keywords->text, text, strlen(text)) != 0)
            continue;
        if (found != WORD_UNKNOWN && found != keywords->word)
            return WORD_UNKNOWN;
        found = keywords->word;
    }
    return found;
}

static bool is_part(int word)
{
    return word > LEVEL_NONE && word < LEVEL_COUNT;
}

/* Returns what follows the key, or NULL. */
static const char *value_of(const char *text, const char *key)
{
    return strncasecmp(text, key, strlen(key)) == 0 ? text + strlen(key) : NULL;
}

static bool copy_text(char text[POLICY_TEXT_SIZE], const char *value)
{
    bool fits = *value && strlen(value) < POLICY_TEXT_SIZE;
    if (fits)
        memcpy(text, value, strlen(value) + 1);
    return fits;
}

/* Colons part the fields, and so do commas, except in a list or a file's name. */
static void split_fields(struct words *fields, const char *value)
{
    struct words pieces = {0};
    words_split(&pieces, value, ":");
    for (size_t i = 0; i < pieces.count; i++) {
        bool whole = value_of(pieces.items[i], "pe-list=") || value_of(pieces.items[i], "file=");
        words_split(fields, pieces.items[i], whole ? "" : ",");
    }
    words_free(&pieces);
}

char *policy_set_cpus(struct map_policy *map, const char *list)
{
    if (cpu_list_to_set(list, NULL) && copy_text(map->binding.cpus, list))
        return NULL;
    return xasprintf("\"%s\" is not a list of cores like 0,2-4, of under %d bytes", list,
                     POLICY_TEXT_SIZE);
}

char *policy_set_file(struct map_policy *map, const char *path)
{
    return copy_text(map->file, path) ? NULL : xstrdup("the file's name is empty or too long");
}

void policy_set_quota(struct map_policy *map, enum level level, uint32_t quota)
{
    if (map->binding.block || level > LEVEL_CORE)
        map->binding.map = level > LEVEL_CORE ? level : LEVEL_DEFAULT;
    map->binding.block = level > LEVEL_CORE ? quota : 0;
    map->quota_level = level;
    map->quota = quota;
}

void policy_forget_map(struct map_policy *map)
{
    policy_set_quota(map, LEVEL_DEFAULT, 0);
    map->order = MAP_DEFAULT;
    map->binding.map = LEVEL_DEFAULT;
    map->binding.map_group = 0;
    map->binding.width = 0;
    *map->file = '\0';
}

static bool apply_map_modifier(struct map_policy *map, const char *text)
{
    const char *value = NULL;
    if ((value = value_of(text, "pe=")))
        return text_to_number(value, 1, SLOTS_MAX, &map->binding.width);
    if ((value = value_of(text, "pe-list=")))
        return cpu_list_to_set(value, NULL) && copy_text(map->binding.cpus, value);
    if ((value = value_of(text, "file=")))
        return copy_text(map->file, value);

    int word = look_up(map_modifiers, text);
    if (word == WORD_OVERSUBSCRIBE || word == WORD_NO_OVERSUBSCRIBE)
        map->oversubscription =
            word == WORD_OVERSUBSCRIBE ? OVERSUBSCRIBE_ALLOW : OVERSUBSCRIBE_REFUSE;
    else if (word == WORD_THREADS || word == WORD_CORES)
        map->binding.threads_are_cores = word == WORD_THREADS;
    else if (word == WORD_INHERIT || word == WORD_NO_INHERIT)
        map->no_inherit = word == WORD_NO_INHERIT;
    else if (word == WORD_NO_LOCAL)
        map->no_local = true;
    else if (word == WORD_ORDERED)
        map->binding.ordered = true;
    else if (word == WORD_SPAN && map->order <= MAP_BY_SLOT)
        map->order = MAP_SPAN;
    return word != WORD_UNKNOWN;
}

static bool apply_pattern(struct map_policy *map, const char *count, const char *part)
{
    uint32_t quota = 0;
    int word = look_up(places, part);
    if (!text_to_number(count, 1, SLOTS_MAX, &quota) ||
        !(is_part(word) || word == WORD_NODE || word == WORD_MACHINE))
        return false;
    policy_set_quota(map, is_part(word) ? (enum level)word : LEVEL_DEFAULT, quota);
    return true;
}

/* Returns how many of the fields name the policy. The rest are modifiers. */
static size_t apply_map(struct map_policy *map, const struct words *fields)
{
    int word = look_up(places, fields->items[0]);
    if (word == WORD_PPR && fields->count >= 3)
        return apply_pattern(map, fields->items[1], fields->items[2]) ? 3 : 0;
    if (word == WORD_SEQUENCE || word == WORD_RANKFILE) {
        map->order = word == WORD_SEQUENCE ? MAP_SEQUENCE : MAP_RANKFILE;
        return 1;
    }
    if (!is_part(word) && word != WORD_SLOT && word != WORD_NODE && word != WORD_MACHINE)
        return 0;

    uint32_t group = 0;
    bool grouped = is_part(word) && fields->count > 1 &&
                   text_to_number(fields->items[1], 1, SLOTS_MAX, &group);
    map->order = word == WORD_NODE ? MAP_BY_NODE : MAP_BY_SLOT;
    if (!map->binding.block) {
        map->binding.map = is_part(word) ? (enum level)word : LEVEL_DEFAULT;
        map->binding.map_group = group;
    }
    return grouped ? 2 : 1;
}

char *policy_parse_map(struct map_policy *map, const char *value)
{
    struct words fields = {0};
    split_fields(&fields, value);
    bool valid = fields.count > 0;
    if (valid && *value != ':' && value_of(value, "pe-list="))
        map->order = MAP_BY_SLOT;
    for (size_t i = valid && *value != ':' ? apply_map(map, &fields) : 0; i < fields.count; i++)
        valid = valid && apply_map_modifier(map, fields.items[i]);
    words_free(&fields);
    if (valid)
        return NULL;
    return xasprintf("\"%s\" is not slot, node, hwthread, core, l1cache to l3cache, numa, package, "
                     "ppr:N:PART, seq, rankfile or pe-list=LIST, with modifiers such as :PE=N "
                     "(mpirun(1) lists them)",
                     value);
}

char *policy_parse_rank(struct map_policy *map, const char *value)
{
    struct words fields = {0};
    split_fields(&fields, value);
    int word = fields.count ? look_up(places, fields.items[0]) : WORD_UNKNOWN;
    int modifier = fields.count > 1 ? look_up(places, fields.items[1]) : WORD_UNKNOWN;
    bool valid = fields.count == 1 || (fields.count == 2 && is_part(word) &&
                                       (modifier == WORD_SPAN || modifier == WORD_FILL));
    words_free(&fields);
    if (!valid || !(is_part(word) || word == WORD_SLOT || word == WORD_NODE ||
                    word == WORD_MACHINE || word == WORD_SPAN || word == WORD_FILL))
        return xasprintf("\"%s\" is not slot, node, fill, span, or a part such as core or "
                         "package, perhaps with :span or :fill",
                         value);

    bool spans = word == WORD_SPAN || modifier == WORD_SPAN;
    bool fills = word == WORD_FILL || modifier == WORD_FILL;
    map->ranking = spans ? RANKING_SPAN : word == WORD_NODE ? RANKING_BY_NODE : RANKING_BY_SLOT;
    map->binding.rank = fills           ? LEVEL_THREAD
                        : is_part(word) ? (enum level)word
                        : spans         ? LEVEL_NONE
                                        : LEVEL_DEFAULT;
    return NULL;
}

static bool apply_bind_modifier(struct binding_policy *binding, const char *text)
{
    if (isdigit((unsigned char)*text))
        return binding->bind > LEVEL_NONE && text_to_number(text, 1, SLOTS_MAX, &binding->group);
    int word = look_up(bind_modifiers, text);
    if (word == WORD_OVERLOAD || word == WORD_NO_OVERLOAD)
        binding->overload = word == WORD_OVERLOAD;
    binding->optional = binding->optional || word == WORD_IF_SUPPORTED;
    binding->ordered = binding->ordered || word == WORD_ORDERED;
    return word != WORD_UNKNOWN;
}

char *policy_parse_bind(struct binding_policy *binding, const char *value)
{
    struct words fields = {0};
    split_fields(&fields, value);
    int word = fields.count && *value != ':' ? look_up(places, fields.items[0]) : WORD_UNKNOWN;
    bool valid = fields.count && (*value == ':' || word == LEVEL_NONE || is_part(word) ||
                                  word == WORD_MACHINE || word == WORD_CPU_LIST);
    if (*value != ':') {
        binding->bind = word == WORD_MACHINE ? LEVEL_NONE
                        : word < LEVEL_COUNT ? (enum level)word
                                             : LEVEL_DEFAULT;
        binding->group = 0;
        binding->overload = binding->optional = false;
        binding->in_turn = word == WORD_IN_TURN;
        *binding->user = '\0';
    }
    for (size_t i = *value != ':'; valid && i < fields.count; i++)
        valid = apply_bind_modifier(binding, fields.items[i]);

    uint32_t count = 0;
    const char *list = strchr(value, ':');
    if (word == WORD_USER || word == WORD_IN_TURN)
        valid = word == WORD_IN_TURN ? !list
                                     : list && cpu_list_pick(list + 1, 0, &count, NULL) &&
                                           copy_text(binding->user, list + 1);
    words_free(&fields);
    if (valid)
        return NULL;
    return xasprintf("\"%s\" is not none, hwthread, core, l1cache to l3cache, numa, package, "
                     "cpu-list, rr or user:LIST, with modifiers such as :overload-allowed "
                     "(mpirun(1) lists them)",
                     value);
}

struct map_policy policy_for_children(const struct map_policy *map)
{
    struct map_policy child = {.oversubscription = map->oversubscription};
    if (map->no_inherit)
        return child;
    child = *map;
    /* These describe the first job's ranks. Children go where slots and cores are free. */
    child.quota = 0;
    child.order = map->order >= MAP_SEQUENCE ? MAP_DEFAULT : map->order;
    child.in_rounds = child.binding.ordered = child.binding.in_turn = false;
    *child.file = *child.binding.user = '\0';
    return child;
}

bool policy_speaks_of_cpus(const struct map_policy *map)
{
    const struct binding_policy *binding = &map->binding;
    return binding->bind != LEVEL_DEFAULT || binding->map != LEVEL_DEFAULT || binding->width ||
           *binding->cpus || *binding->user || binding->in_turn || map->order == MAP_RANKFILE;
}

bool policy_places_alike(const struct map_policy *one, const struct map_policy *other)
{
    const struct binding_policy *first = &one->binding;
    const struct binding_policy *second = &other->binding;
    return one->order == other->order && one->ranking == other->ranking &&
           one->quota == other->quota && one->quota_level == other->quota_level &&
           first->map == second->map && first->bind == second->bind &&
           first->width == second->width && first->group == second->group &&
           strcmp(first->cpus, second->cpus) == 0 && strcmp(first->user, second->user) == 0;
}

char *policy_check(const struct map_policy *map)
{
    if (map->binding.ordered && !*map->binding.cpus)
        return xstrdup(":ordered needs a list of cores (give it with --cpu-list)");
    if (map->order == MAP_RANKFILE && !*map->file)
        return xstrdup("mapping by rankfile needs one (give it with --rankfile)");
    if (map->order < MAP_SEQUENCE && *map->file)
        return xstrdup("a file of ranks cannot be combined with another mapping (drop --map-by, "
                       "or make it seq or rankfile)");
    return NULL;
}
