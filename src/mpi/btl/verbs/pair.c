/* The life of a queue pair: made, connected, perhaps failed, and released. */
#include "base/alloc.h"
#include "base/host.h"
#include "mpi/btl/verbs/channel.h"
#include "mpi/btl/verbs/region.h"
#include "mpi/btl/verbs/survey.h"
#include "mpi/rte/rte.h"

#include <poll.h>
#include <string.h>

enum {
    /* A packet is sent again after 4.096 us << 17, half a second, and given up after four seconds.
     * Seven retries would mean for ever to Soft-RoCE. */
    ACK_TIMEOUT = 17,
    RETRIES = 6,
    /* A receiver with no buffer free is tried every 0.64 ms, for as long as it takes. */
    NOT_READY_TIMER = 12,
    NOT_READY_FOR_EVER = 7,
    HOP_LIMIT = 64,
    PACKET_NUMBER_MASK = 0xffffff,
    /* How long a stopped queue pair is kept, on a device that does not say when it is quiet. */
    LINGER_NS = 100 * 1000 * 1000,
};

/* Destroying a queue pair takes its completions out of the queue, and the shared receive buffers
 * that they name would be lost. So one that may have some waits here until they have been polled.
 */
struct retired {
    struct list link;
    struct ibv_qp *qp;
    uint64_t quiet_at;
};

static struct list retired_pairs = LIST_INIT(retired_pairs);

void verbs_fail(struct verbs_channel *channel, const char *cause)
{
    if (channel->stage >= VERBS_FAILING)
        return;
    channel->stage = VERBS_FAILING;
    channel->failure = xstrdup(cause);
    verbs_attend_later(channel);
}

void verbs_fail_all(struct verbs_adapter *adapter, const char *cause)
{
    map_each(entry, &adapter->channels)
        verbs_fail(entry->value, cause);
}

static void on_pair_event(struct verbs_adapter *adapter, const struct ibv_async_event *event)
{
    const struct ibv_qp *qp = event->element.qp;
    struct verbs_channel *channel = map_get(&adapter->channels, &qp->qp_num, sizeof qp->qp_num);
    if (channel && event->event_type != IBV_EVENT_QP_LAST_WQE_REACHED)
        verbs_fail(channel, ibv.event_type_str(event->event_type));
    list_each(retired, &retired_pairs, struct retired, link) {
        if (retired->qp == qp && event->event_type == IBV_EVENT_QP_LAST_WQE_REACHED)
            retired->quiet_at = 0;
    }
}

/* A port that goes down is left to the retries, which outlast a short outage. */
static void on_event(struct verbs_adapter *adapter, const struct ibv_async_event *event)
{
    switch (event->event_type) {
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
        on_pair_event(adapter, event);
        break;
    case IBV_EVENT_DEVICE_FATAL:
    case IBV_EVENT_CQ_ERR:
    case IBV_EVENT_SRQ_ERR:
        verbs_fail_all(adapter, ibv.event_type_str(event->event_type));
        break;
    default:
        break;
    }
}

/* No query gives the most inline data that a device takes, so this asks for less and less. */
static struct ibv_qp *create_qp(struct verbs_adapter *adapter, uint32_t *inline_max)
{
    for (uint32_t wish = adapter->inline_max;; wish /= 2) {
        struct ibv_qp_init_attr shape = {
            .send_cq = adapter->cq,
            .recv_cq = adapter->cq,
            .srq = adapter->srq,
            .cap = {.max_send_wr = VERBS_QUEUE_DEPTH, .max_send_sge = 2, .max_inline_data = wish},
            .qp_type = IBV_QPT_RC,
        };
        struct ibv_qp *qp = ibv.create_qp(adapter->pd, &shape);
        if (qp) {
            adapter->inline_max = wish;
            *inline_max = shape.cap.max_inline_data;
        }
        if (qp || wish == 0)
            return qp;
        if (errno == ENOMEM)
            verbs_region_forget_all(); /* a send queue is locked memory too */
    }
}

static bool modify(struct verbs_channel *channel, struct ibv_qp_attr attributes, int mask,
                   struct buffer *reason)
{
    int error = ibv.modify_qp(channel->qp, &attributes, mask | IBV_QP_STATE);
    if (error) {
        buffer_printf(reason, "there is no path ");
        verbs_pair_describe(channel, reason);
        buffer_printf(reason, ": %s", strerror(abs(error)));
    }
    return !error;
}

bool verbs_pair_create(struct verbs_channel *channel, struct verbs_endpoint *ours,
                       struct buffer *reason)
{
    struct verbs_adapter *adapter = channel->local->adapter;
    if (!verbs_adapter_start(adapter, on_event, reason))
        return false;
    channel->qp = create_qp(adapter, &channel->inline_max);
    if (!channel->qp) {
        verbs_adapter_explain(adapter, "make a queue pair", errno, reason);
        return false;
    }
    channel->adapter = adapter;
    channel->number = channel->qp->qp_num;
    map_put(&adapter->channels, &channel->number, sizeof channel->number, channel);

