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

static void a_peer_of_the_first_release_alone_gets_immediate_data_and_no_offer(void)
{
    char *data = map(NULL, (size_t)2 * MIB, MAP_PRIVATE);
    for (int old = 0; old < 2; old++) {
        struct end ends[2];
        as_first_release = old;
        open_pair(ends);
        as_first_release = false;
        size_t immediates = counts ? counts->immediates : 0;
        fill(data, MIB, old);
        transfer(ends, data, data + MIB, MIB);
        CHECK(!counts || (counts->immediates > immediates) == old);
        struct bulk bulk = {.data = data, .size = MIB / 8};
        CHECK_EQUAL(btl_verbs.offer(ends[0].channel, &bulk), !old);
        close_pair(ends);
    }
    munmap(data, (size_t)2 * MIB);
}

/* They need more reads than a send queue holds. */
static void offers_are_pulled_in_any_order_among_frames(void)
{
    enum {
        COUNT = 50,
        SIZE = 80 << 10,
        LEAST = 33 << 10,
        TOTAL = COUNT * SIZE,
    };
    struct end ends[2];
    open_pair(ends);
    char *from = map(NULL, TOTAL, MAP_PRIVATE);
    char *to = map(NULL, TOTAL, MAP_PRIVATE);
    struct bulk offers[COUNT];
    struct bulk pulls[COUNT];
    for (int i = 0; i < COUNT; i++) {
        offers[i] = (struct bulk){.data = from + (size_t)i * SIZE, .size = SIZE};
        fill(offers[i].data, SIZE, i);
        CHECK(btl_verbs.offer(ends[0].channel, &offers[i]));
    }
    bulks_done = 0;
    for (int i = COUNT - 1; i >= 0; i--) {
        pulls[i] = (struct bulk){.data = to + (size_t)i * SIZE,
                                 .size = LEAST + tap_random(SIZE - LEAST),
                                 .done = count_bulk,
                                 .offer = offers[i].offer};
        CHECK(btl_verbs.pull(ends[1].channel, &pulls[i]));
        send_frame(&ends[tap_random(2)], 8);
    }
    TURN_UNTIL(bulks_done == COUNT);
    for (int i = 0; i < COUNT; i++) {
        CHECK(is_filled(pulls[i].data, pulls[i].size, i) && pulls[i].data[pulls[i].size] == 0);
        btl_verbs.withdraw(&offers[i]);
    }
    TURN_UNTIL(ends[0].received == ends[1].sent && ends[1].received == ends[0].sent);
    close_pair(ends);
    munmap(from, TOTAL);
    munmap(to, TOTAL);
}

static void the_last_channel_takes_the_cache_with_it(void)
{
    struct end ends[2];
    open_pair(ends);
    size_t locked = locked_bytes();
    char *data = map(NULL, (size_t)2 * MIB, MAP_PRIVATE);
    transfer(ends, data, data + MIB, MIB);
    CHECK(locked_bytes() > locked);
    struct bulk offered = {.data = data, .size = MIB / 8};
    CHECK(btl_verbs.offer(ends[0].channel, &offered));
    struct bulk pulled = {.data = data + MIB, .size = MIB / 8, .offer = offered.offer};
    CHECK(btl_verbs.pull(ends[1].channel, &pulled));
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
    TEST(a_peer_of_the_first_release_alone_gets_immediate_data_and_no_offer);
    TEST(offers_are_pulled_in_any_order_among_frames);
    TEST(the_last_channel_takes_the_cache_with_it);
    return tap_done();
}
