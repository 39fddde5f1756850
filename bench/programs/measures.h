/* The command line that the comparison's programs share: SECONDS NAME:NUMBER...
 * Each measure gets about that long, and rank 0 prints "NAME:NUMBER VALUE" for it. */
#pragma once

#include "../../src/tools/measure.h"
#include "placement.h"

#include <time.h>

enum {
    /* A measure that has not found the CPUs as usual by then stands as it is. */
    PATIENCE_MILLISECONDS = 1500,
    PAUSE_MICROSECONDS = 2000,
};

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

static inline double milliseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static inline void compute(double milliseconds)
{
    for (double end = milliseconds_now() + milliseconds; milliseconds_now() < end;)
        continue;
}

/* The number after a key in a file such as /proc/self/status. */
static inline double proc_number(const char *path, const char *key)
{
    FILE *file = fopen(path, "r");
    require(file, "cannot read /proc");
    char line[256];
    double number = -1;
    while (fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0)
            number = strtod(line + strlen(key), NULL);
    fclose(file);
    require(number >= 0, "/proc lacks a figure");
    return number;
}

/* Microseconds one way, between ranks 0 and 1. */
static inline double latency(int size, double seconds)
{
    struct pair pair = world_pair();
    measure_latency(&pair, size, seconds / 8);
    double median = measure_latency(&pair, size, seconds).median;
    require(!pair.corrupt, "a message arrived changed");
    return median * 1e6;
}

static inline bool is_patient(double since)
{
    int patient = milliseconds_now() - since < PATIENCE_MILLISECONDS;
    MPI_Bcast(&patient, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return patient;
}

/* CPUs that have been idle are placed afresh. */
static inline double take_as_usual(const struct measure *measure, int number, double seconds)
{
    for (double since = milliseconds_now();;) {
        while (!placement_is_usual(world_rank()) && is_patient(since))
            usleep(PAUSE_MICROSECONDS);
        double value = measure->take(number, seconds);
        if (placement_is_usual(world_rank()) || !is_patient(since))
            return value;
    }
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
        double value =
            take_as_usual(measure, (int)strtol(*arguments + size + 1, NULL, 10), seconds);
        if (world_rank() == 0)
            printf("%s %.6g\n", *arguments, value);
        fflush(stdout);
    }
}
