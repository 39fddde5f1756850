#include "base/map.h"
#include "lib/tap.h"

enum {
    KEYS = 600,
    STEPS = 50000
};

static void a_map_agrees_with_an_array(void)
{
    static char values[2];
    void *model[KEYS] = {0};
    size_t count = 0;
    struct map map = {0};
    for (int step = 0; step < STEPS; step++) {
        uint64_t key = tap_random(KEYS);
        void *value = tap_random(3) ? &values[tap_random(2)] : NULL;
        void *old =
            value ? map_put(&map, &key, sizeof key, value) : map_remove(&map, &key, sizeof key);
        CHECK(old == model[key]);
        count += (size_t)(value != NULL) - (model[key] != NULL);
        model[key] = value;
        key = tap_random(KEYS);
        CHECK(map_get(&map, &key, sizeof key) == model[key]);
        CHECK_EQUAL(map.count, count);
    }

    map_each(entry, &map) {
        uint64_t key = 0;
        memcpy(&key, entry->key, sizeof key);
        CHECK(entry->value == model[key]);
        model[key] = NULL;
        count--;
    }
    CHECK_EQUAL(count, 0);
    map_clear(&map, NULL);
}

static void keys_are_bytes_and_not_text(void)
{
    struct map map = {0};
    char values[3];
    map_put(&map, "", 0, &values[0]);
    map_put(&map, "a", 1, &values[1]);
    map_put(&map, "a\0", 2, &values[2]);
    CHECK(map_get(&map, "", 0) == &values[0]);
    CHECK(map_get(&map, "a", 1) == &values[1]);
    CHECK(map_get(&map, "a\0", 2) == &values[2]);
    map_clear(&map, NULL);
}

static void count_release(void *value)
{
    ++*(int *)value;
}

static void clearing_releases_each_value_once(void)
{
    struct map map = {0};
    int releases[KEYS] = {0};
    for (int i = 0; i < KEYS; i++)
        map_put(&map, &i, sizeof i, &releases[i]);
    map_clear(&map, count_release);
    for (int i = 0; i < KEYS; i++)
        CHECK_EQUAL(releases[i], 1);
    CHECK(!map_next(&map, NULL));
    CHECK(!map_remove(&map, "a", 1));
}

static void the_hash_is_FNV_1a(void)
{
    CHECK(hash_bytes("", 0) == 0xcbf29ce484222325);
    CHECK(hash_bytes("a", 1) == 0xaf63dc4c8601ec8c);
    CHECK(hash_bytes("foobar", 6) == 0x85944171f73967e8);
}

int main(void)
{
    TEST(a_map_agrees_with_an_array);
    TEST(keys_are_bytes_and_not_text);
    TEST(clearing_releases_each_value_once);
    TEST(the_hash_is_FNV_1a);
    return tap_done();
}
