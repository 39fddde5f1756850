/* The table of all that mpirun understands of a command line: its own options, other launchers',
 * MCA keys and variables. It drives the parser and --help. */
#pragma once

#include "base/settings.h"
#include "run/plan/options.h"

/* Where a wish comes from. Each overrules those before it. */
enum source {
    SOURCE_FILE,
    SOURCE_FOREIGN_VARIABLE,
    SOURCE_VARIABLE,
    SOURCE_COMMAND_LINE,
};

/* What Open MPI would send messages through. */
enum pml {
    PML_ANY,
    PML_BTL,
    PML_FABRIC,
};

struct parser {
    struct options *options;
    struct program_options *program;
    char *const *next;
    char *const *environment;
    char *program_file; /* from --app */
    enum source source;
    bool concluding;       /* the command line has been read */
    bool map_is_default;   /* no mapping has come from this source yet */
    bool width_is_default; /* nor has PE=N */
    enum pml pml;
    char *btl; /* the MCA key's, or NULL */
    enum source btl_source;
};

struct option {
    /* Between spaces, as they are usually typed; NULL in a heading. A last * stands for any end. */
    const char *names;
    const char *value; /* a word for each that it takes, as --help shows them; or NULL */
    char *(*apply)(struct parser *parser, const struct option *option, const char *value);
    size_t detail; /* for apply: a field's offset, a setting or a constant */
    const char *help;
};

struct option_list {
    const struct option *rows;
    size_t count;
};

extern const struct option_list own_options;      /* option_table.c */
extern const struct option_list compat_options;   /* compat_options.c */
extern const struct option_list compat_keys;      /* compat_settings.c */
extern const struct option_list compat_variables; /* compat_settings.c */

/* Another launcher's row has a function of its own, or is one of these. In "meaning", which is
 * other options, $ stands for the value. ONLY accepts the values that it lists between bars. */
/* clang-format off */
#define MEANS(names, value, meaning) {names, value, option_translate, 0, meaning}
#define IF_TRUE(names, meaning) {names, "1", option_translate_if, true, meaning}
#define IF_FALSE(names, meaning) {names, "0", option_translate_if, false, meaning}
#define IGNORED(names, value, reason) {names, value, option_ignore, 0, reason}
#define REFUSED(names, value, advice) {names, value, option_refuse, 0, advice}
#define ONLY(names, values, advice) {names, values, option_refuse_others, 0, advice}
/* clang-format on */

#define FIELD(name) offsetof(struct options, name)

/* How the names start of the variables that are read last. */
#define INTEL_PINNING "I_MPI_PIN"

/* The detail of a heading whose options call for Hydra's order of ranks. */
enum {
    HYDRA_ORDER = 1
};

/* The ranks that an option for variables is about. */
enum scope {
    SCOPE_JOB,
    SCOPE_PROGRAM,
    SCOPE_FIRST_IS_JOB, /* the job's when it comes before the first program */
};

typedef char *option_handler(struct parser *parser, const struct option *option, const char *value);

option_handler option_translate, option_translate_if, option_ignore, option_refuse,
    option_refuse_others;

/* These set the FIELD in the row's detail. */
option_handler option_set_flag, option_set_text, option_set_count;

/* Its detail is a level. */
option_handler apply_quota;

/* option_variables.c. To export is to add "KEY=VALUE", or the variables that "KEY" or "KEY*" names.
 */
option_handler apply_export, apply_assignment, apply_export_every, apply_export_only,
    apply_withhold, apply_prepend, apply_append;
char *variables_export(struct parser *parser, struct words *variables, const char *value);
char *variables_export_all(struct parser *parser, struct words *variables, const char *list,
                           const char *separator);

/* run_rows.c. The detail of apply_output_file is a stream, and that of the last
 * two is a FIELD, which becomes the value's truth or its opposite. */
option_handler apply_output, apply_output_folder, apply_output_file, apply_output_prefix,
    apply_output_from, apply_forward_signals, apply_no_recovery, apply_errhandler,
    apply_runtime_options, apply_truth, apply_opposite;

/* mca.c */
option_handler apply_mca, apply_mca_files, apply_btl, apply_pml;
char *apply_mca_key(struct parser *parser, const char *key, const char *value);
char *mca_parse_file(struct parser *parser, const char *path, const struct buffer *text);
char *mca_read_file(struct parser *parser, const char *path);
void mca_conclude(struct parser *parser);

/* defaults.c. The first comes before the command line, and the second after it. */
char *defaults_read(struct parser *parser);
void defaults_conclude(struct parser *parser);

/* Follows a KEY=VALUE that is given to the ranks, if another library would read it there. */
void defaults_read_given(struct parser *parser, const char *entry);

/* Applies the row of a key or a variable. Where it is not supported, that is only a notice. */
char *parser_apply_setting(struct parser *parser, const struct option *option, const char *name,
                           const char *value);

/* Has mpirun say that it ignores what the error, which may be NULL, is about. It frees that. */
void parser_notice(struct parser *parser, char *error);

/* Whether the user's own variable for a setting beats the source that is being read. */
bool parser_is_overruled(const struct parser *parser, enum setting setting);

/* The value that the first program will see, or NULL. */
const char *parser_variable(const struct parser *parser, const char *key);

/* Steps through a row's names. Returns the size of the next, which is at *name, or 0 at the end. */
size_t option_next_name(const char **names, const char **name);

/* The name has no dashes in front. Both return NULL if there is no such row. The second looks among
 * Skiff's options and then among other launchers'. */
const struct option *option_find_in(const struct option_list *list, const char *name);
const struct option *option_find(const char *name);

bool option_is_hydras(const struct option *option);

/* The error for a word that is no option, with the nearest that is, if one is near. */
char *option_suggest(const char *word);

/* Consumes one more word of the command line. Returns NULL at its end. */
const char *parser_take(struct parser *parser);

/* Applies an option by name, as if it had been typed. */
char *parser_apply(struct parser *parser, const char *name, const char *value);

/* Applies the options in a text, with the value in place of each $. */
char *parser_translate(struct parser *parser, const char *meaning, const char *value);
