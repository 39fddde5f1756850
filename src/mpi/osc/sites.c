/* A System V segment is named by a number, which needs no socket to travel; it is marked for
 * removal at once, so it goes with its last user; and neither /dev/shm nor ulimit -f limits it. */
#include "mpi/osc/sites.h"

#include "base/alloc.h"
#include "mpi/link/link.h"
#include "mpi/rte/rte.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/shm.h>
#include <unistd.h>

/* What each rank tells all. It is not kept. */
struct wish {
    uint64_t host; /* 0 if it shares no memory */
    struct dimensions dimensions;
    uint64_t alignment; /* 1 for none */
};

/* The first neighbour makes the segment, and writes the nonce at its start. In another IPC
 * namespace the id may name something else. */
struct label {
    int64_t id; /* or a negative errno */
    uint64_t nonce;
};

static size_t round_up(size_t size, size_t step)
{
    return (size + step - 1) / step * step;
}

static void open_site(struct site *site, struct dimensions dimensions, const void *base)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&site->guard, &attributes);
    pthread_mutexattr_destroy(&attributes);
    site->dimensions = dimensions;
    site->distance = (int64_t)((uintptr_t)base - (uintptr_t)site);
}

static void add_neighbour(struct sites *sites, int rank)
{
    if (sites->neighbours.size == 0)
        sites->first = rank;
    sites->run += rank == sites->first + (int)sites->run;
    ranges_append(&sites->neighbours, rank);
}

/* Fails on every rank if it has on any. The lowest of those gives the reason. */
static int agree(struct coll *coll, int error)
{
    struct {
        int error;
        char text[MPI_MAX_ERROR_STRING];
    } verdict = {.error = error};
    if (error)
        snprintf(verdict.text, sizeof verdict.text, "%s", failure_text());
    int culprit = error ? coll->group->rank : INT_MAX;
    error = coll_allreduce(coll, MPI_IN_PLACE, &culprit, 1, MPI_INT, MPI_MIN, NULL);
    if (error || culprit == INT_MAX)
        return error;
    error = coll_bcast(coll, &verdict, sizeof verdict, culprit, NULL);
    return error ? error : failure(verdict.error, "%s", verdict.text);
}

/* A site of this rank's alone */

