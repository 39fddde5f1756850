/* Skiff's libraries as they stand in for another MPI's, and whether they can for a given program.
 */
#pragma once

#include "control/order.h"
#include "run/node/linkage.h"

/* Unpacks the kit's library of that name, with those that it needs. Returns its path, which lasts
 * as long as the process, and its face; or NULL, if there is none or it cannot be written. */
const char *fitness_library(const char *name, enum face *face);

struct fitness {
    enum face face; /* FACE_ANY if it needs none of the kit's libraries */
    char *obstacle; /* NULL, or a clause such as "libx.so needs MPIX_Y, which Skiff lacks" */
    bool is_fatal;  /* it would not even load; with any other obstacle it may well run */
    bool has_own;   /* with an obstacle: this host has the MPI that it was built for */
};

/* Looks at the root and at all that it needs. The caller frees the obstacle. */
struct fitness fitness_judge(const struct loading *loading);
