/* The table of all that mpirun understands of a command line: its own options, other launchers',
 * MCA keys and variables. It drives the parser and --help. */
#pragma once

#include "base/settings.h"
#include "run/plan/options.h"

struct parser {
    struct options *options;
    struct program_options *program;
    char *const *next;
    char *const *environment;
    char *program_file; /* from --app */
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

typedef char *option_handler(struct parser *parser, const struct option *option, const char *value);

option_handler option_translate, option_translate_if, option_ignore, option_refuse,
    option_refuse_others;

/* These set the FIELD in the row's detail. */
option_handler option_set_flag, option_set_text, option_set_count;

/* Open MPI's small languages, in openmpi.c. */
option_handler apply_map_by, apply_bind_to, apply_btl, apply_mca;
char *apply_mca_key(struct parser *parser, const char *key, const char *value);

/* Steps through a row's names. Returns the size of the next, which is at *name, or 0 at the end. */
size_t option_next_name(const char **names, const char **name);

/* The name has no dashes in front. Both return NULL if there is no such row. The second looks among
 * Skiff's options and then among other launchers'. */
const struct option *option_find_in(const struct option_list *list, const char *name);
const struct option *option_find(const char *name);

/* The error for a word that is no option, with the nearest that is, if one is near. */
char *option_suggest(const char *word);

/* Consumes one more word of the command line. Returns NULL at its end. */
const char *parser_take(struct parser *parser);

/* Applies an option by name, as if it had been typed. */
char *parser_apply(struct parser *parser, const char *name, const char *value);

/* Applies the options in a text, with the value in place of each $. */
char *parser_translate(struct parser *parser, const char *meaning, const char *value);
