/* The order for a job: all that a daemon needs to start its share of the ranks. */
#pragma once

#include "control/rank.h"
#include "control/tree.h"

enum {
    JOB_RANKS_MAX = 1 << 24,
    NO_RANK = JOB_RANKS_MAX,
    POLICY_TEXT_SIZE = 4096,
};

/* The parts of a node that ranks are mapped or bound to. */
enum level {
    LEVEL_DEFAULT,
    LEVEL_NONE,
    LEVEL_THREAD,
    LEVEL_CORE,
    LEVEL_L1,
    LEVEL_L2,
    LEVEL_L3,
    LEVEL_NUMA,
    LEVEL_PACKAGE,
    LEVEL_COUNT,
};

struct binding_policy {
    enum level map;
    enum level bind;
    enum level rank;    /* ranks go round these parts; with LEVEL_NONE, those that are mapped to */
    uint32_t map_group; /* so many neighbouring parts are mapped to as one, unless it is 0 */
    uint32_t group;     /* and so many are bound to */
    uint32_t width;     /* cores for each rank, or 0 for an equal share */
    uint32_t block; /* consecutive ranks for each part that is mapped to, or 0 for one in turn */
    bool threads_are_cores;
    bool overload;               /* ranks that outnumber the cores share them, and stay bound */
    bool optional;               /* the ranks may run unbound if the system refuses */
    bool ordered;                /* each rank gets the next of the listed cores */
    bool in_turn;                /* each rank gets the next CPU, by the system's numbers */
    bool physical;               /* a rankfile has the system's numbers */
    char cpus[POLICY_TEXT_SIZE]; /* the cores that the job may use, or empty for all */
    char user[POLICY_TEXT_SIZE]; /* each rank's CPUs as Hydra lists them, or empty */
};

/* Whose ABI a program gets from Skiff. */
enum face {
    FACE_ANY, /* the one that it asks for */
    FACE_STANDARD,
    FACE_MPICH,
    FACE_OPENMPI,
    FACE_NATIVE, /* none: it keeps the library that it finds */
    FACE_COUNT,
};

struct face_facts {
    const char *name;
    const char *library; /* that of C, which the face's others need */
    bool speaks_pmi;     /* the other MPI's own library can join a job of ours */
};

extern const struct face_facts faces[FACE_COUNT];

/* An argument that names a program which the head has, and can send. */
struct order_executable {
    uint32_t argument;
    bool always_send; /* it runs even where a node has its own */
    struct file_label label;
};

struct order_program {
    struct words arguments;   /* never empty */
    struct words environment; /* on top of the job's */
    char *folder;
    bool folder_required;
    char *search;  /* folders to look in before PATH, between colons */
    bool built_in; /* the arguments are for mpirun itself */
    uint32_t executable_count;
    struct order_executable *executables; /* the command, and what it wraps, in order */
    uint32_t library_count;
    struct file_label *libraries; /* that those need */
};

/* Consecutive ranks of one program under one daemon. */
struct order_run {
    uint32_t node;
    uint32_t machine; /* equal for nodes that are one machine under two names */
    uint32_t program;
    uint32_t count;
    bool crowded;        /* the machine has more ranks than CPUs */
    bool oversubscribed; /* the node has more ranks than slots */
};

struct order {
    uint64_t job;
    uint32_t size;
    uint32_t universe_size;
    uint8_t key[JOB_KEY_SIZE];
    bool spawned;
    char *parent_port;   /* empty unless the ranks are to meet their parents */
    uint32_t input_rank; /* or NO_RANK */
    bool terminal;       /* mpirun's stdout is one */
    bool merge_streams;
    bool report_bindings;
    bool report_starts;
    bool report_faces;
    bool always_send;     /* --preload-binary */
    enum face face;       /* --abi */
    uint64_t stack_limit; /* mpirun's own soft limits */
    uint64_t core_limit;
    struct binding_policy binding;
    struct words node_bindings; /* by node: a --bind-to of its own, or an empty word or none */
    struct words rank_slots;    /* from a rankfile: the cores of each rank, or no words */
    struct words environment;   /* KEY=VALUE, on top of the node's own; the last of a key wins */
    uint32_t program_count;
    struct order_program *programs;
    uint32_t run_count;
    struct order_run *runs; /* in rank order; their counts add up to size */
    uint32_t file_count;
    struct file_label *files; /* for the ranks' working folders */
};

/* An order owns all that it points to. The job is not part of the encoding. get_order returns false
 * if the order is malformed, and either way it must be freed. */
void put_order(struct buffer *out, const struct order *order);
bool get_order(struct reader *in, struct order *order);
void order_free(struct order *order);

/* The runs by machine alone, with machines numbered in order of first appearance. The caller frees
 * the result. */
struct node_run *order_machine_runs(const struct order *order, uint32_t *count);
