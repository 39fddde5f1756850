#include "mpi/btl/verbs/pair.h"

#include "base/alloc.h"
#include "base/host.h"
#include "mpi/btl/rma.h"
#include "mpi/btl/verbs/buffers.h"
#include "mpi/btl/verbs/receives.h"
#include "mpi/btl/verbs/region.h"
#include "mpi/btl/verbs/survey.h"
#include "mpi/rte/rte.h"

#include <poll.h>
#include <string.h>

enum {
    /* A receiver with no buffer free is tried every 0.64 ms, for as long as it takes. */
    NOT_READY_TIMER = 12,
    NOT_READY_FOR_EVER = 7,
    HOP_LIMIT = 64,
    READ_DEPTH_MAX = 16,
    PACKET_NUMBER_MASK = 0xffffff,
    /* How long a stopped queue pair is kept, on a device that does not say when it is quiet. */
    LINGER_NS = 100 * 1000 * 1000,
};

/* A queue pair that may have completions waits here until they have been polled. Destroying it
 * sooner would lose the receive buffers that they name. */
struct retired {
    struct list link;
    struct ibv_qp *qp;
    unsigned flushing;
    uint64_t quiet_at;
};

void verbs_pair_init(struct verbs_pair *pair, struct channel *channel)
{
    *pair = (struct verbs_pair){.channel = channel};
    list_init(&pair->chore_link);
}

struct verbs_pair *verbs_pair_find(struct verbs_adapter *adapter, uint32_t number)
{
    if (!adapter->recent || adapter->recent->ours.number != number)
        adapter->recent = map_get(&adapter->pairs, &number, sizeof number);
    return adapter->recent;
}

void verbs_attend_later(struct verbs_pair *pair)
{
    if (list_empty(&pair->chore_link))
        list_append(&pair->adapter->chores, &pair->chore_link);
}

void verbs_fail(struct verbs_pair *pair, const char *cause)
{
    if (pair->stage >= VERBS_FAILING)
        return;
    pair->stage = VERBS_FAILING;
    pair->failure = xstrdup(cause);
    verbs_attend_later(pair);
}

void verbs_fail_all(struct verbs_adapter *adapter, const char *cause)
{
    map_each(entry, &adapter->pairs)
        verbs_fail(entry->value, cause);
}

static void on_pair_event(struct verbs_adapter *adapter, const struct ibv_async_event *event)
{
    const struct ibv_qp *qp = event->element.qp;
    struct verbs_pair *pair = verbs_pair_find(adapter, qp->qp_num);
    if (pair && event->event_type != IBV_EVENT_QP_LAST_WQE_REACHED)
        verbs_fail(pair, ibv.event_type_str(event->event_type));
    list_each(retired, &adapter->retired, struct retired, link) {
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
            .cap = {.max_send_wr = VERBS_QUEUE_DEPTH, .max_send_sge = 1, .max_inline_data = wish},
            .qp_type = IBV_QPT_RC,
        };
        if (!adapter->srq) {
            shape.cap.max_recv_wr = VERBS_OWN_RECEIVES_MAX;
            shape.cap.max_recv_sge = 1;
        }
        struct ibv_qp *qp = ibv.create_qp(adapter->pd, &shape);
        if (qp) {
            adapter->inline_max = wish;
            *inline_max = (uint32_t)min_size(shape.cap.max_inline_data, wish);
        }
        if (qp || wish == 0)
            return qp;
        if (errno == ENOMEM)
            verbs_region_forget_all(); /* a send queue is locked memory too */
    }
}

static bool modify(struct verbs_pair *pair, struct ibv_qp_attr attributes, int mask,
                   struct buffer *reason)
{
    int error = ibv.modify_qp(pair->qp, &attributes, mask | IBV_QP_STATE);
    if (error) {
        buffer_printf(reason, "there is no path ");
        verbs_pair_describe(pair, reason);
        buffer_printf(reason, ": %s", strerror(abs(error)));
    }
    return !error;
}

/* Adapters round a depth to a power of two, some of them upward. */
static uint8_t read_depth(size_t most)
{
    uint8_t depth = READ_DEPTH_MAX;
    while (depth > most)
        depth /= 2;
    return depth;
}

static uint8_t abilities_served_by(const struct verbs_adapter *adapter)
{
    int access = verbs_adapter_access(adapter);
    uint8_t abilities = RMA_CAN_PUT | (access & IBV_ACCESS_REMOTE_READ ? RMA_CAN_GET : 0);
    if (!(access & IBV_ACCESS_REMOTE_ATOMIC))
        return abilities;
    bool global = adapter->device.atomic_cap == IBV_ATOMIC_GLOB;
    return abilities | RMA_CAN_UPDATE | (global ? RMA_UPDATES_ARE_GLOBAL : 0);
}

static unsigned abilities_usable_by(const struct verbs_adapter *adapter, uint8_t depth)
{
    if (depth == 0)
        return RMA_CAN_PUT;
    bool updates = adapter->device.atomic_cap != IBV_ATOMIC_NONE;
    return RMA_CAN_PUT | RMA_CAN_GET | (updates ? RMA_CAN_UPDATE | RMA_UPDATES_ARE_GLOBAL : 0);
}

