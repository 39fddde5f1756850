/* What an ELF file asks of its loader, and what it says of MPI. */
#pragma once

#include "base/words.h"

/* All is empty for a file that is missing, damaged, or not of this processor's word size. */
struct elf {
    bool is_other_size;
    char *loader; /* or NULL, as a library and a static program have none */
    char *soname; /* or NULL */
    struct words needs;
    bool has_rpath; /* which, unlike a runpath, comes before LD_LIBRARY_PATH */

    /* The rest is from elf_read_symbols, and has only names that look like MPI's. */
    struct words imports; /* that it cannot do without */
    struct words exports;
    struct words absent; /* the exports in the section of that name: they only fail */
    bool has_gpu_code;
};

void elf_read(const char *path, struct elf *elf);
void elf_read_symbols(const char *path, struct elf *elf); /* and all that elf_read does */
void elf_free(struct elf *elf);
