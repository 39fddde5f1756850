/* What the daemon's parts share: its share of each job, and each rank of that. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "control/order.h"
#include "run/tree/channel.h"
#include "run/tree/loop.h"

#include <hwloc.h>

enum {
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

/* One program of a job, made ready to run on this node. */
struct program {
    bool wanted;   /* a rank here runs it */
    bool is_found; /* with all its libraries */
    char *path;    /* NULL until it is found */
    char *folder;  /* absolute */
    struct words arguments;
    struct words environment;
    uint32_t executables_found; /* of the order's */
    struct words copies;        /* those that were sent, until they have all their libraries */
    struct words libraries;     /* the names of those that were sent for them */
    char *error;                /* why it cannot run */
    uint8_t error_status;
};

enum rank_phase {
    PHASE_WAITING,
    PHASE_RUNNING,
    PHASE_ENDED, /* though its output may still be flowing */
    PHASE_DRAINED,
};

struct outlet {
    struct local_rank *rank;
    struct watch *watch; /* NULL once it is closed */
    struct list starved;
    bool used;
};

struct local_rank {
    struct name name;
    struct local_job *job;
    uint32_t program;
    uint32_t machine_rank; /* among the job's ranks on this machine */
    enum rank_phase phase;
    pid_t pid;           /* also its process group */
    hwloc_cpuset_t cpus; /* NULL if it is unbound */
    bool doomed;         /* it was running well when its job was ended */
    struct timer *timer; /* NULL until it is needed */

    struct outlet outlets[STREAM_COUNT];
    bool output_delayed;   /* it has waited for credit since that was last asked */
    bool output_favoured;  /* its next piece needs no credit */
    bool output_final;     /* only what is already in the pipes is still wanted */
    size_t late_output;    /* bytes since it ended */
    char *missing_library; /* as its loader named it */
    struct buffer stack;   /* as HEAD_EXIT has it */

    struct connection *connection; /* its MPI program's, if there is one now */
    pid_t mpi_pid;
    uint16_t tcp_port;
    uint32_t round; /* how many MPI programs have been this rank before */
    bool began;
    bool in_mpi;
    bool has_card;
    bool aborted;

    struct channel *pmi;
    bool in_barrier;
    int spawns_left; /* of a PMI request that comes in parts */
};

struct local_job {
    struct order order;
    struct program *programs;
    struct local_rank *ranks; /* in rank order */
    uint32_t rank_count;
    uint32_t next_to_start;
    uint32_t machine_size;
    uint32_t first_node_rank; /* above those of all jobs that were here when it came */
    bool crowded;
    bool oversubscribed;
    bool adopted; /* its one rank is not our child */
    bool ending;
    bool killed;

    struct list segments;
    uint32_t segment_count;
    uint32_t rounds_begun;

    struct map judged; /* what faces.c has learnt of the files that its ranks load */

    struct map pmi_values;
    struct buffer pmi_news; /* pairs put since the last barrier */
    uint32_t pmi_waiting;

    struct list link;
};

struct node {
    char *host; /* as the user named it */
    char socket_name[48];
    struct list jobs;
};

extern struct node this_node;

/* daemon.c. A topic that is not empty is shown once in a run. */
void node_say(const char *topic, const char *format, ...) PRINTF_LIKE(2, 3);

/* job.c */
struct local_job *job_find(uint64_t id);
struct local_rank *job_find_rank(struct name name);
struct local_rank *job_find_rank_above(pid_t pid); /* the one that is, or started, that process */
void job_accept(uint64_t id, struct reader *order);
struct local_rank *job_adopt(struct name name, pid_t pid);
void job_advance_all(void);
void job_signal(struct local_job *job, int signal, bool ending);
void job_forget(struct local_job *job);

/* cpus.c. A job is assigned its CPUs before it is among the node's jobs; that returns NULL, or why
 * its policy cannot be met. An unbound rank's mask is NULL. The caller frees both results. */
void cpus_count(bool survey, bool caches, struct node_facts *facts);
char *cpus_assign(struct local_job *job);
cpu_set_t *cpus_mask(const struct local_rank *rank, size_t *size);

/* program.c. It returns false while files are on their way; call it again when one has come. */
bool program_prepare(const struct order *order, uint32_t index, struct program *program);
void program_free(struct program *program);

/* faces.c. The answer is the body of DAEMON_LIBRARY, and the report is for --verbose. */
void faces_answer(struct reader *body, struct buffer *out);
void faces_report(const struct order *order, const char *program, enum face face);
void faces_forget(struct local_job *job);

/* rank.c */
void rank_start(struct local_rank *rank);
void rank_signal(struct local_rank *rank, int signal);
void rank_end(struct local_rank *rank, enum exit_kind kind, int status, const char *detail);
void rank_abort(struct local_rank *rank, int status, const char *cause); /* as if it had */
void rank_lost_program(struct local_rank *rank);
void rank_check_drained(struct local_rank *rank);
void rank_free(struct local_rank *rank);

/* Passes something that the rank said, or in effect said, to the head. */
void rank_relay(struct local_rank *rank, uint8_t type, struct reader body);

/* crash.c. It takes over the channel of a process that has said RANK_CRASH. A rank's stack is
 * complete, and nothing there refers to it, once it has ended. */
void crash_on_call(struct channel *channel, pid_t pid, int signal);
void crash_on_end(struct local_rank *rank);

/* limits.c. The daemon takes them for itself, and its ranks inherit them. */
void limits_adopt(const struct order *order);

/* streams.c. Opening gives the child's three descriptors, for the caller to close, and returns 0 or
 * a negative errno. */
void streams_add_credit(uint64_t bytes);
void streams_favour(struct local_rank *rank); /* it may be NULL */
int streams_open(struct local_rank *rank, int child[3]);
void streams_read_errors(struct local_rank *rank);
bool streams_were_delayed(struct local_rank *rank); /* since the last call */
void streams_finish(struct local_rank *rank);
void streams_close(struct local_rank *rank);
void streams_feed(struct reader bytes);

/* service.c: the daemon's side of control/rank.h. */
int service_listen(void);
void service_adopt(int socket);
void service_read_now(struct local_rank *rank);
void service_end_cards(const struct local_rank *rank); /* it has ended */
void service_close(struct local_rank *rank);
void service_tell(struct name name, uint8_t type, struct reader body);
void service_answer_inquiry(struct reader *body); /* of NODE_INQUIRE */
void service_tell_state(struct reader *body);     /* of NODE_STATE */

/* segments.c. The offer is the descriptor for a program that has just connected, which stays the
 * daemon's, or -1. */
int segments_offer(const struct local_rank *rank);
void segments_on_card(const struct local_rank *rank);
void segments_on_close(const struct local_rank *rank); /* of its connection */
void segments_on_end(const struct local_rank *rank);
void segments_free(struct local_job *job);

/* backlog.c */
bool backlog_exists(uint16_t port);

/* pmi_server.c. Opening returns the child's descriptor, or a negative errno. */
int pmi_server_open(struct local_rank *rank);
void pmi_server_release(struct local_job *job, struct reader *pairs);
