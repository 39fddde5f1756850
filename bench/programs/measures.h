/* The command line that the comparison's programs share: SECONDS NAME:NUMBER...
 * Each measure gets about that long, and rank 0 prints "NAME:NUMBER VALUE" for it. */
#pragma once

#include "../../src/tools/measure.h"

struct measure {
    const char *name;
    double (*take)(int number, double seconds);
};

static inline void require(bool condition, const char *complaint)
{
    if (condition)
        return;
    fprintf(stderr, "%s\n", complaint);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    abort();
}

/* The measures end with a NULL name. */
static inline void take_measures(char **arguments, const struct measure *measures)
{
    require(*arguments, "usage: PROGRAM SECONDS NAME:NUMBER...");
    double seconds = strtod(*arguments++, NULL);
    for (; *arguments; arguments++) {
        size_t size = strcspn(*arguments, ":");
        const struct measure *measure = measures;
        while (measure->name &&
               (strlen(measure->name) != size || strncmp(measure->name, *arguments, size) != 0))
            measure++;
        require(measure->name && (*arguments)[size], "no such measure");
        double value = measure->take((int)strtol(*arguments + size + 1, NULL, 10), seconds);
        if (world_rank() == 0)
            printf("%s %.6g\n", *arguments, value);
        fflush(stdout);
    }
}
