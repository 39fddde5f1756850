/* What the tests of collectives share: every trial is run in each form, at awkward sizes, on
 * communicators of several shapes. Rank 0 prints "ok" if all of them pass. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum form {
    BLOCKING,
    IMMEDIATE,
    PERSISTENT,
    FORMS,
};

static struct {
    MPI_Comm comm;
    int rank;
    int size;
    int peers;
    bool inter;
    int group; /* 0 or 1 */
    int other; /* the group that data comes from */

    const char *name;
    unsigned number; /* the same on every rank */
    enum form form;
    int count;
    bool in_place;
    int root;      /* as this rank must give it */
    int root_rank; /* in its own group */
    bool is_root;
    bool faces_root; /* gives data to the root, or gets data from it */
} trial;

/* A persistent collective is run twice, unless its first run would change its input. */
#define COLLECTIVE(Name, Iname, ...)                                                               \
    do {                                                                                           \
        MPI_Request request = MPI_REQUEST_NULL;                                                    \
        if (trial.form == BLOCKING)                                                                \
            MPI_##Name(__VA_ARGS__);                                                               \
        else if (trial.form == IMMEDIATE)                                                          \
            MPI_##Iname(__VA_ARGS__, &request);                                                    \
        else                                                                                       \
            MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &request);                               \
        complete(&request);                                                                        \
    } while (0)

static inline void complete(MPI_Request *request)
{
    for (int runs = trial.in_place ? 1 : 2; trial.form == PERSISTENT && runs > 0; runs--) {
        MPI_Start(request);
        MPI_Wait(request, MPI_STATUS_IGNORE);
    }
    if (trial.form == PERSISTENT)
        MPI_Request_free(request);
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

static inline void expect(bool holds, const char *what, long index)
{
    if (holds)
        return;
    fprintf(stderr,
            "%s: %s at %ld (rank %d of %d, inter %d, form %d, count %d, in place %d, root %d, "
            "trial %u)\n",
            trial.name, what, index, trial.rank, trial.size, trial.inter, trial.form, trial.count,
            trial.in_place, trial.root, trial.number);
    exit(EXIT_FAILURE);
}

static inline unsigned mix(unsigned a, unsigned b)
{
    unsigned mixed = (a + 1) * 0x9e3779b1U ^ (b + 1) * 0x85ebca6bU;
    return (mixed ^ mixed >> 15) * 0xc2b2ae35U >> 4;
}

struct trial_kind {
    const char *name;
    void (*run)(void);
    bool within_group_only;
};

static inline void choose_root(void)
{
    int root_group = trial.inter ? (int)(mix(trial.number, 1) % 2) : trial.group;
    bool ours = root_group == trial.group;
    trial.root_rank = (int)(mix(trial.number, 2) % (unsigned)(ours ? trial.size : trial.peers));
    trial.is_root = ours && trial.rank == trial.root_rank;
    trial.faces_root = !trial.inter || !ours;
    trial.root = trial.root_rank;
    if (!trial.faces_root)
        trial.root = trial.is_root ? MPI_ROOT : MPI_PROC_NULL;
}

/* The counts are in ints, and lie on both sides of each size at which an algorithm changes. */
static inline void try_on(MPI_Comm comm, int group, const struct trial_kind *kinds, int count_max)
{
    static const int counts[] = {0, 1, 3, 128, 129, 257, 2500, 8193, 70001, 400003};
    int inter = 0;
    MPI_Comm_test_inter(comm, &inter);
    MPI_Comm_rank(comm, &trial.rank);
    MPI_Comm_size(comm, &trial.size);
    trial.peers = trial.size;
    if (inter)
        MPI_Comm_remote_size(comm, &trial.peers);
    trial.comm = comm;
    trial.inter = inter;
    trial.group = group;
    trial.other = group ^ inter;
    for (const struct trial_kind *kind = kinds; kind->name; kind++) {
        for (size_t i = 0; i < FORMS * sizeof counts / sizeof *counts; i++) {
            trial.name = kind->name;
            trial.number++;
            trial.form = i % FORMS;
            trial.count = counts[i / FORMS];
            trial.in_place = !inter && mix(trial.number, 0) % 2;
            choose_root();
            if (trial.count <= count_max && !(inter && kind->within_group_only))
                kind->run();
        }
    }
    MPI_Comm_free(&comm);
}

/* usage: PROGRAM LARGEST-COUNT [SEED] */
static inline int try_all(int argc, char **argv, const struct trial_kind *kinds)
{
    int count_max = argc > 1 ? (int)strtol(argv[1], NULL, 0) : 0;
    int rank = 0;
    int size = 0;
    MPI_Comm comm;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    trial.number = mix((unsigned)size, argc > 2 ? (unsigned)strtol(argv[2], NULL, 0) : 0);

    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    try_on(comm, 0, kinds, count_max);

    /* Shuffled, so that the ranks of one host are not neighbours. */
    MPI_Comm_split(MPI_COMM_WORLD, 0, (int)mix((unsigned)rank, trial.number), &comm);
    try_on(comm, 0, kinds, count_max);

    if (size > 1) {
        int group = rank % 4 == 1;
        MPI_Comm local;
        MPI_Comm_split(MPI_COMM_WORLD, group, rank, &local);
        MPI_Intercomm_create(local, 0, MPI_COMM_WORLD, !group, 0, &comm);
        MPI_Comm_free(&local);
        try_on(comm, group, kinds, count_max);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        puts("ok");
    return EXIT_SUCCESS;
}
