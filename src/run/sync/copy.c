#include "run/sync/copy.h"

#include "base/alloc.h"
#include "base/map.h"
#include "run/kit/payload.h"
#include "run/kit/place.h"
#include "run/sync/scan.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum {
    NAME_SIZE_MAX = 24, /* the path of an interpreter in the copy must fit in a script's line */
    STATE_SIZE = 8,
};

/* All have one size, so that a full disk cannot refuse a change. */
static const char state_names[][STATE_SIZE + 1] = {
    [COPY_IDLE] = "idle   \n", [COPY_FILLING] = "filling\n", [COPY_RUNNING] = "running\n"};

/* A copy's path goes into PATH, and into commands, so it has nothing that needs quotes. */
static char *plain_name(const char *name, size_t most)
{
    char *plain = xstrndup(name, strnlen(name, most));
    for (char *odd = plain; *(odd += strspn(odd, PLAIN));)
        *odd = '_';
    return plain;
}

static char *berth_prefix(void)
{
    struct utsname system;
    uname(&system);
    char *host = plain_name(system.nodename, sizeof system.nodename);
    char *prefix = xasprintf("%s.", host);
    free(host);
    return prefix;
}

static int check_writable(const char *folder)
{
    return access(folder, W_OK) < 0 ? -errno : 0;
}

/* Copies outlive builds, and may hold results, so they are in no build's folder and in no cache. */
static char *choose_store(const struct sync_request *request, char **error)
{
    if (*request->store) {
        int made = folder_make(request->store, S_IRWXU);
        char *store = made ? NULL : realpath(request->store, NULL);
        if (!store)
            *error = xasprintf("cannot make %s: %s (see SKIFF_SYNC_STORE)", request->store,
                               strerror(made ? -made : errno));
        return store;
    }
    char *of_build = place_choose(PLACE_LASTING, check_writable, error);
    if (!of_build)
        return NULL;
    char *store = xasprintf("%.*s/sync", (int)(strrchr(of_build, '/') - of_build), of_build);
    free(of_build);
    return store;
}

char *copy_find_berths(const struct sync_request *request, char **berths, uint32_t *limit)
{
    char *error = NULL;
    char *store = choose_store(request, &error);
    if (!store)
        return error;
    const char *home = request->paths.items[0];
    char *name = plain_name(basename(home), NAME_SIZE_MAX);
    char *key = xasprintf("%s:%s", request->head, home);
    *berths = xasprintf("%s/%s-%016" PRIx64, store, name, hash_bytes(key, strlen(key)));
    free(key);
    free(name);
    free(store);

    *limit = 0;
    char *prefix = berth_prefix();
    DIR *items = opendir(*berths);
    for (const struct dirent *item = NULL; items && (item = readdir(items));) {
        char *end = NULL;
        if (strncmp(item->d_name, prefix, strlen(prefix)) != 0)
            continue;
        unsigned long number = strtoul(item->d_name + strlen(prefix), &end, 10);
        if (!*end && number < UINT16_MAX)
            *limit = (uint32_t)max_size(*limit, number + 1);
    }
    if (items)
        closedir(items);
    free(prefix);
    return NULL;
}

static char *in_berth(const struct copy *copy, const char *name)
{
    return xasprintf("%s/%s", copy->berth, name);
}

/* With no manifest, all that the copy holds counts as results. */
static enum manifest_reading load(struct copy *copy)
{
    char *path = in_berth(copy, "manifest");
    int file = scan_open(AT_FDCWD, path);
    struct buffer bytes = {0};
    if (file >= 0) {
        scan_load(file, SIZE_MAX, &bytes);
        close(file);
    }
    enum manifest_reading reading =
        manifest_decode(reader_of(bytes.data, bytes.size), &copy->manifest);
    buffer_free(&bytes);
    free(path);
    return reading;
}

