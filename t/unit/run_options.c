/* The values of "soft", and of the options for output. */
#include "base/alloc.h"
#include "lib/tap.h"
#include "run/plan/output_options.h"
#include "run/plan/soft.h"

enum {
    TRIALS = 3000,
    COUNT_MAX = 24,
};

static void add_random_triplet(struct buffer *text, bool *allowed)
{
    int first = (int)tap_random(COUNT_MAX + 4) - 4;
    int last = (int)tap_random(COUNT_MAX + 4) - 4;
    int step = (1 + (int)tap_random(5)) * (first <= last ? 1 : -1);
    buffer_printf(text, "%s%d:%d:%d", text->size ? "," : "", first, last, step);
    for (int count = first; step > 0 ? count <= last : count >= last; count += step)
        allowed[count > 0 ? count : 0] = true;
}

static void a_soft_count_is_the_best_of_those_listed(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        bool allowed[COUNT_MAX] = {0};
        struct buffer text = {0};
        for (uint64_t left = 1 + tap_random(3); left > 0; left--)
            add_random_triplet(&text, allowed);
        uint32_t limit = 1 + (uint32_t)tap_random(COUNT_MAX - 1);
        uint32_t room = (uint32_t)tap_random(limit + 1);
        uint32_t best = 0;
        for (uint32_t count = 1; count <= limit; count++)
            best = allowed[count] && (count <= room || !best) ? count : best;
        CHECK_EQUAL(soft_count(buffer_text(&text), room, limit), best);
        buffer_free(&text);
    }
}

static bool is_pattern(const char *text)
{
    struct output_options scratch = {0};
    char *error = text ? output_parse_prefix(&scratch, text) : NULL;
    bool valid = !error;
    free(error);
    output_options_free(&scratch);
    return valid;
}

/* The head expands patterns without looking for a percent sign at the end. */
static void whatever_is_accepted_becomes_a_whole_pattern(void)
{
    static const char *const pieces[] = {"%",   "r",    ":",     ",",      "=",       "/",
                                         "tag", "dir=", "file=", "nocopy", "nojobid", "time"};
    int accepted = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct buffer text = {0};
        for (uint64_t left = tap_random(6); left > 0; left--)
            buffer_printf(&text, "%s", pieces[tap_random(COUNT_OF(pieces))]);
        struct output_options output = {0};
        bool merge = false;
        char *error = trial % 2 ? output_parse_folder(&output, buffer_text(&text))
                                : output_parse_directives(&output, buffer_text(&text), &merge);
        accepted += !error;
        CHECK(is_pattern(output.prefix) && is_pattern(output.files[STREAM_ERROR]));
        free(error);
        output_options_free(&output);
        buffer_free(&text);
    }
    CHECK(accepted > TRIALS / 4);
}

int main(void)
{
    TEST(a_soft_count_is_the_best_of_those_listed);
    TEST(whatever_is_accepted_becomes_a_whole_pattern);
    return tap_done();
}
