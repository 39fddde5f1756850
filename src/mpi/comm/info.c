#include "mpi/comm/info.h"

#include "base/alloc.h"

#include <string.h>

static struct info_entry *find(const struct info *info, const char *key)
{
    for (int i = 0; info && i < info->count; i++)
        if (strcmp(info->entries[i].key, key) == 0)
            return &info->entries[i];
    return NULL;
}

const char *info_get(const struct info *info, const char *key)
{
    const struct info_entry *entry = find(info, key);
    return entry ? entry->value : NULL;
}

void info_append(struct info *info, const char *key, const char *value)
{
    info->entries = xreallocarray(info->entries, info->count + 1, sizeof *info->entries);
    info->entries[info->count++] = (struct info_entry){xstrdup(key), xstrdup(value)};
}

int info_alignment(const struct info *info, size_t *alignment)
{
    enum {
        CACHE_LINE = 64
    };
    const char *hint = info_get(info, "mpi_minimum_memory_alignment");
    size_t wanted = hint ? strtoull(hint, NULL, 10) : CACHE_LINE;
    if (wanted == 0 || (wanted & (wanted - 1)) != 0)
        return failure(MPI_ERR_INFO_VALUE,
                       "info gives mpi_minimum_memory_alignment as \"%s\", not a power of two",
                       hint);
    *alignment = max_size(wanted, CACHE_LINE);
    return MPI_SUCCESS;
}

void info_set(struct info *info, const char *key, const char *value)
{
    struct info_entry *entry = find(info, key);
    if (!entry) {
        info_append(info, key, value);
        return;
    }
    char *old = entry->value;
    entry->value = xstrdup(value);
    free(old);
}

void info_set_number(struct info *info, const char *key, long value)
{
    char *text = xasprintf("%ld", value);
    info_set(info, key, text);
    free(text);
}

bool info_delete(struct info *info, const char *key)
{
    struct info_entry *entry = find(info, key);
    if (!entry)
        return false;
    free(entry->key);
    free(entry->value);
    info->count--;
    memmove(entry, entry + 1, (info->entries + info->count - entry) * sizeof *entry);
    return true;
}

void info_clear(struct info *info)
{
    for (int i = 0; i < info->count; i++) {
        free(info->entries[i].key);
        free(info->entries[i].value);
    }
    free(info->entries);
    info->entries = NULL;
    info->count = 0;
}

struct info *info_create(const struct info *from)
{
    struct info *info = xcalloc(1, sizeof *info);
    info->handle = handle_add(HANDLE_INFO, info);
    for (int i = 0; from && i < from->count; i++)
        info_append(info, from->entries[i].key, from->entries[i].value);
    return info;
}

void info_free(struct info *info)
{
    handle_remove(info->handle);
    info_release(info);
}

struct info *info_hold(struct info *info)
{
    info->holds++;
    return info;
}

void info_release(struct info *info)
{
    if (info->holds-- > 0)
        return;
    info_clear(info);
    free(info);
}
