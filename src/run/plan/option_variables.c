/* The options that give variables to the ranks, or keep them back. A row's detail is its scope. */
#include "base/alloc.h"
#include "run/plan/environment.h"
#include "run/plan/option_table.h"

#include <string.h>

static bool is_of_job(const struct parser *parser, const struct option *option)
{
    bool first = parser->program == parser->options->programs;
    return option->detail == SCOPE_JOB || (option->detail == SCOPE_FIRST_IS_JOB && first);
}

static struct words *given(struct parser *parser, const struct option *option)
{
    return is_of_job(parser, option) ? &parser->options->environment
                                     : &parser->program->environment;
}

static struct words *withheld(struct parser *parser, const struct option *option)
{
    return is_of_job(parser, option) ? &parser->options->withheld : &parser->program->withheld;
}

char *variables_export(struct parser *parser, struct words *variables, const char *value)
{
    if (*value == '=' || !*value)
        return xstrdup("the variable has no name");
    if (strchr(value, '=')) {
        words_add(variables, value);
        defaults_read_given(parser, value);
        return NULL;
    }
    for (char *const *entry = parser->environment; *entry; entry++) {
        bool named = environment_matches(*entry, value);
        if (named && (!strchr(value, '*') || !environment_is_of_rank(*entry)))
            words_add(variables, *entry);
    }
    return NULL;
}

char *variables_export_all(struct parser *parser, struct words *variables, const char *list,
                           const char *separator)
{
    struct words keys = {0};
    words_split(&keys, list, separator);
    char *error = NULL;
    for (size_t i = 0; i < keys.count && !error; i++)
        error = variables_export(parser, variables, keys.items[i]);
    words_free(&keys);
    return error;
}

char *apply_export(struct parser *parser, const struct option *option, const char *value)
{
    return variables_export(parser, given(parser, option), value);
}

char *apply_assignment(struct parser *parser, const struct option *option, const char *key)
{
    if (strchr(key, '=') || !*key)
        return apply_export(parser, option, key);
    const char *value = parser_take(parser);
    if (!value)
        return xasprintf("%s needs a value", key);
    char *entry = xasprintf("%s=%s", key, value);
    char *error = apply_export(parser, option, entry);
    free(entry);
    return error;
}

char *apply_export_every(struct parser *parser, const struct option *option, const char *value)
{
    (void)value;
    words_free(withheld(parser, option));
    if (!words_contain(&parser->options->withheld, "*"))
        return NULL;
    return xstrdup("it cannot undo -genvnone or -genvlist (give the other programs -envnone)");
}

char *apply_withhold(struct parser *parser, const struct option *option, const char *keys)
{
    words_split(withheld(parser, option), keys ? keys : "*", ",");
    return NULL;
}

char *apply_export_only(struct parser *parser, const struct option *option, const char *keys)
{
    words_add(withheld(parser, option), "*");
    return variables_export_all(parser, given(parser, option), keys, ",");
}

/* The key is like "PATH[:]". */
static char *extend(struct parser *parser, const struct option *option, const char *key,
                    bool in_front)
{
    const char *more = parser_take(parser);
    size_t size = strcspn(key, "[=");
    if (!more || size == 0 || key[size] != '[' || strlen(key) != size + 3 || key[size + 2] != ']')
        return xstrdup("give it a name with its separator, and a value: \"PATH[:]\" /opt/bin");
    char *name = xstrndup(key, size);
    const char *old = environment_get(parser->program->environment.items, name);
    old = old ? old : environment_get(parser->options->environment.items, name);
    old = old ? old : environment_get(parser->environment, name);
    words_take(given(parser, option), old && *old
                                          ? xasprintf("%s=%s%c%s", name, in_front ? more : old,
                                                      key[size + 1], in_front ? old : more)
                                          : xasprintf("%s=%s", name, more));
    free(name);
    return NULL;
}

char *apply_prepend(struct parser *parser, const struct option *option, const char *key)
{
    return extend(parser, option, key, true);
}

char *apply_append(struct parser *parser, const struct option *option, const char *key)
{
    return extend(parser, option, key, false);
}
