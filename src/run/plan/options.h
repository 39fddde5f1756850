/* mpirun's command line, and the variables that stand for options. */
#pragma once

#include "run/plan/hosts.h"
#include "run/plan/mapping.h"
#include "run/plan/output_options.h"

#include <stdio.h>

enum action {
    ACTION_RUN,
    ACTION_HELP,
    ACTION_VERSION,
    ACTION_LICENSES,
    ACTION_CC,
    ACTION_CXX,
    ACTION_FC,
    ACTION_INSTALL,
    ACTION_PINGPONG,
    ACTION_CHECK,
    ACTION_SYNC_CLEAR,
    ACTION_ADOPT,
};

enum starter {
    STARTER_DEFAULT, /* srun within a Slurm allocation, otherwise the agent */
    STARTER_AGENT,
    STARTER_SRUN,
};

/* What is said between two colons. Texts are NULL unless given. */
struct program_options {
    struct words arguments;
    struct words environment;
    struct words withheld; /* the keys that it does not inherit, perhaps with a star */
    uint32_t count;        /* 0 for one rank per slot */
    char *folder;
    char *search;
    char *hostfile;
    struct host_list hosts;
};

/* The failures that a run goes on from. */
struct survival_options {
    bool any_failure;
    bool bad_status;
    bool no_finalize;
    bool of_children;
};

struct options {
    enum action action;
    struct words action_arguments; /* the option that chose the action, and all after it */

    struct program_options *programs; /* there is always one, if only for its hosts */
    uint32_t program_count;

    char *default_hostfile;
    struct map_policy map;
    uint32_t universe_size;
    bool display_map;
    bool display_allocation;
    bool dry_run;
    bool report_bindings;

    enum starter starter;
    struct words agent;
    struct words agent_arguments;
    uint32_t fanout;       /* daemons that the head starts at once */
    uint32_t children_max; /* of each, where it has the choice */
    bool no_tree;
    bool skip_dead_hosts;
    bool verbose;

    /* In milliseconds. */
    uint32_t launch_timeout;
    uint32_t dead_after;
    uint32_t grace;
    uint32_t timeout;

    struct words withheld;    /* the keys that no program inherits */
    struct words environment; /* KEY=VALUE for all programs */
    bool preload_binary;
    struct words preload_files;
    char *sync_folder;
    struct words sync_excludes;
    enum face face;

    uint32_t input_rank;
    bool merge_streams;
    struct output_options output;
    bool profile;
    char *profile_json;

    bool withholds_warnings;
    struct survival_options survival;

    struct words notices;      /* of files and variables that were meant for other launchers */
    struct words ignored_keys; /* of --mca */
    uint32_t port_first;       /* Open MPI gives a range as these two */
    uint32_t port_count;
};

/* Both lists end with NULL, and arguments lacks the program's name. Whatever the result, the
 * options must be freed. */
char *options_parse(char *const *arguments, char *const *environment, struct options *options);
void options_free(struct options *options);

/* With any topic, such as "all", it adds what other launchers are told. */
void options_print_help(FILE *out, const char *topic);

/* Appends NAME|VALUE|CHOICES|HELP and a newline for each name of Skiff's own options. */
void options_list(struct buffer *lines);
