/* The files that ranks' output goes to. One is open only while it is written, so any number of
 * ranks can have theirs. Each function returns NULL, or an error to free, with errno set. */
#pragma once

#include "run/head/origin.h"

/* One stream of one rank on its way to a file. A zeroed one is ready. */
struct output_file {
    struct buffer path;
    struct buffer held; /* an unfinished line, if others write to the file too */
};

/* Makes the file that the pattern names, with its folders. A run empties each file once. */
char *output_file_create(const char *pattern, const struct origin *origin);

char *output_file_write(struct output_file *file, const char *pattern, const struct origin *origin,
                        struct reader bytes);

/* Writes what is held, and frees the rest. */
char *output_file_close(struct output_file *file);
