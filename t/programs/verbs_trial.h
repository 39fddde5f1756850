/* What the programs that test verbs share: payloads in which every byte is checked. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    KIB = 1 << 10,
    MIB = 1 << 20,
};

#define REQUIRE(condition) require(condition, #condition, __func__)

static inline void require(bool holds, const char *text, const char *function)
{
    if (holds)
        return;
    fprintf(stderr, "%s: failed: %s\n", function, text);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    abort();
}

static inline uint64_t word_at(uint64_t seed, size_t place)
{
    return (seed << 32 | place) * 0x9e3779b97f4a7c15;
}

/* Sizes are multiples of 8, as whole words are much quicker under emulation. */
static inline void fill(void *data, size_t size, uint64_t seed)
{
    for (size_t i = 0; i < size / sizeof(uint64_t); i++)
        ((uint64_t *)data)[i] = word_at(seed, i);
}

static inline bool is_filled(const void *data, size_t size, uint64_t seed)
{
    for (size_t i = 0; i < size / sizeof(uint64_t); i++) {
        if (((const uint64_t *)data)[i] != word_at(seed, i))
            return false;
    }
    return true;
}

/* Both ranks call this, and one's bytes go to the other. */
static inline void pass(void *data, size_t size, int from, int to, uint64_t seed)
{
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == from) {
        fill(data, size, seed);
        MPI_Send(data, (int)size, MPI_BYTE, to, 0, MPI_COMM_WORLD);
    } else if (rank == to) {
        MPI_Recv(data, (int)size, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        REQUIRE(is_filled(data, size, seed));
    }
}
