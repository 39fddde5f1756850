#include "run/node/elf.h"

#include "base/alloc.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct image {
    int file;
    uint64_t size;
    ElfW(Ehdr) header;
};

/* Items of the file, with a NUL after them. */
struct table {
    void *items;
    size_t count;
};

/* Gives as many whole items as the file has there. */
static struct table read_table(const struct image *image, uint64_t offset, uint64_t size,
                               size_t item_size)
{
    size = offset < image->size ? min_size(size, image->size - offset) : 0;
    char *bytes = xmalloc(size + 1);
    ssize_t got = pread(image->file, bytes, size, (off_t)offset);
    size = got > 0 ? (size_t)got : 0;
    bytes[size] = '\0';
    return (struct table){bytes, size / item_size};
}

static char *read_text(const struct image *image, uint64_t offset)
{
    return read_table(image, offset, PATH_MAX, 1).items;
}

static uint64_t offset_of(struct table segments, uint64_t address)
{
    for (size_t i = 0; i < segments.count; i++) {
        const ElfW(Phdr) *segment = (ElfW(Phdr) *)segments.items + i;
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return address - segment->p_vaddr + segment->p_offset;
    }
    return 0;
}

static void read_dynamic(const struct image *image, struct table segments,
                         const ElfW(Phdr) * dynamic, struct elf *elf)
{
    struct table table = read_table(image, dynamic->p_offset, dynamic->p_filesz, sizeof(ElfW(Dyn)));
    const ElfW(Dyn) *entries = table.items;
    uint64_t strings = 0;
    for (size_t i = 0; i < table.count; i++) {
        if (entries[i].d_tag == DT_STRTAB)
            strings = offset_of(segments, entries[i].d_un.d_ptr);
    }
    for (size_t i = 0; i < table.count && entries[i].d_tag != DT_NULL; i++) {
        if (entries[i].d_tag == DT_NEEDED)
            words_take(&elf->needs, read_text(image, strings + entries[i].d_un.d_val));
        if (entries[i].d_tag == DT_SONAME && !elf->soname)
            elf->soname = read_text(image, strings + entries[i].d_un.d_val);
        elf->has_rpath = elf->has_rpath || entries[i].d_tag == DT_RPATH;
    }
    free(table.items);
}

static void read_segments(const struct image *image, struct elf *elf)
{
    struct table segments =
        read_table(image, image->header.e_phoff, image->header.e_phnum * sizeof(ElfW(Phdr)),
                   sizeof(ElfW(Phdr)));
    for (size_t i = 0; i < segments.count; i++) {
        const ElfW(Phdr) *segment = (ElfW(Phdr) *)segments.items + i;
        if (segment->p_type == PT_INTERP && !elf->loader)
            elf->loader = read_text(image, segment->p_offset);
        if (segment->p_type == PT_DYNAMIC)
            read_dynamic(image, segments, segment, elf);
    }
    free(segments.items);
}

/* Symbols */

static struct table read_section(const struct image *image, struct table sections, size_t index,
                                 size_t item_size)
{
    if (index >= sections.count)
        return read_table(image, 0, 0, item_size);
    const ElfW(Shdr) *section = (ElfW(Shdr) *)sections.items + index;
    return read_table(image, section->sh_offset, section->sh_size, item_size);
}

static const char *text_at(struct table strings, size_t offset)
{
    return offset < strings.count ? (char *)strings.items + offset : "";
}

/* As in MPI_Send, PMPIX_Comm_agree, ompi_mpi_int, __mpi_f08_types_MOD_x and MPI::Comm::Free. */
static bool looks_like_mpi(const char *name)
{
    if (strncmp(name, "_Z", 2) == 0)
        return strstr(name, "N3MPI") || strstr(name, "NK3MPI");
    name += strspn(name, "_");
    name += *name && strchr("pPoO", *name);
    return strncasecmp(name, "mpi", 3) == 0;
}