/* Returns 0 or a negative errno, which is -EWOULDBLOCK if the berth is busy. */
static int take(struct copy *copy, bool make)
{
    int error = make ? folder_make(copy->berth, S_IRWXU) : 0;
    if (error)
        return error;
    char *path = in_berth(copy, "lock");
    copy->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    error = copy->lock < 0 || flock(copy->lock, LOCK_EX | LOCK_NB) < 0 ? -errno : 0;
    free(path);
    if (error)
        return error;
    /* Whoever held the lock may have removed the berth. */
    struct stat status;
    if (fstat(copy->lock, &status) < 0 || status.st_nlink == 0 || load(copy) == MANIFEST_TOO_NEW)
        return -EWOULDBLOCK;

    char state[STATE_SIZE] = "";
    bool has_state = pread(copy->lock, state, STATE_SIZE, 0) == STATE_SIZE;
    copy->state = COPY_RUNNING;
    for (size_t i = 0; has_state && i < COUNT_OF(state_names); i++) {
        if (memcmp(state, state_names[i], STATE_SIZE) == 0)
            copy->state = (enum copy_state)i;
    }
    if (mkdir(copy->path, ACCESSPERMS) < 0 && errno != EEXIST)
        return -errno;
    copy->folder = open(copy->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return copy->folder < 0 ? -errno : 0;
}

char *copy_open(const struct sync_request *request, const char *berths, uint32_t number, bool make,
                struct copy **opened, bool *busy)
{
    struct copy *copy = xmalloc(sizeof *copy);
    char *prefix = berth_prefix();
    *copy = (struct copy){.request = request,
                          .berth = xasprintf("%s/%s%u", berths, prefix, number),
                          .lock = -1,
                          .folder = -1};
    free(prefix);
    copy->path = in_berth(copy, "copy");
    copy->inward.to = copy->path;
    words_add_all(&copy->inward.from, &request->paths);
    copy->outward.to = request->paths.items[0];
    words_add(&copy->outward.from, copy->path);

    int result = take(copy, make);
    *busy = result == -EWOULDBLOCK;
    *opened = result ? NULL : copy;
    char *error = NULL;
    if (result && !*busy && (make || result != -ENOENT))
        error = xasprintf("cannot use %s: %s (SKIFF_SYNC_STORE chooses another place)", copy->berth,
                          strerror(-result));
    if (result)
        copy_close(copy);
    return error;
}

void copy_close(struct copy *copy)
{
    if (copy->folder >= 0)
        close(copy->folder);
    if (copy->lock >= 0)
        close(copy->lock);
    manifest_free(&copy->manifest);
    words_free(&copy->inward.from);
    words_free(&copy->outward.from);
    free(copy->path);
    free(copy->berth);
    free(copy);
}

int copy_delete(int parent, const char *path)
{
    if (unlinkat(parent, path, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return -errno;
    fchmodat(parent, path, S_IRWXU, 0);
    int folder = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *items = folder < 0 ? NULL : fdopendir(folder);
    if (!items)
        return -errno;
    int error = 0;
    for (const struct dirent *item = NULL; !error && (item = readdir(items));) {
        if (path_stays_inside(item->d_name))
            error = copy_delete(folder, item->d_name);
    }
    closedir(items);
    return error ? error : unlinkat(parent, path, AT_REMOVEDIR) < 0 ? -errno : 0;
}

char *copy_remove(struct copy *copy)
{
    static const char *const parts[] = {"copy", "manifest", "lock"};
    char *error = NULL;
    for (size_t i = 0; i < COUNT_OF(parts) && !error; i++) {
        char *path = in_berth(copy, parts[i]);
        int result = copy_delete(AT_FDCWD, path);
        if (result)
            error = xasprintf("cannot remove %s: %s", path, strerror(-result));
        free(path);
    }
    /* NFS keeps a name for a file while it is open. */
    char *berth = xstrdup(copy->berth);
    copy_close(copy);
    rmdir(berth);
    free(berth);
    return error;
}

char *copy_set_state(struct copy *copy, enum copy_state state)
{
    if (pwrite(copy->lock, state_names[state], STATE_SIZE, 0) != STATE_SIZE)
        return xasprintf("cannot write %s/lock: %m", copy->berth);
    /* A host that crashes must not wake to find results in a copy that claims to have none. */
    if (copy->state == COPY_FILLING)
        fdatasync(copy->lock);
    copy->state = state;
    return NULL;
}

char *copy_scan(const struct copy *copy, struct manifest *found)
{
    struct scan scan = {
        .folder = copy->folder, .name = copy->path, .excludes = &copy->request->excludes};
    return scan_folder(&scan, found);
}

/* Python writes the copy's path into these, so no two hosts' would agree. */
static bool is_bytecode(const struct entry *entry)
{
    const char *cache = strstr(entry->path, "__pycache__");
    if (!cache || (cache > entry->path && cache[-1] != '/'))
        return false;
    const char *rest = cache + strlen("__pycache__");
    return entry->kind == ENTRY_FOLDER ? !*rest : *rest == '/' && strstr(rest, ".pyc");
}

char *copy_survey(struct copy *copy)
{
    struct manifest found = {0};
    char *error = copy_scan(copy, &found);
    manifest_each(entry, &found)
    {
        const struct entry *known = manifest_find(&copy->manifest, entry->path);
        bool changed = !known || known->stamp != entry->stamp;
        bool may_be_result = copy->state != COPY_FILLING || (known && !known->stamp);
        entry->is_result = changed && may_be_result && !is_bytecode(entry);
        if (known && (entry->is_result || !changed)) {
            entry->origin = known->origin;
            entry->relocation = known->relocation;
        }
    }
    manifest_free(&copy->manifest);
    copy->manifest = found;
    return error;
}

char *copy_save(struct copy *copy)
{
    manifest_each(entry, &copy->manifest) entry->stamp = entry->is_result ? 0 : entry->stamp;
    struct buffer bytes = {0};
    manifest_encode(&copy->manifest, &bytes);
    char *path = in_berth(copy, "manifest");
    int result = file_replace(path, bytes.data, bytes.size, S_IRUSR | S_IWUSR);
    char *error = result ? xasprintf("cannot write %s: %s", path, strerror(-result)) : NULL;
    free(path);
    buffer_free(&bytes);
    return error;
}