bool verbs_pair_create(struct verbs_pair *pair, struct buffer *reason)
{
    struct verbs_adapter *adapter = pair->local->adapter;
    if (!verbs_adapter_start(adapter, verbs_survey.locked_max, on_event, reason))
        return false;
    pair->qp = create_qp(adapter, &pair->inline_max);
    if (!pair->qp) {
        verbs_adapter_explain(adapter, "make a queue pair", errno, reason);
        return false;
    }
    pair->adapter = adapter;
    pair->ours = (struct verbs_endpoint){
        .number = pair->qp->qp_num,
        .scratch = {(uintptr_t)adapter->pool->scratch, adapter->strict_mr->rkey,
                    VERBS_SCRATCH_SIZE},
        .serves = abilities_served_by(adapter),
        .read_depth = read_depth((size_t)adapter->device.max_qp_rd_atom),
        .revision = VERBS_REVISION_RAILS,
    };
    /* A random start keeps out packets meant for an earlier pair of this number. */
    host_random(&pair->ours.first_packet, sizeof pair->ours.first_packet);
    pair->ours.first_packet &= PACKET_NUMBER_MASK;
    map_put(&adapter->pairs, &pair->ours.number, sizeof pair->ours.number, pair);
    if (!adapter->buffers) {
        adapter->buffers = verbs_buffers_create(adapter);
        adapter->receives = verbs_receives_create(adapter);
    }
    pair->channel->poller = &adapter->poller;
    if (adapter->poller.heat == HEAT_COLD)
        poller_pin(&adapter->poller);

    struct ibv_qp_attr start = {
        .qp_state = IBV_QPS_INIT,
        .pkey_index = pair->local->partition_index,
        .port_num = pair->local->port,
        .qp_access_flags = (unsigned)verbs_adapter_access(adapter),
    };
    if (!modify(pair, start, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, reason))
        return false;
    int error = verbs_receives_provide(adapter->receives, pair->qp);
    if (error)
        verbs_adapter_explain(adapter, "give one more peer receive buffers", -error, reason);
    return !error;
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
        path.grh = (struct ibv_global_route){.dgid = to->gid,
                                             .sgid_index = from->gid_index,
                                             .hop_limit = HOP_LIMIT,
                                             .traffic_class = verbs_survey.traffic_class};
    return path;
}

bool verbs_pair_connect(struct verbs_pair *pair, const struct verbs_endpoint *theirs,
                        struct buffer *reason)
{
    struct ibv_qp_attr receiving = {
        .qp_state = IBV_QPS_RTR,
        .ah_attr = route(pair->local, &pair->remote),
        .path_mtu = pair->mtu,
        .dest_qp_num = theirs->number,
        .rq_psn = theirs->first_packet,
        .max_dest_rd_atomic = pair->ours.read_depth,
        .min_rnr_timer = NOT_READY_TIMER,
    };
    struct ibv_qp_attr sending = {
        .qp_state = IBV_QPS_RTS,
        .sq_psn = pair->ours.first_packet,
        .timeout = verbs_survey.timeout,
        .retry_cnt = verbs_survey.retries,
        .rnr_retry = NOT_READY_FOR_EVER,
        .max_rd_atomic = read_depth(
            min_size(theirs->read_depth, (size_t)pair->adapter->device.max_qp_init_rd_atom)),
    };
    pair->theirs = *theirs;
    pair->abilities = theirs->serves & abilities_usable_by(pair->adapter, sending.max_rd_atomic);
    if (!modify(pair, receiving,
                IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                reason) ||
        !modify(pair, sending,
                IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                    IBV_QP_MAX_QP_RD_ATOMIC,
                reason))
        return false;

    /* mlx5 answers only for a pair that is ready to send. */
    pair->may_have_ring = verbs_survey.ring == VERBS_ON ||
                          (verbs_survey.ring == VERBS_AUTOMATIC &&
                           ibv.query_qp_data_in_order(pair->qp, IBV_WR_RDMA_WRITE, 0) > 0);
    return true;
}

void verbs_pair_stop(struct verbs_pair *pair)
{
    ibv.modify_qp(pair->qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
}

void verbs_pair_release(struct verbs_pair *pair, bool quiet)
{
    struct verbs_adapter *adapter = pair->adapter;
    map_remove(&adapter->pairs, &pair->ours.number, sizeof pair->ours.number);
    list_remove(&pair->chore_link);
    adapter->recent = NULL;
    if (adapter->held.qp_num == pair->ours.number)
        adapter->held.qp_num = 0; /* which no reliable pair has, whereas the next may have ours */
    if (quiet && pair->flushing == 0 && !verbs_receives_are_held(pair->qp)) {
        ibv.destroy_qp(pair->qp);
    } else {
        struct retired *retired = xmalloc(sizeof *retired);
        *retired = (struct retired){
            .qp = pair->qp, .flushing = pair->flushing, .quiet_at = host_now() + LINGER_NS};
        list_append(&adapter->retired, &retired->link);
    }
    pair->qp = NULL;
    pair->flushing = 0;
    free(pair->failure);
    pair->failure = NULL;
}

void verbs_pair_reap(struct verbs_adapter *adapter)
{
    uint64_t now = host_now();
    list_each_safe(retired, &adapter->retired, struct retired, link) {
        if (retired->quiet_at > now && (adapter->srq || verbs_receives_are_held(retired->qp)))
            continue;
        adapter->requests -= retired->flushing;
        verbs_receives_take_back(adapter->receives, retired->qp);
        ibv.destroy_qp(retired->qp);
        list_remove(&retired->link);
        free(retired);
    }
}

void verbs_pair_describe(const struct verbs_pair *pair, struct buffer *text)
{
    buffer_printf(text, "between %s (", rte_self.host);
    verbs_address_describe(pair->local, text);
    buffer_printf(text, ") and %s (", pair->channel->peer_host);
    verbs_address_describe(&pair->remote, text);
    buffer_printf(text, ")");
}

bool verbs_pair_abandoned(const struct verbs_pair *pair)
{
    struct pollfd hangup = {.fd = pair->channel->socket, .events = POLLRDHUP};
    return poll(&hangup, 1, 0) > 0;
}
