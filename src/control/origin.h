/* The mpirun that laid out this copy of the library, which a program run alone needs to spawn.
 * The library has a slot for its path, and mpirun fills that in as it writes the file. */
#pragma once

#define ORIGIN_MARK "Skiff's mpirun is at "

enum {
    ORIGIN_PATH_MAX = 4096
};

/* Returns NULL if none was recorded. The file may since have gone. */
const char *origin_mpirun(void);
