/* The commands that run a script on other hosts: ssh and what is like it, Grid Engine's qrsh, LSF's
 * blaunch and Slurm's srun. */
#pragma once

#include "run/tree/script.h"

struct starter {
    struct words command;
    struct words environment;
    int death_signal; /* for it to get if this process dies */
};

/* Also decides the script's link. */
void starter_init(struct starter *starter, const struct branch_target *target,
                  const struct tree_settings *tree, struct script *script);
void starter_free(struct starter *starter);
