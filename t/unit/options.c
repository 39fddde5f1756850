#include "base/alloc.h"
#include "lib/tap.h"
#include "run/plan/environment.h"
#include "run/plan/option_table.h"

enum {
    TRIALS = 500
};

#define ANY_OF(...)                                                                                \
    ((const char *[]){__VA_ARGS__})[tap_random(COUNT_OF(((const char *[]){__VA_ARGS__})))]

/* Every row must accept one of these, or the first value that it lists. */
static const char *const samples[] = {"2",    "core", "1:core", "tcp",         "5-6",  "ssh",
                                      "seq",  "map",  "A[:]",   "mpich",       "tag",  "/dev/null",
                                      "USR1", "ulfm", "none",   "recoverable", "abort"};

static bool is_refusal(const struct option *option)
{
    return option->apply == option_refuse;
}

/* Whether the words before a program are all taken, and none of its own. */
static bool is_accepted(struct words *words, const char *variable)
{
    struct words environment = {0};
    words_add(&environment, variable);
    words_add(words, "program");
    words_add(words, "argument");
    struct options options;
    char *error = options_parse(words->items, environment.items, &options);
    const struct words *rest = &options.programs[0].arguments;
    bool accepted = !error && !options.notices.count && !options.ignored_keys.count &&
                    (options.action != ACTION_RUN ||
                     (rest->count == 2 && strcmp(rest->items[0], "program") == 0));
    free(error);
    options_free(&options);
    words_free(&environment);
    words_free(words);
    return accepted;
}

static bool accepts(const struct option_list *list, const struct option *option, const char *name,
                    const char *value)
{
    struct words words = {0};
    char *variable = list == &compat_variables ? xasprintf("%s=%s", name, value) : xstrdup("A=b");
    if (list == &compat_keys)
        words_add(&words, "--mca");
    if (list != &compat_variables) {
        words_add(&words, name);
        if (option->value && strchr(option->value, ' ') && list != &compat_keys)
            words_add(&words, strstr(name, "mca") ? "pml" : value);
        if (option->value)
            words_add(&words, value);
    }
    bool accepted = is_accepted(&words, variable);
    free(variable);
    return accepted;
}

static void check_name(const struct option_list *list, const struct option *option,
                       const char *name)
{
    const char *bare = name + strspn(name, "-");
    if (!CHECK((*name == '-' ? option_find(bare) : option_find_in(list, bare)) == option))
        printf("# %s is hidden by an earlier row\n", name);

    const char *listed = option->value ? option->value : "";
    char *first = xstrndup(listed, strcspn(listed, "|"));
    bool accepted = accepts(list, option, name, first);
    for (size_t i = 0; i < COUNT_OF(samples) && !accepted; i++)
        accepted = accepts(list, option, name, samples[i]);
    if (!CHECK_EQUAL(accepted, !is_refusal(option)))
        printf("# for %s\n", name);
    free(first);
}

static void every_row_is_accepted_or_refused_and_takes_its_own_words(void)
{
    const struct option_list *lists[] = {&own_options, &compat_options, &compat_keys,
                                         &compat_variables};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (size_t j = 0; j < lists[i]->count; j++) {
            const struct option *option = &lists[i]->rows[j];
            const char *names = option->names;
            const char *start = NULL;
            CHECK(option->help && *option->help);
            for (size_t size = 0; (size = option_next_name(&names, &start));) {
                char *name = xstrndup(start, size);
                check_name(lists[i], option, name);
                free(name);
            }
        }
    }
}

static void a_file_of_parameters_means_the_same_however_it_is_saved(void)
{
    static const char *const lines[][2] = {{"plm_rsh_args", "-o Name=a#b"},
                                           {"rmaps_base_mapping_policy", "ppr:3:node"}};
    for (int trial = 0; trial < TRIALS; trial++) {
        struct buffer text = {0};
        const char *newline = ANY_OF("\n", "\r\n", "\r");
        buffer_printf(&text, "%s", ANY_OF("", "\xef\xbb\xbf"));
        for (size_t i = 0; i < COUNT_OF(lines); i++) {
            const char *quote = ANY_OF("", "\"", "'");
            buffer_printf(&text, "%s%s", ANY_OF("", " \t", "# a = b", "// c", "empty ="), newline);
            buffer_printf(&text, "%s%s%s%s%s%s%s%s", ANY_OF("", "\t"), lines[i][0],
                          ANY_OF("=", " = ", "\t=\xc2\xa0"), quote, lines[i][1], quote,
                          ANY_OF("", "  ", " # why"), i == 0 || tap_random(2) ? newline : "");
        }
        struct options options = {0};
        struct parser parser = {.options = &options, .source = SOURCE_COMMAND_LINE};
        CHECK(!mca_parse_file(&parser, "f", &text));
        CHECK_EQUAL(options.map.quota, 3);
        if (CHECK_EQUAL(options.agent_arguments.count, 2))
            CHECK_TEXT(options.agent_arguments.items[1], "Name=a#b");
        options_free(&options);
        buffer_free(&text);
    }
}

static void check_suggestion(const char *word, const char *nearest)
{
    char *error = option_suggest(word);
    const char *found = strstr(error, "did you mean ");
    CHECK_TEXT(found ? found + strlen("did you mean ") : "", nearest);
    free(error);
}

static void only_a_near_option_is_suggested(void)
{
    check_suggestion("--map_by", "--map-by?)");
    check_suggestion("--oversub", "--oversubscribe?)");
    check_suggestion("-gevn", "");
    check_suggestion("-z", "");
    check_suggestion("--ntasks-per-node", "");
    check_suggestion("--cartofil", "");
}

int main(void)
{
    TEST(every_row_is_accepted_or_refused_and_takes_its_own_words);
    TEST(a_file_of_parameters_means_the_same_however_it_is_saved);
    TEST(only_a_near_option_is_suggested);
    return tap_done();
}
