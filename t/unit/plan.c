#include "run/plan/plan.h"
#include "base/alloc.h"
#include "lib/tap.h"
#include "run/plan/allocation.h"
#include "run/plan/binding.h"
#include "run/plan/cpu_list.h"
#include "run/plan/soft.h"

enum {
    TRIALS = 2000,
    ROOMS_MAX = 6,
    RANKS_MAX = 40,
};

/* "user@name:port slots/max_slots ...", or the error. It lasts until the next call. */
static const char *hostfile(const char *bytes, size_t size)
{
    static struct buffer result;
    struct host_list list = {0};
    struct buffer text = {0};
    buffer_append(&text, bytes, size);
    char *error = hosts_parse_file(&list, "f", &text);
    result.size = 0;
    for (uint32_t i = 0; !error && i < list.count; i++) {
        const struct host *host = list.items[i];
        buffer_printf(&result, "%s%s%s%s", i ? " " : "", host->user, *host->user ? "@" : "",
                      host->name);
        if (host->port)
            buffer_printf(&result, "#%u", host->port);
        buffer_printf(&result, "=%u", host->slots);
        if (host->max_slots)
            buffer_printf(&result, "/%u", host->max_slots);
    }
    buffer_printf(&result, "%s", error ? error : "");
    free(error);
    buffer_free(&text);
    hosts_free(&list);
    return buffer_text(&result);
}

#define HOSTFILE(text) hostfile(text, sizeof(text) - 1)

static void both_dialects_are_read(void)
{
    CHECK_TEXT(HOSTFILE("a\nb slots=2 max_slots=4\nc cpu=3\nd max-slots=5"), "a=0 b=2/4 c=3 d=5/5");
    CHECK_TEXT(HOSTFILE("u@a port=22\nb:2 user=v\nc username=w"), "u@a#22=0 v@b=2 w@c=0");
    CHECK_TEXT(HOSTFILE("a.b.example\na.c.example\n10.0.0.1:2"),
               "a.b.example=0 a.c.example=0 10.0.0.1=2");
    CHECK_TEXT(HOSTFILE("fe80::1%eth0\n[::2]:4\nu@[fd00::3]\n::4 slots=2\nfd00:: slots=2"),
               "fe80::1%eth0=0 ::2=4 u@fd00::3=0 ::4=2 fd00::=2");
}

static void rarer_forms_are_read(void)
{
    CHECK_TEXT(HOSTFILE("a slots=0\nb:0\nc:2:eth0\nd slots=auto\na"), "c=2 d=0 a=0");
    CHECK_TEXT(HOSTFILE("a count=1 max-cpu=2\nb user-name=u max_slots=0"), "a=1/2 u@b=0");
    CHECK_TEXT(HOSTFILE("n[1-3] slots=2 max_slots=3\n^n2\nn1"), "n1=3/3 n3=2/3");
    CHECK_TEXT(HOSTFILE("a // b\n/* c\nd # */ e /* f */ slots=2"), "a=0 e=2");
    CHECK_TEXT(HOSTFILE("rank 0=a slot=0:1\nrank 1 = a slot = 2\nrank slots=3"), "a=2 rank=3");
}

static void ranges_expand_and_repeats_add_up(void)
{
    CHECK_TEXT(HOSTFILE("n[08-10,1]:2"), "n08=2 n09=2 n10=2 n1=2");
    CHECK_TEXT(HOSTFILE("r[1-2]n[1-2].ib"), "r1n1.ib=0 r1n2.ib=0 r2n1.ib=0 r2n2.ib=0");
    CHECK_TEXT(HOSTFILE("a\nb\na\nb:3\nu@a"), "a=2 b=4 u@a=0");
}

