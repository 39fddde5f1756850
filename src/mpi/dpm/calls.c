/* The calls for dynamic processes. An argument that matters at the root alone is checked there, and
 * its failure is carried to the whole group, so that the others are not left waiting. */
#include "base/alloc.h"
#include "gen/bodies.h"
#include "mpi/comm/check.h"
#include "mpi/comm/send_buffer.h"
#include "mpi/dpm/dpm.h"
#include "mpi/dpm/names.h"
#include "mpi/dpm/port.h"

/* The most processes that one call may start. */
enum {
    SPAWN_COUNT_MAX = 1 << 24
};

static int give(int error, struct comm *const *made, MPI_Comm *handle)
{
    *handle = error ? MPI_COMM_NULL : comm_handle(*made);
    return error;
}

int api_open_port(struct info *info, char *port_name)
{
    (void)info;
    return port_open(port_name);
}

int api_close_port(const char *port_name)
{
    return port_close(port_name);
}

int api_comm_accept(const char *port_name, MPI_Info info, int root, struct comm *comm,
                    MPI_Comm *newcomm)
{
    struct comm *made = NULL;
    return give(dpm_accept(comm, root, port_name, info, &made), &made, newcomm);
}

int api_comm_connect(const char *port_name, MPI_Info info, int root, struct comm *comm,
                     MPI_Comm *newcomm)
{
    struct comm *made = NULL;
    return give(dpm_connect(comm, root, port_name, info, &made), &made, newcomm);
}

int api_comm_join(int fd, MPI_Comm *intercomm)
{
    struct comm *made = NULL;
    return give(dpm_join(fd, &made), &made, intercomm);
}

int api_comm_disconnect(struct comm *comm)
{
    if (comm->object.handle == MPI_COMM_WORLD || comm->object.handle == MPI_COMM_SELF)
        return failure(MPI_ERR_COMM, "comm is predefined, and cannot be disconnected");
    send_buffer_detach(&comm->send_buffer);
    return dpm_disconnect(comm);
}

int api_comm_get_parent(MPI_Comm *parent)
{
    *parent = comm_handle(dpm_parent());
    return MPI_SUCCESS;
}

int api_publish_name(const char *service_name, struct info *info, const char *port_name)
{
    (void)info;
    return names_publish(service_name, port_name);
}

int api_unpublish_name(const char *service_name, struct info *info, const char *port_name)
{
    (void)info;
    return names_unpublish(service_name, port_name);
}

int api_lookup_name(const char *service_name, struct info *info, char *port_name)
{
    (void)info;
    return names_look_up(service_name, port_name);
}

static int check_bridge(const struct comm *comm, MPI_Comm handle, int remote_leader,
                        struct comm **bridge)
{
    TRY(check_comm("peer_comm", handle, bridge));
    TRY(check_peer("remote_leader", remote_leader, *bridge));
    struct name other = roster_name((*bridge)->context->roster, remote_leader);
    for (int rank = 0; rank < comm->size; rank++) {
        if (name_equal(roster_name(comm->group, rank), other))
            return failure(MPI_ERR_RANK, "remote_leader is a member of local_comm");
    }
    return MPI_SUCCESS;
}

int api_intercomm_create(struct comm *local_comm, int local_leader, MPI_Comm peer_comm,
                         int remote_leader, int tag, MPI_Comm *newintercomm)
{
    TRY(check_peer("local_leader", local_leader, local_comm));
    struct comm *bridge = NULL;
    int error = MPI_SUCCESS;
    if (local_comm->rank == local_leader)
        error = check_bridge(local_comm, peer_comm, remote_leader, &bridge);
    struct comm *made = NULL;
    error =
        dpm_intercomm_create(local_comm, local_leader, error, bridge, remote_leader, tag, &made);
    return give(error, &made, newintercomm);
}

static int check_leader(const char *name, int rank, const struct roster *group)
{
    if (rank < 0 || rank >= group->size)
        return failure(MPI_ERR_RANK, "%s is %d, but its group has %d members", name, rank,
                       group->size);
    return MPI_SUCCESS;
}

int api_intercomm_create_from_groups(struct group *local_group, int local_leader,
                                     struct group *remote_group, int remote_leader,
                                     const char *stringtag, struct info *info,
                                     struct errhandler *errhandler, MPI_Comm *newintercomm)
{
    struct roster *local = local_group->roster;
    struct roster *remote = remote_group->roster;
    *newintercomm = MPI_COMM_NULL;
    TRY(check_errhandler_serves("errhandler", errhandler, HANDLE_COMM));
    if (local->size == 0 || remote->size == 0)
        return MPI_SUCCESS;
    TRY(check_leader("local_leader", local_leader, local));
    if (local->rank == local_leader)
        TRY(check_leader("remote_leader", remote_leader, remote));
    if (local->rank == MPI_UNDEFINED || remote->rank != MPI_UNDEFINED)
        return failure(MPI_ERR_GROUP, "this process must be in local_group, and not remote_group");

