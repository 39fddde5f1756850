/* The messages between a rank and its daemon, framed as base/message.h says.
 *
 * A statically linked rank may be of an older release than its daemon. So a number here never
 * changes, and a message only ever gains fields at its end.
 *
 * The daemon listens on the abstract Unix socket that SKIFF_DAEMON names, for its own user only.
 * SKIFF_NAME is "JOB.RANK", the job in hexadecimal. A rank connects, says RANK_HELLO, and waits
 * for DAEMON_WELCOME or DAEMON_REFUSED. It keeps the connection until it exits, and may go on to
 * RANK_BEGIN after RANK_END any number of times, as sessions come and go.
 *
 * A program started alone gets a head by running "mpirun --adopt" with one end of a socket pair as
 * descriptor 3. On that socket it says RANK_ADOPT, which has no answer, and from then on the socket
 * is its connection to a daemon. That mpirun ends when the socket has closed and its jobs are over.
 * A program that shuts down its side as it exits sees the end of file once its children's output is
 * written.
 *
 * Two kinds of caller open with something other than a hello, and are known by their ancestors. A
 * process that is crashing says RANK_CRASH. One that has lost those variables says RANK_STRAY, at
 * the socket whose name starts with DAEMON_NAME-PID-, for the nearest ancestor called DAEMON_NAME.
 * The daemon hangs up on either to let it go on.
 *
 * A third is the audit library, which is always of the daemon's own build. It says RANK_LOAD: u8
 * the face that its process has, u8 whether that has started, and as strings SKIFF_NAME, the
 * library that is asked for, the program, the file whose needs are being loaded, the working
 * folder, LD_LIBRARY_PATH, PMI_FD and PMIX_RANK. The daemon answers and hangs up.
 */
#pragma once

#include "base/message.h"
#include "control/name.h"

#define RANK_DAEMON_VARIABLE "SKIFF_DAEMON"
#define RANK_NAME_VARIABLE "SKIFF_NAME"
#define DAEMON_NAME "skiff-daemon"

enum {
    RANK_PROTOCOL_VERSION = 1,
    RANK_ADOPT_DESCRIPTOR = 3,
    JOB_KEY_SIZE = 16,
    LOAD_QUESTION_MAX = 160 << 10,
};

enum rank_message {
    RANK_HELLO = 1,  /* u32 version, name, u32 pid; perhaps u8 whether it can run alone */
    RANK_ADOPT = 2,  /* as RANK_HELLO. It counts as RANK_BEGIN too */
    RANK_BEGIN = 3,  /* nothing. From here to RANK_END, an exit fails the job */
    RANK_END = 4,    /* nothing. MPI is finalized */
    RANK_CARD = 5,   /* blob card, which only ranks read; u16 TCP port that it listens on, or 0 */
    RANK_LOOKUP = 6, /* name, of a rank of this job. DAEMON_CARD answers once there is one */
    RANK_ABORT = 7,  /* u32 exit status, string cause. The rank then waits to be killed */
    RANK_NOTICE = 8, /* string topic, string text. The head prints one per topic and job */
    RANK_SPAWN = 9,  /* a struct spawn_request. DAEMON_SPAWNED answers */
    RANK_DETACHED = 10, /* nothing. This rank has disconnected from its parents */
    RANK_TOLERATE = 11, /* u64 child job, u8 whether its failure is to end that job alone */
    RANK_WAITING = 12,  /* string, such as "MPI_Recv from 7, tag 3". It answers DAEMON_WHERE */
    RANK_INQUIRE = 13,  /* name, of a rank of this job. DAEMON_STATE answers */
    RANK_CRASH = 14,    /* u8 signal. DAEMON_EXPLAIN answers, if its stack is wanted */
    RANK_STACK = 15,    /* string, one line of that */
    RANK_STRAY = 16,    /* nothing. DAEMON_REFUSED answers, if it must not run alone */
    RANK_PROFILE = 17,  /* a struct profile, of what has happened since the last */
    RANK_LOAD = 18,     /* see above. DAEMON_LIBRARY answers */
};

