/* What the programs that test messaging and dynamic processes share: checks that end the job,
 * payloads that can be verified, a look at /proc, and files for meeting outside MPI. */
#pragma once

#include <dirent.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : witness_fail(#condition, __FILE__, __LINE__))

static inline _Noreturn void witness_fail(const char *text, const char *file, int line)
{
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
    exit(3);
}

static inline int rank_in(MPI_Comm comm)
{
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline int size_of(MPI_Comm comm)
{
    int size = 0;
    MPI_Comm_size(comm, &size);
    return size;
}

static inline int class_of(int code)
{
    int class = 0;
    MPI_Error_class(code, &class);
    return class;
}

static inline void print_error(int code)
{
    char text[MPI_MAX_ERROR_STRING];
    int size = 0;
    MPI_Error_string(code, text, &size);
    puts(text);
}

static inline long number_or(int argc, char **argv, int index, long fallback)
{
    return index < argc ? strtol(argv[index], NULL, 0) : fallback;
}

static inline void *allocate(size_t size)
{
    void *memory = calloc(size + 1, 1);
    REQUIRE(memory);
    return memory;
}

static inline uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9 + 1;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

/* These two take the last few bytes apart, so that a whole word needs no call. */

static inline void stamp(void *bytes, size_t size, uint64_t key)
{
    size_t at = 0;
    for (; at + sizeof key <= size; at += sizeof key)
        memcpy((char *)bytes + at, &(uint64_t){mix(key + at)}, sizeof key);
    memcpy((char *)bytes + at, &(uint64_t){mix(key + at)}, size - at);
}

static inline bool has_stamp(const void *bytes, size_t size, uint64_t key)
{
    size_t at = 0;
    for (; at + sizeof key <= size; at += sizeof key) {
        uint64_t word;
        memcpy(&word, (const char *)bytes + at, sizeof word);
        if (word != mix(key + at))
            return false;
    }
    return memcmp((const char *)bytes + at, &(uint64_t){mix(key + at)}, size - at) == 0;
}

/* Every rank sends to every rank, and checks what it gets. */
static inline void all_pairs_talk(MPI_Comm comm)
{
    int rank = rank_in(comm);
    int size = size_of(comm);
    for (int step = 0; step < size; step++) {
        int from = (rank + size - step) % size;
        int got = -1;
        MPI_Sendrecv(&rank, 1, MPI_INT, (rank + step) % size, 0, &got, 1, MPI_INT, from, 0, comm,
                     MPI_STATUS_IGNORE);
        REQUIRE(got == from);
    }
}

/* The first word of what carries the link to that rank, or "none". It lasts until the next call. */
static inline const char *transport_to(MPI_Comm comm, int rank)
{
    static char value[256];
    char key[32];
    snprintf(key, sizeof key, "skiff_link_%d", rank);
    MPI_Info info;
    int size = sizeof value;
    int found = 0;
    MPI_Comm_get_info(comm, &info);
    MPI_Info_get_string(info, key, &size, value, &found);
    MPI_Info_free(&info);
    value[strcspn(value, " ")] = '\0';
    return found ? value : "none";
}

/* A number from /proc/PID/status, such as "RssAnon" in KiB. */
static inline long status_of(long pid, const char *field)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%ld/status", pid);
    FILE *file = fopen(line, "r");
    REQUIRE(file);
    long value = -1;
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, field, strlen(field)) == 0)
            value = strtol(line + strlen(field) + 1, NULL, 10);
    }
    fclose(file);
    REQUIRE(value >= 0);
    return value;
}

static inline void post_text(const char *name, const char *text)
{
    char temporary[256];
    snprintf(temporary, sizeof temporary, "%s.%d", name, getpid());
    FILE *file = fopen(temporary, "w");
    REQUIRE(file && fprintf(file, "%s\n", text) > 0 && fclose(file) == 0);
    REQUIRE(rename(temporary, name) == 0);
}

/* Makes no MPI call while it waits. */
static inline void await_file(const char *name)
{
    while (access(name, R_OK) != 0)
        usleep(2000);
}

/* The newline stays, as it would in a careless user's program. */
static inline void await_text(const char *name, char *text, int size)
{
    await_file(name);
    FILE *file = fopen(name, "r");
    REQUIRE(file && fgets(text, size, file));
    fclose(file);
}

struct named_case {
    const char *name;
    void (*run)(int argc, char **argv);
};

/* The whole of main: runs the case that argv[1] names, between MPI_Init and MPI_Finalize. */
static inline int run_case(const struct named_case *cases, int argc, char **argv)
{
    while (cases->name && (argc < 2 || strcmp(cases->name, argv[1]) != 0))
        cases++;
    REQUIRE(cases->name);
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(&argc, &argv);
    cases->run(argc, argv);
    MPI_Finalize();
    return 0;
}
