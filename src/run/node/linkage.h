/* Which shared libraries a program needs, and where this host has them. */
#pragma once

#include "base/words.h"

bool linkage_needs_open_mpi(const char *path);

/* The libraries that a program needs, directly or not, but for the C library's and Skiff's. */
struct linkage {
    struct words found;   /* absolute paths, each ending in the name that is asked for */
    struct words lacking; /* names. One that is found but is too old is among them too */
};

/* Adds what the program's own loader says, in that folder and with those variables. It runs none of
 * the program, and adds nothing for a script, a static program, or a loader that is not glibc's. */
void linkage_trace(const char *path, const char *folder, const struct words *environment,
                   struct linkage *linkage);
void linkage_free(struct linkage *linkage);
