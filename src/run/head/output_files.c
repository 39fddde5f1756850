#include "run/head/output_files.h"

#include "base/alloc.h"
#include "base/map.h"
#include "run/kit/payload.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HELD_MAX = 1 << 20 /* a longer line may be broken by another rank's */
};

static struct map shared_by_path; /* a bool: whether several streams go there */

static char *write_to(const char *path, int flags, const char *bytes, size_t size)
{
    int file = open(path, O_WRONLY | O_CLOEXEC | flags, DEFFILEMODE);
    int error = file < 0 ? errno : -file_write(file, bytes, size);
    if (file >= 0)
        close(file);
    errno = error;
    return error ? xasprintf("cannot write %s: %m", path) : NULL;
}

char *output_file_create(const char *pattern, const struct origin *origin)
{
    struct buffer text = {0};
    origin_expand(&text, pattern, origin);
    char *path = buffer_text(&text);
    char *error = NULL;
    bool *shared = map_get(&shared_by_path, path, text.size);
    if (shared) {
        *shared = true;
    } else {
        map_put(&shared_by_path, path, text.size, xcalloc(1, sizeof *shared));
        char *folder = xstrndup(path, (size_t)(basename(path) - path));
        if (*folder)
            folder_make(folder, ACCESSPERMS);
        free(folder);
        error = write_to(path, O_CREAT | O_TRUNC, "", 0);
    }
    buffer_free(&text);
    return error;
}

static char *release(struct output_file *file, size_t size)
{
    if (!size)
        return NULL;
    char *error = write_to(buffer_text(&file->path), O_APPEND, file->held.data, size);
    buffer_drop_front(&file->held, size);
    if (!file->held.size)
        buffer_free(&file->held);
    return error;
}

char *output_file_write(struct output_file *file, const char *pattern, const struct origin *origin,
                        struct reader bytes)
{
    if (!file->path.size)
        origin_expand(&file->path, pattern, origin);
    const bool *shared = map_get(&shared_by_path, file->path.data, file->path.size);
    const char *newline = memrchr(bytes.data, '\n', bytes.size);
    size_t whole = newline ? file->held.size + (size_t)(newline - bytes.data) + 1 : 0;
    buffer_append(&file->held, bytes.data, bytes.size);
    return release(file, *shared && file->held.size - whole < HELD_MAX ? whole : file->held.size);
}

char *output_file_close(struct output_file *file)
{
    if (file->held.size)
        put_u8(&file->held, '\n');
    char *error = release(file, file->held.size);
    buffer_free(&file->path);
    return error;
}
