/* The messages between the head and the daemons, framed as base/message.h says. All daemons of a
 * run are copies of the head's own file, so these formats may change with any release.
 *
 * A node is a daemon's number, which is also its host's index in the head's list.
 *
 * A script may run one MPI program after another as the same rank. A round is the place of a
 * program in that series, from 0, and a program knows only those of its own round. */
#pragma once

#include "base/message.h"
#include "base/words.h"
#include "control/name.h"

enum tree_message {
    /* Between neighbours. */
    LINK_SETUP = 1, /* down: u32 node, string host, u8 survey, a struct tree_settings */
    LINK_BEAT,      /* nothing */
    LINK_PAUSE,     /* down: nothing. The head is about to stop, and its silence means no harm */
    LINK_CARD,      /* name, u32 round, blob card */
    LINK_LOOKUP,    /* up: name, u32 round */
    LINK_FETCH,     /* up: a struct file_label, u64 offset */
    LINK_CHUNK,     /* down: u64 file id, string error, blob bytes */
    LINK_MULTICAST, /* down: u8 NODE_ message, blob of the u32 nodes that it is for, its body */

    /* From the head to one daemon. Each starts with the u32 node. */
    NODE_START = 32, /* a struct branch_target: start this daemon as a child */
    NODE_CANCEL,     /* u32 child: stop trying */
    NODE_CREDIT,     /* u64 more bytes of output that the node may send */
    NODE_FAVOUR,     /* name: send its next output even with no credit */
    NODE_INPUT,      /* blob for the rank that reads stdin. It is empty at the end */
    NODE_INQUIRE,    /* a struct inquiry about a rank there. HEAD_STATE answers */
    NODE_STATE,      /* as HEAD_STATE, for an asker there */
    NODE_TELL,       /* name, u8 enum daemon_message, blob body: pass this to the rank */
    NODE_SYNC,       /* as run/sync/protocol.h says */

    /* From the head to all daemons of a job. Each starts with the u64 job. */
    JOB_ORDER = 64, /* u32 count and so many u32 nodes, then a struct order */
    JOB_SIGNAL,     /* u8 signal, u8 whether the job is being ended */
    JOB_WHERE,      /* nothing. Ask each rank what it waits for */
    JOB_TELL,       /* u8 enum daemon_message, then its body: pass this to every rank */
    JOB_FENCE,      /* the PMI pairs of all nodes: string key, string value, ... */
    JOB_FORGET,     /* nothing */

    /* From a daemon to the head. Each starts with the u32 node. */
    HEAD_READY = 96, /* a struct node_facts */
    HEAD_LOST,       /* u32 child, u8 whether no other parent could do better, string reason */
    HEAD_OUTPUT,     /* name, u8 enum stream, blob bytes */
    HEAD_TAKEN,      /* u32 bytes of input that the rank has taken; 0 if it takes no more */
    HEAD_RANK,       /* name, u32 pid, u8 enum rank_message, blob body: the rank said this */
    HEAD_STARTED,    /* name, u32 pid. Only if the order asks for it */
    HEAD_EXIT,       /* name, u32 pid, u8 enum exit_kind, u8 status or signal, string detail,
                        string stack: if it crashed, lines that each follow a newline */
    HEAD_DRAINED,    /* name. It follows HEAD_EXIT and the last of the rank's output */
    HEAD_FENCE,      /* u64 job, then this node's PMI pairs. All its ranks are in the barrier */
    HEAD_INQUIRE,    /* a struct inquiry about a rank elsewhere. NODE_STATE answers */
    HEAD_STATE,      /* a struct inquiry, u8 enum rank_state */
    HEAD_WARNING,    /* u8 signal, which the daemon has got and the ranks should */
    HEAD_SAY,        /* string topic, string text. A topic that is not empty is shown once */
    HEAD_SYNC,       /* as run/sync/protocol.h says */
};

/* The body of a RANK_BEGIN that stands for PMI-1's init. */
#define RELAYED_FROM_PMI "P"

enum stream {
    STREAM_OUT,
    STREAM_ERROR,
    STREAM_COUNT,
};

/* stdio writes to a pipe in multiples of this, and a daemon that is short of credit reads in them.
 * So output of such a size that stops within a line is no prompt. */
enum {
    STREAM_BLOCK = 4096
};

enum exit_kind {
    EXIT_STATUS,
    EXIT_SIGNAL,
    EXIT_UNSTARTED, /* the detail says why */
    EXIT_VANISHED,  /* the MPI program is gone, though whatever wraps it may live on */
    EXIT_ORDERED,   /* it ended after the head ended its job. The status is as a shell's */
};

/* What every daemon is told as it starts. */
struct tree_settings {
    struct words agent;
    struct words batch_agent; /* qrsh or blaunch, in a job of theirs; or empty */
    char *binary;             /* the head's own path, or empty */
    uint16_t first_port;      /* for daemons that stand by; both are 0 for any */
    uint16_t last_port;
    uint32_t dead_after; /* milliseconds; 0 for never */
    uint32_t grace;      /* milliseconds */
    uint32_t credit;     /* bytes of output that may be on their way to the head */
    bool count_caches;   /* a survey is to count those too */
};

/* How a daemon comes to be. */
enum way {
    WAY_AGENT,
    WAY_BATCH, /* by the batch agent */
    WAY_STEP,  /* as one of the many tasks of an srun. It is then called */
    WAY_CALL,  /* it stands by already */
    WAY_SRUN,  /* as the only task of an srun */
};

struct branch_target {
    uint32_t node;
    const char *host;
    const char *user; /* empty for the agent's default */
    uint16_t port;    /* likewise 0 */
    enum way way;
    const char *invitation; /* for WAY_CALL */
    uint32_t patience;      /* the seconds left of the launch's time limit */
    bool survey;            /* it is to count its cores, NUMA nodes and packages */
};

struct node_facts {
    uint64_t identity; /* host_identity() */
    uint64_t kernel;   /* equal for containers that share one machine's CPUs */
    uint32_t threads;  /* that the daemon is allowed to use */
    uint32_t cores;    /* these three likewise, or 0 without a survey */
    uint32_t numas;
    uint32_t packages;
    uint32_t caches[3];      /* by level, or 0 unless they were to be counted */
    uint32_t kernel_threads; /* allowed or not */
};

/* One rank's RANK_INQUIRE about another. */
struct inquiry {
    struct name asker;
    struct name subject;
    uint32_t round;
};

/* A file of the head's that daemons may fetch. */
struct file_label {
    uint64_t id;
    uint64_t size;
    uint64_t fingerprint;
    uint32_t mode;
    char name[256]; /* with no folder */
};

/* Each put appends, and each get sets in->failed if what it reads is malformed. */
void put_tree_settings(struct buffer *out, const struct tree_settings *settings);
void get_tree_settings(struct reader *in, struct tree_settings *settings);

/* The target's strings point into the message. */
void put_branch_target(struct buffer *out, const struct branch_target *target);
void get_branch_target(struct reader *in, struct branch_target *target);

void put_node_facts(struct buffer *out, const struct node_facts *facts);
void get_node_facts(struct reader *in, struct node_facts *facts);

void put_inquiry(struct buffer *out, const struct inquiry *inquiry);
struct inquiry get_inquiry(struct reader *in);

void put_file_label(struct buffer *out, const struct file_label *label);
void get_file_label(struct reader *in, struct file_label *label);
