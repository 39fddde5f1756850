#include "run/node/ledger.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/log.h"
#include "base/map.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 << 10
};

struct entry {
    const char *path;
    const char *original; /* or empty */
    uint64_t stamp;       /* 0 for a draft */
};

static char *ledger_in(const char *folder)
{
    return xasprintf("%s/ledger", folder);
}

static uint64_t stamp_of(const char *path)
{
    struct stat status = {0};
    lstat(path, &status);
    const uint64_t facts[] = {status.st_ino, status.st_mode, (uint64_t)status.st_size,
                              (uint64_t)status.st_mtim.tv_sec, (uint64_t)status.st_mtim.tv_nsec};
    return hash_bytes(facts, sizeof facts) | 1;
}

static void add(const char *folder, struct entry entry)
{
    struct buffer bytes = {0};
    put_string(&bytes, entry.path);
    put_string(&bytes, entry.original);
    put_u64(&bytes, entry.stamp);
    char *ledger = ledger_in(folder);
    int file = open(ledger, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0 || write(file, bytes.data, bytes.size) < 0)
        log_say("%s will not be removed: %m", entry.path);
    if (file >= 0)
        close(file);
    free(ledger);
    buffer_free(&bytes);
}

void ledger_add_draft(const char *folder, const char *path)
{
    add(folder, (struct entry){path, "", 0});
}

void ledger_add_file(const char *folder, const char *path, const char *original)
{
    add(folder, (struct entry){path, original ? original : "", stamp_of(path)});
}

static bool same_bytes(const char *path, const char *other_path)
{
    static char bytes[2][READ_SIZE];
    FILE *files[] = {fopen(path, "re"), fopen(other_path, "re")};
    bool same = files[0] && files[1];
    for (size_t got = READ_SIZE; same && got == READ_SIZE;) {
        got = fread(bytes[0], 1, READ_SIZE, files[0]);
        same = fread(bytes[1], 1, READ_SIZE, files[1]) == got &&
               memcmp(bytes[0], bytes[1], got) == 0 && !ferror(files[0]);
    }
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (files[i])
            fclose(files[i]);
    }
    return same;
}

/* A file's time is coarse, a job can set it back, and a write through a mapping may leave it. */
static bool is_unchanged(const struct entry *entry)
{
    return stamp_of(entry->path) == entry->stamp &&
           (!*entry->original || same_bytes(entry->path, entry->original));
}

static void read_ledger(const char *ledger, struct buffer *bytes)
{
    int file = open(ledger, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    for (ssize_t got = 0; (got = read(file, buffer_reserve(bytes, READ_SIZE), READ_SIZE)) > 0;)
        bytes->size += (size_t)got;
    close(file);
}

void ledger_clear(const char *folder)
{
    char *ledger = ledger_in(folder);
    struct buffer bytes = {0};
    read_ledger(ledger, &bytes);
    struct buffer entries = {0};
    for (struct reader in = reader_of(bytes.data, bytes.size); in.size && !in.failed;) {
        struct entry entry = {.path = get_string(&in)};
        entry.original = get_string(&in);
        entry.stamp = get_u64(&in);
        buffer_append(&entries, &entry, in.failed ? 0 : sizeof entry);
    }

    /* A draft is entered again once it is whole, and a path's newest entry decides. */
    struct map decided = {0};
    for (size_t i = entries.size / sizeof(struct entry); i-- > 0;) {
        const struct entry *entry = (struct entry *)entries.data + i;
        if (!map_put(&decided, entry->path, strlen(entry->path), &decided) &&
            (!entry->stamp || is_unchanged(entry)))
            remove(entry->path);
    }
    unlink(ledger);
    rmdir(folder);
    map_clear(&decided, NULL);
    buffer_free(&entries);
    buffer_free(&bytes);
    free(ledger);
}
