/* What the generated entry points hand to the bodies of MPI functions, beyond C's own types. A body
 * includes gen/bodies.h, which has this and the prototypes, and the headers of the objects that it
 * looks into. */
#pragma once

#include "mpi/call/check.h"
#include "mpi/call/face.h"

struct comm;
struct datatype;
struct errhandler;
struct file;
struct group;
struct info;
struct object;
struct op;
struct session;
struct span;
struct win;

/* The three functions that one collective's body serves. */
enum form {
    FORM_BLOCKING,
    FORM_IMMEDIATE,
    FORM_PERSISTENT,
};

/* An array of counts or displacements, which are 64 bits wide in a large-count form. */
struct numbers {
    const void *values; /* as the user gave it, so perhaps NULL */
    bool wide;
};

static inline int64_t numbers_at(struct numbers numbers, int64_t index)
{
    if (numbers.wide)
        return ((const int64_t *)numbers.values)[index];
    return ((const int *)numbers.values)[index];
}
