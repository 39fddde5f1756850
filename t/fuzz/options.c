/* A command line, a word a line. The words also serve as variables, a shell-like line, "soft" and a
 * file of MCA parameters. Whatever binding they ask for stays within a made-up machine. */
#include "run/plan/binding.h"
#include "run/plan/option_table.h"
#include "run/plan/plan.h"
#include "run/plan/soft.h"

#include <stdlib.h>
#include <string.h>

enum {
    RANKS_MAX = 30
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void bind_ranks(const struct binding_policy *policy, const char *slots, uint32_t count)
{
    static hwloc_topology_t topology;
    if (!topology) {
        setenv("HWLOC_SYNTHETIC", "package:2 l3:2 core:3 pu:2", 1);
        topology = binding_load_topology(true);
    }
    hwloc_const_cpuset_t all = hwloc_topology_get_topology_cpuset(topology);
    hwloc_cpuset_t cpus[RANKS_MAX];
    for (uint32_t i = 0; i < count; i++)
        cpus[i] = hwloc_bitmap_alloc();
    char *error = binding_assign(topology, all, policy, count, cpus);
    if (!error)
        error = binding_assign_slots(topology, policy, slots, cpus[0]);
    for (uint32_t i = 0; i < count; i++) {
        if (!error && !hwloc_bitmap_isincluded(cpus[i], all))
            abort();
        hwloc_bitmap_free(cpus[i]);
    }
    free(error);
}

/* These would have it read whatever file follows them. */
static bool names_a_file(const char *text)
{
    static const char *const words[] = {"app", "configfile", "tune", "-am", "param_files", "HOME"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strstr(text, words[i]))
            return true;
    }
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct buffer text = {0};
    struct words words = {0};
    buffer_append(&text, bytes, size);
    words_split(&words, buffer_text(&text), "\n");

    if (words.count && !names_a_file(text.data)) {
        struct options options;
        free(options_parse(words.items, words.items, &options));
        struct parser parser = {.options = &options, .environment = words.items};
        free(mca_parse_file(&parser, "parameters", &text));
        free(parser.btl);
        bind_ranks(&options.map.binding, words.items[0], 1 + size % RANKS_MAX);
        options_free(&options);
        if (soft_count(words.items[0], 5, 9) > 9)
            abort();
    }
    free(text_split_command(text.data, &words));
    words_free(&words);
    buffer_free(&text);
    return 0;
}
