#include "mpi/btl/verbs/adapter.h"

#include "base/alloc.h"
#include "mpi/rte/rte.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    INLINE_WISH = 188, /* the most with which a send queue on mlx5 fits in 32 KiB */
    /* Completions that no signal accounts for: receives, and what failed queue pairs flush. */
    OTHER_COMPLETIONS = VERBS_RECEIVES + 1536,
};

static verbs_event_handler *event_handler;

bool verbs_adapter_suits(const struct ibv_device_attr *device)
{
    return device->max_srq > 0 && device->max_srq_wr >= VERBS_RECEIVES &&
           device->max_cqe >= VERBS_COMPLETIONS;
}

int verbs_adapter_access(const struct verbs_adapter *adapter)
{
    int access = IBV_ACCESS_REMOTE_WRITE;
    if (adapter->device.max_qp_rd_atom == 0)
        return access;
    access |= IBV_ACCESS_REMOTE_READ;
    return adapter->device.atomic_cap == IBV_ATOMIC_NONE ? access
                                                         : access | IBV_ACCESS_REMOTE_ATOMIC;
}

struct verbs_adapter *verbs_adapter_create(struct ibv_context *context)
{
    struct verbs_adapter *adapter = xcalloc(1, sizeof *adapter);
    adapter->context = context;
    adapter->inline_max = INLINE_WISH;
    list_init(&adapter->chores);
    list_init(&adapter->retired);
    list_init(&adapter->rings);
    return adapter;
}

void verbs_adapter_explain(const struct verbs_adapter *adapter, const char *action, int error,
                           struct buffer *reason)
{
    buffer_printf(reason, "%s cannot %s on %s: %s", rte_self.host, action,
                  adapter->context->device->name, strerror(error));
    struct rlimit limit;
    if ((error != ENOMEM && error != EPERM) || getrlimit(RLIMIT_MEMLOCK, &limit) < 0 ||
        limit.rlim_cur == RLIM_INFINITY)
        return;
    buffer_printf(reason,
                  "; locked memory is limited to %zu KiB there, and a rank needs %d KiB or more"
                  " (raise ulimit -l, as memlock in /etc/security/limits.conf)",
                  (size_t)limit.rlim_cur >> 10, VERBS_LOCKED_NEED >> 10);
}

void verbs_adapter_fit_pairs(struct verbs_adapter *adapter)
{
    if (OTHER_COMPLETIONS + VERBS_SHARED_SIGNALS + adapter->pairs.count > (size_t)adapter->cq->cqe)
        ibv.resize_cq(adapter->cq, 2 * adapter->cq->cqe + 1);
    adapter->signals_max = (unsigned)adapter->cq->cqe - OTHER_COMPLETIONS;
}

int verbs_adapter_replenish(struct verbs_adapter *adapter)
{
    struct ibv_recv_wr *refused = NULL;
    int error = ibv_post_srq_recv(adapter->srq, adapter->spent, &refused);
    adapter->spent = NULL;
    adapter->until_batch = VERBS_RECEIVE_BATCH;
    return -abs(error); /* providers differ on the sign */
}

bool verbs_adapter_arm(struct verbs_adapter *adapter)
{
    if (!adapter->armed)
        adapter->armed = ibv_req_notify_cq(adapter->cq, 0) == 0;
    return adapter->armed;
}

static void on_doorbell(uv_poll_t *watcher, int status, int events)
{
    (void)status;
    (void)events;
    struct verbs_adapter *adapter = watcher->data;
    struct ibv_cq *cq = NULL;
    void *context = NULL;
    if (ibv.get_cq_event(adapter->doorbell, &cq, &context) == 0) {
        ibv.ack_cq_events(cq, 1);
        adapter->armed = false;
    } else if (errno != EAGAIN) {
        uv_poll_stop(watcher); /* the device is gone, as an event says */
    }
}

static void on_event(uv_poll_t *watcher, int status, int events)
{
    (void)status;
    (void)events;
    struct verbs_adapter *adapter = watcher->data;
    struct ibv_async_event event;
    while (ibv.get_async_event(adapter->context, &event) == 0) {
        event_handler(adapter, &event);
        ibv.ack_async_event(&event);
    }
    if (errno != EAGAIN)
        uv_poll_stop(watcher);
}

