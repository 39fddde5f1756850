/* The fake's domains, queues and queue pairs. An object's handle is its place in the
 * fabric's table, except for a domain and a completion channel, which count their users. */
#include "fake.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PACKET_NUMBER_MAX = 0xffffff,
};

struct pair *pairs[PAIRS_MAX];

/* The lowest number is used again at once, as on mlx5. */
uint32_t take_place(void *table, size_t count, size_t size)
{
    fabric_lock();
    for (size_t i = 0; i < 2 * count; i++) {
        pid_t *owner = (pid_t *)((char *)table + i % count * size);
        if (*owner == 0 || (i >= count && kill(*owner, 0) < 0)) {
            *owner = getpid();
            fabric_unlock();
            return (uint32_t)(i % count);
        }
    }
    fake_abort(__func__, "a free place");
}

static void *make(struct ibv_context *context, size_t size)
{
    context_of(context)->objects++;
    return calloc(1, size);
}

static int unmake(struct ibv_context *context, void *object)
{
    context_of(context)->objects--;
    free(object);
    return 0;
}

static void *refuse(int error)
{
    errno = error;
    return NULL;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    struct ibv_pd *pd = make(context, sizeof *pd);
    pd->context = context;
    return pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    REQUIRE(pd->handle == 0);
    return unmake(pd->context, pd);
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    struct ibv_comp_channel *channel = make(context, sizeof *channel);
    channel->context = context;
    channel->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct sockaddr any_name = {.sa_family = AF_UNIX};
    REQUIRE(channel->fd >= 0 && bind(channel->fd, &any_name, sizeof any_name.sa_family) == 0);
    return channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    REQUIRE(channel->refcnt == 0);
    close(channel->fd);
    return unmake(channel->context, channel);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int size, void *cq_context,
                             struct ibv_comp_channel *channel, int vector)
{
    REQUIRE(size > 0 && size < COMPLETIONS_MAX && channel && vector < context->num_comp_vectors);
    struct ibv_cq *cq = make(context, sizeof *cq);
    *cq = (struct ibv_cq){.context = context,
                          .channel = channel,
                          .cq_context = cq_context,
                          .handle = TAKE_PLACE(fabric->completions),
                          .cqe = size};
    channel->refcnt++;
    struct shared_completions *shared = &fabric->completions[cq->handle];
    shared->armed = false;
    shared->capacity = (unsigned)size;
    shared->added = shared->removed = shared->lagging_count = 0;
    shared->cq = cq;
    shared->doorbell_size = sizeof shared->doorbell;
    getsockname(channel->fd, (struct sockaddr *)&shared->doorbell, &shared->doorbell_size);
    return cq;
}

int ibv_resize_cq(struct ibv_cq *cq, int size)
{
    REQUIRE(port_of(cq->context, 1)->forgiving);
    if (size >= COMPLETIONS_MAX)
        return EINVAL;
    struct shared_completions *shared = &fabric->completions[cq->handle];
    fabric_lock();
    REQUIRE(size > 0 && (unsigned)size >= shared->added - shared->removed);
    shared->capacity = (unsigned)size;
    fabric_unlock();
    cq->cqe = size;
    return 0;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    REQUIRE(cq->comp_events_completed == 0); /* or the real one would wait for ever */
    for (size_t i = 0; i < PAIRS_MAX; i++)
        REQUIRE(!pairs[i] || pairs[i]->base.send_cq != cq);
    fabric->completions[cq->handle].owner = 0;
    cq->channel->refcnt--;
    return unmake(cq->context, cq);
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
    REQUIRE(fcntl(channel->fd, F_GETFL) & O_NONBLOCK);
    if (read(channel->fd, cq, sizeof(struct ibv_cq *)) < 0)
        return -1;
    (*cq)->comp_events_completed++;
    *cq_context = (*cq)->cq_context;
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned count)
{
    REQUIRE(count <= cq->comp_events_completed);
    cq->comp_events_completed -= count;
}

