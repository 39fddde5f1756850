/* The calls that go by hardware and other resources. */
#include "gen/bodies.h"
#include "mpi/comm/construct.h"
#include "mpi/comm/hardware.h"
#include "mpi/comm/session.h"
#include "mpi/rte/rte.h"

#define RESOURCE_KEY "mpi_hw_resource_type"

/* In an unguided split, the color is the host. A choice joins with a bit for each type of resource
 * that confines the process, and its first CPU above those. The first release joins with 1, which
 * thus says that only the machine does. */
enum {
    FIRST_CPU_SHIFT = 16
};

struct unguided {
    struct hardware hardware;
    enum resource_type type;
};

int api_get_hw_resource_info(MPI_Info *hw_info)
{
    struct hardware hardware;
    hardware_read(&hardware);
    struct info *info = info_create(NULL);
    for (enum resource_type type = 0; type < RESOURCE_TYPES; type++) {
        const struct resource *resource = &hardware.resources[type];
        if (resource->exists)
            info_set(info, resource_type_uri(type), resource->confines ? "true" : "false");
    }
    *hw_info = info->handle;
    return MPI_SUCCESS;
}

static void choose_resource(enum resource_type type, struct split_choice *choice)
{
    choice->joins = type == RESOURCE_MACHINE;
    if (type == RESOURCE_MACHINE || type == RESOURCE_TYPES)
        return;
    struct hardware hardware;
    hardware_read(&hardware);
    choice->joins = hardware.resources[type].confines;
    choice->color += (uint64_t)hardware.resources[type].first_cpu;
}

static void choose_pset(const char *name, struct split_choice *choice)
{
    struct roster *members;
    choice->joins = session_pset(name, &members) == MPI_SUCCESS;
    if (!choice->joins)
        return;
    struct name first = roster_name(members, 0);
    choice->color = hash_bytes(&first, sizeof first);
    roster_release(members);
}

/* Whether a process is confined to the instance of a type that this one would be. */
static bool is_confined_here(const struct unguided *split, const struct split_choice *choice)
{
    const struct cpus *cpus = &split->hardware.resources[split->type].cpus;
    return choice->color == rte_self.host_id && choice->joins >> split->type & 1 &&
           (split->type == RESOURCE_MACHINE || cpus_have(cpus, choice->joins >> FIRST_CPU_SHIFT));
}

/* A type divides the processes if it confines some, and no one instance has them all. Every process
 * comes to the same answer. */
static bool divides(const struct unguided *split, const struct split_choice *choices, int count)
{
    bool some = false;
    bool all_here = true;
    for (int i = 0; i < count; i++) {
        some |= choices[i].joins >> split->type & 1;
        all_here &= is_confined_here(split, &choices[i]);
    }
    return some && !all_here;
}

/* The outermost type that divides them gives the fewest communicators. */
static void settle_unguided(struct split_choice *choices, int count, void *argument)
{
    struct unguided *split = argument;
    while (split->type < RESOURCE_TYPES && !divides(split, choices, count))
        split->type++;
    for (int i = 0; i < count; i++)
        choices[i].joins = split->type < RESOURCE_TYPES && is_confined_here(split, &choices[i]);
}

static int split_unguided(struct comm *comm, struct split_choice choice, struct info *info,
                          struct comm **child)
{
    struct unguided split = {.type = RESOURCE_MACHINE};
    hardware_read(&split.hardware);
    choice.joins = split.hardware.first_cpu << FIRST_CPU_SHIFT;
    for (int type = 0; type < RESOURCE_TYPES; type++)
        choice.joins |= split.hardware.resources[type].confines << type;
    TRY(comm_split_settling(comm, choice, settle_unguided, &split, child));
    if (*child && info)
        info_set(info, RESOURCE_KEY, resource_type_uri(split.type));
    return MPI_SUCCESS;
}

static int split_by_type(struct comm *comm, int split_type, int key, struct info *info,
                         struct comm **child)
{
    struct split_choice choice = {.color = rte_self.host_id, .key = key};
    const char *pset = info_get(info, "mpi_pset_name");
    if (split_type == MPI_COMM_TYPE_HW_UNGUIDED)
        return split_unguided(comm, choice, info, child);
    if (split_type == MPI_COMM_TYPE_SHARED)
        choose_resource(RESOURCE_MACHINE, &choice);
    else if (split_type == MPI_COMM_TYPE_RESOURCE_GUIDED && pset)
        choose_pset(pset, &choice);
    else if (split_type == MPI_COMM_TYPE_RESOURCE_GUIDED || split_type == MPI_COMM_TYPE_HW_GUIDED)
        choose_resource(resource_type_named(info_get(info, RESOURCE_KEY)), &choice);
    else if (split_type != MPI_UNDEFINED)
        return failure(MPI_ERR_ARG, "split_type is %d, which is no MPI_COMM_TYPE", split_type);
    return comm_split(comm, choice, child);
}

int api_comm_split_type(struct comm *comm, int split_type, int key, struct info *info,
                        MPI_Comm *newcomm)
{
    struct comm *child;
    TRY(split_by_type(comm, split_type, key, info, &child));
    if (child)
        comm_set_hints(child, info);
    *newcomm = comm_handle(child);
    return MPI_SUCCESS;
}
