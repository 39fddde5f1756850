/* usage: family CASE [WORDS...]
 *
 * Parents and children: how they part, grow and fail. The children run the same case. */
#include "witness.h"

#include <signal.h>

enum {
    LARGE = 1 << 20
};

static MPI_Comm parent_comm(void)
{
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    return parent;
}

static MPI_Comm spawn(char **argv, int count, MPI_Comm comm)
{
    MPI_Comm children;
    REQUIRE(MPI_Comm_spawn(argv[0], argv + 1, count, MPI_INFO_NULL, 0, comm, &children,
                           MPI_ERRCODES_IGNORE) == MPI_SUCCESS);
    return children;
}

static int remote_size_of(MPI_Comm inter)
{
    int size = 0;
    MPI_Comm_remote_size(inter, &size);
    return size;
}

/* Sends each of the other side a small and a large message, and does not wait for them. */
static void send_and_forget(MPI_Comm inter)
{
    static char bytes[LARGE];
    stamp(bytes, LARGE, (uint64_t)rank_in(inter));
    for (int i = 0; i < 2 * remote_size_of(inter); i++) {
        MPI_Request request;
        MPI_Isend(bytes, i % 2 ? LARGE : 100, MPI_BYTE, i / 2, i % 2, inter, &request);
        MPI_Request_free(&request);
    }
}

/* The small one is received last, when its sender is known to have left. */
static void outlive(MPI_Comm inter)
{
    static char bytes[LARGE];
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    for (int from = 0; from < remote_size_of(inter); from++) {
        REQUIRE(!MPI_Recv(bytes, LARGE, MPI_BYTE, from, 1, inter, MPI_STATUS_IGNORE));
        REQUIRE(has_stamp(bytes, LARGE, (uint64_t)from));
    }
    for (int from = 0; from < remote_size_of(inter); from++) {
        REQUIRE(class_of(MPI_Ssend(bytes, 1, MPI_BYTE, from, 0, inter)) == MPI_ERR_PROC_ABORTED);
        REQUIRE(MPI_Recv(bytes, 1, MPI_BYTE, from, 2, inter, MPI_STATUS_IGNORE));
        REQUIRE(MPI_Send(bytes, 1, MPI_BYTE, from, 0, inter) == MPI_SUCCESS);
        REQUIRE(class_of(MPI_Send(bytes, LARGE, MPI_BYTE, from, 0, inter)) == MPI_ERR_PROC_ABORTED);
        memset(bytes, 0, 100);
        REQUIRE(!MPI_Recv(bytes, 100, MPI_BYTE, from, 0, inter, MPI_STATUS_IGNORE));
        REQUIRE(has_stamp(bytes, 100, (uint64_t)from));
    }
    REQUIRE(MPI_Recv(bytes, 1, MPI_BYTE, MPI_ANY_SOURCE, 0, inter, MPI_STATUS_IGNORE));
    REQUIRE(MPI_Barrier(inter));
    if (rank_in(inter) == 0)
        puts("ok");
}

/* leave children|parents keep|free|some|disconnect */
static void leave(int argc, char **argv)
{
    REQUIRE(argc == 4);
    bool is_child = parent_comm() != MPI_COMM_NULL;
    MPI_Comm inter = is_child ? parent_comm() : spawn(argv, 2, MPI_COMM_WORLD);
    if (is_child != (strcmp(argv[2], "children") == 0)) {
        outlive(inter);
        return;
    }
    send_and_forget(inter);
    if (strcmp(argv[3], "disconnect") == 0)
        MPI_Comm_disconnect(&inter);
    else if (strcmp(argv[3], "free") == 0 || (strcmp(argv[3], "some") == 0 && rank_in(inter) % 2))
        MPI_Comm_free(&inter);
}

static void grow(int argc, char **argv)
{
    MPI_Comm all = MPI_COMM_WORLD;
    if (parent_comm() != MPI_COMM_NULL)
        MPI_Intercomm_merge(parent_comm(), 1, &all);
    while (size_of(all) < number_or(argc, argv, 2, 64)) {
        MPI_Comm child;
        MPI_Comm old = all;
        MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, size_of(all) / 2, all, &child,
                       MPI_ERRCODES_IGNORE);
        MPI_Intercomm_merge(child, 0, &all);
        MPI_Comm_free(&child);
        if (old != MPI_COMM_WORLD)
            MPI_Comm_free(&old);
    }
    all_pairs_talk(all);
    if (rank_in(all) == 0)
        printf("%d talked\n", size_of(all));
}

