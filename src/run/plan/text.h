/* Reading what people type and save.
 *
 * Throughout plan/, a function that returns char * returns NULL on success, and otherwise a
 * sentence on what is wrong, which the caller frees. */
#pragma once

#include "base/text.h"
#include "base/words.h"

enum {
    TEXT_FILE_MAX = 16 << 20
};

#define TEXT_NO_BREAK_SPACE "\xc2\xa0"

/* Appends the file's bytes. The subject, such as "hostfile", is for the message. */
char *text_read_file(const char *subject, const char *path, struct buffer *text);

/* Calls visit for each line, however it ends, without a byte order mark. An error comes back with
 * "PATH:LINE: " in front. */
char *text_each_line(const char *path, const struct buffer *text,
                     char *(*visit)(void *context, char *line), void *context);

/* Splits a line as a shell would, with quotes, backslashes and comments but no expansion. */
char *text_split_command(const char *line, struct words *words);

/* Anything is true but 0, no, off, false and their like. */
bool text_is_true(const char *text);

/* Seconds, perhaps with a fraction. */
bool text_to_milliseconds(const char *text, uint32_t *milliseconds);

/* Puts "where: " before an error, which it frees. NULL stays NULL. */
char *text_locate(const char *where, char *error);

/* Returns a copy, which the caller frees, with all but printable ASCII as \xNN. */
char *text_visible(const char *text);

/* The number of insertions, deletions and replacements between two words. */
size_t text_distance(const char *one, const char *other);
