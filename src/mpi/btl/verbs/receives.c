#include "mpi/btl/verbs/receives.h"

#include "base/alloc.h"
#include "mpi/btl/verbs/buffers.h"
#include "mpi/btl/verbs/region.h"
#include "mpi/rte/rte.h"

enum {
    BATCH = 32, /* that are posted to the shared queue in one call */
    SHARED_FOR_A_PAIR = 2,
    OWN_MIN = 2,
    SLAB_RECEIVES = 32,
    SLAB_SIZE = SLAB_RECEIVES * sizeof(struct verbs_packet),
};

/* Receives that were added. A posted one cannot be recalled, so they stay. */
struct slab {
    struct slab *next;
    struct verbs_region *region;
    struct verbs_receive receives[SLAB_RECEIVES];
};

struct verbs_receives {
    struct verbs_adapter *adapter;
    struct ibv_recv_wr *free; /* a chain of those that are not posted */
    unsigned free_count;
    unsigned count;
    struct slab *slabs;
    struct verbs_receive pooled[VERBS_RECEIVES];
};

static void set_free(struct verbs_receives *receives, struct verbs_receive *receive)
{
    receive->request.next = receives->free;
    receives->free = &receive->request;
    receives->free_count++;
}

static void add(struct verbs_receives *receives, struct verbs_receive *added,
                struct verbs_packet *packets, unsigned count, uint32_t key)
{
    for (unsigned i = 0; i < count; i++) {
        added[i] = (struct verbs_receive){
            .request = {(uintptr_t)&added[i], NULL, &added[i].part, 1},
            .part = {(uintptr_t)&packets[i], sizeof *packets, key},
            .packet = &packets[i],
        };
        set_free(receives, &added[i]);
    }
    receives->count += count;
}

struct verbs_receives *verbs_receives_create(struct verbs_adapter *adapter)
{
    struct verbs_receives *receives = xcalloc(1, sizeof *receives);
    receives->adapter = adapter;
    add(receives, receives->pooled, adapter->pool->receives, VERBS_RECEIVES,
        adapter->frames_mr->lkey);
    return receives;
}

static void add_slab(struct verbs_receives *receives)
{
    if (receives->count + SLAB_RECEIVES > receives->adapter->receives_max)
        return;
    struct verbs_region *region = verbs_buffers_map(receives->adapter, SLAB_SIZE);
    if (!region)
        return;
    struct slab *slab = xmalloc(sizeof *slab);
    slab->next = receives->slabs;
    slab->region = region;
    receives->slabs = slab;
    add(receives, slab->receives, region->mr->addr, SLAB_RECEIVES, region->mr->lkey);
}

static OUT_OF_LINE int share_free(struct verbs_receives *receives)
{
    struct ibv_recv_wr *refused = NULL;
    int error = ibv_post_srq_recv(receives->adapter->srq, receives->free, &refused);
    receives->free = NULL;
    receives->free_count = 0;
    return -abs(error); /* providers differ on the sign */
}

static int post_to_owner(struct verbs_receive *receive)
{
    struct ibv_recv_wr *refused = NULL;
    receive->request.next = NULL;
    return -abs(ibv_post_recv(receive->owner, &receive->request, &refused));
}

/* What is left is divided among the ranks that may yet connect. Once more have come than the job
 * has, as many again are expected. */
static size_t own_share(const struct verbs_receives *receives)
{
    size_t left = receives->adapter->receives_max - receives->count + receives->free_count;
    size_t pairs = receives->adapter->pairs.count;
    size_t expected = max_size(2 * pairs, (size_t)rte_self.size) - pairs;
    return max_size(OWN_MIN, min_size(left / expected, VERBS_OWN_RECEIVES_MAX));
}

static int give_own(struct verbs_receives *receives, struct ibv_qp *qp)
{
    size_t count = own_share(receives);
    if (receives->free_count < count)
        add_slab(receives);
    int error = receives->free_count < OWN_MIN ? -ENOMEM : 0;
    for (; count > 0 && receives->free && !error; count--) {
        struct verbs_receive *receive = container_of(receives->free, struct verbs_receive, request);
        receives->free = receive->request.next;
        receives->free_count--;
        receive->owner = qp;
        receive->sibling = qp->qp_context;
        qp->qp_context = receive;
        error = post_to_owner(receive);
    }
    return error;
}

int verbs_receives_provide(struct verbs_receives *receives, struct ibv_qp *qp)
{
    if (!receives->adapter->srq)
        return give_own(receives, qp);
    if (receives->count < SHARED_FOR_A_PAIR * receives->adapter->pairs.count)
        add_slab(receives);
    return receives->free_count >= BATCH ? share_free(receives) : 0;
}

static void disown(struct verbs_receives *receives, struct ibv_qp *qp,
                   struct verbs_receive *receive)
{
    struct verbs_receive *first = qp->qp_context;
    struct verbs_receive **place = &first;
    while (*place != receive)
        place = &(*place)->sibling;
    *place = receive->sibling;
    qp->qp_context = first;
    receive->owner = NULL;
    set_free(receives, receive);
}

static OUT_OF_LINE void recycle_own(struct verbs_receives *receives, struct verbs_receive *receive,
                                    bool pair_has_ended)
{
    /* A provider refuses only for a pair that has just failed, as a later completion will say. */
    if (pair_has_ended || post_to_owner(receive) < 0)
        disown(receives, receive->owner, receive);
}

int verbs_receives_recycle(struct verbs_receives *receives, struct verbs_receive *receive,
                           bool pair_has_ended)
{
    if (unlikely(receive->owner)) {
        recycle_own(receives, receive, pair_has_ended);
        return 0;
    }
    set_free(receives, receive);
    return receives->free_count >= BATCH ? share_free(receives) : 0;
}

void verbs_receives_take_back(struct verbs_receives *receives, struct ibv_qp *qp)
{
    while (verbs_receives_are_held(qp))
        disown(receives, qp, qp->qp_context);
}
