/* An open file, as one rank of its group has it. The file is the one that its name means on rank
 * 0's host. A rank that sees it too is *near*, and has a descriptor. Any other is *far*, and sends
 * its reads and writes to rank 0 (service.h). */
#pragma once

#include "mpi/comm/comm.h"
#include "mpi/io/disk.h"
#include "mpi/io/view.h"

/* Whether collective calls gather their data. */
enum gathering {
    GATHER_IF_SCATTERED,
    GATHER_ALWAYS,
    GATHER_NEVER,
};

/* What the hints come to. All ranks take rank 0's, so this is an array of i64 on the wire. */
struct tuning {
    int64_t gather_reads;
    int64_t gather_writes;
    int64_t aggregators; /* these four are 0 unless they were given */
    int64_t buffer_size;
    int64_t stripe_size;
    int64_t stripe_count;
};

struct file {
    struct object object;
    int references; /* the handle's, and one for each errand and each call that holds it */
    struct comm *comm;
    struct disk disk;
    char *doomed; /* on rank 0, the full name of a file that is to be deleted on closing */
    int amode;
    bool atomic;
    bool closed;
    struct tuning tuning;

    /* The near ranks, in the order in which they become aggregators: first one of each host. */
    int *near;
    int near_count;
    int near_hosts;

    struct view view;
    char datarep_name[MPI_MAX_DATAREP_STRING];
    int64_t pointer; /* this rank's own, in etypes */

    /* The shared pointer is its base plus all that ranks have claimed since. Only collective calls
     * move the base, and each that does begins an epoch. */
    int64_t shared_base;
    int64_t shared_epoch;
    int64_t claimed; /* by this rank */

    /* access.c's */
    int accesses;            /* that are under way */
    int claims;              /* of those, how many await their place at the shared pointer */
    struct list collectives; /* of those, in order; only the first has begun */
    struct request split;    /* the split collective's */
    int split_manner;        /* or 0 if none has begun */

    /* errand.c's */
    struct context *context;
    struct list errands;
    char *breakage; /* why no more can pass between the ranks, or NULL */

    /* service.c's */
    uint32_t tickets;
};

static inline bool file_is_near(const struct file *file)
{
    return file->disk.descriptor >= 0;
}

/* Whether all its ranks are near, and share a host. */
static inline bool file_is_on_one_host(const struct file *file)
{
    return file->near_hosts == 1 && file->near_count == file->comm->size;
}

static inline bool file_is_writable(const struct file *file)
{
    return !(file->amode & MPI_MODE_RDONLY);
}

/* Makes one that is not yet open, with a handle and the default view. */
struct file *file_create(struct comm *parent, const char *name, int amode);

static inline struct file *file_hold(struct file *file)
{
    file->references++;
    return file;
}

void file_release(struct file *file);

/* Every rank calls this with the same position, in etypes. */
void file_set_shared_pointer(struct file *file, int64_t position);

/* Fails if the file was opened with MPI_MODE_SEQUENTIAL. */
int file_check_seekable(const struct file *file);
int file_check_writable(const struct file *file);