static int settle_alone(struct sites *sites, int rank, const struct site_plan *plan)
{
    bool allocates =
        plan->flavor == MPI_WIN_FLAVOR_ALLOCATE || plan->flavor == MPI_WIN_FLAVOR_SHARED;
    size_t size = (size_t)plan->dimensions.size;
    void *site = NULL;
    if (posix_memalign(&site, SITE_ALIGNMENT, sizeof *sites->own) == 0)
        sites->all = sites->own = memset(site, 0, sizeof *sites->own);
    if (!site || (allocates && posix_memalign(&sites->memory, plan->alignment, max_size(size, 1))))
        return failure(MPI_ERR_NO_MEM, "rank %d on %s cannot allocate %zu bytes", rank,
                       rte_self.host, size);
    sites->count = 1;
    open_site(sites->own, plan->dimensions, allocates ? sites->memory : plan->base);
    if (plan->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        add_neighbour(sites, rank);
    return MPI_SUCCESS;
}

/* Sites in a segment */

/* Returns the segment's size, or SIZE_MAX, and says where this rank's memory may start. Mappings
 * agree only within a page, so a rank that wants a greater alignment gets room to find it. */
static size_t lay_out(const struct sites *sites, const struct wish *wishes, int rank, size_t *start)
{
    size_t page = (size_t)getpagesize();
    size_t end = round_up(sizeof(struct site) * (1 + (size_t)sites->count), page);
    for (int i = 0; i < sites->count; i++) {
        int neighbour = ranges_at(&sites->neighbours, i);
        const struct wish *wish = &wishes[neighbour];
        size_t size = (size_t)wish->dimensions.size;
        if (wish->alignment > 1)
            end = round_up(end, size >= page ? page : min_size(wish->alignment, page));
        if (neighbour == rank)
            *start = end;
        size += wish->alignment > page ? wish->alignment : 0;
        if (__builtin_add_overflow(end, size, &end) || end > INT64_MAX)
            return SIZE_MAX;
    }
    return end;
}

/* Returns 0 or a negative errno. */
static int attach(struct sites *sites, int id)
{
    void *segment = shmat(id, NULL, 0);
    if ((intptr_t)segment == -1)
        return -errno;
    sites->segment = segment;
    return 0;
}

static struct label make_segment(struct sites *sites, size_t size)
{
    int id = shmget(IPC_PRIVATE, size, IPC_CREAT | 0600);
    if (id < 0)
        return (struct label){.id = -errno};
    int error = attach(sites, id);
    shmctl(id, IPC_RMID, NULL);
    struct label label = {error ? error : id, context_draw_id()};
    if (!error)
        *(uint64_t *)sites->segment = label.nonce;
    return label;
}

static int join_segment(struct sites *sites, struct label label, size_t size)
{
    int error = label.id < 0 ? (int)label.id : sites->segment ? 0 : attach(sites, (int)label.id);
    if (!error && *(const uint64_t *)sites->segment != label.nonce)
        error = -EIDRM;
    if (!error)
        return MPI_SUCCESS;
    if (label.id >= 0 && error != -ENOMEM)
        return failure(MPI_ERR_RMA_SHARED,
                       "the ranks on %s cannot share memory: %s (are they of different users, or "
                       "in different IPC namespaces?)",
                       rte_self.host, strerror(-error));
    return failure(MPI_ERR_NO_MEM,
                   "the ranks on %s cannot have %zu bytes of shared memory: %s (see ipcs -l)",
                   rte_self.host, size, strerror(-error));
}

/* Every rank takes part, with neighbours or without. */
static int settle_together(struct sites *sites, struct coll *coll, const struct site_plan *plan,
                           const struct wish *wishes)
{
    int rank = coll->group->rank;
    const struct wish *own = &wishes[rank];
    int own_index = 0;
    for (int other = 0; other < coll->group->size; other++) {
        own_index = other == rank ? sites->count : own_index;
        sites->count += own->host && wishes[other].host == own->host;
    }
    for (int other = 0; sites->count > 1 && other < coll->group->size; other++) {
        if (wishes[other].host == own->host)
            add_neighbour(sites, other);
    }
    size_t start = 0;
    size_t size = sites->count > 1 ? lay_out(sites, wishes, rank, &start) : 0;
    struct label label = size && own_index == 0 ? make_segment(sites, size) : (struct label){0};
    struct label *labels = xcalloc((size_t)coll->group->size, sizeof *labels);
    int error = coll_allgather(coll, &label, sizeof label, labels, NULL);
    label = labels[sites->first];
    free(labels);
    if (error)
        return error;
    if (!size)
        return agree(coll, settle_alone(sites, rank, plan));

    error = join_segment(sites, label, size);
    if (!error) {
        sites->all = (struct site *)sites->segment + 1;
        sites->own = &sites->all[own_index];
        char *base = (char *)sites->segment + start;
        open_site(sites->own, plan->dimensions, base + -(uintptr_t)base % own->alignment);
    }
    return agree(coll, error);
}

static int check_one_host(const struct wish *wishes, int size)
{
    for (int rank = 1; rank < size; rank++) {
        if (wishes[rank].host != wishes[0].host)
            return failure(MPI_ERR_RMA_SHARED,
                           "ranks 0 and %d of comm are on different hosts (split it with "
                           "MPI_COMM_TYPE_SHARED)",
                           rank);
    }
    return MPI_SUCCESS;
}

static int allocate(struct sites *sites, struct coll *coll, const struct site_plan *plan,
                    const struct wish *wishes)
{
    if (plan->flavor == MPI_WIN_FLAVOR_SHARED) {
        int error = check_one_host(wishes, coll->group->size);
        return error ? error : settle_together(sites, coll, plan, wishes);
    }
    int error = settle_together(sites, coll, plan, wishes);
    if (error != MPI_ERR_NO_MEM && error != MPI_ERR_RMA_SHARED)
        return error;
    char *reason = xstrdup(failure_text());
    sites_destroy(sites);
    error = agree(coll, settle_alone(sites, coll->group->rank, plan));
    if (!error && coll->group->rank == 0)
        rte_notice("unshared-window", "a window will be slow, because %s", reason);
    free(reason);
    return error;
}

static struct dimensions common_dimensions(const struct wish *wishes, int size)
{
    for (int rank = 1; rank < size; rank++) {
        if (wishes[rank].dimensions.size != wishes[0].dimensions.size ||
            wishes[rank].dimensions.unit != wishes[0].dimensions.unit)
            return (struct dimensions){0};
    }
    return wishes[0].dimensions;
}

int sites_create(struct sites *sites, struct coll *coll, const struct site_plan *plan)
{
    *sites = (struct sites){0};
    bool shares =
        plan->flavor == MPI_WIN_FLAVOR_SHARED || link_card()->transports & 1U << TRANSPORT_SHM;
    struct wish wish = {
        .host = shares ? rte_self.host_id : 0,
        .dimensions = plan->dimensions,
        .alignment = plan->contiguous ? 1 : plan->alignment,
    };
    struct wish *wishes = xcalloc((size_t)coll->group->size, sizeof *wishes);
    int error = coll_allgather(coll, &wish, sizeof wish, wishes, NULL);
    if (!error && (plan->flavor == MPI_WIN_FLAVOR_CREATE || plan->flavor == MPI_WIN_FLAVOR_DYNAMIC))
        error = agree(coll, settle_alone(sites, coll->group->rank, plan));
    else if (!error)
        error = allocate(sites, coll, plan, wishes);
    if (plan->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        sites->common = common_dimensions(wishes, coll->group->size);
    free(wishes);
    return error;
}

void sites_destroy(struct sites *sites)
{
    if (sites->segment)
        shmdt(sites->segment);
    else
        free(sites->all);
    free(sites->memory);
    ranges_clear(&sites->neighbours);
    *sites = (struct sites){0};
}

struct site *sites_find(struct sites *sites, int rank)
{
    int index = ranges_find(&sites->neighbours, rank);
    return index < 0 ? NULL : &sites->all[index];
}