enum daemon_message {
    DAEMON_WELCOME = 64, /* a struct welcome */
    DAEMON_REFUSED = 65, /* string reason; perhaps u8 whether it is to run alone instead */
    DAEMON_CARD = 66,    /* name, blob card. It is empty if the rank has ended and left none */
    DAEMON_SPAWNED = 67, /* a struct spawn_result */
    DAEMON_WHERE = 68,   /* nothing. RANK_WAITING answers, if the rank is able to */
    DAEMON_STATE = 69,   /* name, u8 enum rank_state */
    DAEMON_SEGMENT = 70, /* nothing, with the descriptor of control/segment.h. Before the welcome */
    DAEMON_FAILED = 71,  /* u64 job, string cause. It was spawned by this rank, which goes on */
    DAEMON_EXPLAIN = 72, /* nothing */
    DAEMON_LIBRARY = 73, /* u8 face, u8 whether it is refused, string path or nothing */
};

/* What a rank's own daemon sees. It tells a full backlog from a firewall. */
enum rank_state {
    RANK_STATE_GONE,
    RANK_STATE_LISTENING,  /* alive, and its TCP listener has room */
    RANK_STATE_BACKLOGGED, /* alive, and connections wait for it to accept them */
    RANK_STATE_UNKNOWN,    /* there is no daemon to ask */
    RANK_STATE_LOST,       /* its host is. The head says so unasked, of a rank of any job */
    RANK_STATE_FAILED,     /* and its job goes on. The head says so unasked */
    RANK_STATE_ABSENT,     /* likewise, but before MPI_Init, so it has sent nothing */
};

/* Consecutive ranks on one node. */
struct node_run {
    uint32_t node; /* equal for ranks that share a machine, and only for them */
    uint32_t count;
};

struct welcome {
    uint32_t size;
    uint32_t appnum;
    uint32_t universe_size;
    uint8_t key[JOB_KEY_SIZE];
    bool crowded;            /* the node has more ranks than CPUs for them */
    const char *host;        /* as the user named it */
    const char *parent_port; /* empty unless the job was spawned */
    uint32_t run_count;
    struct node_run *runs; /* in rank order; their counts add up to size */
};

/* One program of a spawn. The info is the user's MPI_Info; the head reads the keys it knows. */
struct spawn_program {
    uint32_t count;
    uint32_t argument_count;
    const char **arguments; /* the command comes first */
    uint32_t info_count;
    const char **info; /* info_count strings: key, value, key, value... */
};

struct spawn_request {
    uint32_t id; /* the rank's own, repeated in the result */
    const char *port;
    const char *folder; /* the caller's working folder */
    bool tolerate;      /* the first value of RANK_TOLERATE */
    uint32_t program_count;
    struct spawn_program *programs;
};

/* Sent once: when every child has said RANK_BEGIN, or as soon as one cannot. Until then a child's
 * failure ends only the new job, and is the spawn's error. */
struct spawn_result {
    uint32_t id;
    uint64_t job;      /* 0 on failure */
    const char *error; /* empty on success */
    uint32_t program_count;
    uint32_t *started; /* per program; below its count only under the info key "soft" */
    bool strangers;    /* they will not call at the port. A last u8 of 1 says so */
};

/* Each put appends a body. Each get returns false if the body is malformed; either way its strings
 * point into the body, and its arrays are freed by the matching free. */
void put_welcome(struct buffer *out, const struct welcome *welcome);
bool get_welcome(struct reader *in, struct welcome *welcome);
void welcome_free(struct welcome *welcome);

void put_spawn_request(struct buffer *out, const struct spawn_request *request);
bool get_spawn_request(struct reader *in, struct spawn_request *request);
void spawn_request_free(struct spawn_request *request);

void put_spawn_result(struct buffer *out, const struct spawn_result *result);
bool get_spawn_result(struct reader *in, struct spawn_result *result);
void spawn_result_free(struct spawn_result *result);
