#include "run/kit/payload.h"

#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"
#include "run/kit/kit.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum {
    BUILD_ID_BYTES = 10
};

const struct payload_file *payload_find(const char *path)
{
    for (const struct payload_file *file = payload; file->path; file++)
        if (strcmp(file->path, path) == 0)
            return file;
    return NULL;
}

size_t payload_size(const struct payload_file *file)
{
    return ZSTD_getFrameContentSize(file->packed, file->packed_size);
}

char *payload_open(const struct payload_file *file)
{
    size_t size = payload_size(file);
    char *bytes = xmalloc(size);
    if (ZSTD_decompress(bytes, size, file->packed, file->packed_size) != size) {
        log_say("the %s inside this mpirun is damaged (copy mpirun again)", file->path);
        exit(EXIT_FAILURE);
    }
    return bytes;
}

static size_t note_padded(size_t size)
{
    return (size + 3) & ~(size_t)3;
}

/* Returns the hash that the linker put among these notes, or NULL. */
static const unsigned char *find_build_note(const unsigned char *notes, size_t size)
{
    for (const unsigned char *at = notes; at < notes + size;) {
        const ElfW(Nhdr) *note = (const void *)at;
        const unsigned char *value = at + sizeof *note + note_padded(note->n_namesz);
        if (note->n_type == NT_GNU_BUILD_ID)
            return value;
        at = value + note_padded(note->n_descsz);
    }
    return NULL;
}

static int spell_build_id(struct dl_phdr_info *program, size_t size, void *text)
{
    (void)size;
    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        if (segment->p_type != PT_NOTE)
            continue;
        const unsigned char *hash =
            find_build_note((void *)(program->dlpi_addr + segment->p_vaddr), segment->p_memsz);
        for (size_t at = 0; hash && at < BUILD_ID_BYTES; at++)
            snprintf((char *)text + 2 * at, 3, "%02x", hash[at]);
    }
    return 1; /* the program comes first, and is all that we want */
}

const char *kit_build_id(void)
{
    static char text[2 * BUILD_ID_BYTES + 1];
    if (!*text)
        dl_iterate_phdr(spell_build_id, text);
    return text;
}

int folder_make(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    const char *slash = strrchr(path, '/');
    if (errno != ENOENT || !slash || slash == path)
        return -errno;

    char *parent = xstrndup(path, (size_t)(slash - path));
    int error = folder_make(parent, mode);
    free(parent);
    if (!error && mkdir(path, mode) < 0 && errno != EEXIST)
        error = -errno;
    return error;
}

int file_write(int file, const char *bytes, size_t size)
{
    while (size) {
        ssize_t done = write(file, bytes, size);
        if (done < 0)
            return -errno;
        bytes += done;
        size -= (size_t)done;
    }
    return 0;
}

int file_replace(const char *path, const void *bytes, size_t size, mode_t mode)
{
    if (!host_allows_file(size))
        return -EFBIG;
    char *draft = xasprintf("%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0) {
        int error = -errno;
        free(draft);
        return error;
    }

    int error = fchmod(file, mode) < 0 ? -errno : file_write(file, bytes, size);
    if (close(file) < 0 && !error)
        error = -errno;
    if (!error && rename(draft, path) < 0)
        error = -errno;
    if (error)
        unlink(draft);
    free(draft);
    return error;
}
