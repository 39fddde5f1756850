#include "run/sync/landing.h"

#include "base/alloc.h"
#include "base/host.h"
#include "run/kit/payload.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
    HOST_SIZE_MAX = 100,
};

void landing_name_draft(char draft[sizeof DRAFT_PREFIX + 16])
{
    uint64_t random = 0;
    host_random(&random, sizeof random);
    snprintf(draft, sizeof DRAFT_PREFIX + 16, DRAFT_PREFIX "%016" PRIx64, random);
}

/* Attempt 0 is the name itself. */
static char *name_for(const char *name, const char *host, unsigned attempt)
{
    if (attempt == 0)
        return xstrdup(name);
    char *suffix = attempt == 1 ? xasprintf(".%.*s", HOST_SIZE_MAX, host)
                                : xasprintf(".%.*s.%u", HOST_SIZE_MAX, host, attempt);
    for (char *slash = suffix; (slash = strchr(slash, '/'));)
        *slash = '_';
    char *aside = xasprintf("%.*s%s", (int)(NAME_MAX - strlen(suffix)), name, suffix);
    free(suffix);
    return aside;
}

static void extend_path(struct landing *landing, const char *name, unsigned attempt)
{
    char *path = landing->path ? xasprintf("%s/%s", landing->path, name) : xstrdup(name);
    free(landing->path);
    landing->path = path;
    landing->is_aside = landing->is_aside || attempt > 0;
}

/* Steps down into a folder, which is made if it is missing. Returns whether it was, or an errno. */
static int enter(struct landing *landing, const char *name)
{
    for (unsigned attempt = 0;; attempt++) {
        char *tried = name_for(name, landing->host, attempt);
        int folder = openat(landing->parent, tried, FOLDER_FLAGS);
        bool missing = folder < 0 && errno == ENOENT;
        if (missing && (mkdirat(landing->parent, tried, ACCESSPERMS) == 0 || errno == EEXIST))
            folder = openat(landing->parent, tried, FOLDER_FLAGS);
        int error = folder < 0 ? -errno : 0;
        if (!error) {
            close(landing->parent);
            landing->parent = folder;
            extend_path(landing, tried, attempt);
        }
        free(tried);
        if (error != -ENOTDIR && error != -ELOOP)
            return error ? error : missing;
    }
}

static int make_draft(struct landing *landing)
{
    const struct entry *entry = landing->entry;
    landing_name_draft(landing->draft);
    if (entry->kind == ENTRY_SYMLINK)
        return symlinkat(entry->target, landing->parent, landing->draft) < 0 ? -errno : 0;
    landing->file = openat(landing->parent, landing->draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                           S_IRUSR | S_IWUSR);
    return landing->file < 0 ? -errno : 0;
}

int landing_open(struct landing *landing, int folder)
{
    const struct entry *entry = landing->entry;
    landing->file = -1;
    landing->parent = openat(folder, ".", FOLDER_FLAGS);
    if (landing->parent < 0)
        return -errno;
    if (!path_stays_inside(entry->path) || entry->kind == ENTRY_HARD_LINK)
        return -EINVAL;
    struct words names = {0};
    words_split(&names, entry->path, "/");
    int result = 0;
    for (size_t i = 0; i + 1 < names.count && result >= 0; i++)
        result = enter(landing, names.items[i]);
    words_free(&names);
    return result < 0 ? result : entry->kind == ENTRY_FOLDER ? 0 : make_draft(landing);
}

int landing_write(struct landing *landing, struct reader bytes)
{
    return file_write(landing->file, bytes.data, bytes.size);
}

static int commit_folder(struct landing *landing)
{
    const struct entry *entry = landing->entry;
    int made = enter(landing, basename(entry->path));
    struct stat status;
    if (made < 0 || fstat(landing->parent, &status) < 0)
        return made < 0 ? made : -errno;
    landing->is_new = made || (landing->claim == NAME_IF_UNCHANGED && !landing->is_aside &&
                               scan_stamp(&status) == entry->origin);
    landing->origin = landing->is_aside ? 0 : entry->stamp;
    return 0;
}

/* No host makes a program here setuid. */
static int complete_draft(struct landing *landing)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, landing->entry->modified};
    /* A file system that has no modes refuses one, and the bytes matter more. */
    fchmod(landing->file, landing->entry->mode & ACCESSPERMS);
    futimens(landing->file, times);
    int file = landing->file;
    landing->file = -1;
    return close(file) < 0 ? -errno : 0;
}

static bool has_same_bytes(const struct landing *landing, const char *name,
                           const struct stat *status)
{
    const struct entry *entry = landing->entry;
    if (entry->kind == ENTRY_SYMLINK) {
        char target[PATH_MAX];
        ssize_t size = readlinkat(landing->parent, name, target, sizeof target);
        return size == (ssize_t)strlen(entry->target) && !memcmp(target, entry->target, size);
    }
    struct stat own;
    if (fstatat(landing->parent, landing->draft, &own, 0) < 0 || own.st_size != status->st_size)
        return false;
    uint8_t digest[DIGEST_SIZE];
    int file = scan_open(landing->parent, name);
    if (file < 0)
        return false;
    bool same = scan_digest(file, digest) == 0 && !memcmp(digest, landing->digest, sizeof digest);
    close(file);
    return same;
}

