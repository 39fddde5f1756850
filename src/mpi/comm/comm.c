#include "mpi/comm/comm.h"

#include "base/alloc.h"
#include "mpi/call/face.h"

#include <stdio.h>
#include <string.h>

/* The standard's assertions. None changes what Skiff does, but each must be given back. */
static const char hint_keys[][56] = {
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
};

static struct comm *build(uint64_t id, struct roster *group, struct roster *remote)
{
    struct comm *comm = xmalloc(sizeof *comm);
    struct roster *peers = remote ? remote : group;
    *comm = (struct comm){
        .context = context_create(id, peers, group->rank),
        .peer_count = peers->size,
        .references = 1,
        .rank = group->rank,
        .size = group->size,
        .group = roster_hold(group),
        .remote = remote ? roster_hold(remote) : NULL,
    };
    coll_init(&comm->coll, id, group, remote);
    return comm;
}

struct comm *comm_create(uint64_t id, struct roster *group, struct roster *remote,
                         const struct comm *parent)
{
    struct comm *comm = build(id, group, remote);
    object_init(&comm->object, HANDLE_COMM, NULL,
                parent ? parent->object.errhandler : &errors_are_fatal);
    if (parent) {
        comm->session = parent->session;
        comm->follows_world = parent->follows_world && !remote;
    }
    return comm;
}

static void predefine(MPI_Comm handle, const char *name, uint64_t id, struct roster *group)
{
    struct comm *comm = build(id, group, NULL);
    object_init(&comm->object, HANDLE_COMM, handle, errhandler_initial());
    object_set_name(&comm->object, name);
    comm->follows_world = handle == MPI_COMM_WORLD;
    roster_release(group);
}

void comm_create_predefined(void)
{
    predefine(MPI_COMM_WORLD, "MPI_COMM_WORLD", CONTEXT_ID_WORLD, roster_world());
    predefine(MPI_COMM_SELF, "MPI_COMM_SELF", CONTEXT_ID_SELF, roster_self());
}

int comm_free(struct comm *comm)
{
    int error = object_delete_attributes(&comm->object);
    if (!error)
        comm_discard(comm);
    return error;
}

void comm_discard(struct comm *comm)
{
    if (comm_hooks.freeing)
        comm_hooks.freeing(comm);
    object_retire(&comm->object, MPI_COMM_NULL);
    comm_release(comm);
}

void comm_destroy(struct comm *comm)
{
    coll_destroy(&comm->coll);
    context_release(comm->context);
    roster_release(comm->group);
    if (comm->remote)
        roster_release(comm->remote);
    topology_release(comm->topology);
    map_clear(&comm->id_uses, free);
    object_destroy(&comm->object);
    free(comm);
}

void comm_set_errhandler(struct comm *comm, struct errhandler *handler)
{
    object_set_errhandler(&comm->object, handler);
    comm->follows_world = false;
    if (comm_hooks.errhandler_changed)
        comm_hooks.errhandler_changed(comm);
}

void comm_set_hints(struct comm *comm, const struct info *from)
{
    for (size_t i = 0; i < COUNT_OF(hint_keys); i++) {
        const char *value = info_get(from, hint_keys[i]);
        if (value && (strcmp(value, "true") == 0 || strcmp(value, "false") == 0))
            info_set(&comm->object.hints, hint_keys[i], value);
    }
}

void comm_describe(const struct comm *comm, struct info *info)
{
    for (size_t i = 0; i < COUNT_OF(hint_keys); i++) {
        const char *value = info_get(&comm->object.hints, hint_keys[i]);
        if ((int)strlen(hint_keys[i]) < face_max_info_key)
            info_append(info, hint_keys[i], value ? value : "false");
    }
    info_append(info, INFO_MEMORY_KINDS_KEY, INFO_MEMORY_KINDS);

    struct buffer text = {0};
    for (int rank = 0; rank < comm->peer_count; rank++) {
        char key[32];
        text.size = 0;
        if (!roster_describe_link(comm->context->roster, rank, &text))
            continue;
        snprintf(key, sizeof key, "skiff_link_%d", rank);
        info_append(info, key, buffer_text(&text));
    }
    buffer_free(&text);
}