static void bad_lines_are_named(void)
{
    CHECK_TEXT(HOSTFILE("a\r\n\r\n-x"), "f:3: \"-x\" is not a host name");
    CHECK_TEXT(HOSTFILE("a slots=-1"), "f:1: slots must be a number from 0 to 1048576, not \"-1\"");
    CHECK_TEXT(HOSTFILE("a slots=0"), "the hostfile f names no host");
    CHECK(strstr(HOSTFILE("a:2 binding=moon"), "f:1: binding: \"moon\" is not none"));
    CHECK(strstr(HOSTFILE("a binding=rr\na binding=core"), "f:2: a must have its binding"));
    CHECK_TEXT(HOSTFILE("a /* b"), "f: a /* has no */");
    CHECK_TEXT(HOSTFILE("a slots=4 max_slots=2"), "f:1: max_slots=2 is below slots=4");
    CHECK_TEXT(HOSTFILE("a\033[2J"), "f:1: \"a\\x1b[2J\" has a [ with no ]");
    CHECK_TEXT(HOSTFILE("n[1-999999]"), "f:1: there are more than 65536 hosts");
    CHECK_TEXT(HOSTFILE("# none"), "the hostfile f names no host");
    CHECK(strstr(HOSTFILE("n[5-1]"), "bad range"));
    CHECK(strstr(HOSTFILE("a b"), "one host a line"));
    CHECK(strstr(HOSTFILE("a slot=2"), "\"slot\" is not one of"));
    CHECK(strstr(HOSTFILE("\xff\xfe"
                          "a\0\n\0"),
                 "UTF-16"));
    CHECK(strstr(HOSTFILE("$(id)"), "is not a host name"));
}

#define ANY_OF(...)                                                                                \
    ((const char *[]){__VA_ARGS__})[tap_random(COUNT_OF(((const char *[]){__VA_ARGS__})))]

static void a_hostfile_means_the_same_however_it_is_saved(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        struct buffer text = {0};
        const char *newline = ANY_OF("\n", "\r\n", "\r");
        buffer_printf(&text, "%s", ANY_OF("", "\xef\xbb\xbf"));
        for (int host = 1; host <= 3; host++) {
            if (tap_random(2))
                buffer_printf(&text, "%s%s", ANY_OF("", " \t", "# caf\xe9"), newline);
            buffer_printf(&text, "%sn%d%s%d%s%s", ANY_OF("", "  ", "\t"), host,
                          ANY_OF(":", " : ", " slots=", "\tslots = ", "\xc2\xa0Slots=", " cpu="),
                          host, ANY_OF("", " ", "#x", "\t# a b"),
                          host < 3 || tap_random(2) ? newline : "");
        }
        CHECK_TEXT(hostfile(text.data, text.size), "n1=1 n2=2 n3=3");
        buffer_free(&text);
    }
}

static void slurm_describes_its_allocation(void)
{
    setenv("SLURM_JOB_NODELIST", "a[1-2],b,c[7,9]", 1);
    setenv("SLURM_TASKS_PER_NODE", "4(x3),1,2", 1);
    setenv("SLURM_JOB_ID", "7", 1);
    unsetenv("SLURM_STEP_NODELIST");
    struct host_list list = {0};
    bool slurm = false;
    CHECK(!allocation_read(&list, &slurm) && slurm);
    const uint32_t slots[] = {4, 4, 4, 1, 2};
    for (uint32_t i = 0; CHECK_EQUAL(list.count, COUNT_OF(slots)) && i < list.count; i++)
        CHECK_EQUAL(list.items[i]->slots, slots[i]);
    hosts_free(&list);

    unsetenv("SLURM_JOB_ID");
    unsetenv("SLURM_JOBID");
    CHECK(!allocation_read(&list, &slurm) && !slurm);
    CHECK_EQUAL(list.count, COUNT_OF(slots));
    hosts_free(&list);
}

