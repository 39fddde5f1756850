#include "lib/tap.h"
#include "mpi/btl/verbs/address.h"

enum {
    TRIALS = 5000
};

/* Few values of each field, so that pairs often have something in common. */
static struct verbs_address random_address(void)
{
    static const union ibv_gid prefixes[] = {
        {.raw = {0xfe, 0x80}}, {.raw = {0xfd}}, {.raw = {[10] = 0xff, 0xff, 10}}};
    struct verbs_address address = {
        .port = (uint8_t)(1 + tap_random(2)),
        .type = (uint8_t)tap_random(3),
        .mtu = (uint8_t)(IBV_MTU_256 + tap_random(5)),
        .near = tap_random(2),
        .needs_global_route = tap_random(2),
        .lid = (uint16_t)tap_random(UINT16_MAX),
        .partition = (uint16_t)(1 + tap_random(2) + tap_random(2) * VERBS_FULL_MEMBER),
        .megabits = (uint32_t)(2500 << tap_random(8)),
        .message_max = 1U << (20 + tap_random(12)),
        .gid = prefixes[tap_random(3)],
    };
    address.gid.raw[14] = (uint8_t)tap_random(2);
    address.gid.raw[15] = (uint8_t)tap_random(256);
    memset(address.device, 'a', 1 + tap_random(sizeof address.device - 1));
    return address;
}

static void an_address_survives_the_wire_but_not_being_cut(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        struct verbs_address sent = random_address();
        struct verbs_address got;
        struct buffer first = {0};
        struct buffer second = {0};
        verbs_address_put(&first, &sent);
        CHECK(VERBS_ADDRESSES_MAX * first.size < 4000);

        struct reader in = reader_of(first.data, first.size);
        verbs_address_get(&in, &got);
        verbs_address_put(&second, &got);
        CHECK(!in.failed && in.size == 0 && verbs_address_same_port(&sent, &got));
        CHECK(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
        CHECK_EQUAL(verbs_path_merit(&got, &sent), verbs_path_merit(&sent, &sent));

        in = reader_of(first.data, tap_random(first.size));
        verbs_address_get(&in, &got);
        CHECK(in.failed);
        buffer_free(&first);
        buffer_free(&second);
    }
}

static void both_ends_judge_a_path_alike_and_rate_comes_first(void)
{
    uint64_t last_merit = 0;
    size_t last_rate = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct verbs_address a = random_address();
        struct verbs_address b = random_address();
        uint64_t merit = verbs_path_merit(&a, &b);
        CHECK_EQUAL(verbs_path_merit(&b, &a), merit);
        if (merit == 0)
            continue;
        size_t rate = min_size(a.megabits, b.megabits);
        CHECK(a.type == b.type);
        CHECK(rate == last_rate || (rate > last_rate) == (merit > last_merit));
        last_merit = merit;
        last_rate = rate;
    }
    CHECK(last_merit > 0);
}

int main(void)
{
    TEST(an_address_survives_the_wire_but_not_being_cut);
    TEST(both_ends_judge_a_path_alike_and_rate_comes_first);
    return tap_done();
}
