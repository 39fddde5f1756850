/* Bulk transfers over verbs. */
#include "lib/verbs_ends.h"

static void bulk_of_any_size_and_alignment_arrives(void)
{
    struct end ends[2];
    open_pair(ends);
    size_t most = counts ? 12 * MIB : MIB;
    char *from = xmalloc(most + 4096);
    char *to = xcalloc(most + 4096, 1);
    fill(from, most + 4096, 1);
    for (size_t size = 1; size < most; size = 2 * size + tap_random(size))
        transfer(ends, from + tap_random(4096), to + tap_random(4096), size);
    free(from);
    free(to);
    close_pair(ends);
}

static void read_only_memory_is_sent(void)
{
    struct end ends[2];
    open_pair(ends);
    char *from = map(NULL, MIB, MAP_PRIVATE);
    char *to = xcalloc(MIB, 1);
    fill(from, MIB, 2);
    mprotect(from, MIB, PROT_READ);
    transfer(ends, from, to, MIB);
    munmap(from, MIB);
    free(to);
    close_pair(ends);
}

static void the_last_channel_takes_the_cache_with_it(void)
{
    struct end ends[2];
    open_pair(ends);
    size_t locked = locked_bytes();
    char *data = map(NULL, (size_t)2 * MIB, MAP_PRIVATE);
    transfer(ends, data, data + MIB, MIB);
    CHECK(locked_bytes() > locked);
    close_pair(ends);
    CHECK_EQUAL(locked_bytes(), locked);
    munmap(data, (size_t)2 * MIB);
}

int main(int argc, char **argv)
{
    prepare(argc, argv);
    rte_loop = uv_default_loop();
    TEST(bulk_of_any_size_and_alignment_arrives);
    TEST(read_only_memory_is_sent);
    TEST(the_last_channel_takes_the_cache_with_it);
    return tap_done();
}
