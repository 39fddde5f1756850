/* What the table tells the user: --help, what a shell completes, and the option that a misspelt one
 * may be. */
#include "base/alloc.h"
#include "run/plan/option_table.h"

#include <string.h>

enum {
    HELP_COLUMN = 30,
    HELP_WIDTH = 100,
    OPTION_SIZE_MAX = 64,
    /* A name is near if one letter in three is wrong at most, or if it is cut short. */
    LETTERS_PER_SLIP = 3,
    SLIPS_MAX = 2,
    ABBREVIATION_MIN = 4,
};

struct suggestion {
    char typed[OPTION_SIZE_MAX];
    char nearest[OPTION_SIZE_MAX];
    size_t slips;
};

static void consider(struct suggestion *best, const struct option_list *list)
{
    size_t typed_size = strlen(best->typed);
    for (size_t i = 0; i < list->count; i++) {
        const char *names = list->rows[i].apply == option_refuse ? NULL : list->rows[i].names;
        const char *name = NULL;
        for (size_t size = 0; (size = option_next_name(&names, &name));) {
            char own[OPTION_SIZE_MAX];
            snprintf(own, sizeof own, "%.*s", (int)size, name);
            const char *bare = own + strspn(own, "-");
            bool cut = typed_size >= ABBREVIATION_MIN && !strncmp(bare, best->typed, typed_size);
            size_t slips = cut ? 1 : text_distance(best->typed, bare);
            if (slips < best->slips)
                memcpy(best->nearest, own, sizeof own);
            best->slips = min_size(best->slips, slips);
        }
    }
}

char *option_suggest(const char *word)
{
    struct suggestion best = {0};
    snprintf(best.typed, sizeof best.typed, "%s", word + strspn(word, "-"));
    best.slips = min_size(strlen(best.typed) / LETTERS_PER_SLIP, SLIPS_MAX) + 1;
    consider(&best, &own_options);
    consider(&best, &compat_options);
    if (*best.nearest)
        return xasprintf("unknown option %s (did you mean %s?)", word, best.nearest);
    return xasprintf("unknown option %s (--help lists the options)", word);
}

static void print_meaning(FILE *out, const struct option *option)
{
    if (option->apply == option_translate || option->apply == option_translate_if)
        fputs("means ", out);
    else if (option->apply == option_ignore)
        fputs("no effect: ", out);
    else if (option->apply == option_refuse)
        fputs("not supported: ", out);
    else if (option->apply == option_refuse_others)
        fputs("no effect; for others, ", out);
    for (const char *text = option->help; *text; text++) {
        if (*text == '$' && option->apply == option_translate)
            fputs(option->value, out);
        else
            fputc(*text, out);
    }
    fputc('\n', out);
}

static void print_row(FILE *out, const struct option *option)
{
    const char *names = option->names;
    const char *name = NULL;
    size_t tail = option->value ? strlen(option->value) + 1 : 0;
    size_t width = 1;
    fputc(' ', out);
    for (size_t size = 0; (size = option_next_name(&names, &name)); width += size + 1) {
        if (width + size + 1 + tail > HELP_WIDTH) {
            fputs("\n ", out);
            width = 1;
        }
        fprintf(out, " %.*s", (int)size, name);
    }
    if (option->value)
        fprintf(out, " %s", option->value);
    width += tail;
    if (width > HELP_COLUMN - 2) {
        fputc('\n', out);
        width = 0;
    }
    fprintf(out, "%*s", (int)(HELP_COLUMN - width), "");
    print_meaning(out, option);
}

static void print_list(FILE *out, const struct option_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->rows[i].names)
            print_row(out, &list->rows[i]);
        else
            fprintf(out, "\n%s:\n", list->rows[i].help);
    }
}

void options_print_help(FILE *out, const char *topic)
{
    fputs("usage: mpirun [OPTION]... PROGRAM [ARGUMENT]... [: [OPTION]... PROGRAM ...]\n"
          "Options take one dash or two, and their value after a space or \"=\".\n",
          out);
    print_list(out, &own_options);
    if (!topic)
        return;
    print_list(out, &compat_options);
    print_list(out, &compat_keys);
    print_list(out, &compat_variables);
}

/* The usual words for a value that the rows call so. */
static const char *choices_for(const char *value)
{
    static const char *const choices[][2] = {
        {"ABI", "auto standard mpich openmpi native"},
        {"KIND", "ssh rsh slurm sge lsf fork"},
        {"ORDER", "slot node core package"},
        {"PART", "none hwthread core l3cache numa package socket"},
        {"POLICY", "slot node core l3cache numa package socket seq"},
        {"TRANSPORTS", "shm verbs tcp"},
    };
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (strcmp(value, choices[i][0]) == 0)
            return choices[i][1];
    }
    return "";
}

void options_list(struct buffer *lines)
{
    for (size_t i = 0; i < own_options.count; i++) {
        const struct option *option = &own_options.rows[i];
        const char *value = option->value ? option->value : "";
        const char *names = option->names;
        const char *name = NULL;
        for (size_t size = 0; (size = option_next_name(&names, &name));)
            buffer_printf(lines, "%.*s|%s|%s|%s\n", (int)size, name, value, choices_for(value),
                          option->help);
    }
}
