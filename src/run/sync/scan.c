#include "run/sync/scan.h"

#include "base/alloc.h"
#include "base/map.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 << 10,
    /* In seconds. A draft that has not been written for so long is that of a killed mpirun. */
    DRAFT_AGE_MAX = 3600,
    /* In milliseconds: the ticks of a file's times, with a fraction and with none. */
    FINE_TICK = 10,
    COARSE_TICK = 1000,
};

struct identity {
    uint64_t device;
    uint64_t inode;
};

struct walk {
    const struct scan *scan;
    struct manifest *manifest;
    struct map identities; /* by path, of the files that have several names */
    struct timespec newest;
    char path[PATH_MAX];
};

uint64_t scan_stamp(const struct stat *status)
{
    const uint64_t facts[] = {status->st_mode,
                              status->st_ino,
                              (uint64_t)status->st_size,
                              (uint64_t)status->st_mtim.tv_sec,
                              (uint64_t)status->st_mtim.tv_nsec,
                              (uint64_t)status->st_ctim.tv_sec,
                              (uint64_t)status->st_ctim.tv_nsec};
    /* What a folder holds has stamps of its own. */
    return hash_bytes(facts, S_ISDIR(status->st_mode) ? sizeof *facts : sizeof facts) | 1;
}

bool scan_excludes(const char *pattern, const char *path, bool is_folder)
{
    size_t size = strlen(pattern);
    bool folders_only = size > 0 && pattern[size - 1] == '/';
    char *own = xstrndup(pattern, size - folders_only);
    const char *glob = own + (strncmp(own, "./", 2) == 0 ? 2 : *own == '/');
    bool matches = (is_folder || !folders_only) &&
                   fnmatch(glob, strchr(own, '/') ? path : basename(path), FNM_PATHNAME) == 0;
    free(own);
    return matches;
}

static bool is_excluded(const struct walk *walk, bool is_folder)
{
    for (size_t i = 0; i < walk->scan->excludes->count; i++) {
        if (scan_excludes(walk->scan->excludes->items[i], walk->path, is_folder))
            return true;
    }
    return false;
}

static char *explain(const struct walk *walk)
{
    return xasprintf("cannot read %s/%s: %m%s", walk->scan->name, walk->path,
                     walk->scan->at_home ? " (--sync-exclude leaves it out)" : "");
}

static char *add(struct walk *walk, int folder, const char *name, const struct stat *status,
                 bool excluded)
{
    struct entry entry = {.kind = S_ISDIR(status->st_mode)   ? ENTRY_FOLDER
                                  : S_ISLNK(status->st_mode) ? ENTRY_SYMLINK
                                                             : ENTRY_FILE,
                          .mode = status->st_mode & ALLPERMS,
                          .size = S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0,
                          .modified = status->st_mtim,
                          .stamp = scan_stamp(status),
                          .excluded = excluded};
    if (walk->manifest->count == MANIFEST_ENTRIES_MAX)
        return xasprintf("%s has over %d files", walk->scan->name, MANIFEST_ENTRIES_MAX);
    if (entry.kind == ENTRY_SYMLINK) {
        char target[PATH_MAX];
        ssize_t size = readlinkat(folder, name, target, sizeof target);
        if (size < 0)
            return errno == ENOENT ? NULL : explain(walk);
        entry.target = xstrndup(target, (size_t)size);
    }
    entry.path = xstrdup(walk->path);
    manifest_add(walk->manifest, &entry);

    if (entry.kind != ENTRY_FILE || !walk->scan->at_home)
        return NULL;
    struct identity identity = {status->st_dev, status->st_ino};
    if (status->st_nlink > 1)
        map_put(&walk->identities, entry.path, strlen(entry.path),
                xmemdup(&identity, sizeof identity));
    if (status->st_ctim.tv_sec > walk->newest.tv_sec ||
        (status->st_ctim.tv_sec == walk->newest.tv_sec &&
         status->st_ctim.tv_nsec > walk->newest.tv_nsec))
        walk->newest = status->st_ctim;
    return NULL;
}

static char *walk_folder(struct walk *walk, int parent, const char *name, bool excluded);

