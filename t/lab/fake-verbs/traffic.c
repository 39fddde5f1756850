/* The fake's data path. The sender does the work of both adapters: at once if it can, and otherwise
 * from a thread that ticks every millisecond. */
#include "fake.h"

#include <signal.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum {
    RETRY_TICKS = 200,
    FULL_MEMBER = 0x8000,
    PROBE_MAX = 4096, /* the longest write that proves a path */
};

enum outcome {
    DELIVERED,
    NOT_READY,
    NO_ANSWER,
};

static unsigned carried; /* requests, over all of this process's pairs */
static unsigned called_invalid;

static void complete(const struct shared_pair *pair, struct completion entry)
{
    struct shared_completions *queue = &fabric->completions[pair->completions];
    REQUIRE(queue->added - queue->removed < queue->capacity);
    entry.wc.qp_num = pair->number;
    queue->entries[queue->added % COMPLETIONS_MAX] = entry;
    __atomic_store_n(&queue->added, queue->added + 1, __ATOMIC_RELEASE); /* for fake_poll */
    if (!queue->armed)
        return;
    queue->armed = false;
    int bell = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sendto(bell, &queue->cq, sizeof(struct ibv_cq *), MSG_DONTWAIT,
           (struct sockaddr *)&queue->doorbell, queue->doorbell_size);
    close(bell);
}