/* Each process spawns two on MPI_COMM_SELF, down to that depth, and adds up its descendants. */
static void tree(int argc, char **argv)
{
    long depth = number_or(argc, argv, 2, 1);
    int count = 1;
    if (depth > 0) {
        char deeper[24];
        snprintf(deeper, sizeof deeper, "%ld", depth - 1);
        MPI_Comm children = spawn((char *[]){argv[0], argv[1], deeper, NULL}, 2, MPI_COMM_SELF);
        MPI_Reduce(NULL, &count, 1, MPI_INT, MPI_SUM, MPI_ROOT, children);
        MPI_Comm_disconnect(&children);
        count++;
    }
    MPI_Comm parent = parent_comm();
    if (parent != MPI_COMM_NULL) {
        MPI_Reduce(&count, NULL, 1, MPI_INT, MPI_SUM, 0, parent);
        MPI_Comm_disconnect(&parent);
        REQUIRE(parent_comm() == MPI_COMM_NULL);
        return;
    }
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank_in(MPI_COMM_WORLD) == 0)
        printf("%d processes\n", count);
}

/* That many copies of the merged communicator exist at once, and each carries its own message. */
static void many(int argc, char **argv)
{
    bool is_child = parent_comm() != MPI_COMM_NULL;
    int count = (int)number_or(argc, argv, 2, 100000);
    MPI_Comm *copies = allocate((size_t)count * sizeof(MPI_Comm));
    MPI_Intercomm_merge(is_child ? parent_comm() : spawn(argv, 1, MPI_COMM_WORLD), is_child,
                        copies);
    for (int i = 1; i < count; i++)
        MPI_Comm_dup(copies[i / 2], &copies[i]);
    for (int i = 0; i < count; i++) {
        int value = i;
        if (is_child)
            MPI_Send(&value, 1, MPI_INT, 0, 0, copies[i]);
        else
            MPI_Recv(&value, 1, MPI_INT, 1, 0, copies[i], MPI_STATUS_IGNORE);
        REQUIRE(value == i);
    }
    for (int i = 0; i < count; i++)
        MPI_Comm_free(&copies[i]);
    free(copies);
    if (!is_child)
        puts("ok");
}

/* Two jobs' children, which were never introduced, get an intercommunicator through their parent.
 */
static void cousins(int argc, char **argv)
{
    (void)argc;
    MPI_Comm inter;
    MPI_Comm all;
    MPI_Comm parent = parent_comm();
    int side = 0;
    if (parent == MPI_COMM_NULL) {
        MPI_Comm first;
        MPI_Intercomm_merge(spawn(argv, 2, MPI_COMM_SELF), 0, &first);
        MPI_Comm second = spawn(argv, 3, MPI_COMM_SELF);
        MPI_Intercomm_merge(second, 0, &all);
        MPI_Intercomm_create(first, 0, all, 1, 7, &inter);
    } else if (size_of(MPI_COMM_WORLD) == 2) {
        MPI_Intercomm_merge(parent, 1, &all);
        MPI_Intercomm_create(all, 0, MPI_COMM_NULL, 0, 7, &inter);
    } else {
        side = 1;
        MPI_Intercomm_merge(parent, 1, &all);
        MPI_Intercomm_create(MPI_COMM_WORLD, 0, all, 0, 7, &inter);
    }
    MPI_Intercomm_merge(inter, side, &all);
    all_pairs_talk(all);
    if (rank_in(all) == 0)
        printf("%d talked\n", size_of(all));
}

static int attribute_of_world(int key)
{
    int *value = NULL;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
    REQUIRE(found);
    return *value;
}

/* Two programs become one job, and each of its ranks says what it was given. */
static void several(int argc, char **argv)
{
    MPI_Comm inter = parent_comm();
    REQUIRE(attribute_of_world(MPI_UNIVERSE_SIZE) >= (inter == MPI_COMM_NULL ? 2 : 5));
    if (inter == MPI_COMM_NULL) {
        char first[] = "first";
        char second[] = "b c";
        char **arguments[] = {(char *[]){argv[1], first, NULL}, (char *[]){argv[1], second, NULL}};
        MPI_Comm_spawn_multiple(2, (char *[]){argv[0], argv[0]}, arguments, (int[]){1, 2},
                                (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL}, 0, MPI_COMM_WORLD,
                                &inter, MPI_ERRCODES_IGNORE);
    } else {
        REQUIRE(argc == 3 && size_of(MPI_COMM_WORLD) == 3);
        printf("%d: program %d, %s\n", rank_in(inter), attribute_of_world(MPI_APPNUM), argv[2]);
    }
    MPI_Comm_disconnect(&inter);
}

