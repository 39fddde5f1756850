/* What a test in C is written with. A test is a function, and one line of TAP:
 *
 *     static void an_empty_map_has_no_keys(void) { ... CHECK(!map_get(&map, "a", 1)); }
 *     int main(void) { TEST(an_empty_map_has_no_keys); return tap_done(); }
 */
#pragma once

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A check that fails says where, fails its test and is false. The test carries on. */
#define CHECK(condition) tap_check(condition, #condition, __FILE__, __LINE__)
#define CHECK_EQUAL(got, expected)                                                                 \
    tap_check_equal((int64_t)(got), (int64_t)(expected), #got, __FILE__, __LINE__)
#define CHECK_TEXT(got, expected) tap_check_text(got, expected, #got, __FILE__, __LINE__)

#define TEST(function) tap_test(function, #function)

enum {
    TAP_REPORTS_MAX = 10
}; /* per test, since a check in a loop may fail every time */

static struct {
    int tests;
    int failed_tests;
    int failed_checks;
    uint64_t random;
} tap;

static inline bool tap_check(bool holds, const char *text, const char *file, int line)
{
    if (!holds && ++tap.failed_checks <= TAP_REPORTS_MAX)
        printf("# %s:%d: failed: %s\n", file, line, text);
    return holds;
}

static inline bool tap_check_equal(int64_t got, int64_t expected, const char *text,
                                   const char *file, int line)
{
    if (got != expected && ++tap.failed_checks <= TAP_REPORTS_MAX)
        printf("# %s:%d: %s is %" PRId64 ", not %" PRId64 "\n", file, line, text, got, expected);
    return got == expected;
}

static inline bool tap_check_text(const char *got, const char *expected, const char *text,
                                  const char *file, int line)
{
    bool same = got && strcmp(got, expected) == 0;
    if (!same && ++tap.failed_checks <= TAP_REPORTS_MAX)
        printf("# %s:%d: %s is \"%s\", not \"%s\"\n", file, line, text, got ? got : "(null)",
               expected);
    return same;
}

/* Returns a number below the bound, from SplitMix64. Each test starts from the seed in TEST_SEED,
 * or from 1. */
static inline uint64_t tap_random(uint64_t bound)
{
    uint64_t mixed = tap.random += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return (mixed ^ mixed >> 31) % bound;
}

static inline void tap_test(void (*test)(void), const char *name)
{
    const char *seed = getenv("TEST_SEED");
    tap.random = seed ? strtoull(seed, NULL, 0) : 1;
    tap.failed_checks = 0;
    test();
    tap.failed_tests += tap.failed_checks > 0;
    printf("%s %d - ", tap.failed_checks ? "not ok" : "ok", ++tap.tests);
    for (; *name; name++)
        putchar(*name == '_' ? ' ' : *name);
    putchar('\n');
    fflush(stdout);
}

/* Returns main's status. */
static inline int tap_done(void)
{
    printf("1..%d\n", tap.tests);
    return tap.failed_tests ? EXIT_FAILURE : EXIT_SUCCESS;
}
