/* The run-time environment: who this process is and where the others are. The answers come from a
 * Skiff daemon, from another launcher over PMI-1, or, for a program run alone, from itself. */
#pragma once

#include "control/profile.h"
#include "control/rank.h"
#include "mpi/rte/failure.h"

#include <uv.h>

struct rte_self {
    struct name name;
    int size;
    int local_size; /* ranks of this job on this node */
    int local_rank; /* its place among those */
    int appnum;
    int universe_size;
    bool crowded; /* the host has more ranks than CPUs for them */
    bool spans_hosts;
    bool has_daemon;  /* it was started by one, which marks exits in the segment */
    uint64_t host_id; /* equal on processes that can share memory */
    char *host;
    char *parent_port; /* NULL unless the job was spawned */
    uint8_t key[JOB_KEY_SIZE];
};

/* Filled by the first rte_open, and valid from then on. */
extern struct rte_self rte_self;

/* The process's loop, valid from the first rte_open on. Only the progress engine runs it. */
extern uv_loop_t *rte_loop;

/* Bracket each period in which MPI is initialised. */
int rte_open(void);
void rte_close(void);

/* The number of the node that holds a rank of this job. */
uint32_t rte_node_of(int rank);

/* Ends the job with this exit status, and has the cause shown once. It works at any time, before
 * rte_open too. The launcher adds rank, host and pid. */
_Noreturn void rte_abort(int status, const char *cause);

/* Says that a peer has vanished. If it crashed, the launcher is about to end the job and name it,
 * so an rte_abort that follows soon waits a moment, to let the real cause be the first. */
void rte_note_loss(void);

/* Tells the user something that is not an error, once per job and topic. */
void rte_notice(const char *topic, const char *format, ...) PRINTF_LIKE(2, 3);

/* Gives the caller, once, a descriptor of the segment that the job's ranks on this host share, or
 * -1 if this rank has none. It is valid between rte_open and rte_publish. */
int rte_take_segment(void);

/* Makes this rank's card known to its job. */
void rte_publish(const struct buffer *card, uint16_t tcp_port);

/* Questions about other ranks of this job. Answers go to rte_listener, at once or later. */
void rte_lookup(struct name name);
void rte_inquire(struct name name);

/* Asks the head for a job, first starting a head if there is none. */
int rte_spawn(const struct spawn_request *request);

/* These tell the head whose failure ends whom. */
void rte_detached(void);
void rte_tolerate(uint64_t child_job, bool tolerate);

/* Passes a report to the head, if there is one. */
void rte_profile(const struct profile *report);

/* The layers above fill in what they handle. */
struct rte_listener {
    void (*card)(struct name name, struct reader card); /* empty if the rank left none */
    void (*state)(struct name name, enum rank_state state);
    void (*spawned)(const struct spawn_result *result); /* NULL: the head has gone */
    void (*failed)(uint64_t job, const char *cause);    /* one that this rank has spawned */
    void (*where)(struct buffer *text);                 /* says what this rank is waiting for */
};

extern struct rte_listener rte_listener;
