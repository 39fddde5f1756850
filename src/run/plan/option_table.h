/* The one table of options, which drives the parser and --help, and what its rows may use. */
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
    const char *names; /* between spaces, as they are usually typed; NULL in a heading */
    const char *value; /* its name in --help, or NULL if the option takes none */
    char *(*apply)(struct parser *parser, const struct option *option, const char *value);
    size_t detail; /* for apply: a field's offset, a setting or a constant */
    const char *help;
};

extern const struct option option_table[];
extern const size_t option_count;

/* The name has no dashes in front. Returns NULL if there is no such option. */
const struct option *option_find(const char *name);

/* Consumes one more word of the command line. Returns NULL at its end. */
const char *parser_take(struct parser *parser);

/* Applies an option by name, as if it had been typed. */
char *parser_apply(struct parser *parser, const char *name, const char *value);

/* Open MPI's small languages, in openmpi.c. */
char *apply_map_by(struct parser *parser, const struct option *option, const char *value);
char *apply_bind_to(struct parser *parser, const struct option *option, const char *value);
char *apply_mca_key(struct parser *parser, const char *key, const char *value);
