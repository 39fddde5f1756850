/* An access is one read or write, in any of MPI's forms: it finds its place in the view, converts
 * the data if the file's representation asks that, and makes a transit. */
#pragma once

#include "mpi/io/errand.h"

/* A manner is one of each of the first two groups, and perhaps COLLECTIVE. */
enum manner {
    READ = 1 << 0,
    WRITE = 1 << 1,

    AT_OFFSET = 1 << 2,
    AT_OWN_POINTER = 1 << 3,
    AT_SHARED_POINTER = 1 << 4, /* if collective, in the order of the ranks */

    COLLECTIVE = 1 << 5,
};

/* The offset counts only with AT_OFFSET. If the request is NULL it blocks, and gives the size that
 * was moved. Otherwise it starts the request, unless it fails; only an ordered access then waits
 * for other ranks.
 *
 * A rank whose part in a collective access is refused still takes part, with no data, so that the
 * others share its error and do not wait for it. */
int access_file(struct file *file, int manner, int64_t offset, const struct span *memory,
                struct request *request, size_t *moved);

/* Begins the blocking errand of any other collective call, once the accesses that must come before
 * it are out of the way. */
void access_settle(struct file *file, struct errand *errand);

/* For such an errand. Every rank names some etypes, and learns where its own begin if all are taken
 * from the shared pointer in order; the pointer then lies after them. */
int64_t access_claim_in_order(struct errand *errand, int64_t etypes);

/* Waits until this rank has none under way. */
void access_await_all(struct file *file);