/* This also makes the descriptor non-blocking. */
static uv_poll_t *watch(struct verbs_adapter *adapter, int descriptor, uv_poll_cb callback)
{
    uv_poll_t *watcher = xmalloc(sizeof *watcher);
    int error = uv_poll_init(rte_loop, watcher, descriptor);
    if (error) {
        free(watcher);
        errno = -error;
        return NULL;
    }
    watcher->data = adapter;
    uv_poll_start(watcher, UV_READABLE, callback);
    return watcher;
}

static void free_watcher(uv_handle_t *watcher)
{
    free(watcher);
}

static bool make_pool(struct verbs_adapter *adapter)
{
    size_t size = sizeof *adapter->pool;
    void *pool = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pool == MAP_FAILED)
        return false;
    adapter->pool = pool;
    madvise(pool, size, MADV_DONTFORK); /* or every fork would copy it */
    /* Never with relaxed ordering, which would let a ring's stamp overtake its frame. */
    adapter->mr =
        ibv.reg_mr(adapter->pd, pool, size, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
    return adapter->mr != NULL;
}

static bool post_receives(struct verbs_adapter *adapter)
{
    for (size_t i = 0; i < VERBS_RECEIVES; i++) {
        struct verbs_receive *receive = &adapter->receives[i];
        struct verbs_packet *packet = &adapter->pool->receives[i];
        *receive = (struct verbs_receive){
            .request = {(uintptr_t)receive, adapter->spent, &receive->part, 1},
            .part = {(uintptr_t)packet, sizeof *packet, adapter->mr->lkey},
            .packet = packet,
        };
        adapter->spent = &receive->request;
    }
    errno = -verbs_adapter_replenish(adapter);
    return errno == 0;
}

/* Returns NULL, or the action that failed and set errno. */
static const char *make_queues(struct verbs_adapter *adapter)
{
    adapter->pd = ibv.alloc_pd(adapter->context);
    if (!adapter->pd)
        return "make a protection domain";
    if (!make_pool(adapter))
        return "register memory";
    adapter->doorbell = ibv.create_comp_channel(adapter->context);
    if (!adapter->doorbell)
        return "make a completion channel";
    adapter->cq = ibv.create_cq(adapter->context, VERBS_COMPLETIONS, NULL, adapter->doorbell, 0);
    if (!adapter->cq)
        return "make a completion queue";
    struct ibv_srq_init_attr shape = {.attr = {.max_wr = VERBS_RECEIVES, .max_sge = 1}};
    adapter->srq = ibv.create_srq(adapter->pd, &shape);
    if (!adapter->srq || !post_receives(adapter))
        return "make a shared receive queue";
    adapter->doorbell_watcher = watch(adapter, adapter->doorbell->fd, on_doorbell);
    if (adapter->doorbell_watcher)
        adapter->event_watcher = watch(adapter, adapter->context->async_fd, on_event);
    return adapter->event_watcher ? NULL : "watch for events";
}

/* Undoes as much of make_queues as was done. */
static void free_queues(struct verbs_adapter *adapter)
{
    if (adapter->event_watcher)
        uv_close((uv_handle_t *)adapter->event_watcher, free_watcher);
    if (adapter->doorbell_watcher)
        uv_close((uv_handle_t *)adapter->doorbell_watcher, free_watcher);
    if (adapter->srq)
        ibv.destroy_srq(adapter->srq);
    if (adapter->cq)
        ibv.destroy_cq(adapter->cq);
    if (adapter->doorbell)
        ibv.destroy_comp_channel(adapter->doorbell);
    if (adapter->mr)
        ibv.dereg_mr(adapter->mr);
    if (adapter->pool)
        munmap(adapter->pool, sizeof *adapter->pool);
    if (adapter->pd)
        ibv.dealloc_pd(adapter->pd);
    size_t kept = offsetof(struct verbs_adapter, cq);
    memset((char *)adapter + kept, 0, sizeof *adapter - kept);
}

bool verbs_adapter_start(struct verbs_adapter *adapter, verbs_event_handler *handler,
                         struct buffer *reason)
{
    if (adapter->cq)
        return true;
    const char *action = make_queues(adapter);
    if (action) {
        verbs_adapter_explain(adapter, action, errno, reason);
        free_queues(adapter);
        return false;
    }
    event_handler = handler;
    return true;
}

void verbs_adapter_destroy(struct verbs_adapter *adapter)
{
    ibv.close_device(adapter->context);
    free(adapter);
}
