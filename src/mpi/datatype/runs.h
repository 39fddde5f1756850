/* The contiguous runs of a layout's data, in packed order: what packing copies, and what a put, a
 * file view or a vectored send names. */
#pragma once

#include "mpi/datatype/layout.h"

/* The caller puts this in a struct with its own state. A displacement is from the base of the
 * elements. No size or count is 0. Runs that happen to touch may be given apart. */
struct run_visitor {
    void (*run)(struct run_visitor *visitor, int64_t displacement, size_t size);

    /* Runs of one size that are evenly spaced, so that a million cost the walk no more than one. */
    void (*series)(struct run_visitor *visitor, int64_t displacement, size_t size, size_t count,
                   int64_t stride);
};

/* Visits size bytes of the packed form, from its byte offset on. Both ends may fall anywhere,
 * inside a basic value too, so a long transfer can go on where it left off. */
void layout_visit_runs(const struct layout *layout, size_t offset, size_t size,
                       struct run_visitor *visitor);
