/* The script that a host's shell runs. It finds this build there, or asks for it, and becomes the
 * daemon. It reads stdin only for a copy, so it also works where there is none, and where many
 * hosts share one.
 *
 * Login scripts may print anything, so the script's own lines start with a random mark. */
#pragma once

#include "control/tree.h"

enum script_link {
    SCRIPT_STDIO,    /* stdin and stdout, unless stdin turns out to be empty */
    SCRIPT_STANDBY,  /* the daemon is to be called */
    SCRIPT_TETHERED, /* likewise, and it is one of srun's many tasks */
};

struct script {
    char mark[24]; /* letters and digits */
    enum script_link link;
    uint64_t binary_size;
    uint32_t patience;   /* the seconds for which the daemon may stand by */
    bool distrust_cache; /* the copy there has failed to start */
};

enum script_line {
    SCRIPT_NOISE,
    SCRIPT_TASK, /* NAME: it is srun's task on this node */
    SCRIPT_SEND, /* write a newline and the binary to stdin */
    SCRIPT_FAIL, /* TEXT: this host cannot run Skiff, whoever asks */
    SCRIPT_RUN,  /* the daemon is about to start. It says one of the next three (standby.h) */
    SCRIPT_HERE,
    SCRIPT_INVITATION, /* DIGITS */
    SCRIPT_IMPOSSIBLE, /* TEXT */
};

/* The caller frees the result, which is one line with no single quote, exclamation mark or
 * backslash: inside single quotes it passes through a login shell of any family. */
char *script_text(const struct script *script, const struct tree_settings *tree);

/* Says what a line of output is, and moves on to what follows the first words. */
enum script_line script_hear(const struct script *script, const char **line);
