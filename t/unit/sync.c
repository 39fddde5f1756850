/* The parts of --sync that judge what a host says: manifests, paths, and where a result lands. */
#include "base/alloc.h"
#include "lib/tap.h"
#include "run/kit/payload.h"
#include "run/sync/landing.h"
#include "run/sync/relocate.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int file_write(int file, const char *bytes, size_t size)
{
    return write(file, bytes, size) == (ssize_t)size ? 0 : -EIO;
}

static char *random_text(const char *alphabet, size_t most)
{
    size_t size = tap_random(most + 1);
    char *text = xcalloc(size + 1, 1);
    for (size_t i = 0; i < size; i++)
        text[i] = alphabet[tap_random(strlen(alphabet))];
    return text;
}

static void random_manifest(struct manifest *manifest)
{
    for (uint64_t i = 0, count = tap_random(8); i < count; i++) {
        char *name = random_text("ab \n\377", 5);
        struct entry entry = {.path = xasprintf("%" PRIu64 "/x%s", i, name),
                              .kind = (enum entry_kind)tap_random(ENTRY_HARD_LINK),
                              .mode = (uint32_t)tap_random(ALLPERMS + 1),
                              .size = tap_random(UINT64_MAX),
                              .modified = {(time_t)tap_random(1 << 30) - 1000, 999999999},
                              .origin = tap_random(UINT64_MAX),
                              .stamp = tap_random(UINT64_MAX)};
        entry.target = entry.kind == ENTRY_SYMLINK ? xasprintf("../%s", name) : NULL;
        manifest_add(manifest, &entry);
        free(name);
    }
}

static void a_manifest_is_read_as_it_was_written_and_never_in_part(void)
{
    for (int round = 0; round < 300; round++) {
        struct manifest written = {0};
        struct manifest read = {0};
        struct buffer bytes = {0};
        struct buffer again = {0};
        random_manifest(&written);
        manifest_encode(&written, &bytes);
        CHECK_EQUAL(manifest_decode(reader_of(bytes.data, tap_random(bytes.size)), &read),
                    MANIFEST_DAMAGED);
        CHECK_EQUAL(read.count, 0);
        CHECK_EQUAL(manifest_decode(reader_of(bytes.data, bytes.size), &read), MANIFEST_READ);
        manifest_encode(&read, &again);
        CHECK(again.size == bytes.size && memcmp(again.data, bytes.data, bytes.size) == 0);
        manifest_free(&written);
        manifest_free(&read);
        buffer_free(&bytes);
        buffer_free(&again);
    }
}

static void no_path_that_leaves_the_folder_is_read(void)
{
    for (int round = 0; round < 3000; round++) {
        struct entry entry = {.path = random_text("a./", 6)};
        char *framed = xasprintf("/%s/", entry.path);
        bool is_plain = !strstr(framed, "//") && !strstr(framed, "/./") && !strstr(framed, "/../");
        struct buffer bytes = {0};
        struct manifest manifest = {0};
        put_entry(&bytes, &entry);
        struct reader in = reader_of(bytes.data, bytes.size);
        get_entry(&in, &manifest);
        CHECK_EQUAL(manifest.count, is_plain);
        CHECK_EQUAL(in.failed, !is_plain);
        manifest_free(&manifest);
        buffer_free(&bytes);
        free(framed);
        free(entry.path);
    }
}

/* Lands an empty file or a link, and checks where. The place is NULL if it must be refused. */
static void check_landing(int folder, const char *path, const char *target, const char *place)
{
    static const uint8_t digest[DIGEST_SIZE];
    struct entry entry = {.path = (char *)path,
                          .target = (char *)target,
                          .kind = target ? ENTRY_SYMLINK : ENTRY_FILE};
    struct landing landing = {.entry = &entry, .digest = digest, .host = "../host"};
    int error = landing_open(&landing, folder);
    CHECK_EQUAL(error ? error : landing_commit(&landing), place ? 0 : -EINVAL);
    if (place) {
        CHECK_TEXT(landing.path, place);
        CHECK(faccessat(folder, place, F_OK, AT_SYMLINK_NOFOLLOW) == 0);
    }
    landing_close(&landing);
}

static void a_host_cannot_write_through_a_link_of_its_own(void)
{
    char top[] = "/tmp/skiff-landing.XXXXXX";
    CHECK(mkdtemp(top) && chdir(top) == 0 && mkdir("folder", S_IRWXU) == 0);
    int folder = open("folder", O_RDONLY | O_CLOEXEC);
    check_landing(folder, "../escaped", NULL, NULL);
    check_landing(folder, "up", "..", "up");
    check_landing(folder, "up/escaped", NULL, "up..._host/escaped");
    check_landing(folder, "link", "../escaped", "link");
    check_landing(folder, "link", NULL, "link..._host");
    close(folder);

    static const char *const made[] = {"folder/up..._host/escaped",
                                       "folder/up..._host",
                                       "folder/up",
                                       "folder/link",
                                       "folder/link..._host",
                                       "folder"};
    for (size_t i = 0; i < COUNT_OF(made); i++)
        CHECK(remove(made[i]) == 0);
    CHECK(rmdir(top) == 0);
}

static void only_whole_mentions_of_the_folder_move(void)
{
    static const char *const cases[][2] = {
        {"/home/p", "/copy"},
        {"PATH=/home/p/bin:/home/p2:/home/p", "PATH=/copy/bin:/home/p2:/copy"},
        {"-I/home/p/include file:///home/p", "-I/copy/include file:///copy"},
        {"/mnt/home/p ./home/p /home/p.old", "/mnt/home/p ./home/p /home/p.old"},
    };
    struct move move = {.to = "/copy"};
    words_add(&move.from, "/home/p");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *moved = relocate_text(&move, cases[i][0]);
        CHECK_TEXT(moved, cases[i][1]);
        free(moved);
    }
    words_free(&move.from);
}

static void a_binary_changes_only_where_it_is_padded(void)
{
    const char before[64] = "\0/p/tight\0next\0/p/padded";
    const char after[64] = "\0/p/tight\0next\0/longer/padded";
    struct move move = {.to = "/longer"};
    words_add(&move.from, "/p");
    struct buffer bytes = {0};
    buffer_append(&bytes, before, sizeof before);
    CHECK(!relocate_bytes(&move, RELOCATE_FIRST_LINE, &bytes));
    CHECK(relocate_bytes(&move, RELOCATE_EVERYWHERE, &bytes));
    CHECK(bytes.size == sizeof after && memcmp(bytes.data, after, sizeof after) == 0);
    buffer_free(&bytes);
    words_free(&move.from);
}

int main(void)
{
    TEST(a_manifest_is_read_as_it_was_written_and_never_in_part);
    TEST(no_path_that_leaves_the_folder_is_read);
    TEST(a_host_cannot_write_through_a_link_of_its_own);
    TEST(only_whole_mentions_of_the_folder_move);
    TEST(a_binary_changes_only_where_it_is_padded);
    return tap_done();
}
