/* The installation that the compiler wrappers point programs at. */
#pragma once

/* Returns the prefix that this mpirun is installed under, or else that of a lasting installation
 * of the user's own, which it makes if need be. Says why and returns NULL if it cannot. The caller
 * frees the result. */
char *install_find(void);