static bool is_atomic(const struct ibv_send_wr *wr)
{
    return wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

static bool fetches(const struct ibv_send_wr *wr)
{
    return wr->opcode == IBV_WR_RDMA_READ || is_atomic(wr);
}

/* A failed request completes even if it was not signalled, and its opcode means nothing. */
static void finish(struct pair *pair, enum ibv_wc_status status)
{
    const struct ibv_send_wr *wr = &pair->requests[pair->finished++ % SENDS_MAX].wr;
    static const enum ibv_wc_opcode opcodes[] = {
        [IBV_WR_SEND] = IBV_WC_SEND,
        [IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
        [IBV_WR_RDMA_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
        [IBV_WR_RDMA_READ] = IBV_WC_RDMA_READ,
        [IBV_WR_ATOMIC_FETCH_AND_ADD] = IBV_WC_FETCH_ADD,
        [IBV_WR_ATOMIC_CMP_AND_SWP] = IBV_WC_COMP_SWAP,
    };
    struct ibv_wc wc = {.wr_id = wr->wr_id, .status = status};
    wc.opcode = status == IBV_WC_SUCCESS ? opcodes[wr->opcode] : IBV_WC_RECV;
    if (status != IBV_WC_SUCCESS || (wr->send_flags & IBV_SEND_SIGNALED))
        complete(pair->shared, (struct completion){wc, pair->finished});
    pair->silent_ticks = 0;
}

void enter_error_state(struct pair *pair)
{
    if (pair->base.state != IBV_QPS_ERR && pair->base.srq)
        raise_event(pair->base.context, IBV_EVENT_QP_LAST_WQE_REACHED, pair->base.qp_num);
    pair->base.state = pair->shared->attributes.qp_state = IBV_QPS_ERR;
    while (pair->finished < pair->posted)
        finish(pair, IBV_WC_WR_FLUSH_ERR);
    struct shared_receives *own = &fabric->receives[pair->shared->receives];
    while (!pair->base.srq && own->removed != own->added) {
        struct ibv_wc wc = {.wr_id = own->entries[own->removed++ % RECEIVES_MAX].id,
                            .status = IBV_WC_WR_FLUSH_ERR};
        complete(pair->shared, (struct completion){wc, 0});
    }
}

static bool is_addressed_to(const struct shared_pair *from, const struct shared_pair *to)
{
    const struct ibv_ah_attr *path = &from->attributes.ah_attr;
    if (from->attributes.dest_qp_num != to->number ||
        (!to->port.ethernet && path->dlid != to->port.lid))
        return false;
    return !path->is_global ||
           (from->source.gid_type == to->source.gid_type &&
            memcmp(&path->grh.dgid, &to->source.gid, sizeof to->source.gid) == 0);
}

static bool can_hear(const struct shared_pair *from, const struct shared_pair *to, uint32_t size)
{
    enum ibv_qp_state state = to->attributes.qp_state;
    unsigned mtu = 128U << from->attributes.path_mtu;
    unsigned packet = size < mtu ? size : mtu;
    unsigned ours = from->port.pkeys[from->attributes.pkey_index];
    unsigned theirs = to->port.pkeys[to->attributes.pkey_index];
    return to->owner && (state == IBV_QPS_RTR || state == IBV_QPS_RTS) &&
           from->port.fabric == to->port.fabric && from->port.ethernet == to->port.ethernet &&
           is_addressed_to(from, to) && is_addressed_to(to, from) &&
           from->attributes.sq_psn == to->attributes.rq_psn && packet <= from->port.switch_mtu &&
           packet <= to->port.switch_mtu && ((ours ^ theirs) & ~FULL_MEMBER) == 0 &&
           ((ours | theirs) & FULL_MEMBER) &&
           (from->port.cut_after == 0 || carried < from->port.cut_after);
}

/* Returns false if the process is gone. */
static bool copy_out(const struct pair *pair, const struct request *request,
                     const struct shared_pair *peer, struct ibv_sge target)
{
    target.length = request->size;
    if (request->wr.send_flags & IBV_SEND_INLINE)
        return store(peer, target, request->data);
    REQUIRE(request->wr.num_sge == 1 && allows(pair->shared, request->parts[0], 0));
    return store(peer, target, pointer_to(request->parts[0].addr));
}

/* A read or an atomic. The fabric's lock keeps out other atomics, but not the peer's processor. */
static enum outcome fetch(const struct shared_pair *pair, const struct shared_pair *peer,
                          const struct request *request)
{
    const struct ibv_send_wr *wr = &request->wr;
    int access = is_atomic(wr) ? IBV_ACCESS_REMOTE_ATOMIC : IBV_ACCESS_REMOTE_READ;
    struct ibv_sge source = {wr->wr.rdma.remote_addr, request->size, ~wr->wr.rdma.rkey};
    if (is_atomic(wr)) {
        source = (struct ibv_sge){wr->wr.atomic.remote_addr, request->size, ~wr->wr.atomic.rkey};
        REQUIRE(pair->port.atomics && peer->port.atomics);
        REQUIRE(source.length == sizeof(uint64_t) && source.addr % sizeof(uint64_t) == 0);
    }
    REQUIRE(pair->attributes.max_rd_atomic > 0 &&
            pair->attributes.max_rd_atomic <= peer->attributes.max_dest_rd_atomic);
    REQUIRE((peer->attributes.qp_access_flags & access) && allows(peer, source, access));
    REQUIRE(allows(pair, request->parts[0], IBV_ACCESS_LOCAL_WRITE));

    static char fetched[MESSAGE_MAX];
    struct iovec here = {fetched, request->size};
    struct iovec there = {pointer_to(source.addr), request->size};
    ssize_t copied = process_vm_readv(peer->owner, &here, 1, &there, 1, 0);
    if (copied > 0 && is_atomic(wr)) {
        uint64_t value;
        memcpy(&value, here.iov_base, sizeof value);
        if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
            value += wr->wr.atomic.compare_add;
        else if (value == wr->wr.atomic.compare_add)
            value = wr->wr.atomic.swap;
        here.iov_base = &value;
        copied = process_vm_writev(peer->owner, &here, 1, &there, 1, 0);
    }
    REQUIRE(copied == request->size || errno == ESRCH);
    return copied == request->size && store(pair, request->parts[0], fetched) ? DELIVERED
                                                                              : NO_ANSWER;
}

static enum outcome carry(const struct pair *pair, struct request *request)
{
    const struct ibv_send_wr *wr = &request->wr;
    uint32_t place = pair->shared->attributes.dest_qp_num - FIRST_PAIR_NUMBER;
    const struct shared_pair *peer = &fabric->pairs[place % PAIRS_MAX];
    if (!can_hear(pair->shared, peer, request->size) || kill(peer->owner, 0) < 0)
        return NO_ANSWER;
    REQUIRE(peer->attributes.path_mtu == pair->shared->attributes.path_mtu);
    if (fetches(wr))
        return fetch(pair->shared, peer, request);

    struct shared_receives *receives = &fabric->receives[peer->receives];
    const struct receive *receive = &receives->entries[receives->removed % RECEIVES_MAX];
    if (wr->opcode != IBV_WR_RDMA_WRITE && receives->removed == receives->added)
        return NOT_READY;
    struct ibv_sge target = receive->part;
    if (wr->opcode == IBV_WR_SEND) {
        REQUIRE(request->size <= target.length && allows(peer, target, IBV_ACCESS_LOCAL_WRITE));
    } else {
        target = (struct ibv_sge){wr->wr.rdma.remote_addr, request->size, ~wr->wr.rdma.rkey};
        REQUIRE(peer->attributes.qp_access_flags & IBV_ACCESS_REMOTE_WRITE);
        REQUIRE(allows(peer, target, IBV_ACCESS_REMOTE_WRITE));
    }
    if (!copy_out(pair, request, peer, target))
        return NO_ANSWER;
    if (wr->opcode != IBV_WR_RDMA_WRITE) {
        struct ibv_wc wc = {.wr_id = receive->id, .byte_len = request->size};
        bool is_write = wr->opcode != IBV_WR_SEND;
        wc.opcode = is_write && peer->port.forgiving ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
        wc.wc_flags = is_write ? IBV_WC_WITH_IMM : 0;
        wc.imm_data = wr->imm_data;
        receives->removed++;
        complete(peer, (struct completion){wc, 0});
    }
    return DELIVERED;
}

static void pump(struct pair *pair)
{
    unsigned fatal_after = pair->shared->port.fatal_after;
    while (pair->finished < pair->posted && (fatal_after == 0 || carried < fatal_after)) {
        if (called_invalid < pair->shared->port.invalid) {
            called_invalid++;
            finish(pair, IBV_WC_REM_INV_REQ_ERR);
            enter_error_state(pair);
            return;
        }
        enum outcome outcome = carry(pair, &pair->requests[pair->finished % SENDS_MAX]);
        fake_verbs_counts.not_ready += outcome == NOT_READY;
        if (outcome == NO_ANSWER && ++pair->silent_ticks > RETRY_TICKS) {
            finish(pair, IBV_WC_RETRY_EXC_ERR);
            enter_error_state(pair);
        }
        if (outcome != DELIVERED)
            return;
        finish(pair, IBV_WC_SUCCESS);
        if (++carried == fatal_after)
            raise_event(pair->base.context, IBV_EVENT_DEVICE_FATAL, 0);
    }
}

static void *tick(void *unused)
{
    (void)unused;
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        fabric_lock();
        for (size_t i = 0; i < PAIRS_MAX; i++) {
            if (pairs[i])
                pump(pairs[i]);
        }
        fabric_unlock();
    }
    return NULL;
}

static void start_ticking(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, tick, NULL) == 0 && pthread_detach(thread) == 0);
}

