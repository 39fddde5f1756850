/* The files inside mpirun, and how they reach the disk. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct payload_file {
    const char *path;   /* below an installation's prefix */
    const char *packed; /* a Zstandard frame */
    size_t packed_size;
};

/* It ends with a NULL path. */
extern const struct payload_file payload[];

/* Returns NULL if this build has no such file. */
const struct payload_file *payload_find(const char *path);

size_t payload_size(const struct payload_file *file);

/* Returns the file's bytes, for free(). */
char *payload_open(const struct payload_file *file);

/* These return 0 or a negative errno. */

/* Makes a folder and any that are missing above it. */
int folder_make(const char *path, mode_t mode);

int file_write(int file, const char *bytes, size_t size);

/* Gives the path to a new file in one step, so that no reader, and no other writer, sees a part. */
int file_replace(const char *path, const void *bytes, size_t size, mode_t mode);
