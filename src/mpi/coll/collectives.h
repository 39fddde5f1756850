/* MPI's collectives, on intracommunicators and intercommunicators. Each names its steps to a
 * schedule, which may block or be recorded. Arguments are already checked, are not needed after the
 * call, and are not read where MPI calls them insignificant. NULL stands for MPI_IN_PLACE. */
#pragma once

#include "mpi/coll/schedule.h"

/* A span for each rank or neighbour. */
struct pieces {
    const struct span *listed; /* for the v and w forms; otherwise NULL, and the pieces are alike */
    struct span first;
    int64_t stride;
};

/* Pieces like the given one, laid end to end. */
static inline struct pieces pieces_like(struct span first)
{
    return (struct pieces){.first = first, .stride = first.count * first.layout->extent};
}

static inline struct span piece_of(const struct pieces *pieces, int index)
{
    if (pieces->listed)
        return pieces->listed[index];
    const struct span *first = &pieces->first;
    return (struct span){displace(first->base, index * pieces->stride), first->count,
                         first->layout};
}

void schedule_barrier(struct schedule *schedule);
void schedule_bcast(struct schedule *schedule, const struct span *data, int root);

/* varied says that it is the v form, which ranks other than the root cannot otherwise tell. */
void schedule_gather(struct schedule *schedule, const struct span *mine, const struct pieces *all,
                     int root, bool varied);
void schedule_scatter(struct schedule *schedule, const struct pieces *all, const struct span *mine,
                      int root, bool varied);

void schedule_allgather(struct schedule *schedule, const struct span *mine,
                        const struct pieces *all);
void schedule_alltoall(struct schedule *schedule, const struct pieces *out,
                       const struct pieces *in);

/* The ranks may be MPI_PROC_NULL. */
struct neighbourhood {
    const int *sources;
    const int *destinations;
    int source_count;
    int destination_count;
    bool cartesian;
};

void schedule_neighbours(struct schedule *schedule, const struct neighbourhood *neighbourhood,
                         const struct pieces *out, const struct pieces *in);

/* In place, mine and result are equal. */
struct reduction {
    struct reducer reducer;
    const void *mine;
    void *result;
    int64_t count; /* of mine */
};

void schedule_reduce(struct schedule *schedule, const struct reduction *reduction, int root);
void schedule_allreduce(struct schedule *schedule, const struct reduction *reduction);
void schedule_scan(struct schedule *schedule, const struct reduction *reduction, bool exclusive);

/* Room for where each of so many shares starts, and where the last ends. The first is set to 0. */
static inline int64_t *schedule_starts(struct schedule *schedule, int shares)
{
    int64_t *starts = schedule_allocate(schedule, ((size_t)shares + 1) * sizeof *starts);
    starts[0] = 0;
    return starts;
}

/* starts has the first element of each rank's share, and then the count; NULL for equal shares. */
void schedule_reduce_scatter(struct schedule *schedule, const struct reduction *reduction,
                             const int64_t *starts);