static void enqueue(struct pair *pair, const struct ibv_send_wr *wr)
{
    REQUIRE(pair->base.state == IBV_QPS_RTS || pair->base.state == IBV_QPS_ERR);
    /* A request keeps its place until it, or a later one, has been polled. */
    REQUIRE(pair->posted - pair->retired < pair->cap.max_send_wr);
    REQUIRE(wr->opcode == IBV_WR_SEND || wr->opcode == IBV_WR_RDMA_WRITE ||
            wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM || fetches(wr));
    REQUIRE(!fetches(wr) || (wr->num_sge == 1 && !(wr->send_flags & IBV_SEND_INLINE)));
    REQUIRE(wr->num_sge > 0 && (unsigned)wr->num_sge <= pair->cap.max_send_sge);
    const struct port *port = &pair->shared->port;
    REQUIRE(port->forgiving || (wr->num_sge == 1 && !wr->next));
    REQUIRE(!(wr->send_flags & IBV_SEND_FENCE));
    REQUIRE(!(wr->send_flags & IBV_SEND_INLINE) || wr->sg_list->length <= port->true_inline);

    struct request *request = &pair->requests[pair->posted++ % SENDS_MAX];
    bool is_inline = wr->send_flags & IBV_SEND_INLINE;
    request->wr = *wr;
    request->size = 0;
    for (int i = 0; i < wr->num_sge; i++) {
        struct ibv_sge part = request->parts[i] = wr->sg_list[i];
        REQUIRE(part.length > 0); /* in hardware 0 can mean 2 GiB */
        REQUIRE(request->size + part.length <=
                (is_inline ? pair->cap.max_inline_data : MESSAGE_MAX));
        if (is_inline)
            memcpy(request->data + request->size, pointer_to(part.addr), part.length);
        request->size += part.length;
    }

    struct counts *counts = &fake_verbs_counts;
    ((struct device *)pair->base.context->device)->bytes += request->size;
    counts->sends += wr->opcode == IBV_WR_SEND;
    counts->ring_writes += wr->opcode == IBV_WR_RDMA_WRITE && is_inline;
    bool is_bulk = wr->opcode != IBV_WR_SEND && request->size > PROBE_MAX;
    counts->bulk_writes += is_bulk && !fetches(wr);
    counts->bulk_reads += is_bulk && fetches(wr);
    counts->immediates += wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    counts->signalled += (wr->send_flags & IBV_SEND_SIGNALED) != 0;
}

