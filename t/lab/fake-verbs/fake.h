/* A stand-in for libibverbs that carries data between the processes of one machine. It has what
 * Soft-RoCE lacks: LIDs, partitions, several ports, failing devices. It aborts on whatever the
 * manual pages forbid, or any provider would not forgive (see verbs/provider.h).
 *
 * FAKE_VERBS_FABRIC  the file through which processes meet
 * FAKE_VERBS_REPORT  a file to which each process adds its counts as it exits
 * FAKE_VERBS_PORTS   a word for each port, DEVICE[,OPTION...], with these options:
 *     down, unmanaged     not active
 *     lid=N               InfiniBand, with LID 1 by default
 *     gids=G+G...         RoCE; each is v1/ADDRESS, v2/ADDRESS, or - for a hole
 *     pkeys=K+K...        the partition table; 0xffff by default
 *     grh                 packets need a global route header
 *     fabric=N            only ports on one fabric meet
 *     mtu=N               4096 by default
 *     switch-mtu=N        larger packets are lost
 *     inline=N            the most inline data; 256 by default
 *     reads=N             the most reads and atomics under way on a queue pair; 16 by default
 *     atomics=N           what is said of them, as enum ibv_atomic_cap; IBV_ATOMIC_HCA by default
 *     vendor=N            the PCI vendor that it reports
 *     true-inline=N       more inline data is granted, but must not be posted
 *     no-srq              there are no shared receive queues
 *     transport=N         as enum ibv_transport_type
 *     forgiving           it takes what mlx5 takes, as the first release needs
 *     invalid=N           so many first requests are answered with "remote invalid request"
 *     ordered             writes are said to land in order
 *     odp                 regions may be paged on demand
 *     dontfork            as before Linux 5.12, fork does not copy pinned pages
 *     slow                requests wait a while before they are carried out
 *     cut-after=N         the link goes down after so many requests
 *     fatal-after=N       the device fails after so many requests */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    DEVICES_MAX = 8,
    PORTS_MAX = 2,
    TABLE_SIZE = 8, /* of GIDs and of P_Keys */
    INLINE_MAX = 256,
    PARTS_MAX = 2,
    MESSAGE_MAX = 48 << 10,
    SENDS_MAX = 128,
    RECEIVES_MAX = 4096,
    COMPLETIONS_MAX = 16384,
    PAIRS_MAX = 4096,
    QUEUES_MAX = 256,
    REGIONS_MAX = 8192,
    FIRST_PAIR_NUMBER = 2,
    LAGGING_MAX = 32,
    LAGGING_SIZE = 32,
};

struct port {
    enum ibv_port_state state;
    bool ethernet, needs_grh, ordered, on_demand, dontfork, slow;
    unsigned lid, fabric, mtu, switch_mtu, inline_max, reads, atomics, cut_after, fatal_after;
    bool no_srq, forgiving;
    unsigned vendor, true_inline, transport, invalid;
    uint16_t pkeys[TABLE_SIZE];
    struct ibv_gid_entry gids[TABLE_SIZE];
};

struct device {
    struct ibv_device base;
    struct port ports[PORTS_MAX];
    uint8_t port_count;
    size_t bytes; /* in the requests that were posted to it */
};

struct context {
    int event_writer;
    int objects;
    struct verbs_context extended;
};

/* What other processes reach lies in the fabric's file. Each begins with its owner, 0 if free. */

struct shared_region {
    pid_t owner;
    uint32_t key;
    const struct ibv_pd *pd;
    uint64_t start, end;
    int access;
    bool fetched;     /* its pages have been, if they come on demand */
    uint32_t lags_in; /* one more than the place of a completion queue, or 0 */
};

struct shared_completions {
    pid_t owner;
    bool armed;
    unsigned capacity, added, removed;
    struct completion {
        struct ibv_wc wc;
        uint64_t retires; /* for a send, how many requests have then left the queue */
    } entries[COMPLETIONS_MAX];
    unsigned lagging_count;
    struct lagging {
        uint64_t address;
        size_t size;
        char bytes[LAGGING_SIZE];
    } lagging[LAGGING_MAX];
    struct ibv_cq *cq;
    struct sockaddr_un doorbell;
    socklen_t doorbell_size;
};

