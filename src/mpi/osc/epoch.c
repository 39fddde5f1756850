#include "mpi/osc/epoch.h"

#include "base/alloc.h"
#include "base/fence.h"
#include "gen/bodies.h"
#include "mpi/comm/group.h"

void describe_bad_target(const char *name, int rank, const struct win *win)
{
    failure_describe("%s is %d, but the window has ranks 0 to %d", name, rank, win->comm->size - 1);
}

static int check_assertions(int given, int allowed)
{
    if (given & ~allowed)
        return failure(MPI_ERR_ASSERT, "assert has a mode that this call does not take");
    return MPI_SUCCESS;
}

static enum opening opening_of(const struct epochs *epochs, int rank)
{
    return (enum opening)handle_to_int(map_get(&epochs->openings, &rank, sizeof rank));
}

static void set_opening(struct epochs *epochs, int rank, enum opening opening)
{
    if (opening)
        map_put(&epochs->openings, &rank, sizeof rank, handle_from_int((int)opening));
    else
        map_remove(&epochs->openings, &rank, sizeof rank);
    epochs->fenced = false;
    epochs->known_open = MPI_PROC_NULL;
}

static bool has_locks(const struct epochs *epochs)
{
    return epochs->openings.count > 0 && !epochs->access.targets;
}

static int refuse(const char *begun_by, const char *ended_by)
{
    return failure(MPI_ERR_RMA_SYNC, "the epoch that %s began is still open (end it with %s)",
                   begun_by, ended_by);
}

/* Locks on different ranks are the only access epochs that may overlap. */
static int check_may_lock(const struct epochs *epochs)
{
    if (epochs->fence_used)
        return refuse("MPI_Win_fence", "another");
    if (epochs->all)
        return refuse("MPI_Win_lock_all", "MPI_Win_unlock_all");
    return epochs->access.targets ? refuse("MPI_Win_start", "MPI_Win_complete") : MPI_SUCCESS;
}

static int check_no_access(const struct epochs *epochs)
{
    TRY(check_may_lock(epochs));
    return has_locks(epochs) ? refuse("MPI_Win_lock", "MPI_Win_unlock") : MPI_SUCCESS;
}

static int check_no_exposure(const struct epochs *epochs)
{
    return epochs->exposure.targets ? refuse("MPI_Win_post", "MPI_Win_wait") : MPI_SUCCESS;
}

int epoch_check_none(const struct win *win)
{
    TRY(check_no_access(&win->epochs));
    return check_no_exposure(&win->epochs);
}

/* Fails unless a passive-target epoch is open to the rank; to any, for MPI_PROC_NULL. */
static int check_passive(const struct win *win, int rank)
{
    const struct epochs *epochs = &win->epochs;
    if (likely(epochs->all))
        return MPI_SUCCESS;
    if (!has_locks(epochs))
        return failure(MPI_ERR_RMA_SYNC, "no rank's window is locked (call MPI_Win_lock or "
                                         "MPI_Win_lock_all first)");
    if (rank == MPI_PROC_NULL || rank == epochs->known_open || opening_of(epochs, rank))
        return MPI_SUCCESS;
    return failure(MPI_ERR_RMA_SYNC, "rank %d's window is not among those that are locked", rank);
}

int epoch_admit(struct win *win, int rank)
{
    struct epochs *epochs = &win->epochs;
    if (epoch_is_known_open(win, rank))
        return MPI_SUCCESS;
    if (opening_of(epochs, rank)) {
        epochs->known_open = rank;
        return MPI_SUCCESS;
    }
    if (epochs->access.targets)
        return failure(MPI_ERR_RMA_SYNC, "rank %d is not in the group of MPI_Win_start", rank);
    if (has_locks(epochs))
        return check_passive(win, rank);
    if (!epochs->all && !epochs->fenced)
        return failure(MPI_ERR_RMA_SYNC,
                       "no epoch is open to rank %d (call MPI_Win_fence, MPI_Win_start, "
                       "MPI_Win_lock or MPI_Win_lock_all first)",
                       rank);
    epochs->fence_used = !epochs->all;
    epochs->known_open = MPI_ANY_SOURCE;
    return MPI_SUCCESS;
}