int fake_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **refused)
{
    static pthread_once_t ticking = PTHREAD_ONCE_INIT;
    struct pair *pair = (struct pair *)qp;
    REQUIRE(refused);
    fabric_lock();
    bool waiting = pair->finished < pair->posted;
    for (; wr; wr = wr->next)
        enqueue(pair, wr);
    if (qp->state == IBV_QPS_ERR)
        enter_error_state(pair);
    else if (!waiting && !pair->shared->port.slow)
        pump(pair);
    waiting = pair->finished < pair->posted;
    fabric_unlock();
    if (waiting)
        pthread_once(&ticking, start_ticking);
    return 0;
}

static void add_receives(struct shared_receives *queue, const struct ibv_recv_wr *wr)
{
    fake_verbs_counts.receive_calls++;
    for (; wr; wr = wr->next) {
        REQUIRE(queue->held < queue->capacity && wr->num_sge == 1);
        queue->held++;
        queue->entries[queue->added++ % RECEIVES_MAX] = (struct receive){wr->wr_id, *wr->sg_list};
        fake_verbs_counts.receives++;
    }
    if (queue->held > fake_verbs_counts.receives_peak)
        fake_verbs_counts.receives_peak = queue->held;
}

int fake_post_receive(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **refused)
{
    REQUIRE(refused);
    fabric_lock();
    add_receives(&fabric->receives[srq->handle], wr);
    fabric_unlock();
    return 0;
}

int fake_post_own_receive(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **refused)
{
    struct pair *pair = (struct pair *)qp;
    REQUIRE(refused && !qp->srq && qp->state != IBV_QPS_RESET);
    fabric_lock();
    add_receives(&fabric->receives[pair->shared->receives], wr);
    if (qp->state == IBV_QPS_ERR)
        enter_error_state(pair);
    fabric_unlock();
    return 0;
}

int fake_poll(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
    struct shared_completions *queue = &fabric->completions[cq->handle];
    if (__atomic_load_n(&queue->added, __ATOMIC_ACQUIRE) == queue->removed) /* from complete */
        return 0;
    fabric_lock();
    int polled = 0;
    for (; polled < count && queue->removed != queue->added; polled++) {
        const struct completion *entry = &queue->entries[queue->removed++ % COMPLETIONS_MAX];
        struct pair *pair = pairs[entry->wc.qp_num - FIRST_PAIR_NUMBER];
        wc[polled] = entry->wc;
        if (entry->wc.opcode != IBV_WC_SEND && entry->wc.opcode != IBV_WC_RDMA_WRITE)
            land_lagging(queue);
        if (entry->retires)
            pair->retired = entry->retires;
        else
            fabric->receives[pair->shared->receives].held--;
    }
    fabric_unlock();
    return polled;
}

/* Completions already in the queue raise no event. */
int fake_notify(struct ibv_cq *cq, int solicited_only)
{
    REQUIRE(!solicited_only);
    fabric_lock();
    fabric->completions[cq->handle].armed = true;
    fabric_unlock();
    return 0;
}
