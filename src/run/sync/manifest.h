/* A manifest lists all that a folder holds, in order of path. Home sends one, and each copy keeps
 * one on disk, by which it knows what ranks have changed and what is out of date. No I/O. */
#pragma once

#include "base/buffer.h"

#include <time.h>

enum {
    MANIFEST_ENTRIES_MAX = 4000 * 1000
};

enum entry_kind {
    ENTRY_FILE,
    ENTRY_FOLDER,
    ENTRY_SYMLINK,
    ENTRY_HARD_LINK, /* another name of the earlier file that is its target */
    ENTRY_KIND_COUNT,
};

/* Where in a file the folder's path is replaced by the copy's. */
enum relocation {
    RELOCATE_NOWHERE,
    RELOCATE_FIRST_LINE,
    RELOCATE_EVERYWHERE,
    RELOCATION_COUNT,
};

/* A *stamp* is a hash of a file's status, which any change to the file changes. It is never 0. */
struct entry {
    char *path;   /* relative to the folder */
    char *target; /* of a link, or NULL */
    enum entry_kind kind;
    enum relocation relocation;
    uint32_t mode;
    uint64_t size;
    struct timespec modified;
    uint64_t origin; /* the stamp of the file at home that this was a copy of, or 0 */
    uint64_t stamp;  /* its own. In a stored manifest, 0 for a result that has not gone home */

    /* These are not encoded. */
    bool excluded;
    bool is_result;
};

/* A zeroed manifest is empty. It owns its entries' strings. */
struct manifest {
    struct entry *entries;
    size_t count;
    size_t capacity;
};

#define manifest_each(entry_, manifest)                                                            \
    for (struct entry *entry_ = (manifest)->entries;                                               \
         entry_ && entry_ < (manifest)->entries + (manifest)->count; entry_++)

void manifest_free(struct manifest *manifest);
void manifest_add(struct manifest *manifest, const struct entry *entry);
void manifest_sort(struct manifest *manifest);

/* Returns NULL if there is no such entry. */
struct entry *manifest_find(const struct manifest *manifest, const char *path);

/* Whether a path stays inside a folder: it is relative, and has no empty, "." or ".." part. */
bool path_stays_inside(const char *path);

void put_entry(struct buffer *out, const struct entry *entry);

/* Adds the entry that comes next. If it is malformed, out of order or one too many, or if its path
 * leaves the folder, this sets in->failed instead. */
void get_entry(struct reader *in, struct manifest *manifest);

/* The stored form. */

enum manifest_reading {
    MANIFEST_READ,
    MANIFEST_DAMAGED,
    MANIFEST_TOO_NEW,
};

void manifest_encode(const struct manifest *manifest, struct buffer *out);

/* The manifest starts empty, and stays so unless it is read. */
enum manifest_reading manifest_decode(struct reader bytes, struct manifest *manifest);
