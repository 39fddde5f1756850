#include "run/tree/files.h"

#include "base/alloc.h"
#include "base/map.h"
#include "run/kit/payload.h"
#include "run/tree/branch.h"
#include "run/tree/router.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 128 << 10,
    SAMPLE_SIZE = 32 << 10,
};

/* No descriptor is kept: a program that is open for writing cannot be run. */
struct file {
    struct file_label label;
    char *path;
    uint64_t stored;
    char *error;
    struct buffer requests; /* each a u32 child and the u64 offset that it waits for */
};

static struct map files; /* by id */
static const struct files_listener *owner;

static uint64_t fingerprint(int descriptor, uint64_t size)
{
    struct buffer sample = {0};
    put_u64(&sample, size);
    for (uint64_t offset = 0; offset < size;
         offset = max_size(offset + SAMPLE_SIZE, size - min_size(size, SAMPLE_SIZE))) {
        ssize_t got =
            pread(descriptor, buffer_reserve(&sample, SAMPLE_SIZE), SAMPLE_SIZE, (off_t)offset);
        sample.size += got > 0 ? (size_t)got : 0;
    }
    uint64_t hash = hash_bytes(sample.data, sample.size);
    buffer_free(&sample);
    return hash;
}

int files_label(const char *path, struct file_label *label)
{
    struct stat status;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return -errno;
    int error = fstat(descriptor, &status) < 0 ? -errno
                : S_ISREG(status.st_mode)      ? 0
                : S_ISDIR(status.st_mode)      ? -EISDIR
                                               : -EINVAL;
    if (!error) {
        *label =
            (struct file_label){.size = (uint64_t)status.st_size,
                                .fingerprint = fingerprint(descriptor, (uint64_t)status.st_size),
                                .mode = status.st_mode & S_IRWXU};
        snprintf(label->name, sizeof label->name, "%s", basename(path));
        char *identity = xasprintf("%s %" PRIx64 " %o %ld.%ld", path, label->fingerprint,
                                   label->mode, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
        label->id = hash_bytes(identity, strlen(identity));
        free(identity);
    }
    close(descriptor);
    return error;
}

static struct file *find(uint64_t id)
{
    return map_get(&files, &id, sizeof id);
}

static struct file *add(const struct file_label *label)
{
    struct file *file = xcalloc(1, sizeof *file);
    file->label = *label;
    map_put(&files, &label->id, sizeof label->id, file);
    return file;
}

int files_offer(const char *path, struct file_label *label)
{
    int error = files_label(path, label);
    if (!error && !find(label->id)) {
        struct file *file = add(label);
        file->path = xstrdup(path);
        file->stored = label->size;
    }
    return error;
}

void files_init(const struct files_listener *listener)
{
    owner = listener;
}

static void fetch_next(const struct file *file)
{
    if (file->error || file->stored == file->label.size)
        return;
    struct buffer *out = router_to_parent(LINK_FETCH);
    put_file_label(out, &file->label);
    put_u64(out, file->stored);
}

static void append_to_copy(struct file *file, struct reader bytes)
{
    int descriptor = open(file->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC,
                          file->label.mode | S_IRUSR | S_IWUSR);
    int error = descriptor < 0 ? -errno : file_write(descriptor, bytes.data, bytes.size);
    if (error)
        file->error = xasprintf("cannot write %s: %s", file->path, strerror(-error));
    else
        file->stored += bytes.size;
    if (descriptor >= 0)
        close(descriptor);
    if (file->stored == file->label.size)
        owner->finished(file->path);
}

static struct file *begin_fetch(const struct file_label *label)
{
    struct file *file = add(label);
    const char *folder = owner ? owner->folder(&file->error) : NULL;
    if (!folder) {
        file->error = file->error ? file->error : xstrdup("mpirun has no such file");
        return file;
    }
    char *own_folder = xasprintf("%s/%016" PRIx64, folder, label->id);
    file->path = xasprintf("%s/%s", own_folder, label->name);
    owner->begun(own_folder);
    owner->begun(file->path);
    folder_make(own_folder, S_IRWXU);
    free(own_folder);
    append_to_copy(file, reader_of("", 0));
    fetch_next(file);
    return file;
}

const char *files_want(const struct file_label *label, const char **error)
{
    const struct file *file = find(label->id) ? find(label->id) : begin_fetch(label);
    *error = file->error;
    return !file->error && file->stored == label->size ? file->path : NULL;
}

static void send_chunk(struct file *file, uint32_t child, uint64_t offset)
{
    size_t size = file->error ? 0 : min_size(file->stored - offset, CHUNK_SIZE);
    char *bytes = xmalloc(size);
    int descriptor = size ? open(file->path, O_RDONLY | O_CLOEXEC) : -1;
    if (size && (descriptor < 0 || pread(descriptor, bytes, size, (off_t)offset) != (ssize_t)size))
        file->error = xasprintf("%s changed while it was being sent", file->path);
    if (descriptor >= 0)
        close(descriptor);

    struct buffer *out = channel_message(branch_channel(child), LINK_CHUNK);
    put_u64(out, file->label.id);
    put_string(out, file->error ? file->error : "");
    put_blob(out, bytes, file->error ? 0 : size);
    free(bytes);
}

static void serve_or_hold(struct file *file, uint32_t child, uint64_t offset)
{
    if (file->error || offset < file->stored) {
        send_chunk(file, child, offset);
        return;
    }
    put_u32(&file->requests, child);
    put_u64(&file->requests, offset);
}

void files_serve(uint32_t child, struct reader *request)
{
    struct file_label label;
    get_file_label(request, &label);
    uint64_t offset = get_u64(request);
    if (!request->failed)
        serve_or_hold(find(label.id) ? find(label.id) : begin_fetch(&label), child, offset);
}

void files_receive(struct reader *chunk)
{
    struct file *file = find(get_u64(chunk));
    const char *error = get_string(chunk);
    struct reader bytes = get_blob(chunk);
    if (!file || file->error)
        return;
    if (*error)
        file->error = xstrdup(error);
    else
        append_to_copy(file, bytes);
    fetch_next(file);

    struct buffer held = file->requests;
    file->requests = (struct buffer){0};
    for (struct reader requests = reader_of(held.data, held.size); requests.size;) {
        uint32_t child = get_u32(&requests);
        serve_or_hold(file, child, get_u64(&requests));
    }
    buffer_free(&held);
    if (file->error || file->stored == file->label.size)
        owner->changed();
}
