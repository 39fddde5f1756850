#include "base/alloc.h"
#include "control/order.h"
#include "control/pmi.h"
#include "control/profile.h"
#include "lib/tap.h"

enum {
    TRIALS = 300,
    RUNS_MAX = 12,
};

static char *random_text(void)
{
    size_t size = tap_random(8);
    char *text = xcalloc(size + 1, 1);
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(1 + tap_random(UINT8_MAX));
    return text;
}

static struct order random_order(void)
{
    struct order order = {.parent_port = random_text(),
                          .binding = {.width = (uint32_t)tap_random(9)},
                          .program_count = 1 + (uint32_t)tap_random(3),
                          .run_count = 1 + (uint32_t)tap_random(RUNS_MAX)};
    order.programs = xcalloc(order.program_count, sizeof *order.programs);
    order.runs = xcalloc(order.run_count, sizeof *order.runs);
    for (uint32_t i = 0; i < order.program_count; i++) {
        words_take(&order.programs[i].arguments, random_text());
        words_take(&order.environment, random_text());
        order.programs[i].folder = random_text();
        order.programs[i].search = random_text();
        struct order_executable executable = {.label.id = tap_random(UINT64_MAX)};
        order.programs[i].executables = xmemdup(&executable, sizeof executable);
        order.programs[i].executable_count = (uint32_t)tap_random(2);
        order.programs[i].libraries = xmemdup(&executable.label, sizeof executable.label);
        order.programs[i].library_count = (uint32_t)tap_random(2);
    }
    for (uint32_t i = 0; i < order.run_count; i++) {
        order.runs[i] = (struct order_run){.machine = (uint32_t)tap_random(5),
                                           .program = (uint32_t)tap_random(order.program_count),
                                           .count = 1 + (uint32_t)tap_random(2)};
        order.size += order.runs[i].count;
    }
    return order;
}

static void an_order_survives_the_trip_and_no_part_of_one_does(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        struct order sent = random_order();
        struct order got;
        struct buffer first = {0};
        struct buffer second = {0};
        put_order(&first, &sent);
        struct reader whole = reader_of(first.data, first.size);
        CHECK(get_order(&whole, &got) && whole.size == 0);
        CHECK_TEXT(got.programs[0].arguments.items[0], sent.programs[0].arguments.items[0]);
        put_order(&second, &got);
        CHECK(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
        order_free(&got);

        struct reader part = reader_of(first.data, tap_random(first.size));
        CHECK(!get_order(&part, &got));
        order_free(&got);
        order_free(&sent);
        buffer_free(&first);
        buffer_free(&second);
    }
}

static void a_PMI_line_has_fields_and_a_value_with_spaces(void)
{
    char text[] = "cmd=get_result  rc=-1 stray key= value=a b=c";
    struct pmi_line line;
    pmi_parse(text, &line);
    CHECK(pmi_is(&line, "get_result"));
    CHECK_EQUAL(pmi_number(&line, "rc", 0), -1);
    CHECK_EQUAL(pmi_number(&line, "value", 7), 7);
    CHECK_TEXT(pmi_field(&line, "key"), "");
    CHECK_TEXT(pmi_field(&line, "value"), "a b=c");
    CHECK(!pmi_field(&line, "b") && !pmi_field(&line, "stray"));
}

static void a_process_mapping_survives_the_trip(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        struct order order = random_order();
        struct buffer text = {0};
        uint32_t sent_count = 0;
        uint32_t got_count = 0;
        struct node_run *sent = order_machine_runs(&order, &sent_count);
        pmi_format_mapping(&text, sent, sent_count);
        struct node_run *got = pmi_parse_mapping(buffer_text(&text), order.size, &got_count);
        CHECK(got && got_count == sent_count && memcmp(got, sent, got_count * sizeof *got) == 0);
        free(sent);
        free(got);
        buffer_free(&text);
        order_free(&order);
    }
}

static void a_process_mapping_repeats_and_a_bad_one_is_refused(void)
{
    const struct node_run expected[] = {{0, 2}, {1, 2}, {0, 1}};
    uint32_t count = 0;
    struct node_run *runs = pmi_parse_mapping("(vector,(0,2,2))", 5, &count);
    CHECK(runs && count == 3 && memcmp(runs, expected, sizeof expected) == 0);
    free(runs);
    const char *const bad[] = {"", "(vector)", "(vector,(0,0,1))", "(vector,(0,1,1)",
                               "(vector,(-1,1,1))"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        runs = pmi_parse_mapping(bad[i], 2, &count);
        CHECK(!runs);
        free(runs);
    }
}

static struct profile random_profile(void)
{
    struct profile profile = {.elapsed = tap_random(UINT32_MAX), .in_mpi = tap_random(UINT32_MAX)};
    for (int table = 0; table < PROFILE_TABLE_COUNT; table++) {
        for (uint64_t left = tap_random(PROFILE_PEERS_MAX + 1); left; left--) {
            char *key = random_text();
            tally_add(&profile.tables[table], key, strlen(key),
                      (struct tally){tap_random(UINT32_MAX), tap_random(UINT32_MAX)});
            free(key);
        }
    }
    return profile;
}

static void a_profile_sent_twice_counts_twice_and_a_part_of_one_is_malformed(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        struct profile sent = random_profile();
        struct profile sum = {0};
        struct buffer report = {0};
        put_profile(&report, &sent);
        for (int i = 0; i < 2; i++) {
            struct reader whole = reader_of(report.data, report.size);
            get_profile(&whole, &sum);
            CHECK(!whole.failed && whole.size == 0);
        }
        CHECK(sum.elapsed == 2 * sent.elapsed && sum.in_mpi == 2 * sent.in_mpi);
        for (int table = 0; table < PROFILE_TABLE_COUNT; table++) {
            CHECK_EQUAL(sum.tables[table].count, sent.tables[table].count);
            map_each(entry, &sent.tables[table]) {
                const struct tally *once = entry->value;
                const struct tally *got = map_get(&sum.tables[table], entry->key, entry->key_size);
                CHECK(got && got->count == 2 * once->count && got->amount == 2 * once->amount);
            }
        }
        struct reader part = reader_of(report.data, tap_random(report.size));
        get_profile(&part, &sum);
        CHECK(part.failed);
        profile_clear(&sum);
        profile_clear(&sent);
        buffer_free(&report);
    }
}

int main(void)
{
    TEST(an_order_survives_the_trip_and_no_part_of_one_does);
    TEST(a_PMI_line_has_fields_and_a_value_with_spaces);
    TEST(a_process_mapping_survives_the_trip);
    TEST(a_process_mapping_repeats_and_a_bad_one_is_refused);
    TEST(a_profile_sent_twice_counts_twice_and_a_part_of_one_is_malformed);
    return tap_done();
}
