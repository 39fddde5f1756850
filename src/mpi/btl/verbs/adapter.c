#include "mpi/btl/verbs/adapter.h"

#include "base/alloc.h"
#include "mpi/rte/rte.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    /* The queues are made for so many peers. Any more share their places. */
    PEERS_MIN = 256,
    PEERS_MAX = 8192,
    LOCKED_FOR_A_PEER = 32 << 10, /* by its send queue, on mlx5 */
    REQUESTS_FOR_A_PEER = 4,
    REQUESTS_MIN = 3072,
    RECEIVES_FOR_A_PEER = 2,
    OWN_RECEIVES_FOR_A_PEER = 8, /* where none are shared */
    /* Receives beyond the pool's may take this fraction of the limit on locked memory. */
    RECEIVES_SHARE = 16,
};

static verbs_event_handler *event_handler;

bool verbs_adapter_suits(const struct ibv_device_attr *device)
{
    return device->max_cqe >= VERBS_COMPLETIONS;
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
    adapter->inline_max = VERBS_INLINE_MAX;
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
    /* Relaxed ordering would let a ring's stamp overtake its frame. */
    size_t strict = offsetof(struct verbs_pool, receives);
    adapter->strict_mr =
        ibv.reg_mr(adapter->pd, pool, strict, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
    if (adapter->strict_mr)
        adapter->frames_mr = ibv.reg_mr(adapter->pd, (char *)pool + strict, size - strict,
                                        IBV_ACCESS_LOCAL_WRITE | adapter->relaxed);
    return adapter->frames_mr != NULL;
}

static bool shares_receives(const struct ibv_device_attr *device)
{
    return device->max_srq > 0 && device->max_srq_wr >= VERBS_RECEIVES;
}

/* The universe counts the ranks that may be spawned. */
static void size_queues(struct verbs_adapter *adapter, size_t locked_max)
{
    const struct ibv_device_attr *device = &adapter->device;
    size_t ranks = max_size((size_t)rte_self.size, (size_t)rte_self.universe_size);
    size_t peers =
        max_size(PEERS_MIN, min_size(min_size(ranks, PEERS_MAX), locked_max / LOCKED_FOR_A_PEER));
    size_t added =
        peers * (shares_receives(device) ? RECEIVES_FOR_A_PEER : OWN_RECEIVES_FOR_A_PEER);
    size_t affordable = locked_max / RECEIVES_SHARE / sizeof(struct verbs_packet);
    size_t receives = VERBS_RECEIVES + min_size(added, affordable);
    if (shares_receives(device))
        receives = min_size(receives, (size_t)device->max_srq_wr);

    size_t completions = VERBS_COMPLETIONS;
    while (completions < receives + max_size(REQUESTS_MIN, peers * REQUESTS_FOR_A_PEER))
        completions = 2 * completions + 1;
    completions = min_size(completions, (size_t)device->max_cqe);
    adapter->receives_max = (unsigned)min_size(receives, completions / 2);
    adapter->requests_max = (unsigned)completions - adapter->receives_max;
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
    int completions = (int)(adapter->receives_max + adapter->requests_max);
    adapter->cq = ibv.create_cq(adapter->context, completions, NULL, adapter->doorbell, 0);
    if (!adapter->cq)
        return "make a completion queue";
    if (shares_receives(&adapter->device)) {
        struct ibv_srq_init_attr shape = {.attr = {.max_wr = adapter->receives_max, .max_sge = 1}};
        adapter->srq = ibv.create_srq(adapter->pd, &shape);
        if (!adapter->srq)
            return "make a shared receive queue";
    }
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
    if (adapter->frames_mr)
        ibv.dereg_mr(adapter->frames_mr);
    if (adapter->strict_mr)
        ibv.dereg_mr(adapter->strict_mr);
    if (adapter->pool)
        munmap(adapter->pool, sizeof *adapter->pool);
    if (adapter->pd)
        ibv.dealloc_pd(adapter->pd);
    size_t kept = offsetof(struct verbs_adapter, cq);
    memset((char *)adapter + kept, 0, sizeof *adapter - kept);
}

bool verbs_adapter_start(struct verbs_adapter *adapter, size_t locked_max,
                         verbs_event_handler *handler, struct buffer *reason)
{
    if (adapter->cq)
        return true;
    size_queues(adapter, locked_max);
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
