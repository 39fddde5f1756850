/* Communicators over two groups whose members already know each other. */
#include "mpi/comm/context_id.h"
#include "mpi/comm/group.h"
#include "mpi/dpm/dpm.h"

/* An order on which both groups agree. */
static bool comes_first(const struct roster *group, const struct roster *other)
{
    return name_less(roster_name(group, 0), roster_name(other, 0));
}

static struct roster *join(struct roster *local, struct roster *remote, bool local_first)
{
    return local_first ? group_union(local, remote) : group_union(remote, local);
}

struct comm *dpm_intercomm_from_groups(struct roster *local, struct roster *remote, const char *tag)
{
    struct roster *both = join(local, remote, comes_first(local, remote));
    uint64_t id = comm_group_id(NULL, both, tag);
    roster_release(both);
    return comm_create(id, local, remote, NULL);
}

int dpm_merge(struct comm *intercomm, bool high, struct comm **merged)
{
    uint64_t id = comm_next_id(intercomm);
    int ours = high;
    int theirs = 0;
    int error = coll_allreduce(&intercomm->coll, &ours, &theirs, 1, MPI_INT, MPI_MAX, NULL);
    if (error)
        return error;
    bool first = ours == theirs ? comes_first(intercomm->group, intercomm->remote) : !high;
    struct roster *both = join(intercomm->group, intercomm->remote, first);
    *merged = comm_create(id, both, NULL, intercomm);
    roster_release(both);
    return MPI_SUCCESS;
}
