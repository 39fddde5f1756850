/* A virtual machine's host may move its two CPUs nearer or further apart at any time, which changes
 * every figure several-fold. So that all MPIs are measured alike, $PLACEMENT may give the usual
 * microseconds of a cache line's trip between them, a colon, and an empty file. Two ranks can then
 * ask whether the CPUs are as usual, with no MPI. */
#pragma once

#include <fcntl.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PLACEMENT_TRIPS = 1000
};

static const double placement_tolerance = 1.5;

struct placement {
    struct {
        _Alignas(4096) atomic_long turn;
    } ranks[2];
    bool is_usual;
};

static inline void placement_trip(struct placement *shared, int rank)
{
    long turn = shared->ranks[rank].turn + 1;
    while (shared->ranks[!rank].turn < turn - !rank)
        continue;
    shared->ranks[rank].turn = turn;
}

static inline bool placement_is_usual(int rank)
{
    static struct placement *shared;
    char *setting = getenv("PLACEMENT");
    if (!setting)
        return true;
    double usual = strtod(setting, &setting);
    if (!shared) {
        int file = open(setting + 1, O_RDWR);
        shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        if (shared == MAP_FAILED || ftruncate(file, sizeof *shared) < 0)
            MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        close(file);
    }
    placement_trip(shared, rank);
    placement_trip(shared, rank);
    double start = MPI_Wtime();
    for (int trip = 0; trip < PLACEMENT_TRIPS; trip++)
        placement_trip(shared, rank);
    double ratio = (MPI_Wtime() - start) * 1e6 / PLACEMENT_TRIPS / 2 / usual;
    if (rank == 0)
        shared->is_usual = ratio < placement_tolerance && ratio > 1 / placement_tolerance;
    placement_trip(shared, rank);
    return shared->is_usual;
}