/* A program seems to define the variables that it copies from a library as it starts. */
static void mark_copies(const struct image *image, struct table sections, struct table symbols)
{
    for (size_t i = 0; i < sections.count; i++) {
        if (((ElfW(Shdr) *)sections.items)[i].sh_type != SHT_RELA)
            continue;
        struct table relocations = read_section(image, sections, i, sizeof(ElfW(Rela)));
        uint32_t copy = image->header.e_machine == EM_AARCH64 ? R_AARCH64_COPY : R_X86_64_COPY;
        for (size_t j = 0; j < relocations.count; j++) {
            uint64_t info = ((ElfW(Rela) *)relocations.items)[j].r_info;
            if (ELF64_R_TYPE(info) == copy && ELF64_R_SYM(info) < symbols.count)
                ((ElfW(Sym) *)symbols.items)[ELF64_R_SYM(info)].st_shndx = SHN_UNDEF;
        }
        free(relocations.items);
    }
}

static void read_sections(const struct image *image, struct elf *elf)
{
    struct table sections =
        read_table(image, image->header.e_shoff, image->header.e_shnum * sizeof(ElfW(Shdr)),
                   sizeof(ElfW(Shdr)));
    struct table titles = read_section(image, sections, image->header.e_shstrndx, 1);
    size_t symbols_index = SIZE_MAX;
    size_t names_index = SIZE_MAX;
    size_t absent_index = SIZE_MAX;
    for (size_t i = 0; i < sections.count; i++) {
        const ElfW(Shdr) *section = (ElfW(Shdr) *)sections.items + i;
        const char *title = text_at(titles, section->sh_name);
        if (section->sh_type == SHT_DYNSYM) {
            symbols_index = i;
            names_index = section->sh_link;
        }
        if (strcmp(title, "absent") == 0)
            absent_index = i;
        if (strcmp(title, ".nv_fatbin") == 0 || strcmp(title, ".hip_fatbin") == 0)
            elf->has_gpu_code = true;
    }

    struct table symbols = read_section(image, sections, symbols_index, sizeof(ElfW(Sym)));
    struct table names = read_section(image, sections, names_index, 1);
    if (elf->loader)
        mark_copies(image, sections, symbols);
    for (size_t i = 0; i < symbols.count; i++) {
        const ElfW(Sym) *symbol = (ElfW(Sym) *)symbols.items + i;
        const char *name = text_at(names, symbol->st_name);
        if (!looks_like_mpi(name))
            continue;
        if (symbol->st_shndx != SHN_UNDEF)
            words_add(&elf->exports, name);
        else if (ELF64_ST_BIND(symbol->st_info) != STB_WEAK)
            words_add(&elf->imports, name);
        if (symbol->st_shndx == absent_index)
            words_add(&elf->absent, name);
    }
    free(names.items);
    free(symbols.items);
    free(titles.items);
    free(sections.items);
}

static void read_file(const char *path, bool with_symbols, struct elf *elf)
{
    *elf = (struct elf){0};
    struct image image = {.file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (image.file < 0)
        return;
    struct stat status;
    bool is_elf = fstat(image.file, &status) == 0 &&
                  pread(image.file, &image.header, sizeof image.header, 0) == sizeof image.header &&
                  memcmp(image.header.e_ident, ELFMAG, SELFMAG) == 0;
    elf->is_other_size = is_elf && image.header.e_ident[EI_CLASS] != ELFCLASS64;
    if (is_elf && !elf->is_other_size) {
        image.size = (uint64_t)status.st_size;
        read_segments(&image, elf);
        if (with_symbols)
            read_sections(&image, elf);
    }
    close(image.file);
}

void elf_read(const char *path, struct elf *elf)
{
    read_file(path, false, elf);
}

void elf_read_symbols(const char *path, struct elf *elf)
{
    read_file(path, true, elf);
}

void elf_free(struct elf *elf)
{
    free(elf->loader);
    free(elf->soname);
    words_free(&elf->needs);
    words_free(&elf->imports);
    words_free(&elf->exports);
    words_free(&elf->absent);
}
