/* Which shared libraries a program needs, and where this host has them. */
#pragma once

#include "base/words.h"

/* The parts of glibc work only with the loader that they were built with, and every daemon has the
 * standard ABI's library. */
bool linkage_stays_at_home(const char *name);
bool linkage_is_bare(const struct words *needs); /* all of them stay at home */

/* The libraries that a program needs, directly or not, but for the C library's and Skiff's. */
struct linkage {
    struct words found;   /* absolute paths, each ending in the name that is asked for */
    struct words lacking; /* names. One that is found but is too old is among them too */
};

/* What a process is loading, and what its loader goes by. */
struct loading {
    const char *program;
    const char *root; /* the program, or what it has given to dlopen */
    const char *folder;
    const char *library_path;
};

/* Adds what the program's loader says of the root. It runs none of their code, and adds nothing for
 * a script, a static program, or a loader that is not glibc's. */
void linkage_trace(const struct loading *loading, struct linkage *linkage);

/* Returns the path of a library that was found, or NULL. */
const char *linkage_find(const struct linkage *linkage, const char *name);
void linkage_free(struct linkage *linkage);