static char *visit(struct walk *walk, int folder, const char *name, bool excluded)
{
    bool at_home = walk->scan->at_home;
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? NULL : explain(walk);
    bool is_folder = S_ISDIR(status.st_mode);
    if (at_home && strncmp(name, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) == 0) {
        if (status.st_ctime + DRAFT_AGE_MAX < time(NULL))
            unlinkat(folder, name, 0);
        return NULL;
    }
    excluded = excluded || is_excluded(walk, is_folder);
    if ((excluded && at_home) || !(is_folder || S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)))
        return NULL;

    mode_t needed = is_folder ? S_IRUSR | S_IXUSR : S_IRUSR;
    if (!at_home && (status.st_mode & needed) != needed &&
        fchmodat(folder, name, (status.st_mode & ALLPERMS) | needed, 0) == 0)
        fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW);
    char *error = add(walk, folder, name, &status, excluded);
    return error || !is_folder ? error : walk_folder(walk, folder, name, excluded);
}

static char *walk_folder(struct walk *walk, int parent, const char *name, bool excluded)
{
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *items = folder < 0 ? NULL : fdopendir(folder);
    if (!items)
        return errno == ENOENT && *walk->path ? NULL : explain(walk);

    size_t size = strlen(walk->path);
    char *error = NULL;
    for (const struct dirent *item = NULL; !error && (errno = 0, item = readdir(items));) {
        if (strcmp(item->d_name, ".") == 0 || strcmp(item->d_name, "..") == 0)
            continue;
        if (walk->scan->is_stopped && walk->scan->is_stopped()) {
            error = xstrdup("interrupted");
        } else if (size + 1 + strlen(item->d_name) >= sizeof walk->path) {
            errno = ENAMETOOLONG;
            error = explain(walk);
        } else {
            stpcpy(stpcpy(walk->path + size, size ? "/" : ""), item->d_name);
            error = visit(walk, folder, item->d_name, excluded);
            walk->path[size] = '\0';
        }
    }
    if (!error && errno)
        error = explain(walk);
    closedir(items);
    return error;
}

static void mark_hard_links(const struct walk *walk)
{
    struct map first_names = {0};
    manifest_each(entry, walk->manifest)
    {
        const struct identity *identity =
            map_get(&walk->identities, entry->path, strlen(entry->path));
        const char *first = identity ? map_get(&first_names, identity, sizeof *identity) : NULL;
        if (first) {
            entry->kind = ENTRY_HARD_LINK;
            entry->target = xstrdup(first);
        } else if (identity) {
            map_put(&first_names, identity, sizeof *identity, entry->path);
        }
    }
    map_clear(&first_names, NULL);
}

/* A second change within one tick would leave a stamp as it is, so files are read after that. */
static void outwait(struct timespec newest)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double tick = newest.tv_nsec ? FINE_TICK : COARSE_TICK;
    double age =
        difftime(now.tv_sec, newest.tv_sec) * 1e3 + (double)(now.tv_nsec - newest.tv_nsec) / 1e6;
    if (age >= 0 && age < tick)
        usleep((useconds_t)((tick - age) * 1e3));
}

char *scan_folder(const struct scan *scan, struct manifest *manifest)
{
    struct walk walk = {.scan = scan, .manifest = manifest};
    char *error = walk_folder(&walk, scan->folder, ".", false);
    manifest_sort(manifest);
    if (walk.identities.count)
        mark_hard_links(&walk);
    map_clear(&walk.identities, free);
    outwait(walk.newest);
    return error;
}

int scan_open(int folder, const char *path)
{
    int file = openat(folder, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return errno == ELOOP || errno == ENOTDIR ? -ENOENT : -errno;
    struct stat status;
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode))
        return file;
    close(file);
    return -ENOENT;
}

int scan_load(int file, size_t most, struct buffer *bytes)
{
    for (size_t done = 0; done < most;) {
        size_t size = min_size(most - done, READ_SIZE);
        ssize_t got = pread(file, buffer_reserve(bytes, size), size, (off_t)done);
        if (got <= 0)
            return got < 0 ? -errno : 0;
        bytes->size += (size_t)got;
        done += (size_t)got;
    }
    return 0;
}

int scan_digest(int file, uint8_t digest[DIGEST_SIZE])
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, DIGEST_SIZE);
    uint8_t bytes[READ_SIZE];
    ssize_t got = 0;
    for (off_t done = 0; (got = pread(file, bytes, sizeof bytes, done)) > 0; done += got)
        crypto_generichash_update(&state, bytes, (size_t)got);
    int error = got < 0 ? -errno : 0;
    crypto_generichash_final(&state, digest, DIGEST_SIZE);
    return error;
}
