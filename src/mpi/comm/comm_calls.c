/* The calls that make, describe and free communicators. */
#include "gen/bodies.h"
#include "mpi/call/text.h"
#include "mpi/comm/check.h"
#include "mpi/comm/construct.h"
#include "mpi/comm/context_id.h"
#include "mpi/comm/send_buffer.h"

#include <stdio.h>

int api_comm_size(struct comm *comm, int *size)
{
    *size = comm->size;
    return MPI_SUCCESS;
}

int api_comm_rank(struct comm *comm, int *rank)
{
    *rank = comm->rank;
    return MPI_SUCCESS;
}

int api_comm_group(struct comm *comm, MPI_Group *group)
{
    *group = group_create(roster_hold(comm->group), comm->session);
    return MPI_SUCCESS;
}

int api_comm_test_inter(struct comm *comm, int *flag)
{
    *flag = comm->remote != NULL;
    return MPI_SUCCESS;
}

int api_comm_remote_size(struct comm *comm, int *size)
{
    *size = comm->remote->size;
    return MPI_SUCCESS;
}

int api_comm_remote_group(struct comm *comm, MPI_Group *group)
{
    *group = group_create(roster_hold(comm->remote), comm->session);
    return MPI_SUCCESS;
}

static int compare(const struct comm *a, const struct comm *b)
{
    if (a == b)
        return MPI_IDENT;
    if (!a->remote != !b->remote)
        return MPI_UNEQUAL;
    int local = group_compare(a->group, b->group);
    int remote = a->remote ? group_compare(a->remote, b->remote) : MPI_IDENT;
    if (local == MPI_UNEQUAL || remote == MPI_UNEQUAL)
        return MPI_UNEQUAL;
    return local == MPI_IDENT && remote == MPI_IDENT ? MPI_CONGRUENT : MPI_SIMILAR;
}

int api_comm_compare(struct comm *comm1, struct comm *comm2, int *result)
{
    *result = compare(comm1, comm2);
    return MPI_SUCCESS;
}

int api_comm_set_name(struct comm *comm, const char *comm_name)
{
    object_set_name(&comm->object, comm_name);
    return MPI_SUCCESS;
}

int api_comm_get_name(MPI_Comm comm, char *comm_name, int *resultlen)
{
    const char *name = "MPI_COMM_NULL";
    if (comm != MPI_COMM_NULL) {
        struct comm *named;
        TRY(check_comm("comm", comm, &named));
        name = object_name(&named->object);
    }
    *resultlen = text_give(name, comm_name, face_max_object_name);
    return MPI_SUCCESS;
}

int api_comm_set_info(struct comm *comm, struct info *info)
{
    comm_set_hints(comm, info);
    return MPI_SUCCESS;
}

int api_comm_get_info(struct comm *comm, MPI_Info *info_used)
{
    struct info *info = info_create(NULL);
    comm_describe(comm, info);
    *info_used = info->handle;
    return MPI_SUCCESS;
}

int api_comm_free(struct comm *comm)
{
    if (comm->object.handle == MPI_COMM_WORLD || comm->object.handle == MPI_COMM_SELF)
        return failure(MPI_ERR_COMM, "comm is predefined, and cannot be freed");
    send_buffer_detach(&comm->send_buffer);
    return comm_free(comm);
}

/* Constructors */

/* Hands the user a new communicator, which may be NULL. */
static int deliver(struct comm *child, const struct info *info, MPI_Comm *newcomm)
{
    if (child)
        comm_set_hints(child, info);
    *newcomm = comm_handle(child);
    return MPI_SUCCESS;
}

int api_comm_dup_with_info(struct comm *comm, struct info *info, MPI_Comm *newcomm)
{
    struct comm *child;
    TRY(comm_duplicate(comm, &child));
    return deliver(child, info, newcomm);
}

int api_comm_dup(struct comm *comm, MPI_Comm *newcomm)
{
    return api_comm_dup_with_info(comm, NULL, newcomm);
}

/* A dup needs no message, so it is over at once. */
int api_comm_idup_with_info(struct comm *comm, struct info *info, MPI_Comm *newcomm,
                            MPI_Request *request)
{
    TRY(api_comm_dup_with_info(comm, info, newcomm));
    *request = REQUEST_SENT;
    return MPI_SUCCESS;
}

int api_comm_idup(struct comm *comm, MPI_Comm *newcomm, MPI_Request *request)
{
    return api_comm_idup_with_info(comm, NULL, newcomm, request);
}

int api_comm_create(struct comm *comm, struct group *group, MPI_Comm *newcomm)
{
    struct comm *child;
    TRY(comm_check_subset(comm, group->roster));
    TRY(comm_restrict(comm, group->roster, &child));
    return deliver(child, NULL, newcomm);
}

static struct comm *create_for_group(struct comm *parent, struct roster *group, const char *tag)
{
    if (group->rank == MPI_UNDEFINED)
        return NULL;
    return comm_create(comm_group_id(parent, group, tag), group, NULL, parent);
}

int api_comm_create_group(struct comm *comm, struct group *group, int tag, MPI_Comm *newcomm)
{
    char text[16];
    TRY(comm_check_subset(comm, group->roster));
    snprintf(text, sizeof text, "%d", tag);
    return deliver(create_for_group(comm, group->roster, text), NULL, newcomm);
}

int api_comm_create_from_group(struct group *group, const char *stringtag, struct info *info,
                               struct errhandler *errhandler, MPI_Comm *newcomm)
{
    TRY(check_errhandler_serves("errhandler", errhandler, HANDLE_COMM));
    struct comm *child = create_for_group(NULL, group->roster, stringtag);
    if (child) {
        child->session = group->session;
        comm_set_errhandler(child, errhandler);
    }
    return deliver(child, info, newcomm);
}

int api_comm_split(struct comm *comm, int color, int key, MPI_Comm *newcomm)
{
    struct comm *child;
    if (color != MPI_UNDEFINED)
        TRY(check_natural("color", color));
    TRY(comm_split(comm, (struct split_choice){color, key, color != MPI_UNDEFINED}, &child));
    return deliver(child, NULL, newcomm);
}
