#include "run/node/elf.h"
#include "lib/tap.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ROUNDS = 300,
    PATH_SIZE = 64,
};

static char bytes[1 << 20];
static size_t size;

static void read_bytes(const char *image, size_t image_size, struct elf *elf)
{
    int file = memfd_create("elf", MFD_CLOEXEC);
    CHECK_EQUAL(write(file, image, image_size), image_size);
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    elf_read_symbols(path, elf);
    close(file);
}

static void a_program_says_what_it_needs(void)
{
    struct elf elf;
    read_bytes(bytes, size, &elf);
    CHECK(elf.loader && strstr(elf.loader, "/ld-"));
    CHECK(words_contain(&elf.needs, "libc.so.6"));
    CHECK(!elf.is_other_size && !elf.soname && !elf.has_gpu_code);
    CHECK_EQUAL(elf.imports.count, 0);
    elf_free(&elf);
}

static void another_word_size_is_only_noted(void)
{
    struct elf elf;
    bytes[EI_CLASS] = ELFCLASS32;
    read_bytes(bytes, size, &elf);
    bytes[EI_CLASS] = ELFCLASS64;
    CHECK(elf.is_other_size && !elf.loader && !elf.needs.count);
    elf_free(&elf);
}

/* The headers are at the two ends of the file. */
static void damage_is_survived(void)
{
    static char damaged[sizeof bytes];
    int understood = 0;
    for (int round = 0; round < ROUNDS; round++) {
        memcpy(damaged, bytes, size);
        for (uint64_t blows = 1 + tap_random(40); blows; blows--) {
            size_t at = tap_random(tap_random(2) ? 2048 : 128);
            damaged[tap_random(2) ? at : size - 1 - at] = (char)tap_random(256);
        }
        struct elf elf;
        read_bytes(damaged, tap_random(4) ? size : tap_random(size), &elf);
        understood += words_contain(&elf.needs, "libc.so.6");
        elf_free(&elf);
    }
    CHECK(understood > 0 && understood < ROUNDS);
}

int main(void)
{
    size = (size_t)read(open("/bin/true", O_RDONLY | O_CLOEXEC), bytes, sizeof bytes);
    TEST(a_program_says_what_it_needs);
    TEST(another_word_size_is_only_noted);
    TEST(damage_is_survived);
    return tap_done();
}
