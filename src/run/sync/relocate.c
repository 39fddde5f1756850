#include "run/sync/relocate.h"

#include "base/alloc.h"

#include <ctype.h>
#include <string.h>

/* What may stand around a path in a list, a command or a program's text. */
#define BEFORE " \t\n\r\"'`=:;,!@<>|&([{"
#define AFTER " \t\n\r\"'`=:;,<>|&)]}/"

enum {
    /* conda builds with a prefix of 255 bytes, and fills what the real one leaves with NULs. A
     * string that has fewer than this after it may be one whose length is stored. */
    PADDING_MIN = 16
};

static bool starts_path(const char *text, const char *at)
{
    if (at == text || strchr(BEFORE, at[-1]))
        return true;
    size_t before = (size_t)(at - text);
    bool follows_flag = before >= 2 && at[-2] == '-' && isalpha((unsigned char)at[-1]) &&
                        (before == 2 || strchr(BEFORE, at[-3]));
    return follows_flag || (before >= 3 && memcmp(at - 3, "://", 3) == 0);
}

/* Returns the first mention from there on, or the end. */
static const char *find_mention(const struct move *move, struct reader text, const char *from,
                                size_t *size)
{
    const char *end = text.data + text.size;
    for (const char *at = from; (at = memchr(at, '/', (size_t)(end - at))); at++) {
        for (size_t i = 0; i < move->from.count; i++) {
            *size = strlen(move->from.items[i]);
            if (*size <= (size_t)(end - at) && memcmp(at, move->from.items[i], *size) == 0 &&
                (at + *size == end || strchr(AFTER, at[*size])) && starts_path(text.data, at))
                return at;
        }
    }
    return end;
}

static bool append_moved(const struct move *move, struct reader text, struct buffer *out)
{
    const char *end = text.data + text.size;
    for (const char *rest = text.data;;) {
        size_t size = 0;
        const char *mention = find_mention(move, text, rest, &size);
        buffer_append(out, rest, (size_t)(mention - rest));
        if (mention == end)
            return rest != text.data;
        buffer_append(out, move->to, strlen(move->to));
        rest = mention + size;
    }
}

char *relocate_text(const struct move *move, const char *text)
{
    struct buffer moved = {0};
    append_moved(move, reader_of(text, strlen(text)), &moved);
    return buffer_text(&moved);
}

static void relocate_in_place(const struct move *move, char **text)
{
    char *moved = relocate_text(move, *text);
    free(*text);
    *text = moved;
}

static void relocate_words(const struct move *move, struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        relocate_in_place(move, &words->items[i]);
}

void relocate_order(const struct move *move, struct order *order)
{
    relocate_words(move, &order->environment);
    for (uint32_t i = 0; i < order->program_count; i++) {
        struct order_program *program = &order->programs[i];
        relocate_words(move, &program->arguments);
        relocate_words(move, &program->environment);
        relocate_in_place(move, &program->folder);
        relocate_in_place(move, &program->search);
    }
}

static bool relocate_binary(const struct move *move, struct buffer *bytes)
{
    bool any = false;
    char *end = bytes->data + bytes->size;
    for (char *rest = bytes->data; rest < end;) {
        size_t size = 0;
        char *string = (char *)find_mention(move, reader_of(bytes->data, bytes->size), rest, &size);
        size = strnlen(string, (size_t)(end - string));
        for (rest = string + size; rest < end && !*rest;)
            rest++;
        size_t room = (size_t)(rest - string);
        struct buffer moved = {0};
        if (append_moved(move, reader_of(string, size), &moved) &&
            max_size(size, moved.size) + PADDING_MIN <= room) {
            memset(string, 0, room);
            memcpy(string, moved.data, moved.size);
            any = true;
        }
        buffer_free(&moved);
    }
    return any;
}

bool relocate_bytes(const struct move *move, enum relocation where, struct buffer *bytes)
{
    if (where == RELOCATE_NOWHERE || bytes->size == 0)
        return false;
    const char *newline =
        where == RELOCATE_FIRST_LINE ? memchr(bytes->data, '\n', bytes->size) : NULL;
    size_t size = newline ? (size_t)(newline - bytes->data) : bytes->size;
    if (memchr(bytes->data, '\0', size))
        return where == RELOCATE_EVERYWHERE && relocate_binary(move, bytes);

    struct buffer moved = {0};
    bool any = append_moved(move, reader_of(bytes->data, size), &moved);
    buffer_append(&moved, bytes->data + size, bytes->size - size);
    buffer_free(bytes);
    *bytes = moved;
    return any;
}
