#include "run/tree/listing.h"
#include "base/alloc.h"
#include "base/words.h"
#include "lib/tap.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    TRIALS = 200,
    BINARY_SIZE = 4000,
};

#define OWN "drwx------ 2 1000 100 60 Jan  1 00:00 /own\n"
#define ROOTS "drwxr-xr-x 9 0 0 4096 Jan  1 00:00 /home\n"
#define OTHERS "drwx------ 2 1001 100 60 Jan  1 00:00 /other\n"
#define COPY "-rwx------ 1 1000 100 4000 Jan  1 00:00 /mpirun\n"

static enum listing_verdict judge(const char *text, size_t folder_count)
{
    struct words lines = {0};
    struct buffer listing = {0};
    words_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++)
        listing_add(&listing, lines.items[i]);
    enum listing_verdict verdict = listing_judge(&listing, folder_count, BINARY_SIZE);
    buffer_free(&listing);
    words_free(&lines);
    return verdict;
}

static void only_a_private_copy_of_the_right_size_is_whole(void)
{
    CHECK_EQUAL(judge(OWN ROOTS OWN OWN COPY, 3), LISTING_WHOLE);
    CHECK_EQUAL(judge(OWN OWN OWN "-rwx------.  1 1000  100  4000 x", 2), LISTING_WHOLE);
    CHECK_EQUAL(judge(OWN ROOTS OWN OWN, 3), LISTING_VACANT);
    CHECK_EQUAL(judge(OWN OWN OWN "-rwx------ 1 1000 100 3999 x", 2), LISTING_VACANT);
    CHECK_EQUAL(judge(OWN OWN OWN "-rwx-w---- 1 1000 100 4000 x", 2), LISTING_VACANT);
    CHECK_EQUAL(judge(OWN OWN OWN "-rwx------ 1 1001 100 4000 x", 2), LISTING_VACANT);
    CHECK_EQUAL(judge(OWN OWN OWN "lrwx------ 1 1000 100 4000 x", 2), LISTING_VACANT);
}

static void every_folder_is_the_users_or_above_and_roots(void)
{
    CHECK_EQUAL(judge(OWN OTHERS OWN OWN COPY, 3), LISTING_UNSAFE);
    CHECK_EQUAL(judge(OWN ROOTS OWN COPY, 2), LISTING_UNSAFE);
    CHECK_EQUAL(judge(OWN OTHERS OTHERS "-rwx------ 1 1001 100 4000 x", 2), LISTING_UNSAFE);
    CHECK_EQUAL(judge(OWN OWN OTHERS OWN OWN COPY, 4), LISTING_WHOLE);
}

static void noise_is_passed_over_and_a_missing_row_is_unsafe(void)
{
    CHECK_EQUAL(judge(OWN "Maintenance is on Friday at 9\n" ROOTS OWN OWN COPY, 3), LISTING_WHOLE);
    CHECK_EQUAL(judge(OWN OWN OWN COPY, 3), LISTING_UNSAFE);
    CHECK_EQUAL(judge(OWN OWN OWN OWN COPY, 2), LISTING_UNSAFE);
    CHECK_EQUAL(judge("", 3), LISTING_UNSAFE);
    CHECK_EQUAL(judge(OWN COPY, 0), LISTING_UNSAFE);
    CHECK_EQUAL(judge(OWN OWN OWN COPY, SIZE_MAX), LISTING_UNSAFE);
}

/* The real ls describes a folder, which then stands for each part of a cache in turn. */
static void any_mode_is_judged_by_its_bits(void)
{
    char folder[] = "/tmp/skiff-listing-XXXXXX";
    if (!CHECK(mkdtemp(folder)))
        return;
    char *command = xasprintf("LC_ALL=C ls -ldn %s", folder);
    char *own = xasprintf("drwx------ 2 %u 0 60 x\n", geteuid());
    char *exposed = xasprintf("drwxrwxrwx 2 %u 0 60 x\n", geteuid());
    for (int trial = 0; trial < TRIALS; trial++) {
        mode_t mode = (mode_t)tap_random(ALLPERMS + 1);
        char row[200] = "";
        CHECK(chmod(folder, mode) == 0);
        FILE *ls = popen(command, "r"); /* NOLINT: the command is the test's own */
        CHECK(fgets(row, sizeof row, ls) && pclose(ls) == 0);

        bool writable = mode & (S_IWGRP | S_IWOTH);
        bool guarded = !writable || mode & S_ISVTX;
        bool closed = guarded && !(mode & (S_IXGRP | S_IXOTH));
        char *as_base = xasprintf("%s%s%s", own, row, own);
        char *as_parent = xasprintf("%s%s%s%s", own, row, own, own);
        char *above_exposed = xasprintf("%s%s%s%s%s", own, row, exposed, own, own);
        CHECK_EQUAL(judge(as_base, 2) == LISTING_VACANT, !writable);
        CHECK_EQUAL(judge(as_parent, 3) == LISTING_VACANT, guarded);
        CHECK_EQUAL(judge(above_exposed, 4) == LISTING_VACANT, closed);
        free(as_base);
        free(as_parent);
        free(above_exposed);
    }
    free(exposed);
    free(own);
    free(command);
    rmdir(folder);
}

int main(void)
{
    TEST(only_a_private_copy_of_the_right_size_is_whole);
    TEST(every_folder_is_the_users_or_above_and_roots);
    TEST(noise_is_passed_over_and_a_missing_row_is_unsafe);
    TEST(any_mode_is_judged_by_its_bits);
    return tap_done();
}
