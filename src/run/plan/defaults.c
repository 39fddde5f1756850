/* What stands for options before the command line is read: files, then variables. Those that are
 * meant for another launcher may be there by a site's doing, so what is wrong with them is only a
 * notice. */
#include "base/alloc.h"
#include "run/plan/environment.h"
#include "run/plan/option_table.h"
#include "run/plan/policy.h"

#include <string.h>
#include <unistd.h>

#define FOREIGN_STARTS "HYDRA_ I_MPI_ MPICH_ MPIR_CVAR_"

void parser_notice(struct parser *parser, char *error)
{
    if (error)
        words_take(&parser->options->notices, xasprintf("ignoring %s", error));
    free(error);
}

bool parser_is_overruled(const struct parser *parser, enum setting setting)
{
    return parser->source <= SOURCE_FOREIGN_VARIABLE &&
           environment_get(parser->environment, settings[setting].variable);
}

char *parser_apply_setting(struct parser *parser, const struct option *option, const char *name,
                           const char *value)
{
    struct map_policy before = parser->options->map;
    char *error = option->apply(parser, option, value);
    if (!error)
        return NULL;
    parser->options->map = before;
    bool refused = option->apply == option_refuse || option->apply == option_refuse_others;
    if (parser->source == SOURCE_FILE || (!refused && parser->source != SOURCE_FOREIGN_VARIABLE))
        return error;
    parser_notice(parser, text_locate(name, error));
    return NULL;
}

static void begin(struct parser *parser, enum source source)
{
    parser->source = source;
    parser->map_is_default = parser->width_is_default = true;
}

/* The system's files are left alone: they describe an installation of Open MPI, not a wish. */
static void read_files(struct parser *parser)
{
    const char *home = environment_get(parser->environment, "HOME");
    const char *list = environment_get(parser->environment, "OMPI_MCA_mca_base_param_files");
    struct words paths = {0};
    if (list) {
        words_split(&paths, list, ",:");
    } else if (home) {
        words_take(&paths, xasprintf("%s/.openmpi/mca-params.conf", home));
        words_take(&paths, xasprintf("%s/.prte/mca-params.conf", home));
    }
    for (size_t i = paths.count; i-- > 0;) {
        begin(parser, SOURCE_FILE);
        if (access(paths.items[i], F_OK) == 0)
            parser_notice(parser, mca_read_file(parser, paths.items[i]));
    }
    words_free(&paths);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static char *read_keys(struct parser *parser, char *const *entries, const char *prefix)
{
    char *error = NULL;
    for (char *const *entry = entries; *entry && !error; entry++) {
        const char *equals = starts_with(*entry, prefix) ? strchr(*entry, '=') : NULL;
        if (!equals || !equals[1] || environment_is_of_rank(*entry) ||
            starts_with(*entry, "OMPI_MCA_mca_base_param_files="))
            continue;
        char *name = xstrndup(*entry, (size_t)(equals - *entry));
        error = text_locate(name, apply_mca_key(parser, name + strlen(prefix), equals + 1));
        free(name);
    }
    return error;
}

/* Applies the variables that start in one of these ways, in the order of the table. */
static char *read_variables(struct parser *parser, char *const *entries, const char *starts)
{
    struct words chosen = {0};
    const char *name = NULL;
    for (size_t size = 0; (size = option_next_name(&starts, &name));) {
        for (char *const *entry = entries; entry && *entry; entry++) {
            if (strncmp(*entry, name, size) == 0)
                words_add(&chosen, *entry);
        }
    }
    char *error = NULL;
    for (size_t i = 0; i < compat_variables.count && chosen.count && !error; i++) {
        const struct option *option = &compat_variables.rows[i];
        const char *names = option->names;
        for (size_t size = 0; !error && (size = option_next_name(&names, &name));) {
            char *key = xstrndup(name, size);
            const char *value = environment_get(chosen.items, key);
            bool late = starts_with(key, INTEL_PINNING);
            if (value && *value && late == parser->concluding)
                error = text_locate(key, parser_apply_setting(parser, option, key, value));
            free(key);
        }
    }
    words_free(&chosen);
    return error;
}

char *defaults_read(struct parser *parser)
{
    read_files(parser);
    begin(parser, SOURCE_FOREIGN_VARIABLE);
    free(read_variables(parser, parser->environment, FOREIGN_STARTS));
    free(read_keys(parser, parser->environment, "PRTE_MCA_"));
    begin(parser, SOURCE_VARIABLE);
    char *error = read_keys(parser, parser->environment, "OMPI_MCA_");
    if (!error)
        error = read_variables(parser, parser->environment, "SKIFF_AGENT= MPIEXEC_");
    begin(parser, SOURCE_COMMAND_LINE);
    return error;
}

void defaults_read_given(struct parser *parser, const char *entry)
{
    static const char *const starts[] = {
        "OMPI_MCA_btl",       "OMPI_MCA_pml=",
        "I_MPI_FABRICS=",     "I_MPI_OFI_PROVIDER=",
        "I_MPI_PORT_RANGE=",  "MPICH_PORT",
        "MPIR_CVAR_CH3_PORT", "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE="};
    bool wanted = false;
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        wanted = wanted || starts_with(entry, starts[i]);
    if (!wanted)
        return;
    if (parser->program != parser->options->programs) {
        const char *equals = strchr(entry, '=');
        char *key = xstrndup(entry, (size_t)(equals - entry));
        const char *first = parser_variable(parser, key);
        if (!first || strcmp(first, equals + 1) != 0)
            parser_notice(parser, xasprintf("%s for a later program (set SKIFF_* for it)", entry));
        free(key);
        return;
    }
    enum source source = parser->source;
    char *entries[] = {xstrdup(entry), NULL};
    parser->source = source == SOURCE_FILE ? source : SOURCE_FOREIGN_VARIABLE;
    parser_notice(parser, read_keys(parser, entries, "OMPI_MCA_"));
    parser_notice(parser, read_variables(parser, entries, FOREIGN_STARTS));
    parser->source = source;
    free(entries[0]);
}

const char *parser_variable(const struct parser *parser, const char *key)
{
    const struct options *options = parser->options;
    const char *value = environment_get(options->programs[0].environment.items, key);
    value = value ? value : environment_get(options->environment.items, key);
    return value ? value : environment_get(parser->environment, key);
}

/* Intel MPI's users give these with -genv as often as they export them. */
void defaults_conclude(struct parser *parser)
{
    const struct options *options = parser->options;
    if (policy_speaks_of_cpus(&options->map))
        return;
    struct words entries = {0};
    for (char *const *entry = parser->environment; *entry; entry++) {
        if (starts_with(*entry, INTEL_PINNING))
            words_add(&entries, *entry);
    }
    words_add_all(&entries, &options->environment);
    for (uint32_t i = 0; i < options->program_count; i++) {
        const struct words *own = &options->programs[i].environment;
        for (size_t j = 0; j < own->count; j++) {
            if (options->program_count == 1)
                words_add(&entries, own->items[j]);
            else if (starts_with(own->items[j], INTEL_PINNING))
                parser_notice(parser, xasprintf("%s for one program of several (use a rankfile)",
                                                own->items[j]));
        }
    }
    parser->source = SOURCE_FOREIGN_VARIABLE;
    parser->concluding = true;
    free(read_variables(parser, entries.items, INTEL_PINNING));
    words_free(&entries);
}