int epoch_reach(struct win *win, int rank, struct target **target)
{
    *target = target_of(&win->targets, rank);
    return win->epochs.all == OPENING_LOCKED ? target_lock(*target, false) : MPI_SUCCESS;
}

/* Of the accesses since it was last asked. */
static int outcome(struct win *win)
{
    return verdict_take(&win->targets.pendings.verdict);
}

/* Fence */

int api_win_fence(int assert, struct win *win)
{
    struct epochs *epochs = &win->epochs;
    TRY(check_assertions(assert, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE |
                                     MPI_MODE_NOSUCCEED));
    if (epochs->fence_used && assert &MPI_MODE_NOPRECEDE)
        return failure(MPI_ERR_RMA_SYNC,
                       "assert has MPI_MODE_NOPRECEDE, but there are accesses to complete");
    epochs->fence_used = false;
    epochs->known_open = MPI_PROC_NULL;
    TRY(epoch_check_none(win));
    epochs->fenced = !(assert &MPI_MODE_NOSUCCEED);
    targets_flush(&win->targets, true);
    TRY(coll_barrier(&win->comm->coll, NULL));
    return outcome(win);
}

/* Post, start, complete and wait */

static int find_partners(struct win *win, const struct group *group, struct partners *partners)
{
    struct target **targets = xcalloc((size_t)group->roster->size + 1, sizeof *targets);
    for (int i = 0; i < group->roster->size; i++) {
        int rank = group_translate(group->roster, i, win->comm->group);
        if (rank == MPI_UNDEFINED) {
            free(targets);
            return failure(MPI_ERR_GROUP, "rank %d of group is not in the window's group", i);
        }
        targets[i] = target_of(&win->targets, rank);
    }
    *partners = (struct partners){targets, group->roster->size};
    return MPI_SUCCESS;
}

static void forget_partners(struct partners *partners)
{
    free(partners->targets);
    *partners = (struct partners){0};
}

static int take_notices(struct win *win, const struct partners *partners, enum notice notice)
{
    for (int i = 0; i < partners->count; i++)
        verdict_note(&win->targets.pendings.verdict,
                     target_take_notice(partners->targets[i], notice));
    return outcome(win);
}

int api_win_post(struct group *group, int assert, struct win *win)
{
    struct partners *partners = &win->epochs.exposure;
    TRY(check_assertions(assert, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT));
    TRY(check_no_exposure(&win->epochs));
    TRY(find_partners(win, group, partners));
    for (int i = 0; i < partners->count && !(assert &MPI_MODE_NOCHECK); i++)
        target_tell(partners->targets[i], WINDOW_POSTED, 0);
    return MPI_SUCCESS;
}

int api_win_start(struct group *group, int assert, struct win *win)
{
    struct epochs *epochs = &win->epochs;
    TRY(check_assertions(assert, MPI_MODE_NOCHECK));
    TRY(check_no_access(epochs));
    TRY(find_partners(win, group, &epochs->access));
    for (int i = 0; i < epochs->access.count; i++)
        set_opening(epochs, epochs->access.targets[i]->rank, OPENING_STARTED);
    if (assert & MPI_MODE_NOCHECK)
        return MPI_SUCCESS;
    int error = take_notices(win, &epochs->access, NOTICE_POSTED);
    if (!error)
        return MPI_SUCCESS;
    /* The targets that have posted must not wait for an epoch that never began. */
    verdict_note(&win->targets.pendings.verdict, error);
    return api_win_complete(win);
}

