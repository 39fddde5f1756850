/* The options that say how ranks' output is marked, and where it goes.
 *
 * All come down to patterns, as Hydra writes them: %r is the rank, %g the job counted from 0, %h
 * the host, %p its place among the hosts, %t the seconds since the start, and %% a percent sign.
 * Open MPI's forms need more: %R is the rank with zeros in front, %j the job counted from 1, %s the
 * stream, %i the pid and %d the date. */
#pragma once

#include "control/tree.h"

struct output_options {
    bool tag;
    bool timestamp;
    char *prefix;                /* a pattern for the start of each line, after those two */
    char *files[STREAM_COUNT];   /* patterns, or NULL */
    bool diverted[STREAM_COUNT]; /* the file gets the stream in place of mpirun's own */
    uint32_t only_rank;          /* whose output is shown, plus one; or 0 for all */
    bool exit_codes;
    char *pid_file; /* "-" for stdout and "+" for stderr */
};

void output_options_free(struct output_options *output);

/* These return NULL, or an error to free. */

char *output_parse_prefix(struct output_options *output, const char *pattern);
char *output_parse_file(struct output_options *output, enum stream stream, const char *pattern);

/* "FOLDER[:nojobid,nocopy]", as --output-filename takes it. */
char *output_parse_folder(struct output_options *output, const char *text);

/* "tag,dir=FOLDER:nocopy" and the like, as Open MPI 5's --output takes it. */
char *output_parse_directives(struct output_options *output, const char *text, bool *merge);