struct shared_receives {
    pid_t owner;
    unsigned capacity, added, removed;
    unsigned held; /* as on mlx5, a receive keeps its place until its completion is polled */
    struct receive {
        uint64_t id;
        struct ibv_sge part;
    } entries[RECEIVES_MAX];
};

struct shared_pair {
    pid_t owner;
    const struct ibv_pd *pd;
    struct port port;
    struct ibv_qp_attr attributes;
    struct ibv_gid_entry source;
    uint32_t number;
    size_t completions, receives; /* places in the fabric's tables */
};

struct fabric {
    pthread_mutex_t mutex;
    uint32_t keys_made;
    struct shared_region regions[REGIONS_MAX];
    struct shared_completions completions[QUEUES_MAX];
    struct shared_receives receives[QUEUES_MAX];
    struct shared_pair pairs[PAIRS_MAX];
};

struct request {
    struct ibv_send_wr wr;
    struct ibv_sge parts[PARTS_MAX];
    char data[INLINE_MAX];
    uint32_t size;
};

struct pair {
    struct ibv_qp base;
    struct shared_pair *shared;
    struct ibv_qp_cap cap;
    uint64_t posted, finished, retired;
    unsigned silent_ticks;
    int unacknowledged_events;
    struct request requests[SENDS_MAX];
};

struct counts {
    size_t registrations, locked, locked_peak, pairs, pairs_peak;
    size_t sends, ring_writes, bulk_writes, signalled, not_ready;
    size_t bulk_reads, immediates, relaxed_bytes, strict_bytes, page_faults;
    size_t receives, receive_calls, lost_receives;
    size_t service_level, pkey;
    size_t traffic_class, timeout, retries, pairs_made, receives_peak;
};

extern struct fabric *fabric;
extern struct pair *pairs[PAIRS_MAX];
extern struct counts fake_verbs_counts;
extern bool fake_verbs_refuses_memory; /* a test sets it to be at the limit on locked memory */

#define REQUIRE(condition) ((condition) ? (void)0 : fake_abort(__func__, #condition))
_Noreturn void fake_abort(const char *function, const char *rule);

/* One lock covers the whole fabric. */
void fabric_lock(void);
void fabric_unlock(void);

/* Assigning a whole entry may clear its owner for a moment, so that too needs the lock. */
#define TAKE_PLACE(table) take_place(table, sizeof(table) / sizeof *(table), sizeof *(table))
uint32_t take_place(void *table, size_t count, size_t size);

/* Whether the part lies in a region of the pair's domain that gives the access. */
bool allows(const struct shared_pair *pair, struct ibv_sge part, int access);

/* Writes to the memory of the pair's owner, the last byte last. Returns false if it is gone. With
 * relaxed ordering the first bytes lag, until it polls the completion of a receive or a read. */
bool store(const struct shared_pair *pair, struct ibv_sge target, const char *bytes);
void land_lagging(struct shared_completions *queue);

void raise_event(struct ibv_context *context, enum ibv_event_type type, uint32_t pair_number);
void enter_error_state(struct pair *pair);

int fake_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **refused);
int fake_post_receive(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **refused);
int fake_post_own_receive(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **refused);
int fake_poll(struct ibv_cq *cq, int count, struct ibv_wc *wc);
int fake_notify(struct ibv_cq *cq, int solicited_only);
int fake_query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
                         struct ibv_device_attr_ex *attributes, size_t size);
int fake_advise(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
                struct ibv_sge *parts, uint32_t count);

static inline void *pointer_to(uint64_t address)
{
    return (void *)(uintptr_t)address;
}

static inline struct context *context_of(struct ibv_context *base)
{
    return (struct context *)((char *)base - offsetof(struct context, extended.context));
}

static inline const struct port *port_of(struct ibv_context *context, unsigned number)
{
    const struct device *device = (const struct device *)context->device;
    REQUIRE(number >= 1 && number <= device->port_count);
    return &device->ports[number - 1];
}

static inline bool is_hole(const struct ibv_gid_entry *entry)
{
    return entry->port_num == 0;
}
