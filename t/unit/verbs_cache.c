/* The registration cache, on the fake adapter. */
#include "lib/verbs_ends.h"
#include "mpi/btl/verbs/lasting.h"
#include "mpi/btl/verbs/region.h"
#include "mpi/btl/verbs/survey.h"

static size_t page;

/* Returns whether the pages were in the cache, which they then are. */
static bool use(char *data, size_t size, bool incoming)
{
    struct verbs_region *region = verbs_region_keep(verbs_survey.adapters, data, size, incoming);
    if (!CHECK(region))
        return false;
    const char *start = region->mr->addr;
    CHECK(start <= data && data + size <= start + region->mr->length);
    bool reused = region->reused;
    verbs_region_release(region);
    return reused;
}

static void the_cache_holds_just_what_a_plain_list_would(void)
{
    enum {
        PAGES = 300,
        LONGEST = 12,
    };
    struct end ends[2];
    open_pair(ends);
    char *data = map(NULL, (PAGES + LONGEST) * page, MAP_PRIVATE);
    size_t kept_end[PAGES] = {0}; /* for each first page */
    int hits = 0;
    for (int step = 0; step < 5000; step++) {
        size_t first = tap_random(PAGES);
        size_t end = first + 1 + tap_random(LONGEST);
        bool discards = tap_random(20) == 0;
        bool is_kept = false;
        for (size_t i = 0; i <= first; i++)
            is_kept |= kept_end[i] >= end;
        for (size_t i = 0; i < end && i < PAGES; i++) {
            if (discards ? kept_end[i] > first : !is_kept && i >= first && kept_end[i] <= end)
                kept_end[i] = 0;
        }
        if (discards) {
            madvise(data + first * page, (end - first) * page, MADV_DONTNEED);
            verbs_region_sweep();
            continue;
        }
        CHECK_EQUAL(use(data + first * page + 1, (end - first) * page - 2, step % 2), is_kept);
        kept_end[first] = is_kept ? kept_end[first] : end;
        hits += is_kept;
    }
    CHECK(hits > 1000 && hits < 4000);
    close_pair(ends);
    munmap(data, (PAGES + LONGEST) * page);
}

/* Each buffer starts a page after the last, so that they take little real memory. */
static size_t count_hits(char *data, size_t count, size_t size)
{
    size_t hits = 0;
    for (size_t i = 0; i < count; i++)
        hits += use(data + i * page, size, true);
    return hits;
}

static void only_the_limit_on_locked_memory_bounds_it(void)
{
    enum {
        COUNT = 1200,
        SIZE = MIB / 2,
    };
    struct end ends[2];
    open_pair(ends);
    size_t locked = locked_bytes();
    char *data = map(NULL, COUNT * page + SIZE, MAP_PRIVATE);
    size_t count = min_size(COUNT, verbs_survey.locked_max / 4 / SIZE);
    CHECK_EQUAL(count_hits(data, count, SIZE), 0);
    CHECK_EQUAL(count_hits(data, count, SIZE), count);
    verbs_region_forget_all();

    /* The least recently used gives way. */
    size_t limit = verbs_survey.locked_max;
    verbs_survey.locked_max = (size_t)8 * MIB;
    CHECK_EQUAL(count_hits(data, 6, SIZE), 0);
    CHECK(use(data, SIZE, true) && !use(data + 6 * page, SIZE, true));
    CHECK(use(data, SIZE, true) && !use(data + page, SIZE, true));
    CHECK_EQUAL(locked_bytes() - locked, 3 * MIB);
    verbs_survey.locked_max = limit;
    close_pair(ends);
    munmap(data, COUNT * page + SIZE);
}

static void ranks_leave_half_of_an_adapters_regions_to_others(void)
{
    struct end ends[2];
    open_pair(ends);
    rte_self.local_size = 64;
    size_t share = REGIONS_MAX / 4 / 64;
    char *data = map(NULL, 2 * share * page, MAP_PRIVATE);
    size_t locked = locked_bytes();
    count_hits(data, 2 * share, page);
    CHECK_EQUAL(locked_bytes() - locked, share * page);
    rte_self.local_size = 0;
    close_pair(ends);
    munmap(data, 2 * share * page);
}

static void what_cannot_be_watched_is_paged_on_demand(void)
{
    struct end ends[2];
    open_pair(ends);
    size_t locked = locked_bytes();
    char *shared = map(NULL, MIB, MAP_SHARED);
    char *private = map(NULL, MIB, MAP_PRIVATE);
    fill(private, MIB, 1);
    transfer(ends, private, shared, MIB);
    CHECK_EQUAL(locked_bytes() - locked, MIB);

    /* A region that was made for receiving would now fault in vain. */
    mprotect(shared, MIB, PROT_READ);
    memset(private, 0, MIB);
    transfer(ends, shared, private, MIB);
    size_t registrations = counts->registrations;
    munmap(shared, MIB);
    CHECK(map(shared, MIB, MAP_SHARED | MAP_FIXED) == shared);
    transfer(ends, private, shared, MIB);
    CHECK(is_filled(shared, MIB, 1));
    CHECK_EQUAL(counts->registrations, registrations);
    CHECK_EQUAL(counts->page_faults, 0);

    mprotect(private, MIB, PROT_NONE);
    munmap(private, MIB);
    CHECK(!verbs_region_keep(verbs_survey.adapters, private, MIB, false));
    close_pair(ends);
    munmap(shared, MIB);
}

static void lasting_memory_is_pinned_until_it_is_given_up(void)
{
    enum {
        BLOCK = 12 << 10
    };
    struct end ends[2];
    open_pair(ends);
    size_t locked = locked_bytes();
    char *data = map(NULL, MIB, MAP_SHARED);
    verbs_lasting_add(data, BLOCK);
    verbs_lasting_add(data + MIB / 2, BLOCK);
    CHECK(!use(data, BLOCK, true) && !use(data + MIB / 2, BLOCK, true));
    size_t both = locked_bytes() - locked;
    CHECK(both > 0);
    verbs_lasting_remove(data + BLOCK);
    verbs_lasting_remove(data + MIB / 2);
    CHECK_EQUAL(locked_bytes() - locked, both / 2);
    CHECK(use(data, BLOCK, false));
    verbs_lasting_remove(data);
    CHECK_EQUAL(locked_bytes(), locked);
    close_pair(ends);
    munmap(data, MIB);
}

int main(int argc, char **argv)
{
    setenv("FAKE_VERBS_PORTS", "fake0,odp", true);
    prepare(argc, argv);
    rte_loop = uv_default_loop();
    page = (size_t)getpagesize();
    TEST(the_cache_holds_just_what_a_plain_list_would);
    TEST(only_the_limit_on_locked_memory_bounds_it);
    TEST(ranks_leave_half_of_an_adapters_regions_to_others);
    TEST(what_cannot_be_watched_is_paged_on_demand);
    TEST(lasting_memory_is_pinned_until_it_is_given_up);
    return tap_done();
}
