/* Fortran's module files suit only one version of one compiler, so they are built at first use. */
#pragma once

#include "base/words.h"

/* Beside them is a library of this name, with what else the compiler made of their source. */
#define MODULES_LIBRARY "mpi_modules"

/* Returns the folder of the modules for that compiler, for free(); or says why there is none, and
 * returns NULL. It is in the installation if this user can write there, or somebody who could has
 * built them. Otherwise it is the user's own. */
char *modules_find(const char *prefix, const struct words *compiler);
