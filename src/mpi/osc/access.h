/* One put, get or update, and how it is done to a neighbour's site. */
#pragma once

#include "mpi/datatype/runs.h"
#include "mpi/osc/update.h"

/* The bytes that an access may touch: low up to high, from a displacement. */
struct reach {
    int64_t displacement; /* in the target's units */
    int64_t low;
    int64_t high;
};

struct access {
    const struct span *given;    /* what goes to the target, or NULL */
    const struct span *fetched;  /* where what comes from it goes, or NULL */
    const struct update *update; /* NULL for a put or a get */
    int rank;
    const struct layout *layout; /* at the target */
    struct reach reach;
    size_t size; /* packed; never 0 */
};

/* Gives the displacement in bytes; or fails, if any of the reach is outside the rank's window. */
int reach_check(const struct reach *reach, struct dimensions dimensions, int rank, int64_t *offset);

/* Whether the target's bytes are all of the reach, in order. */
static inline bool access_is_one_run(const struct access *access)
{
    const struct layout *layout = access->layout;
    return (layout->dense || (layout->contiguous && access->size == (size_t)layout->size)) &&
           access->size == (size_t)(access->reach.high - access->reach.low);
}

/* The most of so many bytes that is whole elements. */
static inline size_t whole_elements(const struct update *update, size_t size)
{
    return update ? size - size % (size_t)update->element->layout.size : size;
}

/* Visits part of the target's runs, as layout_visit_runs does. Those of an update are whole
 * elements: one with holes is a run of its packed size, from its first byte. */
void access_visit(const struct access *access, size_t offset, size_t size,
                  struct run_visitor *visitor);

/* It is over on return. */
int access_directly(const struct access *access, const struct sites *sites, struct site *site);