int api_win_complete(struct win *win)
{
    struct epochs *epochs = &win->epochs;
    if (!epochs->access.targets)
        return failure(MPI_ERR_RMA_SYNC, "there has been no MPI_Win_start");
    for (int i = 0; i < epochs->access.count; i++) {
        target_complete(epochs->access.targets[i]);
        set_opening(epochs, epochs->access.targets[i]->rank, OPENING_NONE);
    }
    targets_flush(&win->targets, false);
    forget_partners(&epochs->access);
    return outcome(win);
}

int api_win_wait(struct win *win)
{
    struct partners *partners = &win->epochs.exposure;
    if (!partners->targets)
        return failure(MPI_ERR_RMA_SYNC, "there has been no MPI_Win_post");
    int error = take_notices(win, partners, NOTICE_COMPLETED);
    forget_partners(partners);
    return error;
}

int api_win_test(struct win *win, int *flag)
{
    const struct partners *partners = &win->epochs.exposure;
    progress_poll();
    *flag = true;
    for (int i = 0; i < partners->count && *flag; i++)
        *flag = target_has_notice(partners->targets[i], NOTICE_COMPLETED);
    return *flag ? api_win_wait(win) : MPI_SUCCESS;
}

/* Locks */

static OUT_OF_LINE void take_turns(void)
{
    progress_poll();
}

/* A program may spin on calls that only touch memory, while another rank needs this one. */
static inline void keep_progressing(void)
{
    if (unlikely(!progress_may_skip_turn()))
        take_turns();
}

int api_win_lock(int lock_type, int rank, int assert, struct win *win)
{
    struct epochs *epochs = &win->epochs;
    if (lock_type != MPI_LOCK_EXCLUSIVE && lock_type != MPI_LOCK_SHARED)
        return failure(MPI_ERR_LOCKTYPE,
                       "lock_type is neither MPI_LOCK_EXCLUSIVE nor MPI_LOCK_SHARED");
    TRY(check_target("rank", rank, win));
    TRY(check_assertions(assert, MPI_MODE_NOCHECK));
    TRY(check_may_lock(epochs));
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    if (opening_of(epochs, rank))
        return failure(MPI_ERR_RMA_SYNC, "this process has locked rank %d's window already", rank);
    set_opening(epochs, rank, assert ? OPENING_UNCHECKED : OPENING_LOCKED);
    if (assert)
        return MPI_SUCCESS;

    keep_progressing();
    bool exclusive = lock_type == MPI_LOCK_EXCLUSIVE;
    struct site *site = sites_find(&win->sites, rank);
    int error = site ? window_lock_take(&site->lock, exclusive, win->comm->group)
                     : target_lock(target_of(&win->targets, rank), exclusive);
    if (error)
        set_opening(epochs, rank, OPENING_NONE);
    return error;
}

/* Accesses to a neighbour are over, but later ones must not pass them; or, at this end alone, must
 * not pass their loads. These fences, and those of flush_all and api_win_sync, pair with any of
 * them in another rank. */
static inline void flush_neighbour(struct win *win, bool both_ends)
{
    if (!both_ends)
        atomic_thread_fence(memory_order_acquire);
    else if (win->unfenced == UNFENCED_ATOMIC)
        fence_after_atomic();
    else
        atomic_thread_fence(memory_order_seq_cst);
    if (both_ends)
        win->unfenced = 0;
    keep_progressing();
}

static int flush(struct win *win, int rank, bool both_ends)
{
    if (sites_find(&win->sites, rank)) {
        flush_neighbour(win, both_ends);
        return MPI_SUCCESS;
    }
    struct target *target = target_find(&win->targets, rank);
    if (target)
        target_flush(target, both_ends);
    keep_progressing();
    return outcome(win);
}

