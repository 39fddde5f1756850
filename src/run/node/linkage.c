/* Which libraries a program's ELF file says that it needs. */
#include "run/node/node.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

enum {
    SEGMENTS_MAX = 32,
    DYNAMIC_ENTRIES_MAX = 256,
};

struct image {
    int file;
    ElfW(Phdr) segments[SEGMENTS_MAX];
    size_t segment_count;
    ElfW(Dyn) entries[DYNAMIC_ENTRIES_MAX];
    size_t entry_count;
};

/* Returns the number of whole items read. */
static size_t read_items(int file, uint64_t offset, void *items, size_t size, size_t count)
{
    ssize_t got = pread(file, items, size * count, (off_t)offset);
    return got > 0 ? (size_t)got / size : 0;
}

static void read_tables(struct image *image)
{
    ElfW(Ehdr) header;
    if (!read_items(image->file, 0, &header, sizeof header, 1) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof(ElfW(Phdr)))
        return;
    image->segment_count = read_items(image->file, header.e_phoff, image->segments,
                                      sizeof(ElfW(Phdr)), min_size(header.e_phnum, SEGMENTS_MAX));
    for (size_t i = 0; i < image->segment_count; i++) {
        const ElfW(Phdr) *segment = &image->segments[i];
        if (segment->p_type == PT_DYNAMIC)
            image->entry_count =
                read_items(image->file, segment->p_offset, image->entries, sizeof(ElfW(Dyn)),
                           min_size(segment->p_filesz / sizeof(ElfW(Dyn)), DYNAMIC_ENTRIES_MAX));
    }
}

static uint64_t string_table_offset(const struct image *image)
{
    uint64_t address = 0;
    for (size_t i = 0; i < image->entry_count; i++) {
        if (image->entries[i].d_tag == DT_STRTAB)
            address = image->entries[i].d_un.d_ptr;
    }
    for (size_t i = 0; i < image->segment_count; i++) {
        const ElfW(Phdr) *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return address - segment->p_vaddr + segment->p_offset;
    }
    return 0;
}

bool linkage_needs_open_mpi(const char *path)
{
    struct image image = {.file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (image.file < 0)
        return false;
    read_tables(&image);
    uint64_t strings = string_table_offset(&image);
    bool found = false;
    for (size_t i = 0; i < image.entry_count && !found; i++) {
        char name[sizeof "libmpi.so.40" + 1] = "";
        if (image.entries[i].d_tag != DT_NEEDED)
            continue;
        read_items(image.file, strings + image.entries[i].d_un.d_val, name, 1, sizeof name - 1);
        /* Those of Open MPI 3 to 5, and of 2. */
        found = strcmp(name, "libmpi.so.40") == 0 || strcmp(name, "libmpi.so.20") == 0;
    }
    close(image.file);
    return found;
}
