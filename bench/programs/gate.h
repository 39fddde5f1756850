/* A barrier that is not MPI's, in a file that all ranks map. It starts a clock in the same way for
 * every MPI, and lets no pair talk before that. The ranks must share a kernel. */
#pragma once

#include "measures.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct gate {
    atomic_int arrivals;
    atomic_int openings;
    double opened_at;
};

/* The file must be empty before the job starts. */
static inline struct gate *gate_map(const char *path)
{
    int file = path ? open(path, O_RDWR) : -1;
    require(file >= 0 && ftruncate(file, sizeof(struct gate)) == 0, "cannot open the gate's file");
    struct gate *gate = mmap(NULL, sizeof *gate, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(gate != MAP_FAILED, "cannot map the gate's file");
    close(file);
    return gate;
}

/* Sleeps until all ranks have come. Returns when the last did, by milliseconds_now. */
static inline double gate_pass(struct gate *gate)
{
    int openings = gate->openings;
    if (++gate->arrivals % world_size() == 0) {
        gate->opened_at = milliseconds_now();
        gate->openings++;
        syscall(SYS_futex, &gate->openings, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    }
    while (gate->openings == openings)
        syscall(SYS_futex, &gate->openings, FUTEX_WAIT, openings, NULL, NULL, 0);
    return gate->opened_at;
}