int api_win_unlock(int rank, struct win *win)
{
    TRY(check_target("rank", rank, win));
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    enum opening opening = opening_of(&win->epochs, rank);
    if (opening != OPENING_LOCKED && opening != OPENING_UNCHECKED)
        return failure(MPI_ERR_RMA_SYNC, "MPI_Win_lock has not locked rank %d's window", rank);
    struct site *site = sites_find(&win->sites, rank);
    if (opening == OPENING_LOCKED && site)
        window_lock_release(&site->lock);
    else if (opening == OPENING_LOCKED)
        target_start_unlock(target_of(&win->targets, rank));
    int error = flush(win, rank, opening == OPENING_UNCHECKED);
    set_opening(&win->epochs, rank, OPENING_NONE);
    return error;
}

static void release_sites(struct sites *sites, int count)
{
    for (int i = 0; i < count; i++)
        window_lock_release(&sites->all[i].lock);
}

/* The program may load and store at any neighbour, so these are locked at once. */
int api_win_lock_all(int assert, struct win *win)
{
    TRY(check_assertions(assert, MPI_MODE_NOCHECK));
    TRY(check_no_access(&win->epochs));
    keep_progressing();
    for (int i = 0; i < win->sites.count && !assert; i++) {
        int error = window_lock_take(&win->sites.all[i].lock, false, win->comm->group);
        if (error) {
            release_sites(&win->sites, i);
            return error;
        }
    }
    win->epochs.fenced = false;
    win->epochs.all = assert ? OPENING_UNCHECKED : OPENING_LOCKED;
    return MPI_SUCCESS;
}

static int flush_all(struct win *win, bool both_ends)
{
    TRY(check_passive(win, MPI_PROC_NULL));
    targets_flush(&win->targets, both_ends);
    atomic_thread_fence(memory_order_seq_cst);
    keep_progressing();
    return outcome(win);
}

int api_win_unlock_all(struct win *win)
{
    if (!win->epochs.all)
        return failure(MPI_ERR_RMA_SYNC, "there has been no MPI_Win_lock_all");
    targets_start_unlock(&win->targets);
    int error = flush_all(win, true);
    if (win->epochs.all == OPENING_LOCKED)
        release_sites(&win->sites, win->sites.count);
    win->epochs.all = OPENING_NONE;
    win->epochs.known_open = MPI_PROC_NULL;
    return error;
}

static OUT_OF_LINE int check_and_flush(struct win *win, int rank, bool both_ends)
{
    TRY(check_target("rank", rank, win));
    if (unlikely(rank == MPI_PROC_NULL))
        return MPI_SUCCESS;
    TRY(check_passive(win, rank));
    return flush(win, rank, both_ends);
}

static inline int flush_one(struct win *win, int rank, bool both_ends)
{
    const struct epochs *epochs = &win->epochs;
    bool is_locked = epochs->all || (epochs->known_open == rank && has_locks(epochs));
    if (unlikely(!is_locked || !sites_find_quickly(&win->sites, rank, &(struct site *){0})))
        return check_and_flush(win, rank, both_ends);
    flush_neighbour(win, both_ends);
    return MPI_SUCCESS;
}

int api_win_flush(int rank, struct win *win)
{
    return flush_one(win, rank, true);
}

int api_win_flush_local(int rank, struct win *win)
{
    return flush_one(win, rank, false);
}

int api_win_flush_all(struct win *win)
{
    return flush_all(win, true);
}

int api_win_flush_local_all(struct win *win)
{
    return flush_all(win, false);
}

/* Programs that share memory call it in any epoch, or none. One that polls its own window with it
 * is waiting for a frame, unless every origin is a neighbour. */
int api_win_sync(struct win *win)
{
    if (win->sites.count < win->comm->size)
        progress_poll();
    else
        keep_progressing();
    atomic_thread_fence(memory_order_seq_cst);
    return MPI_SUCCESS;
}

void epochs_abandon(void *argument)
{
    struct win *win = argument;
    if (win->epochs.all)
        api_win_unlock_all(win);
    if (win->epochs.access.targets)
        api_win_complete(win);
    for (const struct map_entry *entry; (entry = map_next(&win->epochs.openings, NULL));)
        api_win_unlock(*(const int *)entry->key, win);
}
