/* A transit is the errand that carries one rank's data between its memory and a range of positions
 * in its view. Here it does so alone, a batch at a time; two_phase.h has the ranks do it together.
 */
#pragma once

#include "mpi/io/service.h"

struct transit {
    struct errand errand;
    struct view view;
    bool writing;
    struct span data; /* whose packed form is what the file holds */
    int64_t position;
    int64_t size; /* the end of the file cuts it short */
    int64_t done;
    errand_step *afterwards; /* or NULL */

    struct exchange *exchange; /* two_phase.c's */

    /* The rest is transit.c's own, and starts as zero. */
    int64_t batch;
    char *staging;
    int64_t staging_size;
    struct places places;
    struct query query;
    struct query lock;
    bool locked;
};

static inline struct transit *transit_of(struct errand *errand)
{
    return container_of(errand, struct transit, errand);
}

/* The first step. In atomic mode it locks what the data spans. */
void transit_alone(struct errand *errand);

/* Returns the next size bytes in one run: what is to be written, or room for what is to be read.
 * transit_advance says how many of them have been. */
char *transit_bytes(struct transit *transit, int64_t size);
void transit_advance(struct transit *transit, int64_t size);

/* Frees what the steps have allocated. */
void transit_clear(struct transit *transit);
