/* Info objects: text keys and values, in the order in which the keys were first set. */
#pragma once

#include "mpi/call/handle.h"

/* The kinds of memory that buffers may be in. Several calls report them. */
#define INFO_MEMORY_KINDS_KEY "mpi_memory_alloc_kinds"
#define INFO_MEMORY_KINDS "mpi,system"

struct info_entry {
    char *key;
    char *value;
};

/* A zeroed info is empty. */
struct info {
    int count;
    struct info_entry *entries;
    MPI_Info handle; /* NULL unless the user has it */
    int holds;       /* references besides the owner's */
};

/* Returns NULL if the key is absent, or if info is NULL. */
const char *info_get(const struct info *info, const char *key);

/* The alignment for memory that is allocated with these hints: a cache line's, or more. */
int info_alignment(const struct info *info, size_t *alignment);

/* Both strings are copied. */
void info_set(struct info *info, const char *key, const char *value);
void info_set_number(struct info *info, const char *key, long value);

/* Sets a key that is known to be absent, without a search. */
void info_append(struct info *info, const char *key, const char *value);

/* Returns whether the key was there. */
bool info_delete(struct info *info, const char *key);
void info_clear(struct info *info);

/* Makes an info for the user, with a handle and a copy of what from holds, which may be NULL. */
struct info *info_create(const struct info *from);
void info_free(struct info *info);
struct info *info_hold(struct info *info);
void info_release(struct info *info);
