/* Array sections as buffers. A call behaves as if their elements lay side by side. Where it can, it
 * gets a datatype that picks them out; otherwise it gets a copy. */
#pragma once

#include "mpi/fortran/face.h"
#include "mpi/fortran/staged.h"

/* One call's. All but may_copy starts as zero. */
struct sections {
    bool may_copy;
    struct refusal *refusal; /* if so, the call must not be made */
    struct staged *copies;
    int datatype_count;
    int datatypes[2];
};

/* These return the address to pass. */
void *section_in(struct sections *sections, const void *descriptor, bool is_written);

/* If this changes the datatype, the count to pass is 1. */
void *section_typed(struct sections *sections, const void *descriptor, bool is_written,
                    MPI_Count count, int *datatype);

/* Raises the refusal on an object, and returns its code. */
int sections_refuse(const struct sections *sections, enum kind kind, int owner);

/* The request is the one that the call has made, or NULL. */
void sections_end(struct sections *sections, const int *request, bool is_persistent);