    struct comm *made = dpm_intercomm_from_groups(local, remote, stringtag);
    made->session = local_group->session;
    comm_set_errhandler(made, errhandler);
    comm_set_hints(made, info);
    *newintercomm = made->object.handle;
    return MPI_SUCCESS;
}

int api_intercomm_merge(struct comm *intercomm, int high, MPI_Comm *newintracomm)
{
    struct comm *made = NULL;
    return give(dpm_merge(intercomm, high != 0, &made), &made, newintracomm);
}

static int add_program(struct spawn_order *order, const char *command, char *const *arguments,
                       int count, const struct info *info)
{
    TRY(check_pointer("command", command));
    if (count < 0 || count > SPAWN_COUNT_MAX)
        return failure(MPI_ERR_ARG, "maxprocs is %d, and must be 0 to %d", count, SPAWN_COUNT_MAX);

    struct spawn_program program = {.count = (uint32_t)count, .argument_count = 1};
    while (arguments && arguments[program.argument_count - 1])
        program.argument_count++;
    program.arguments = xcalloc(program.argument_count, sizeof(char *));
    for (uint32_t i = 0; i < program.argument_count; i++)
        program.arguments[i] = i ? arguments[i - 1] : command;

    program.info = xcalloc(info ? 2 * (size_t)info->count : 0, sizeof(char *));
    for (int i = 0; info && i < info->count; i++) {
        program.info[program.info_count++] = info->entries[i].key;
        program.info[program.info_count++] = info->entries[i].value;
    }
    order->programs = xreallocarray(order->programs, order->program_count + 1, sizeof program);
    order->programs[order->program_count++] = program;
    return MPI_SUCCESS;
}

/* Frees the order too. */
static int carry_out(struct spawn_order *order, int root, struct comm *comm, MPI_Comm *intercomm,
                     int errcodes[])
{
    struct comm *made = NULL;
    int *codes = NULL;
    size_t code_count = 0;
    int error = dpm_spawn(comm, root, order, errcodes ? &codes : NULL, &code_count, &made);
    for (size_t i = 0; errcodes && i < code_count; i++)
        errcodes[i] = face_code_out(codes[i]);
    free(codes);
    spawn_request_free(&(struct spawn_request){.program_count = order->program_count,
                                               .programs = order->programs});
    return give(error, &made, intercomm);
}

int api_comm_spawn(const char *command, char *argv[], int maxprocs, MPI_Info info, int root,
                   struct comm *comm, MPI_Comm *intercomm, int array_of_errcodes[])
{
    struct spawn_order order = {0};
    struct info *hints = NULL;
    if (comm->rank == root)
        order.error = check_hints("info", info, &hints);
    if (comm->rank == root && !order.error)
        order.error = add_program(&order, command, argv, maxprocs, hints);
    return carry_out(&order, root, comm, intercomm, array_of_errcodes);
}

static int add_programs(struct spawn_order *order, int count, char *const commands[],
                        char **const arguments[], const int counts[], const struct handles *infos)
{
    if (count < 1)
        return failure(MPI_ERR_COUNT, "count is %d, and must be positive", count);
    TRY(check_pointer("array_of_commands", commands));
    TRY(check_pointer("array_of_maxprocs", counts));
    TRY(check_pointer("array_of_info", infos));
    for (int i = 0; i < count; i++) {
        struct info *info;
        TRY(check_pointer("an element of array_of_commands", commands[i]));
        TRY(check_natural("an element of array_of_maxprocs", counts[i]));
        TRY(check_hints("array_of_info", face_handle_at(HANDLE_INFO, infos, i), &info));
        TRY(add_program(order, commands[i], arguments ? arguments[i] : NULL, counts[i], info));
    }
    return MPI_SUCCESS;
}

int api_comm_spawn_multiple(int count, char *array_of_commands[], char **array_of_argv[],
                            const int array_of_maxprocs[], const struct handles *array_of_info,
                            int root, struct comm *comm, MPI_Comm *intercomm,
                            int array_of_errcodes[])
{
    struct spawn_order order = {0};
    if (comm->rank == root)
        order.error = add_programs(&order, count, array_of_commands, array_of_argv,
                                   array_of_maxprocs, array_of_info);
    return carry_out(&order, root, comm, intercomm, array_of_errcodes);
}
