/* One srun for many nodes. Each of its tasks becomes a daemon that stands by, to be called into the
 * tree. Only the head starts steps.
 *
 * Slurm ends a whole step if it cannot start one task. So no daemon is offered before every task
 * has been heard from, and a step that ends sooner takes nothing of the tree with it. */
#pragma once

#include "control/tree.h"

enum step_outcome {
    STEP_INVITED, /* the text is the daemon's invitation */
    STEP_UNFIT,   /* the text says why the node cannot run Skiff */
    STEP_SPOILT,  /* another node kept the step from starting */
    STEP_FAILED,  /* the text says why, and this node may be the cause */
};

/* Called once for each node, from the loop or from step_hurry. */
typedef void step_listener(uint32_t node, enum step_outcome outcome, const char *text);

/* The settings must last. */
void step_init(const struct tree_settings *settings, step_listener *listener);

/* Adds a node to the next step, unless that is full. The name is copied. */
bool step_add(uint32_t node, const char *name);
void step_start(uint32_t patience);

/* Whether a step has heard from a node or taken some of the binary, since this was last asked. */
bool step_has_advanced(void);

/* Gives up on the nodes that have no outcome yet. Unless it is final, a step that Slurm has not
 * begun is left to wait, since more steps would not make the controller any quicker. */
void step_hurry(bool final);

/* Gives the steps, whose daemons have gone, a moment to end, so that Slurm records them as
 * completed. Then it ends them, and calls back. */
void step_close_all(void (*closed)(void));
