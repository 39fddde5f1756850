/* Finding a row of the table, and the kinds of row that need no function of their own. */
#include "base/alloc.h"
#include "run/plan/option_table.h"

#include <string.h>

size_t option_next_name(const char **names, const char **name)
{
    if (!*names)
        return 0;
    *name = *names + strspn(*names, " ");
    size_t size = strcspn(*name, " ");
    *names = *name + size;
    return size;
}

static bool has_name(const struct option *option, const char *wanted)
{
    const char *names = option->names;
    const char *name = NULL;
    for (size_t size = 0; (size = option_next_name(&names, &name));) {
        for (; *name == '-'; size--)
            name++;
        bool open = name[size - 1] == '*';
        if (strncmp(name, wanted, size - open) == 0 && (open || !wanted[size]))
            return true;
    }
    return false;
}

const struct option *option_find_in(const struct option_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++) {
        if (has_name(&list->rows[i], name))
            return &list->rows[i];
    }
    return NULL;
}

const struct option *option_find(const char *name)
{
    const struct option *own = option_find_in(&own_options, name);
    return own ? own : option_find_in(&compat_options, name);
}

bool option_is_hydras(const struct option *option)
{
    size_t heading = 0;
    for (size_t i = 0; i < compat_options.count; i++) {
        const struct option *row = &compat_options.rows[i];
        if (row == option)
            return heading == HYDRA_ORDER;
        heading = row->names ? heading : row->detail;
    }
    return false;
}

char *parser_translate(struct parser *parser, const char *meaning, const char *value)
{
    struct words words = {0};
    const char *word = NULL;
    for (size_t size = 0; (size = option_next_name(&meaning, &word));) {
        size_t before = min_size(strcspn(word, "$"), size);
        size_t after = before < size ? size - before - 1 : 0;
        words_take(&words, xasprintf("%.*s%s%.*s", (int)before, word, before < size ? value : "",
                                     (int)after, word + size - after));
    }
    char *const *rest = parser->next;
    parser->next = words.items;
    char *error = NULL;
    while (!error && words.count && (word = parser_take(parser))) {
        const struct option *option = option_find(word + strspn(word, "-"));
        error = option->apply(parser, option, option->value ? parser_take(parser) : NULL);
    }
    parser->next = rest;
    words_free(&words);
    return error;
}

char *option_translate(struct parser *parser, const struct option *option, const char *value)
{
    return parser_translate(parser, option->help, value);
}

char *option_translate_if(struct parser *parser, const struct option *option, const char *value)
{
    return text_is_true(value) == (bool)option->detail
               ? parser_translate(parser, option->help, NULL)
               : NULL;
}

char *option_ignore(struct parser *parser, const struct option *option, const char *value)
{
    if (option->value && strchr(option->value, ' ') && !parser_take(parser))
        return xasprintf("%s needs a value", value);
    return NULL;
}

char *option_refuse(struct parser *parser, const struct option *option, const char *value)
{
    (void)parser;
    (void)value;
    return xasprintf("not supported (%s)", option->help);
}

char *option_refuse_others(struct parser *parser, const struct option *option, const char *value)
{
    (void)parser;
    if (text_is_one_of(value, option->value))
        return NULL;
    return xasprintf("\"%s\" is not supported (%s)", value, option->help);
}
