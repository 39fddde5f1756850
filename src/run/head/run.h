/* What the head's parts share. A run is the first job and all that it spawns. */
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
    uint32_t drained;
    uint32_t deserter; /* a rank that exited before MPI_Init, or NO_RANK */
    bool awaits_deserter;
    struct failure failure;

    struct name spawner; /* its job is 0 unless this one was spawned */
    uint32_t spawn_id;
    bool answered;
    bool tolerated;

    struct map notices; /* a set of topics */
    struct buffer fence_pairs;
    uint32_t fence_nodes;
    struct list link;
};

struct run {
    const struct options *options;
    struct pool pool;
    struct list jobs;
    uint32_t jobs_launched;
    bool ending;
};

extern struct run this_run;

/* head.c */
void run_end(int status, int signal); /* only the first call counts */
void run_check_done(void);
bool run_is_first_mention(const char *topic);

/* job.c */
struct job *job_create(uint64_t id); /* 0 draws one */
struct job *job_lookup(uint64_t id);
void job_begin(struct job *job); /* its plan is mapped and occupied */
void job_send_signal(const struct job *job, int signal);
void job_tell(struct name name, uint8_t type,
              const struct buffer *body);  /* an enum daemon_message */
void job_end(struct job *job, int signal); /* it destroys a job that is not yet placed */
void job_destroy(struct job *job);
void job_on_message(uint32_t node, uint8_t type, struct reader *body);
void job_on_lost_node(uint32_t node);

/* failure.c */
void failure_on_exit(struct job *job, uint32_t rank, enum exit_kind kind, int status,
                     const char *detail);
void failure_on_abort(struct job *job, uint32_t rank, struct reader *body);
void failure_on_lost_host(struct job *job, uint32_t rank, uint32_t lost_node);
void failure_watch_deserter(struct job *job);
void failure_on_timer(struct job *job);
void failure_conclude(struct job *job); /* all its ranks are gone */

/* placing.c */
void placing_try(struct job *job); /* it may destroy the job */
void placing_try_all(void);

/* spawn.c */
void spawn_on_request(struct name spawner, struct reader *body);
void spawn_answer(struct job *job, const char *error); /* only the first call counts */
void spawn_adopt(struct name name);

/* hang.c */
void hang_report(void (*done)(void));
void hang_on_answer(struct job *job, uint32_t rank, const char *text);
