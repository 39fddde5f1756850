#include "base/words.h"

#include "base/alloc.h"

#include <string.h>

void words_free(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct words){0};
}

void words_take(struct words *words, char *text)
{
    /* The capacity is not stored: it doubles whenever the count reaches a power of two. */
    if ((words->count & (words->count - 1)) == 0)
        words->items = xreallocarray(words->items, 2 * words->count + 2, sizeof(char *));
    words->items[words->count++] = text;
    words->items[words->count] = NULL;
}

void words_add(struct words *words, const char *text)
{
    words_take(words, xstrdup(text));
}

void words_add_all(struct words *words, const struct words *more)
{
    for (size_t i = 0; i < more->count; i++)
        words_add(words, more->items[i]);
}

void words_split(struct words *words, const char *text, const char *separators)
{
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t size = strcspn(text, separators);
        words_take(words, xstrndup(text, size));
        text += size;
    }
}

bool words_contain(const struct words *words, const char *text)
{
    for (size_t i = 0; i < words->count; i++) {
        if (strcmp(words->items[i], text) == 0)
            return true;
    }
    return false;
}

char *words_join(const struct words *words, const char *separator)
{
    struct buffer text = {0};
    for (size_t i = 0; i < words->count; i++)
        buffer_printf(&text, "%s%s", i ? separator : "", words->items[i]);
    return buffer_text(&text);
}

void put_words(struct buffer *out, const struct words *words)
{
    put_u32(out, (uint32_t)words->count);
    for (size_t i = 0; i < words->count; i++)
        put_string(out, words->items[i]);
}

void get_words(struct reader *in, struct words *words)
{
    for (uint32_t left = get_count(in, sizeof(uint32_t)); left > 0; left--)
        words_add(words, get_string(in));
}
