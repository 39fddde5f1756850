#include "run/plan/text.h"

#include "base/alloc.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 << 10,
    SECONDS_MAX = UINT32_MAX / 1000,
};

char *text_read_file(const char *subject, const char *path, struct buffer *text)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = file < 0 ? -1 : 1;
    while (got > 0 && text->size <= TEXT_FILE_MAX) {
        got = read(file, buffer_reserve(text, READ_SIZE), READ_SIZE);
        text->size += got > 0 ? (size_t)got : 0;
    }
    char *error = NULL;
    if (got < 0)
        error = xasprintf("cannot read the %s %s: %m", subject, path);
    else if (got > 0)
        error = xasprintf("the %s %s is larger than %d MiB", subject, path, TEXT_FILE_MAX >> 20);
    if (file >= 0)
        close(file);
    return error;
}

char *text_each_line(const char *path, const struct buffer *text,
                     char *(*visit)(void *context, char *line), void *context)
{
    static const char order_mark[] = "\xef\xbb\xbf";
    if (text->size == 0)
        return NULL;
    if (memchr(text->data, '\0', text->size))
        return xasprintf("%s is UTF-16 or is not text (save it as UTF-8)", path);

    char *copy = xstrndup(text->data, text->size);
    char *error = NULL;
    char *next = copy;
    for (size_t number = 1; *next && !error; number++) {
        char *line = next;
        char *end = line + strcspn(line, "\r\n");
        next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
        *end = '\0';
        /* Files that were joined together have a mark at the start of each. */
        if (strncmp(line, order_mark, strlen(order_mark)) == 0)
            line += strlen(order_mark);
        char *cause = visit(context, line);
        if (cause)
            error = xasprintf("%s:%zu: %s", path, number, cause);
        free(cause);
    }
    free(copy);
    return error;
}

/* Returns what follows the word, or NULL if a quote is left open. */
static const char *take_word(const char *text, struct buffer *word)
{
    char quote = '\0';
    for (; *text && (quote || !isspace((unsigned char)*text)); text++) {
        bool escapes = *text == '\\' && text[1] && quote != '\'' &&
                       (!quote || text[1] == '"' || text[1] == '\\');
        if (*text == quote)
            quote = '\0';
        else if (!quote && (*text == '\'' || *text == '"'))
            quote = *text;
        else
            buffer_append(word, escapes ? ++text : text, 1);
    }
    return quote ? NULL : text;
}

char *text_split_command(const char *line, struct words *words)
{
    for (;;) {
        while (isspace((unsigned char)*line))
            line++;
        if (!*line || *line == '#')
            return NULL;
        struct buffer word = {0};
        line = take_word(line, &word);
        words_take(words, buffer_text(&word));
        if (!line)
            return xstrdup("a quote is not closed");
    }
}

bool text_is_true(const char *text)
{
    return !text_is_one_of(text, "|0|f|false|n|no|off|disable|disabled");
}

bool text_to_milliseconds(const char *text, uint32_t *milliseconds)
{
    char *end = NULL;
    double seconds = strtod(text, &end);
    if (end == text || *end || !(seconds >= 0 && seconds <= SECONDS_MAX))
        return false;
    *milliseconds = (uint32_t)(seconds * 1000 + 0.999);
    return true;
}

char *text_locate(const char *where, char *error)
{
    char *located = error ? xasprintf("%s: %s", where, error) : NULL;
    free(error);
    return located;
}

char *text_visible(const char *text)
{
    struct buffer shown = {0};
    for (; *text; text++) {
        if (*text >= ' ' && *text <= '~')
            buffer_append(&shown, text, 1);
        else
            buffer_printf(&shown, "\\x%02x", (unsigned char)*text);
    }
    return buffer_text(&shown);
}

size_t text_distance(const char *one, const char *other)
{
    size_t size = strlen(other);
    size_t *row = xcalloc(size + 1, sizeof *row);
    for (size_t j = 0; j <= size; j++)
        row[j] = j;
    for (; *one; one++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= size; j++) {
            size_t replaced = diagonal + (*one != other[j - 1]);
            diagonal = row[j];
            row[j] = min_size(replaced, min_size(row[j], row[j - 1]) + 1);
        }
    }
    size_t distance = row[size];
    free(row);
    return distance;
}