static void mapping_keeps_to_limits_and_uses_slots_first(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        struct room rooms[ROOMS_MAX];
        uint32_t places[RANKS_MAX];
        uint32_t room_count = 1 + (uint32_t)tap_random(ROOMS_MAX);
        uint32_t count = 1 + (uint32_t)tap_random(RANKS_MAX);
        uint32_t most = 0;
        for (uint32_t i = 0; i < room_count; i++) {
            rooms[i] = (struct room){.slots = 1 + (uint32_t)tap_random(8), .stated = tap_random(4)};
            rooms[i].limit = tap_random(2) ? rooms[i].slots + (uint32_t)tap_random(3) : 0;
            most += rooms[i].limit ? rooms[i].limit : RANKS_MAX;
        }
        bool fits = count <= map_capacity(rooms, room_count);
        enum map_order order = (enum map_order)tap_random(MAP_BY_NODE + 1);
        if (!CHECK_EQUAL(
                map_ranks(&(struct map_policy){.order = order}, rooms, room_count, count, places),
                count <= most) ||
            count > most)
            continue;
        for (uint32_t i = 0; i < room_count; i++) {
            CHECK(fits ? rooms[i].used <= rooms[i].slots : rooms[i].used >= rooms[i].slots);
            CHECK(!rooms[i].limit || rooms[i].used <= rooms[i].limit);
        }
        for (uint32_t rank = 1; rank < count && order != MAP_BY_NODE; rank++)
            CHECK(places[rank - 1] <= places[rank]);
    }
}

static void each_host_keeps_its_share_whatever_the_ranking(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        struct room rooms[ROOMS_MAX];
        uint32_t places[RANKS_MAX];
        uint32_t room_count = 1 + (uint32_t)tap_random(ROOMS_MAX);
        uint32_t count = 1 + (uint32_t)tap_random(RANKS_MAX);
        struct map_policy policy = {.order = (enum map_order)tap_random(MAP_SPAN + 1),
                                    .ranking = (enum ranking)tap_random(RANKING_SPAN + 1),
                                    .quota = (uint32_t)tap_random(3),
                                    .in_rounds = tap_random(2)};
        for (uint32_t i = 0; i < room_count; i++)
            rooms[i] = (struct room){.slots = 1 + (uint32_t)tap_random(8),
                                     .quota = policy.quota,
                                     .map_parts = (uint32_t)tap_random(3),
                                     .rank_parts = (uint32_t)tap_random(3),
                                     .stated = true};
        CHECK(map_ranks(&policy, rooms, room_count, count, places));
        for (uint32_t rank = 0; rank < count; rank++)
            rooms[places[rank]].used--;
        for (uint32_t i = 0; i < room_count; i++)
            CHECK_EQUAL(rooms[i].used, 0);
    }
}

static void a_list_of_cpus_is_read_as_hwloc_writes_it(void)
{
    hwloc_bitmap_t written = hwloc_bitmap_alloc();
    hwloc_bitmap_t read = hwloc_bitmap_alloc();
    for (int trial = 0; trial < TRIALS; trial++) {
        hwloc_bitmap_zero(read);
        hwloc_bitmap_only(written, (unsigned)tap_random(300));
        for (uint64_t left = tap_random(200); left > 0; left--)
            hwloc_bitmap_set(written, (unsigned)tap_random(300));
        char *text = NULL;
        hwloc_bitmap_list_asprintf(&text, written);
        CHECK(cpu_list_to_set(text, read) && hwloc_bitmap_isequal(read, written));
        CHECK(cpu_list_each_slot(text, NULL, NULL));
        text[tap_random(strlen(text))] = *ANY_OF("x", " ", "+", ".");
        CHECK(!cpu_list_to_set(text, NULL));
        free(text);
    }
    hwloc_bitmap_free(written);
    hwloc_bitmap_free(read);
}

static void check_shares(hwloc_topology_t topology, hwloc_const_cpuset_t allowed, uint32_t count)
{
    hwloc_cpuset_t cpus[RANKS_MAX];
    hwloc_cpuset_t taken = hwloc_bitmap_alloc();
    for (uint32_t i = 0; i < count; i++)
        cpus[i] = hwloc_bitmap_alloc();
    CHECK(!binding_assign(topology, allowed, &(struct binding_policy){0}, count, cpus));
    for (uint32_t i = 0; i < count; i++) {
        CHECK_EQUAL(hwloc_bitmap_weight(cpus[i]),
                    hwloc_bitmap_weight(allowed) / 2 / (int)count * 2);
        CHECK(hwloc_bitmap_isincluded(cpus[i], allowed) &&
              !hwloc_bitmap_intersects(cpus[i], taken));
        hwloc_bitmap_or(taken, taken, cpus[i]);
        hwloc_bitmap_free(cpus[i]);
    }
    hwloc_bitmap_free(taken);
}

