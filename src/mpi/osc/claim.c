#include "mpi/osc/claim.h"

#include "base/fence.h"
#include "base/host.h"
#include "mpi/call/check.h"
#include "mpi/link/peer.h"
#include "mpi/pml/request.h"

enum {
    /* Tickets keep anyone from starving, but are only advice. Whoever is first may be stopped, or
     * may want exclusively what is shared by a rank that waits for someone further back. So once
     * the line has stood still for this long, anyone who can take the lock does. So the order of
     * the accesses to tickets does not matter. */
    PATIENCE_NS = 10000000,
    SUSPICION_NS = 1000000000,
    POLL_MS = 1,
};

static struct list claims = LIST_INIT(claims);

/* The acquire pairs with window_lock_release. */
static bool take(struct window_lock *lock, int rank, bool exclusive)
{
    int holders = atomic_load_explicit(&lock->holders, memory_order_relaxed);
    while (exclusive ? holders == 0 : holders >= 0) {
        if (atomic_compare_exchange_weak_explicit(&lock->holders, &holders,
                                                  exclusive ? ~rank : holders + 1,
                                                  memory_order_acquire, memory_order_relaxed))
            return true;
    }
    return false;
}

bool window_lock_try(struct window_lock *lock, int rank, bool exclusive)
{
    return atomic_load(&lock->issued) == atomic_load(&lock->served) && take(lock, rank, exclusive);
}

/* The subtraction pairs with the acquire in take, and the fence with those of flush_neighbour. */
void window_lock_release(struct window_lock *lock)
{
    int holders = atomic_load_explicit(&lock->holders, memory_order_relaxed);
    atomic_fetch_sub(&lock->holders, holders < 0 ? holders : 1);
    fence_after_atomic();
}

static bool is_past(unsigned served, unsigned ticket)
{
    return (int)(served - ticket) > 0;
}

static void finish(struct claim *claim, int error)
{
    unsigned served = atomic_load(&claim->lock->served);
    while (!is_past(served, claim->ticket) &&
           !atomic_compare_exchange_weak(&claim->lock->served, &served, claim->ticket + 1))
        continue;
    list_remove(&claim->link);
    claim->done(claim, error);
}

static int check_present(const struct roster *members, int rank, const char *suspicion)
{
    const struct peer *peer = roster_known_peer(members, rank);
    if (!peer || peer->state != PEER_GONE)
        return MPI_SUCCESS;
    peer_failure(peer);
    return failure(MPI_ERR_PROC_ABORTED, "%s, and %s the lock", failure_text(), suspicion);
}

static int check_holders(const struct claim *claim, uint64_t still_for)
{
    int holders = atomic_load(&claim->lock->holders);
    if (holders < 0)
        return check_present(claim->members, ~holders, "holds");
    if (holders > 0 && still_for > SUSPICION_NS) {
        roster_each_known(rank, claim->members)
            TRY(check_present(claim->members, rank, "may share"));
    }
    return MPI_SUCCESS;
}

/* Returns whether the line has moved, which is a reason to stay awake. */
static bool advance(struct claim *claim, uint64_t now)
{
    unsigned served = atomic_load(&claim->lock->served);
    bool moved = served != claim->served_seen;
    if (moved) {
        claim->served_seen = served;
        claim->moved_at = now;
    }
    uint64_t still_for = now - claim->moved_at;
    bool may_try = !is_past(claim->ticket, served) || still_for > PATIENCE_NS;
    if (may_try && take(claim->lock, claim->rank, claim->exclusive)) {
        finish(claim, MPI_SUCCESS);
        return true;
    }
    if (is_past(served, claim->ticket))
        claim->ticket = atomic_fetch_add(&claim->lock->issued, 1);
    int error = peer_departures ? check_holders(claim, still_for) : MPI_SUCCESS;
    if (error)
        finish(claim, error);
    return moved || error;
}

static bool poll_claims(struct poller *unused)
{
    (void)unused;
    if (list_empty(&claims))
        return false;
    bool moved = false;
    uint64_t now = host_now();
    list_each_safe(claim, &claims, struct claim, link)
        moved |= advance(claim, now);
    return moved;
}

static int arm_claims(struct poller *unused)
{
    (void)unused;
    return list_empty(&claims) ? POLL_WHEN_TOUCHED : POLL_MS;
}

static const struct poller_operations operations = {.poll = poll_claims, .arm = arm_claims};
static struct poller poller = {&operations, LIST_INIT(poller.link), HEAT_COLD, 0};

void claim_start(struct claim *claim)
{
    claim->ticket = atomic_fetch_add(&claim->lock->issued, 1);
    claim->served_seen = atomic_load(&claim->lock->served);
    claim->moved_at = host_now();
    list_append(&claims, &claim->link);
    poller_touch(&poller);
}

void claims_end(const struct window_lock *lock)
{
    list_each_safe(claim, &claims, struct claim, link) {
        if (claim->lock == lock) {
            finish(claim, failure(MPI_ERR_RMA_SYNC, "the target has freed the window"));
            poller_touch(&poller);
        }
    }
}

struct own_claim {
    struct claim claim;
    struct request request;
};

static void on_own_done(struct claim *claim, int error)
{
    request_finish(&container_of(claim, struct own_claim, claim)->request, error);
}

int window_lock_take(struct window_lock *lock, bool exclusive, struct roster *members)
{
    if (window_lock_try(lock, members->rank, exclusive))
        return MPI_SUCCESS;
    struct own_claim own = {
        .claim = {.lock = lock,
                  .rank = members->rank,
                  .exclusive = exclusive,
                  .members = members,
                  .done = on_own_done},
    };
    request_start(&own.request);
    claim_start(&own.claim);
    return request_wait(&own.request);
}
