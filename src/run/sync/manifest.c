#include "run/sync/manifest.h"

#include "base/alloc.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define MAGIC "skiff-manifest"

enum {
    VERSION = 1,
    NANOSECONDS = 1000 * 1000 * 1000,
};

void manifest_free(struct manifest *manifest)
{
    manifest_each(entry, manifest)
    {
        free(entry->path);
        free(entry->target);
    }
    free(manifest->entries);
    *manifest = (struct manifest){0};
}

void manifest_add(struct manifest *manifest, const struct entry *entry)
{
    if (manifest->count == manifest->capacity) {
        manifest->capacity = max_size(2 * manifest->capacity, 16);
        manifest->entries = xreallocarray(manifest->entries, manifest->capacity, sizeof *entry);
    }
    manifest->entries[manifest->count++] = *entry;
}

static int compare_path(const void *path, const void *entry)
{
    return strcmp(path, ((const struct entry *)entry)->path);
}

static int compare_entries(const void *one, const void *other)
{
    return compare_path(((const struct entry *)one)->path, other);
}

void manifest_sort(struct manifest *manifest)
{
    if (manifest->count)
        qsort(manifest->entries, manifest->count, sizeof(struct entry), compare_entries);
}

struct entry *manifest_find(const struct manifest *manifest, const char *path)
{
    if (!manifest->count)
        return NULL;
    return bsearch(path, manifest->entries, manifest->count, sizeof(struct entry), compare_path);
}

bool path_stays_inside(const char *path)
{
    for (;; path++) {
        size_t size = (size_t)(strchrnul(path, '/') - path);
        if (size > NAME_MAX || (size <= 2 && strncmp(path, "..", size) == 0))
            return false;
        path += size;
        if (!*path)
            return true;
    }
}

void put_entry(struct buffer *out, const struct entry *entry)
{
    put_string(out, entry->path);
    put_string(out, entry->target ? entry->target : "");
    put_u8(out, (uint8_t)entry->kind);
    put_u8(out, (uint8_t)entry->relocation);
    put_u16(out, (uint16_t)entry->mode);
    put_u64(out, entry->size);
    put_u64(out, (uint64_t)entry->modified.tv_sec);
    put_u32(out, (uint32_t)entry->modified.tv_nsec);
    put_u64(out, entry->origin);
    put_u64(out, entry->stamp);
}

static bool suits_kind(const char *target, enum entry_kind kind, const struct manifest *earlier)
{
    if (kind != ENTRY_HARD_LINK)
        return kind < ENTRY_KIND_COUNT && (kind == ENTRY_SYMLINK) == (*target != '\0');
    const struct entry *first = manifest_find(earlier, target);
    return first && first->kind == ENTRY_FILE;
}

void get_entry(struct reader *in, struct manifest *manifest)
{
    const char *path = get_string(in);
    const char *target = get_string(in);
    struct entry entry = {.kind = get_u8(in)};
    entry.relocation = get_u8(in);
    entry.mode = get_u16(in);
    entry.size = get_u64(in);
    entry.modified.tv_sec = (time_t)get_u64(in);
    entry.modified.tv_nsec = get_u32(in);
    entry.origin = get_u64(in);
    entry.stamp = get_u64(in);

    size_t count = manifest->count;
    if (in->failed || count == MANIFEST_ENTRIES_MAX || !path_stays_inside(path) ||
        (count && compare_path(path, &manifest->entries[count - 1]) <= 0) ||
        !suits_kind(target, entry.kind, manifest) || entry.relocation >= RELOCATION_COUNT ||
        entry.mode > ALLPERMS || entry.modified.tv_nsec >= NANOSECONDS) {
        in->failed = true;
        return;
    }
    entry.path = xstrdup(path);
    entry.target = *target ? xstrdup(target) : NULL;
    manifest_add(manifest, &entry);
}

void manifest_encode(const struct manifest *manifest, struct buffer *out)
{
    put_string(out, MAGIC);
    put_u32(out, VERSION);
    put_u32(out, (uint32_t)manifest->count);
    manifest_each(entry, manifest) put_entry(out, entry);
}

enum manifest_reading manifest_decode(struct reader bytes, struct manifest *manifest)
{
    bool is_manifest = strcmp(get_string(&bytes), MAGIC) == 0;
    uint32_t version = get_u32(&bytes);
    if (!is_manifest || version != VERSION)
        return is_manifest && version > VERSION ? MANIFEST_TOO_NEW : MANIFEST_DAMAGED;
    for (uint32_t count = get_u32(&bytes); count > 0 && !bytes.failed; count--)
        get_entry(&bytes, manifest);
    if (!bytes.failed)
        return MANIFEST_READ;
    manifest_free(manifest);
    return MANIFEST_DAMAGED;
}