static uint32_t make_receive_queue(uint32_t capacity, uint32_t parts)
{
    REQUIRE(capacity > 0 && capacity <= RECEIVES_MAX && parts == 1);
    uint32_t place = TAKE_PLACE(fabric->receives);
    struct shared_receives *shared = &fabric->receives[place];
    shared->capacity = capacity;
    shared->added = shared->removed = shared->held = 0;
    return place;
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *shape)
{
    if (port_of(pd->context, 1)->no_srq)
        return refuse(EOPNOTSUPP);
    struct ibv_srq *srq = make(pd->context, sizeof *srq);
    *srq = (struct ibv_srq){.context = pd->context,
                            .pd = pd,
                            .handle = make_receive_queue(shape->attr.max_wr, shape->attr.max_sge)};
    pd->handle++;
    return srq;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
    for (size_t i = 0; i < PAIRS_MAX; i++)
        REQUIRE(!pairs[i] || pairs[i]->base.srq != srq);
    fabric->receives[srq->handle].owner = 0;
    srq->pd->handle--;
    return unmake(srq->context, srq);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *shape)
{
    REQUIRE(shape->qp_type == IBV_QPT_RC && shape->send_cq == shape->recv_cq);
    REQUIRE(shape->cap.max_send_wr <= SENDS_MAX && shape->cap.max_send_sge <= PARTS_MAX);
    if (shape->cap.max_inline_data > port_of(pd->context, 1)->inline_max)
        return refuse(EINVAL);

    uint32_t receives = shape->srq
                            ? shape->srq->handle
                            : make_receive_queue(shape->cap.max_recv_wr, shape->cap.max_recv_sge);
    uint32_t place = TAKE_PLACE(fabric->pairs);
    struct pair *pair = make(pd->context, sizeof *pair);
    pair->cap = shape->cap;
    pair->shared = &fabric->pairs[place];
    pair->base = (struct ibv_qp){.context = pd->context,
                                 .qp_context = shape->qp_context,
                                 .pd = pd,
                                 .send_cq = shape->send_cq,
                                 .srq = shape->srq,
                                 .handle = place,
                                 .qp_num = place + FIRST_PAIR_NUMBER};
    fabric_lock();
    *pair->shared = (struct shared_pair){.owner = getpid(),
                                         .pd = pd,
                                         .number = pair->base.qp_num,
                                         .completions = shape->send_cq->handle,
                                         .receives = receives};
    pairs[place] = pair;
    fabric_unlock();
    pd->handle++;
    fake_verbs_counts.pairs_made++;
    if (++fake_verbs_counts.pairs > fake_verbs_counts.pairs_peak)
        fake_verbs_counts.pairs_peak = fake_verbs_counts.pairs;
    return &pair->base;
}

