#include "run/node/linkage.h"

#include "base/alloc.h"
#include "run/tree/process.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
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

/* Adds the libraries that the file itself names. The loader's path stays empty if it has none. */
static void read_needs(const char *path, struct words *needed, char loader[PATH_MAX])
{
    struct image image = {.file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (image.file < 0)
        return;
    read_tables(&image);
    for (size_t i = 0; i < image.segment_count; i++) {
        if (image.segments[i].p_type == PT_INTERP)
            read_items(image.file, image.segments[i].p_offset, loader, 1, PATH_MAX - 1);
    }
    uint64_t strings = string_table_offset(&image);
    for (size_t i = 0; i < image.entry_count; i++) {
        if (image.entries[i].d_tag != DT_NEEDED)
            continue;
        char name[NAME_MAX + 1] = "";
        read_items(image.file, strings + image.entries[i].d_un.d_val, name, 1, NAME_MAX);
        words_add(needed, name);
    }
    close(image.file);
}

bool linkage_needs_open_mpi(const char *path)
{
    struct words needed = {0};
    read_needs(path, &needed, (char[PATH_MAX]){""});
    /* Those of Open MPI 3 to 5, and of 2. */
    bool found = words_contain(&needed, "libmpi.so.40") || words_contain(&needed, "libmpi.so.20");
    words_free(&needed);
    return found;
}

/* Another loader would take no notice of being asked to trace, and run the program. */
static bool is_glibc_loader(const char *name)
{
    return fnmatch("ld-linux*", name, 0) == 0 || fnmatch("ld64.so.*", name, 0) == 0;
}

/* The parts of glibc work only with the loader that they were built with, and every daemon has
 * Skiff's library. */
static bool stays_at_home(const char *name)
{
    static const char pattern[] =
        "@(lib@(c|m|mvec|dl|pthread|rt|util|anl|resolv|BrokenLocale|thread_db|c_malloc_debug|nss_*|"
        "mpi_abi).so.*|libnsl.so.1|linux-vdso*)";
    return is_glibc_loader(name) || fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

/* Cuts the text short at the last such mark, and returns what followed that; or NULL. */
static char *cut_at(char *text, const char *mark)
{
    char *last = NULL;
    for (char *at = text; (at = strstr(at, mark)); at++)
        last = at;
    if (!last)
        return NULL;
    *last = '\0';
    return last + strlen(mark);
}

/* The loader says one of these, and leaves out "NAME => " if that is the path:
 *
 *     <tab>NAME => PATH (0xADDRESS)
 *     <tab>NAME => not found
 *     PROGRAM: PATH: version `VERSION' not found (required by PATH) */
static void take_line(char *line, const char *folder, struct linkage *linkage)
{
    if (*line != '\t') {
        const char *old = cut_at(line, ": version `") ? cut_at(line, ": ") : NULL;
        if (old && !stays_at_home(basename(old)))
            words_add(&linkage->lacking, basename(old));
        return;
    }
    char *name = line + 1;
    bool is_found = cut_at(name, " (0x") != NULL;
    const char *path = cut_at(name, " => ");
    path = path ? path : name;
    if (strchr(name, '/') || stays_at_home(name))
        return;
    if (is_found)
        words_take(&linkage->found, xasprintf("%s/%s", *path == '/' ? "" : folder, path));
    else
        words_add(&linkage->lacking, name);
}

static void ask_loader(char *loader, char *path, const char *folder,
                       const struct words *environment, struct linkage *linkage)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    struct words variables = {0};
    words_add_all(&variables, environment);
    words_add(&variables, "LD_TRACE_LOADED_OBJECTS=1");
    process_start(&(struct process_spec){.path = loader,
                                         .arguments = (char *[]){loader, path, NULL},
                                         .environment = variables.items,
                                         .folder = folder,
                                         .streams = {-1, ends[1], ends[1]},
                                         .extra = -1,
                                         .death_signal = SIGKILL});
    words_free(&variables);
    close(ends[1]);

    FILE *answer = fdopen(ends[0], "r");
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, answer) > 0;)
        take_line(line, folder, linkage);
    free(line);
    fclose(answer);
}

void linkage_trace(const char *path, const char *folder, const struct words *environment,
                   struct linkage *linkage)
{
    char loader[PATH_MAX] = "";
    struct words needed = {0};
    read_needs(path, &needed, loader);
    bool needs_more = false;
    for (size_t i = 0; i < needed.count; i++)
        needs_more = needs_more || !stays_at_home(needed.items[i]);
    words_free(&needed);

    /* $ORIGIN is the folder of the file, and not that of a link to it. */
    char *file = needs_more && is_glibc_loader(basename(loader)) ? realpath(path, NULL) : NULL;
    if (file)
        ask_loader(loader, file, folder, environment, linkage);
    free(file);
}

void linkage_free(struct linkage *linkage)
{
    words_free(&linkage->found);
    words_free(&linkage->lacking);
}
