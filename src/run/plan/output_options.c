#include "run/plan/output_options.h"

#include "base/alloc.h"

#include <string.h>

#define FIELDS_OF_FILES "rRgjhps%"
#define FIELDS_OF_LINES "tid" FIELDS_OF_FILES

enum directive {
    DIRECTIVE_TAG,
    DIRECTIVE_TAG_FULLNAME,
    DIRECTIVE_TAG_DETAILED,
    DIRECTIVE_RANK,
    DIRECTIVE_TIMESTAMP,
    DIRECTIVE_MERGE,
    DIRECTIVE_DIRECTORY,
    DIRECTIVE_FILENAME,
    DIRECTIVE_XML,
    DIRECTIVE_COPY,
    DIRECTIVE_NOCOPY,
    DIRECTIVE_NOJOBID,
    DIRECTIVE_RAW, /* an unfinished line is shown anyway */
    DIRECTIVE_COUNT,
};

static const char *const directive_names[DIRECTIVE_COUNT] = {
    "tag",       "tag-fullname", "tag-detailed", "rank", "timestamp", "merge-stderr-to-stdout",
    "directory", "filename",     "xml",          "copy", "nocopy",    "nojobid",
    "raw",
};

struct directives {
    bool has[DIRECTIVE_COUNT];
    char *path; /* as a pattern */
};

void output_options_free(struct output_options *output)
{
    free(output->prefix);
    free(output->pid_file);
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        free(output->files[stream]);
}

static void replace(char **text, char *fresh)
{
    free(*text);
    *text = fresh;
}

static char *set_pattern(char **pattern, const char *text, const char *fields)
{
    for (const char *field = text; (field = strchr(field, '%')); field += 2) {
        if (!field[1] || !strchr(fields, field[1]))
            return xasprintf("\"%.2s\" means nothing here (%%r is the rank, %%h the host, %%g the "
                             "job and %%%% a percent sign)",
                             field);
    }
    replace(pattern, xstrdup(text));
    return NULL;
}

char *output_parse_prefix(struct output_options *output, const char *pattern)
{
    return set_pattern(&output->prefix, pattern, FIELDS_OF_LINES);
}

char *output_parse_file(struct output_options *output, enum stream stream, const char *pattern)
{
    output->diverted[stream] = true;
    return *pattern ? set_pattern(&output->files[stream], pattern, FIELDS_OF_FILES)
                    : xstrdup("the value is empty");
}

static char *as_pattern(const char *text, size_t size)
{
    struct buffer pattern = {0};
    for (size_t i = 0; i < size; i++)
        buffer_printf(&pattern, text[i] == '%' ? "%%%c" : "%c", text[i]);
    return buffer_text(&pattern);
}

/* A name may be cut short. */
static char *read_directive(struct directives *given, const char *word)
{
    size_t size = strcspn(word, "=");
    enum directive found = 0;
    while (found < DIRECTIVE_COUNT && strncasecmp(directive_names[found], word, size) != 0)
        found++;
    if (!size || found == DIRECTIVE_COUNT)
        return xasprintf("\"%s\" is not tag, tag-detailed, rank, timestamp, merge, dir=FOLDER, "
                         "file=NAME, nocopy or nojobid",
                         word);
    if (found == DIRECTIVE_XML)
        return xstrdup("Skiff writes no XML (tag marks each line with its rank and stream)");
    given->has[found] = true;
    if (found != DIRECTIVE_DIRECTORY && found != DIRECTIVE_FILENAME)
        return word[size] ? xasprintf("%s takes no value", directive_names[found]) : NULL;
    if (given->path || !word[size] || !word[size + 1])
        return xstrdup("give one dir=FOLDER or one file=NAME");
    given->path = as_pattern(word + size + 1, strlen(word + size + 1));
    return NULL;
}

static char *read_directives(struct directives *given, const char *text)
{
    struct words words = {0};
    words_split(&words, text, ",:");
    char *error = words.count ? NULL : xstrdup("the value is empty");
    for (size_t i = 0; i < words.count && !error; i++)
        error = read_directive(given, words.items[i]);
    words_free(&words);
    return error;
}

static void set_files(struct output_options *output, const struct directives *given,
                      const char *rank)
{
    const char *job = given->has[DIRECTIVE_NOJOBID] ? "" : "%j/";
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        output->diverted[stream] = given->has[DIRECTIVE_NOCOPY];
        replace(&output->files[stream],
                given->has[DIRECTIVE_FILENAME]
                    ? xasprintf("%s.%%j.%%R.%s", given->path, stream == STREAM_OUT ? "out" : "err")
                    : xasprintf("%s/%srank.%s/%%s", given->path, job, rank));
    }
}

/* A colon that no modifier follows is part of the name, as in logs-12:30. */
char *output_parse_folder(struct output_options *output, const char *text)
{
    struct directives given = {0};
    struct words modifiers = {0};
    const char *end = text + strlen(text);
    for (const char *colon = NULL; (colon = memrchr(text, ':', (size_t)(end - text)));
         end = colon) {
        if (strncasecmp(colon, ":no", 3) != 0 && strncasecmp(colon, ":copy", 5) != 0)
            break;
        words_take(&modifiers, xstrndup(colon + 1, (size_t)(end - colon - 1)));
    }
    char *error = end == text ? xstrdup("the folder's name is empty") : NULL;
    given.path = as_pattern(text, (size_t)(end - text));
    for (size_t i = 0; i < modifiers.count && !error; i++)
        error = read_directives(&given, modifiers.items[i]);
    /* The plain form is the first release's, which put no zeros before the rank. */
    if (!error)
        set_files(output, &given, modifiers.count ? "%R" : "%r");
    words_free(&modifiers);
    free(given.path);
    return error;
}

char *output_parse_directives(struct output_options *output, const char *text, bool *merge)
{
    struct directives given = {0};
    char *error = read_directives(&given, text);
    const bool *has = given.has;
    const char *tag = has[DIRECTIVE_TAG_DETAILED]                         ? "[%j,%r][%h:%i]"
                      : has[DIRECTIVE_TAG] || has[DIRECTIVE_TAG_FULLNAME] ? "[%j,%r]"
                      : has[DIRECTIVE_RANK]                               ? "[%r]"
                                                                          : "";
    if (!error && (*tag || has[DIRECTIVE_TIMESTAMP]))
        replace(&output->prefix,
                xasprintf("%s%s<%%s>: ", has[DIRECTIVE_TIMESTAMP] ? "[%d]" : "", tag));
    if (!error && given.path)
        set_files(output, &given, "%R");
    for (enum stream stream = 0; has[DIRECTIVE_NOCOPY] && stream < STREAM_COUNT; stream++)
        output->diverted[stream] = true;
    *merge = *merge || has[DIRECTIVE_MERGE];
    free(given.path);
    return error;
}
