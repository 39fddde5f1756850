/* Places in a file, in the order of the data that belongs there. They are what one rank tells
 * another of its view, and what the disk is asked for. */
#pragma once

#include "mpi/datatype/layout.h"

/* Runs of bytes that have one size and are evenly spaced. Four i64 on the wire. */
struct piece {
    int64_t offset;
    int64_t size; /* of each run */
    int64_t count;
    int64_t stride; /* meaningless if there is one run */
};

/* Zeroed, it is empty. */
struct places {
    struct piece *items;
    int64_t count;
    int64_t capacity;
};

/* Where some data lies in a file. Five i64 on the wire. */
struct footprint {
    int64_t first;
    int64_t end;
    int64_t size;
    int64_t runs;
    int64_t ascends; /* whether each byte lies after the last */
};

static inline int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t greatest(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t piece_run(const struct piece *piece, int64_t run)
{
    return piece->offset + run * piece->stride;
}

static inline int64_t piece_end(const struct piece *piece)
{
    return piece_run(piece, piece->count - 1) + piece->size;
}

/* Appends a piece, or makes it part of the last if it goes on from that. */
void places_add(struct places *places, struct piece piece);

/* Makes the list so long, and returns its bytes, to be received into. */
struct span places_expect(struct places *places, int64_t count);
struct span places_span(const struct places *places);
void places_free(struct places *places);

struct footprint places_footprint(const struct places *places);

/* Where the places are in memory that holds the file from an offset on. The caller releases it. */
struct layout *places_layout(const struct places *places, int64_t origin);

/* A bitmap has a bit for each byte of such memory. This sets those of the places. */
void places_mark(const struct places *places, int64_t origin, uint64_t *bitmap);

/* Returns the first bit from the given one on that has this value, or else end. */
int64_t bitmap_find(const uint64_t *bitmap, int64_t bit, int64_t end, bool value);
