/* A growing list of strings that owns them: an argument vector, an environment, a line's fields. */
#pragma once

#include "base/buffer.h"

/* A zeroed list is empty. Once it has an item, items ends with NULL, as execve wants. */
struct words {
    char **items;
    size_t count;
};

void words_free(struct words *words);

/* Appends a copy, or takes over text that came from malloc. */
void words_add(struct words *words, const char *text);
void words_take(struct words *words, char *text);
void words_add_all(struct words *words, const struct words *more);

/* Appends the pieces of text between separators, leaving out empty ones. */
void words_split(struct words *words, const char *text, const char *separators);

bool words_contain(const struct words *words, const char *text);

/* The caller frees the result. */
char *words_join(const struct words *words, const char *separator);

void put_words(struct buffer *out, const struct words *words);
void get_words(struct reader *in, struct words *words);