static bool has_same_status(const struct entry *entry, const struct stat *status)
{
    return entry->kind == ENTRY_SYMLINK || (!((entry->mode ^ status->st_mode) & ACCESSPERMS) &&
                                            entry->modified.tv_sec == status->st_mtim.tv_sec &&
                                            entry->modified.tv_nsec == status->st_mtim.tv_nsec);
}

static int move_draft(struct landing *landing, const char *name, bool replaces)
{
    int parent = landing->parent;
    int result = renameat2(parent, landing->draft, parent, name, replaces ? 0 : RENAME_NOREPLACE);
    /* NFS has no such flag, but a link replaces nothing either. Some FUSE mounts have neither. */
    if (result < 0 && errno == EINVAL) {
        result = linkat(parent, landing->draft, parent, name, 0);
        if (result == 0)
            unlinkat(parent, landing->draft, 0);
        else if (errno != EEXIST)
            result = renameat(parent, landing->draft, parent, name);
    }
    if (result < 0)
        return -errno;
    *landing->draft = '\0';
    landing->is_new = true;
    return 0;
}

static uint64_t stamp_of(const struct landing *landing, const char *name)
{
    struct stat status;
    return fstatat(landing->parent, name, &status, AT_SYMLINK_NOFOLLOW) ? 0 : scan_stamp(&status);
}

/* The old file's lock keeps out another run that is about to replace it too. */
static int replace_if_unchanged(struct landing *landing, const char *name)
{
    int old = scan_open(landing->parent, name);
    bool in_use = old >= 0 && flock(old, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    int error = !in_use && stamp_of(landing, name) == landing->entry->origin
                    ? move_draft(landing, name, true)
                    : -EEXIST;
    if (old >= 0)
        close(old);
    return error;
}

/* It returns -EEXIST if the name is another file's. */
static int try_name(struct landing *landing, const char *name, bool is_aside)
{
    struct stat status;
    int error = 0;
    if (fstatat(landing->parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        error = errno == ENOENT ? move_draft(landing, name, false) : -errno;
    } else {
        bool replaces = !is_aside && landing->claim == NAME_IF_UNCHANGED &&
                        !S_ISDIR(status.st_mode) && scan_stamp(&status) == landing->entry->origin;
        if ((!replaces || has_same_status(landing->entry, &status)) &&
            has_same_bytes(landing, name, &status)) {
            /* It stands for another name's version now, so its stamp must not let it be replaced.
             */
            const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, status.st_mtim};
            if (is_aside && utimensat(landing->parent, name, times, AT_SYMLINK_NOFOLLOW) < 0)
                return -EEXIST;
            landing->origin = scan_stamp(&status);
            return 0;
        }
        error = replaces ? replace_if_unchanged(landing, name) : -EEXIST;
    }
    /* What another run has put there since is not what the host has. */
    if (!error && fstatat(landing->parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        has_same_status(landing->entry, &status))
        landing->origin = scan_stamp(&status);
    return error;
}

int landing_commit(struct landing *landing)
{
    if (landing->entry->kind == ENTRY_FOLDER)
        return commit_folder(landing);
    int error = landing->file >= 0 ? complete_draft(landing) : 0;
    if (error)
        return error;
    error = -EEXIST;
    for (unsigned attempt = landing->claim == NAME_NEVER; error == -EEXIST; attempt++) {
        char *name = name_for(basename(landing->entry->path), landing->host, attempt);
        error = try_name(landing, name, attempt || landing->is_aside);
        if (!error)
            extend_path(landing, name, attempt);
        free(name);
    }
    landing->origin = landing->is_aside ? 0 : landing->origin;
    return error;
}

void landing_close(struct landing *landing)
{
    if (landing->file >= 0)
        close(landing->file);
    if (*landing->draft)
        unlinkat(landing->parent, landing->draft, 0);
    if (landing->parent >= 0)
        close(landing->parent);
    free(landing->path);
}

void landing_set_mode(int folder, const char *path, mode_t mode)
{
    struct words names = {0};
    words_split(&names, path, "/");
    int current = openat(folder, ".", FOLDER_FLAGS);
    for (size_t i = 0; i < names.count && current >= 0; i++) {
        int next = openat(current, names.items[i], FOLDER_FLAGS);
        close(current);
        current = next;
    }
    words_free(&names);
    if (current < 0)
        return;
    struct stat status;
    if (fstat(current, &status) == 0)
        fchmod(current, (mode & ~(mode_t)S_ISGID) | (status.st_mode & S_ISGID));
    close(current);
}
