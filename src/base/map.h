/* A hash table from byte strings to pointers. A zeroed map is empty. Keys are copied; values
 * belong to the caller and are never NULL. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    struct map_entry *next;
    void *value;
    uint64_t hash;
    size_t key_size;
    char key[]; /* followed by a NUL, so that text keys can be printed */
};

struct map {
    struct map_entry **buckets;
    size_t bucket_count;
    size_t count;
};

/* Returns NULL if the key is absent. */
void *map_get(const struct map *map, const void *key, size_t key_size);

/* These two return the value that the key had, or NULL. */
void *map_put(struct map *map, const void *key, size_t key_size, void *value);
void *map_remove(struct map *map, const void *key, size_t key_size);

/* Empties the map, passing each value to release unless that is NULL. */
void map_clear(struct map *map, void (*release)(void *value));

/* Returns the entry after the given one: the first for NULL, and NULL after the last. */
const struct map_entry *map_next(const struct map *map, const struct map_entry *entry);

/* Visits entries in no particular order. The body must not add or remove one. */
#define map_each(entry, map)                                                                       \
    for (const struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))

/* FNV-1a. It is part of stored and exchanged formats, so it never changes. */
uint64_t hash_bytes(const void *bytes, size_t size);