static void to_init(struct pair *pair, const struct ibv_qp_attr *wish, int mask)
{
    REQUIRE(mask == (IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
    struct shared_pair *shared = pair->shared;
    shared->port = *port_of(pair->base.context, wish->port_num);
    REQUIRE(wish->pkey_index < TABLE_SIZE && (shared->port.pkeys[wish->pkey_index] & 0x7fff));
    shared->attributes = *wish;
    fake_verbs_counts.pkey = shared->port.pkeys[wish->pkey_index];
}

static void to_receiving(struct shared_pair *shared, const struct ibv_qp_attr *wish, int mask)
{
    REQUIRE(mask == (IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
    const struct ibv_ah_attr *path = &wish->ah_attr;
    const struct port *port = &shared->port;
    REQUIRE(path->port_num == shared->attributes.port_num && path->sl < 16);
    REQUIRE(wish->path_mtu >= IBV_MTU_256 && 128U << wish->path_mtu <= port->mtu);
    REQUIRE(wish->rq_psn <= PACKET_NUMBER_MAX && wish->min_rnr_timer < 32);
    REQUIRE(wish->max_dest_rd_atomic <= port->reads);
    REQUIRE(port->ethernet || path->dlid != 0);
    REQUIRE(path->is_global || !(port->ethernet || port->needs_grh));
    if (path->is_global) {
        REQUIRE(path->grh.sgid_index < TABLE_SIZE && path->grh.hop_limit > 1);
        shared->source = port->gids[path->grh.sgid_index];
        REQUIRE(!is_hole(&shared->source));
    }
    shared->attributes.ah_attr = *path;
    shared->attributes.path_mtu = wish->path_mtu;
    shared->attributes.dest_qp_num = wish->dest_qp_num;
    shared->attributes.max_dest_rd_atomic = wish->max_dest_rd_atomic;
    shared->attributes.rq_psn = wish->rq_psn;
    fake_verbs_counts.service_level = path->sl;
    fake_verbs_counts.traffic_class = path->grh.traffic_class;
}

static void to_sending(struct shared_pair *shared, const struct ibv_qp_attr *wish, int mask)
{
    REQUIRE(mask == (IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
                     IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT));
    REQUIRE(wish->sq_psn <= PACKET_NUMBER_MAX && wish->max_rd_atomic <= shared->port.reads);
    REQUIRE(wish->timeout > 0 && wish->timeout < 32 && wish->retry_cnt <= 7); /* 0 is for ever */
    REQUIRE(wish->rnr_retry == 7); /* any other would give up on a slow receiver */
    shared->attributes.max_rd_atomic = wish->max_rd_atomic;
    shared->attributes.sq_psn = wish->sq_psn;
    fake_verbs_counts.timeout = wish->timeout;
    fake_verbs_counts.retries = wish->retry_cnt;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *wish, int mask)
{
    struct pair *pair = (struct pair *)qp;
    fabric_lock();
    REQUIRE(wish->qp_state == IBV_QPS_ERR ? mask == IBV_QP_STATE : wish->qp_state == qp->state + 1);
    if (wish->qp_state == IBV_QPS_INIT)
        to_init(pair, wish, mask);
    else if (wish->qp_state == IBV_QPS_RTR)
        to_receiving(pair->shared, wish, mask);
    else if (wish->qp_state == IBV_QPS_RTS)
        to_sending(pair->shared, wish, mask);
    else
        enter_error_state(pair);
    qp->state = pair->shared->attributes.qp_state = wish->qp_state;
    fabric_unlock();
    return 0;
}

int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
    REQUIRE(flags == 0 && op == IBV_WR_RDMA_WRITE);
    return qp->state == IBV_QPS_RTS && ((struct pair *)qp)->shared->port.ordered;
}

/* mlx4 and mlx5 take the pair's completions out of the queue; qedr would follow them to it. */
int ibv_destroy_qp(struct ibv_qp *qp)
{
    struct pair *pair = (struct pair *)qp;
    REQUIRE(pair->unacknowledged_events == 0);
    fabric_lock();
    struct shared_completions *queue = &fabric->completions[qp->send_cq->handle];
    unsigned kept = queue->removed;
    for (unsigned i = queue->removed; i != queue->added; i++) {
        struct completion entry = queue->entries[i % COMPLETIONS_MAX];
        if (entry.wc.qp_num != qp->qp_num) {
            queue->entries[kept++ % COMPLETIONS_MAX] = entry;
            continue;
        }
        REQUIRE(pair->shared->port.forgiving);
        if (entry.retires == 0) {
            fabric->receives[pair->shared->receives].held--;
            fake_verbs_counts.lost_receives++;
        }
    }
    queue->added = kept;
    if (!qp->srq)
        fabric->receives[pair->shared->receives].owner = 0;
    pair->shared->owner = 0;
    pairs[qp->handle] = NULL;
    fabric_unlock();
    fake_verbs_counts.pairs--;
    qp->pd->handle--;
    return unmake(qp->context, pair);
}
