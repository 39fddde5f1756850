#include "run/kit/place.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "run/kit/kit.h"
#include "run/kit/payload.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    OTHERS_WRITE = S_IWGRP | S_IWOTH,
    OTHERS_ENTER = S_IXGRP | S_IXOTH,
};

/* Returns NULL unless the variable holds an absolute path that a library path can hold. */
static const char *folder_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value == '/' && !strpbrk(value, UNFIT_FOR_PATHS " \t") ? value : NULL;
}

static char *base_in_home(enum place place)
{
    const char *stated = folder_variable(place == PLACE_CACHE ? "XDG_CACHE_HOME" : "XDG_DATA_HOME");
    if (stated)
        return xasprintf("%s/skiff", stated);
    const char *home = folder_variable("HOME");
    /* Under sudo it may be another user's, who would be left with a folder of root's in the way. */
    struct stat status;
    if (!home || stat(home, &status) < 0 || status.st_uid != geteuid())
        return NULL;
    return xasprintf("%s/%s/skiff", home, place == PLACE_CACHE ? ".cache" : ".local/share");
}

static char *base_in_shared(const char *folder)
{
    return folder ? xasprintf("%s/skiff-%u", folder, geteuid()) : NULL;
}

/* The next three return what is wrong, or NULL. */

static const char *vet_own(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return strerror(errno);
    if (!S_ISDIR(status.st_mode))
        return "not a folder";
    if (status.st_uid != geteuid())
        return "another user owns it";
    return status.st_mode & OTHERS_WRITE ? "other users can write to it" : NULL;
}

/* Whoever can rename a folder above can put their own in its place. Below one that others cannot
 * enter, as with a private home, modes give them nothing. */
static const char *vet_ancestors(const char *real_path)
{
    for (const char *slash = strchr(real_path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        char *path = xstrndup(real_path, (size_t)(slash - real_path));
        struct stat status;
        bool safe = stat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
                    (status.st_uid == 0 || status.st_uid == geteuid()) &&
                    (!(status.st_mode & OTHERS_WRITE) || status.st_mode & S_ISVTX);
        free(path);
        if (!safe)
            return "other users can change a folder above it";
        if (!(status.st_mode & OTHERS_ENTER))
            break;
    }
    return NULL;
}

static const char *vet_mount(const char *path)
{
    struct statvfs mount;
    if (statvfs(path, &mount) < 0)
        return strerror(errno);
    return mount.f_flag & ST_NOEXEC ? "mounted noexec" : NULL;
}

static const char *make_own(const char *path)
{
    int error = folder_make(path, S_IRWXU);
    return error ? strerror(-error) : vet_own(path);
}

/* Returns BASE/BUILD_ID with no symbolic link in it, since a link could later lead elsewhere. */
static char *try_base(const char *base, int (*fill)(const char *folder), const char **fault)
{
    if ((*fault = make_own(base)) || (*fault = vet_mount(base)))
        return NULL;
    char *real = realpath(base, NULL);
    if (!real) {
        *fault = strerror(errno);
        return NULL;
    }

    char *folder = xasprintf("%s/%s", real, kit_build_id());
    if (!(*fault = vet_ancestors(real)) && !(*fault = vet_own(real)) &&
        !(*fault = make_own(folder))) {
        int error = fill(folder);
        *fault = error ? strerror(-error) : NULL;
    }
    free(real);
    if (!*fault)
        return folder;
    free(folder);
    return NULL;
}

char *place_choose(enum place place, int (*fill)(const char *folder), char **why)
{
    char *bases[] = {
        base_in_home(place),        base_in_shared(folder_variable("TMPDIR")),
        base_in_shared("/tmp"),     base_in_shared("/var/tmp"),
        base_in_shared("/dev/shm"),
    };
    struct buffer faults = {0};
    char *folder = NULL;
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        const char *fault = NULL;
        if (bases[i] && !folder && !(folder = try_base(bases[i], fill, &fault)))
            buffer_printf(&faults, "%s: %s; ", bases[i], fault);
        free(bases[i]);
    }
    if (!folder)
        *why = xasprintf("no private folder for Skiff's files (%sset TMPDIR to one that is "
                         "writable and allows exec)",
                         buffer_text(&faults));
    buffer_free(&faults);
    return folder;
}
