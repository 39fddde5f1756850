#include "lib/tap.h"
#include "mpi/btl/verbs/path.h"

enum {
    TRIALS = 300,
    PORTS_MAX = 8,
};

static struct verbs_address port(const char *prefix, size_t number, bool near)
{
    struct verbs_address address = {
        .port = 1, .near = near, .partition = 0xffff, .megabits = 200000, .gid.raw = {0xfe, 0x80}};
    snprintf(address.device, sizeof address.device, "%s%zu", prefix, number);
    return address;
}

static void fill_at_random(struct verbs_address *addresses, size_t count, const char *prefix)
{
    for (size_t i = 0; i < count; i++) {
        addresses[i] = port(prefix, i, tap_random(4));
        addresses[i].megabits >>= tap_random(4) == 0;
    }
}

static void rails_are_equally_good_and_share_no_port(void)
{
    size_t most = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct verbs_address locals[PORTS_MAX];
        struct verbs_path rails[PORTS_MAX + 1];
        struct verbs_search search = {.locals = locals,
                                      .local_count = 1 + tap_random(PORTS_MAX),
                                      .remote_count = 1 + tap_random(PORTS_MAX),
                                      .rails = rails,
                                      .local_rank = (unsigned)tap_random(256)};
        fill_at_random(locals, search.local_count, "mlx5_");
        fill_at_random(search.remotes, search.remote_count, tap_random(2) ? "mlx5_" : "ibp");
        for (const struct verbs_path *path;
             search.rail_count <= PORTS_MAX && (path = verbs_search_next(&search));
             search.attempts = 0)
            rails[search.rail_count++] = *path;

        uint64_t merit = verbs_path_merit(rails[0].local, rails[0].remote);
        for (size_t i = 0; i < search.local_count * search.remote_count; i++)
            CHECK(verbs_path_merit(&locals[i % search.local_count],
                                   &search.remotes[i / search.local_count]) <= merit);
        for (size_t i = 0; i < search.rail_count; i++) {
            CHECK_EQUAL(verbs_path_merit(rails[i].local, rails[i].remote), merit);
            for (size_t j = 0; j < i; j++)
                CHECK(rails[i].local != rails[j].local && rails[i].remote != rails[j].remote);
        }
        most = max_size(most, search.rail_count);
    }
    CHECK(most >= 4);
}

/* The leader is near the first half of its ports, and the follower near the second half of its. */
static struct verbs_search across_sockets(struct verbs_address *locals, size_t count)
{
    struct verbs_search search = {.locals = locals, .local_count = count, .remote_count = count};
    for (size_t i = 0; i < count; i++) {
        locals[i] = port("mlx5_", i, i < count / 2);
        search.remotes[i] = port("mlx5_", i, i >= count / 2);
    }
    return search;
}

static void a_sockets_ranks_spread_evenly_at_both_ends(void)
{
    enum {
        RANKS = 64
    };
    for (size_t near = 1; near <= PORTS_MAX / 2; near *= 2) {
        for (unsigned stride = 1; stride <= 8; stride *= 2) {
            size_t uses[2][PORTS_MAX] = {0};
            for (unsigned rank = 0; rank < RANKS; rank++) {
                struct verbs_address locals[PORTS_MAX];
                struct verbs_search search = across_sockets(locals, 2 * near);
                search.local_rank = rank * stride;
                const struct verbs_path *path = verbs_search_next(&search);
                uses[0][path->local - locals]++;
                uses[1][path->remote - search.remotes]++;
            }
            for (size_t i = 0; i < near; i++)
                CHECK(uses[0][i] == RANKS / near && uses[1][near + i] == RANKS / near);
        }
    }
}

static void separate_fabrics_cost_one_failure(void)
{
    struct verbs_address locals[PORTS_MAX];
    struct verbs_search search = across_sockets(locals, PORTS_MAX);
    const struct verbs_path *path = verbs_search_next(&search);
    CHECK(path->local->near && path->remote->near);
    path = verbs_search_next(&search);
    CHECK_TEXT(path->local->device, path->remote->device);
}

int main(void)
{
    TEST(rails_are_equally_good_and_share_no_port);
    TEST(a_sockets_ranks_spread_evenly_at_both_ends);
    TEST(separate_fabrics_cost_one_failure);
    return tap_done();
}