    /* A random start keeps out packets meant for an earlier pair of this number. */
    host_random(&channel->first_packet, sizeof channel->first_packet);
    channel->first_packet &= PACKET_NUMBER_MASK;
    *ours = (struct verbs_endpoint){
        .number = channel->number,
        .first_packet = channel->first_packet,
        .scratch = {(uintptr_t)adapter->pool->scratch, adapter->mr->rkey, VERBS_SCRATCH_SIZE},
    };
    struct ibv_qp_attr start = {
        .qp_state = IBV_QPS_INIT,
        .pkey_index = channel->local->partition_index,
        .port_num = channel->local->port,
        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
    };
    return modify(channel, start, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, reason);
}

static struct ibv_ah_attr route(const struct verbs_address *from, const struct verbs_address *to)
{
    struct ibv_ah_attr path = {
        .dlid = to->lid,
        .sl = verbs_survey.service_level,
        .port_num = from->port,
        .is_global = from->needs_global_route || to->needs_global_route,
    };
    if (path.is_global)
        path.grh = (struct ibv_global_route){
            .dgid = to->gid, .sgid_index = from->gid_index, .hop_limit = HOP_LIMIT};
    return path;
}

/* Nothing is ever read by RDMA, so both read depths stay 0. */
bool verbs_pair_connect(struct verbs_channel *channel, const struct verbs_endpoint *theirs,
                        struct buffer *reason)
{
    struct ibv_qp_attr receiving = {
        .qp_state = IBV_QPS_RTR,
        .ah_attr = route(channel->local, &channel->remote),
        .path_mtu = channel->mtu,
        .dest_qp_num = theirs->number,
        .rq_psn = theirs->first_packet,
        .min_rnr_timer = NOT_READY_TIMER,
    };
    struct ibv_qp_attr sending = {
        .qp_state = IBV_QPS_RTS,
        .sq_psn = channel->first_packet,
        .timeout = ACK_TIMEOUT,
        .retry_cnt = RETRIES,
        .rnr_retry = NOT_READY_FOR_EVER,
    };
    if (!modify(channel, receiving,
                IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                reason) ||
        !modify(channel, sending,
                IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                    IBV_QP_MAX_QP_RD_ATOMIC,
                reason))
        return false;

    channel->peer_scratch = theirs->scratch;
    verbs_send_route(channel, (struct verbs_target){0});
    /* mlx5 answers only for a pair that is ready to send. */
    channel->ring.allowed = verbs_survey.ring == VERBS_ON ||
                            (verbs_survey.ring == VERBS_AUTOMATIC &&
                             ibv.query_qp_data_in_order(channel->qp, IBV_WR_RDMA_WRITE, 0) > 0);
    return true;
}

void verbs_pair_stop(struct verbs_channel *channel)
{
    ibv.modify_qp(channel->qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
    verbs_bulk_drop(channel);
    verbs_ring_release(channel);
    verbs_send_reset(channel);
}

void verbs_pair_release(struct verbs_channel *channel)
{
    if (!channel->qp)
        return;
    verbs_pair_stop(channel);
    map_remove(&channel->adapter->channels, &channel->number, sizeof channel->number);
    verbs_poll_forget(channel);
    if (channel->setup || channel->heard_goodbye) {
        ibv.destroy_qp(channel->qp); /* it has received nothing yet, or everything */
    } else {
        struct retired *retired = xmalloc(sizeof *retired);
        *retired = (struct retired){.qp = channel->qp, .quiet_at = host_now() + LINGER_NS};
        list_append(&retired_pairs, &retired->link);
        verbs_reap_later();
    }
    channel->qp = NULL;
    free(channel->failure);
    channel->failure = NULL;
}

bool verbs_pair_reap(void)
{
    uint64_t now = host_now();
    list_each_safe(retired, &retired_pairs, struct retired, link) {
        if (retired->quiet_at > now)
            continue;
        ibv.destroy_qp(retired->qp);
        list_remove(&retired->link);
        free(retired);
    }
    return !list_empty(&retired_pairs);
}

void verbs_pair_describe(const struct verbs_channel *channel, struct buffer *text)
{
    buffer_printf(text, "between %s (", rte_self.host);
    verbs_address_describe(channel->local, text);
    buffer_printf(text, ") and %s (", channel->base.peer_host);
    verbs_address_describe(&channel->remote, text);
    buffer_printf(text, ")");
}

bool verbs_pair_abandoned(const struct verbs_channel *channel)
{
    struct pollfd hangup = {.fd = channel->base.socket, .events = POLLRDHUP};
    return poll(&hangup, 1, 0) > 0;
}