static void default_shares_are_equal_whole_cores_that_never_overlap(void)
{
    setenv("HWLOC_SYNTHETIC", "package:2 [numa] core:12 pu:2", 1);
    hwloc_topology_t topology = binding_load_topology(true);
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    for (int trial = 0; trial < TRIALS / 10; trial++) {
        hwloc_bitmap_zero(allowed);
        for (unsigned core = 0; core < 24; core++) {
            if (tap_random(3))
                hwloc_bitmap_set_range(allowed, 2 * core, (int)(2 * core + 1));
        }
        check_shares(topology, allowed, 1 + (uint32_t)tap_random(20));
    }
    hwloc_bitmap_free(allowed);
    hwloc_topology_destroy(topology);
}

static void a_policy_that_does_not_restrict_leaves_every_cpu(void)
{
    setenv("HWLOC_SYNTHETIC", "package:2 [numa] core:3 pu:2", 1);
    hwloc_topology_t topology = binding_load_topology(true);
    hwloc_const_cpuset_t all = hwloc_topology_get_topology_cpuset(topology);
    for (int trial = 0; trial < TRIALS; trial++) {
        struct binding_policy policy = {.map = (enum level)tap_random(LEVEL_PACKAGE + 1),
                                        .bind = (enum level)tap_random(LEVEL_PACKAGE + 1),
                                        .width = (uint32_t)tap_random(2),
                                        .block = (uint32_t)tap_random(2),
                                        .threads_are_cores = tap_random(2)};
        uint32_t count = 1 + (uint32_t)tap_random(2);
        if (binding_restricts(&policy, count == 1))
            continue;
        hwloc_cpuset_t cpus[] = {hwloc_bitmap_alloc(), hwloc_bitmap_alloc()};
        CHECK(!binding_assign(topology, all, &policy, count, cpus));
        for (size_t i = 0; i < COUNT_OF(cpus); i++) {
            CHECK(hwloc_bitmap_iszero(cpus[i]) || hwloc_bitmap_isequal(cpus[i], all));
            hwloc_bitmap_free(cpus[i]);
        }
    }
    hwloc_topology_destroy(topology);
}

static void soft_counts_follow_the_standard(void)
{
    CHECK_EQUAL(soft_count("2:10:2,7", 7, 100), 7);
    CHECK_EQUAL(soft_count("2:10:2,7", 9, 100), 8);
    CHECK_EQUAL(soft_count("0:100", 5, 100), 5);
    CHECK_EQUAL(soft_count("10:1:-3", 6, 100), 4);
    CHECK_EQUAL(soft_count("0:8:4", 1, 8), 4);
    CHECK_EQUAL(soft_count("4", 1, 3), 0);
    CHECK_EQUAL(soft_count("1:4:0", 4, 4), 0);
    CHECK_EQUAL(soft_count("some", 4, 4), 0);
}

int main(void)
{
    TEST(both_dialects_are_read);
    TEST(rarer_forms_are_read);
    TEST(ranges_expand_and_repeats_add_up);
    TEST(bad_lines_are_named);
    TEST(a_hostfile_means_the_same_however_it_is_saved);
    TEST(slurm_describes_its_allocation);
    TEST(mapping_keeps_to_limits_and_uses_slots_first);
    TEST(each_host_keeps_its_share_whatever_the_ranking);
    TEST(a_list_of_cpus_is_read_as_hwloc_writes_it);
    TEST(default_shares_are_equal_whole_cores_that_never_overlap);
    TEST(a_policy_that_does_not_restrict_leaves_every_cpu);
    TEST(soft_counts_follow_the_standard);
    return tap_done();
}