/* stranded HOST: the parent waits for its child there, and prints why that fails. */
static void stranded(int argc, char **argv)
{
    REQUIRE(argc == 3);
    MPI_Comm inter = parent_comm();
    if (inter == MPI_COMM_NULL) {
        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Info_set(info, "host", argv[2]);
        MPI_Comm_spawn(argv[0], argv + 1, 1, info, 0, MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE);
        MPI_Info_free(&info);
        MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    }
    MPI_Barrier(inter);
    if (parent_comm() == MPI_COMM_NULL)
        post_text("waiting", "");
    print_error(MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, inter, MPI_STATUS_IGNORE));
}

/* bad COMMAND...: every parent prints why that cannot be spawned, and then a good spawn works. */
static void bad(int argc, char **argv)
{
    (void)argc;
    MPI_Comm inter = parent_comm();
    if (inter == MPI_COMM_NULL) {
        int codes[2] = {MPI_SUCCESS, MPI_SUCCESS};
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        int error =
            MPI_Comm_spawn(argv[2], argv + 3, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter, codes);
        REQUIRE(class_of(error) == MPI_ERR_SPAWN && inter == MPI_COMM_NULL);
        REQUIRE(class_of(codes[0]) == MPI_ERR_SPAWN && class_of(codes[1]) == MPI_ERR_SPAWN);
        print_error(error);
        inter = spawn(argv, 1, MPI_COMM_WORLD);
    }
    REQUIRE(MPI_Barrier(inter) == MPI_SUCCESS);
    MPI_Comm_disconnect(&inter);
}

/* crash fatal|tolerated|disconnected: one of two children is killed. */
static void crash(int argc, char **argv)
{
    REQUIRE(argc == 3);
    bool is_child = parent_comm() != MPI_COMM_NULL;
    bool disconnects = strcmp(argv[2], "disconnected") == 0;
    MPI_Comm inter = is_child ? parent_comm() : spawn(argv, 2, MPI_COMM_WORLD);
    if (!is_child && strcmp(argv[2], "tolerated") == 0)
        MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    int pid = getpid();
    int child = 0;
    MPI_Allreduce(&pid, &child, 1, MPI_INT, MPI_MAX, inter);
    if (disconnects)
        MPI_Comm_disconnect(&inter);
    if (is_child) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank_in(MPI_COMM_WORLD) == 0)
            raise(SIGKILL);
        pause();
    }
    if (!disconnects) {
        int error = MPI_Recv(&pid, 1, MPI_INT, MPI_ANY_SOURCE, 0, inter, MPI_STATUS_IGNORE);
        REQUIRE(class_of(error) == MPI_ERR_PROC_ABORTED && MPI_Barrier(inter));
        MPI_Comm_disconnect(&inter);
    }
    while (kill(child, 0) == 0)
        usleep(1000);
    all_pairs_talk(MPI_COMM_WORLD);
    if (rank_in(MPI_COMM_WORLD) == 0)
        puts("outlived");
}

/* chatter soon|never: connected children print once their parent has finalized, and end so. */
static void chatter(int argc, char **argv)
{
    REQUIRE(argc == 3);
    MPI_Comm inter = parent_comm();
    if (inter == MPI_COMM_NULL) {
        MPI_Barrier(spawn(argv, 2, MPI_COMM_WORLD));
        return;
    }
    MPI_Barrier(inter);
    usleep(200 * 1000);
    for (int line = 0; line < 5000; line++)
        printf("line %d\n", line);
    if (strcmp(argv[2], "never") == 0) {
        fflush(stdout);
        await_file("parent-gone");
    }
}

int main(int argc, char **argv)
{
    static const struct named_case cases[] = {
        {"leave", leave},       {"grow", grow},       {"tree", tree},   {"many", many},
        {"cousins", cousins},   {"bad", bad},         {"crash", crash}, {"several", several},
        {"stranded", stranded}, {"chatter", chatter}, {NULL, NULL},
    };
    return run_case(cases, argc, argv);
}
