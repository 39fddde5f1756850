/* A job as the head keeps it, and what the head can tell its daemons and ranks. */
#pragma once

#include "base/list.h"
#include "run/plan/plan.h"
#include "run/tree/loop.h"

struct job_rank {
    uint32_t node;
    uint32_t pid; /* 0 until it is known */
    bool holds_slot;
    bool began;
    bool in_mpi;
    bool detached;
    bool exited;
    bool drained;
    bool survived;         /* it has failed, and its job has gone on */
    enum exit_kind ending; /* these two once it has exited */
    uint8_t status;
    char *waiting_for; /* its answer, during a report on a hang */
};

/* What has gone wrong in a job. It is acted on a moment later. */
struct failure {
    bool known;
    bool is_abort;
    bool acted_on;
    uint32_t rank;
    int status;
    char *text; /* NULL if there is nothing to add to what the program said */
};

enum job_phase {
    JOB_PLACING,
    JOB_RUNNING,
    JOB_ENDING, /* its ranks have their grace */
    JOB_KILLED,
};

struct job {
    uint64_t id;
    uint32_t number; /* from 1, in order of launch */
    enum job_phase phase;
    struct plan plan;
    struct buffer awaited; /* while placing: the u32 nodes whose daemons it waits for */
    bool waits_for_slots;
    bool waited_for_slots;
    struct timer *timer;

    struct job_rank *ranks;
    uint32_t size;
    uint32_t node_count;
    uint32_t began;
    uint32_t in_mpi;
    uint32_t detached;
    uint32_t started; /* counted only if the order asks for reports */
    uint32_t exited;
    uint32_t drained;
    uint32_t deserter; /* a rank that exited before MPI_Init, or NO_RANK */
    bool awaits_deserter;
    bool uses_pmi;
    bool began_by[2]; /* whether any rank's first program came without PMI, and with it */
    struct failure failure;
    char *stack; /* of one rank that crashed, or NULL */
    uint32_t stack_rank;
    bool has_shown_stack;

    /* The failures that it has gone on from. */
    uint32_t survived;
    int survived_status;      /* the first one's */
    struct buffer casualties; /* the u32 ranks that others may wait for */

    struct name spawner; /* its job is 0 unless this one was spawned */
    uint32_t spawn_id;
    bool answered;
    bool tolerated;

    struct map notices; /* a set of topics */
    struct buffer fence_pairs;
    uint32_t fence_nodes;
    struct list link;
};

/* A job's timer calls this with the job, whatever its phase. */
void job_init(void (*expired)(void *job));

struct job *job_create(uint64_t id); /* 0 draws one */
void job_destroy(struct job *job);

/* These return NULL if there is none. */
struct job *job_lookup(uint64_t id);
const struct job_rank *job_lookup_rank(struct name name);

/* Whether it was spawned, and may fail without ending its parents. */
bool job_stands_alone(const struct job *job);

/* Sends its order. Its plan is mapped and occupied. */
void job_begin(struct job *job);

void job_send_signal(const struct job *job, int signal);
void job_end(struct job *job, int signal); /* it destroys a job that is not yet placed */

/* Passes an enum daemon_message to a rank. */
void job_tell(struct name name, uint8_t type, const struct buffer *body);

/* Gives the result to the rank that spawned the job, if one did. Only the first call counts. */
void job_answer_spawn(struct job *job, const char *error);
