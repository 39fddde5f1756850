/* Open MPI's parameters, however they are given: as --mca, as variables or in files. */
#include "base/alloc.h"
#include "run/plan/environment.h"
#include "run/plan/option_table.h"

#include <ctype.h>
#include <string.h>

char *apply_mca_key(struct parser *parser, const char *key, const char *value)
{
    struct words *ignored = &parser->options->ignored_keys;
    const struct option *option = option_find_in(&compat_keys, key);
    if (option)
        return parser_apply_setting(parser, option, key, value);
    if (parser->source != SOURCE_FILE && strcmp(value, OPEN_MPI_TRAP) != 0 &&
        !words_contain(ignored, key))
        words_add(ignored, key);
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

char *apply_pml(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    bool excludes = *value == '^';
    bool fabric = strstr(value, "ucx") || strstr(value, "cm") || strstr(value, "yalla");
    if (excludes)
        parser->pml = strstr(value, "ob1") ? PML_FABRIC : strstr(value, "ucx") ? PML_BTL : PML_ANY;
    else
        parser->pml = fabric ? PML_FABRIC : PML_BTL;
    return NULL;
}

/* What does the work of a transport that only Open MPI has, or NULL for any other. */
static const char *stand_in(const char *name)
{
    if (text_is_one_of(name, "smcuda|scif"))
        return "shm";
    return text_is_one_of(name, "uct|ofi|usnic|ugni|portals4|udapl|mx") ? "verbs,tcp" : NULL;
}

/* To exclude a transport that only Open MPI has is to exclude nothing. */
static char *translate_btl(const char *value, const char *dropped)
{
    bool excludes = *value == '^';
    struct words names = {0};
    words_split(&names, value + excludes, ", ");
    struct buffer kept = {0};
    buffer_printf(&kept, "%sself", excludes ? "^" : "");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const char *other = stand_in(name);
        if (strcmp(name, "self") != 0 && strcmp(name, dropped) != 0 && !(other && excludes))
            buffer_printf(&kept, ",%s", other ? other : name);
    }
    words_free(&names);
    return buffer_text(&kept);
}

char *apply_btl(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    char *list = translate_btl(value, "");
    char *error = setting_check(SETTING_BTL, list);
    if (error || parser_is_overruled(parser, SETTING_BTL)) {
        free(list);
        return error;
    }
    free(parser->btl);
    parser->btl = list;
    parser->btl_source = parser->source;
    return NULL;
}

/* Open MPI sends through a BTL only if no library such as UCX takes the messages first. So a list
 * that leaves no BTL asks for that library, and one that a site's file has of old, to silence
 * openib, does not mean that the job should go without InfiniBand. */
void mca_conclude(struct parser *parser)
{
    struct words *environment = &parser->options->environment;
    const char *variable = settings[SETTING_BTL].variable;
    if (!parser->btl || parser->pml == PML_FABRIC || environment_get(environment->items, variable))
        return;
    bool of_old = parser->btl_source <= SOURCE_FOREIGN_VARIABLE && *parser->btl == '^' &&
                  parser->pml == PML_ANY;
    char *list = translate_btl(parser->btl, of_old ? "openib" : "");
    unsigned allowed = 0;
    setting_parse_btl(list, &allowed);
    if (allowed || parser->pml == PML_BTL)
        words_take(environment, xasprintf("%s=%s", variable, list));
    free(list);
}

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t size = strlen(text); size > 0 && isspace((unsigned char)text[size - 1]);)
        text[--size] = '\0';
    return text;
}

/* A line such as "-x KEY=VALUE --mca KEY VALUE". */
static char *parse_option_line(struct parser *parser, const char *line)
{
    struct words words = {0};
    char *error = text_split_command(line, &words);
    char *const *rest = parser->next;
    parser->next = words.items;
    for (const char *word = NULL; !error && (word = parser_take(parser));) {
        const char *value = parser_take(parser);
        if (value && text_is_one_of(word, "-x|--x"))
            error = variables_export(parser, &parser->options->environment, value);
        else if (value && text_is_one_of(word, "-mca|--mca|--prtemca"))
            error = apply_mca(parser, NULL, value);
        else
            error = xstrdup("only -x VARIABLE and --mca KEY VALUE may stand here");
    }
    parser->next = rest;
    words_free(&words);
    return error;
}

static char *parse_assignment(struct parser *parser, char *line)
{
    for (char *mark = line; (mark = strchr(mark + 1, '#'));) {
        if (isspace((unsigned char)mark[-1])) {
            *mark = '\0';
            break;
        }
    }
    const char *key = trim(strsep(&line, "="));
    if (!line || !*key || strpbrk(key, " \t"))
        return xstrdup("the line is not KEY = VALUE");
    char *value = trim(line);
    size_t size = strlen(value);
    if (size >= 2 && strchr("\"'", *value) && strchr(value + 1, *value) == value + size - 1) {
        value[size - 1] = '\0';
        value++;
    }
    return *value ? text_locate(key, apply_mca_key(parser, key, value)) : NULL;
}

struct parameter_file {
    struct parser *parser;
    const char *path;
    size_t line;
};

static char *parse_line(void *context, char *line)
{
    struct parameter_file *file = context;
    struct parser *parser = file->parser;
    file->line++;
    for (char *wide = line; (wide = strstr(wide, TEXT_NO_BREAK_SPACE));)
        memset(wide, ' ', strlen(TEXT_NO_BREAK_SPACE));
    line = trim(line);
    if (!*line || *line == '#' || strncmp(line, "//", 2) == 0)
        return NULL;
    char *error = *line == '-' ? parse_option_line(parser, line) : parse_assignment(parser, line);
    if (!error || parser->source != SOURCE_FILE)
        return error;
    char *place = xasprintf("%s:%zu", file->path, file->line);
    parser_notice(parser, text_locate(place, error));
    free(place);
    return NULL;
}

char *mca_parse_file(struct parser *parser, const char *path, const struct buffer *text)
{
    return text_each_line(path, text, parse_line, &(struct parameter_file){parser, path, 0});
}

char *mca_read_file(struct parser *parser, const char *path)
{
    struct buffer text = {0};
    char *error = text_read_file("file of MCA parameters", path, &text);
    if (!error)
        error = mca_parse_file(parser, path, &text);
    buffer_free(&text);
    return error;
}

char *apply_mca_files(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    struct words paths = {0};
    words_split(&paths, value, ",");
    char *error = NULL;
    for (size_t i = 0; i < paths.count && !error; i++)
        error = mca_read_file(parser, paths.items[i]);
    words_free(&paths);
    return error;
}
