#include "base/map.h"

#include "base/alloc.h"

#include <string.h>

uint64_t hash_bytes(const void *bytes, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash;
}

static size_t bucket_of(const struct map *map, uint64_t hash)
{
    return (hash ^ hash >> 32) & (map->bucket_count - 1);
}

/* Returns the pointer to the key's entry, or to the NULL that ends its bucket. */
static struct map_entry **find(const struct map *map, const void *key, size_t key_size)
{
    uint64_t hash = hash_bytes(key, key_size);
    struct map_entry **place = &map->buckets[bucket_of(map, hash)];
    for (; *place; place = &(*place)->next) {
        const struct map_entry *entry = *place;
        if (entry->hash == hash && entry->key_size == key_size &&
            memcmp(entry->key, key, key_size) == 0)
            break;
    }
    return place;
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->bucket_count = max_size(8, 2 * old.bucket_count);
    map->buckets = xcalloc(map->bucket_count, sizeof(struct map_entry *));
    for (size_t i = 0; i < old.bucket_count; i++) {
        while (old.buckets[i]) {
            struct map_entry *entry = old.buckets[i];
            struct map_entry **bucket = &map->buckets[bucket_of(map, entry->hash)];
            old.buckets[i] = entry->next;
            entry->next = *bucket;
            *bucket = entry;
        }
    }
    free(old.buckets);
}

void *map_get(const struct map *map, const void *key, size_t key_size)
{
    const struct map_entry *entry = map->count ? *find(map, key, key_size) : NULL;
    return entry ? entry->value : NULL;
}

void *map_put(struct map *map, const void *key, size_t key_size, void *value)
{
    if (map->count == map->bucket_count)
        grow(map);
    struct map_entry **place = find(map, key, key_size);
    if (!*place) {
        *place = xcalloc(1, sizeof(struct map_entry) + key_size + 1);
        (*place)->hash = hash_bytes(key, key_size);
        (*place)->key_size = key_size;
        memcpy((*place)->key, key, key_size);
        map->count++;
    }
    void *old = (*place)->value;
    (*place)->value = value;
    return old;
}

void *map_remove(struct map *map, const void *key, size_t key_size)
{
    if (!map->count)
        return NULL;
    struct map_entry **place = find(map, key, key_size);
    struct map_entry *entry = *place;
    if (!entry)
        return NULL;
    void *value = entry->value;
    *place = entry->next;
    map->count--;
    free(entry);
    return value;
}

void map_clear(struct map *map, void (*release)(void *value))
{
    struct map old = *map;
    *map = (struct map){0};
    for (size_t i = 0; i < old.bucket_count; i++) {
        while (old.buckets[i]) {
            struct map_entry *entry = old.buckets[i];
            old.buckets[i] = entry->next;
            if (release)
                release(entry->value);
            free(entry);
        }
    }
    free(old.buckets);
}

const struct map_entry *map_next(const struct map *map, const struct map_entry *entry)
{
    if (entry && entry->next)
        return entry->next;
    for (size_t i = entry ? bucket_of(map, entry->hash) + 1 : 0; i < map->bucket_count; i++) {
        if (map->buckets[i])
            return map->buckets[i];
    }
    return NULL;
}
