/* What the tests of MPI's calls share. A case runs on every rank, and passes if it does on all. The
 * programs use standard MPI alone, so they can be built for either ABI. */
#pragma once

#include "lib/tap.h"

#include <mpi.h>

#define CASE(function) run_case(function, #function)

/* Checks that a call fails with this class. */
#define CHECK_CLASS(call, class) CHECK_EQUAL(class_of(call), class)

#define WORLD MPI_COMM_WORLD

static int rank;
static int size;
static int left;
static int right;

static inline int class_of(int code)
{
    int class = -1;
    MPI_Error_class(code, &class);
    return class;
}

static inline int count_of(const MPI_Status *status, MPI_Datatype type)
{
    int count = -1;
    MPI_Get_count(status, type, &count);
    return count;
}

static inline void cases_begin(int thread_level)
{
    int provided;
    MPI_Init_thread(NULL, NULL, thread_level, &provided);
    if (provided < thread_level)
        MPI_Abort(WORLD, EXIT_FAILURE);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    left = (rank + size - 1) % size;
    right = (rank + 1) % size;
}

static inline void run_case(void (*test)(void), const char *name)
{
    tap.failed_checks = 0;
    test();
    int failures;
    MPI_Allreduce(&tap.failed_checks, &failures, 1, MPI_INT, MPI_SUM, WORLD);
    tap.failed_tests += failures > 0;
    if (rank == 0 && failures > 0)
        printf("failed: %s\n", name);
    fflush(stdout);
}

/* Returns main's status. */
static inline int cases_end(void)
{
    MPI_Finalize();
    if (rank == 0 && tap.failed_tests == 0)
        puts("ok");
    return tap.failed_tests ? EXIT_FAILURE : EXIT_SUCCESS;
}
