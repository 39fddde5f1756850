/* A view: the bytes of a file that one rank sees. A *position* counts those bytes, and an *offset*
 * counts all of the file's. MPI's own offsets are positions in units of the etype. */
#pragma once

#include "mpi/io/datarep.h"
#include "mpi/io/places.h"

struct view {
    int64_t displacement;
    struct datatype *etype; /* as the program gave them */
    struct datatype *filetype;
    const struct datarep *datarep;

    struct datatype *tile; /* the filetype as it lies in the file */
    int64_t unit;          /* the etype's size there */
    int64_t tile_runs;     /* no fewer than a tile has */
    bool overlaps;         /* within a tile, which only a read-only file allows */
};

/* Holds the types. On failure there is nothing to clear. */
int view_init(struct view *view, int64_t displacement, struct datatype *etype,
              struct datatype *filetype, const struct datarep *datarep, bool writable);
void view_copy(struct view *copy, const struct view *view);
void view_clear(struct view *view);

/* Gives the position of an offset in etypes, unless some of the size bytes from there would lie
 * outside any file. The functions below are only for ranges that have passed. */
int view_check_range(const struct view *view, int64_t etypes, int64_t size, int64_t *position);

/* Of a range that is not empty. Its runs are an estimate, and unless it ascends, so are its ends.
 */
struct footprint view_footprint(const struct view *view, int64_t position, int64_t size);
int64_t view_offset(const struct view *view, int64_t position);

/* The first position from low to high that lies at or after the offset, or else high. */
int64_t view_search(const struct view *view, int64_t low, int64_t high, int64_t offset);

/* The first etype that lies wholly beyond a file of this size. */
int64_t view_end(const struct view *view, int64_t file_size);

/* Replaces what the list holds. */
void view_places(const struct view *view, int64_t position, int64_t size, struct places *places);
