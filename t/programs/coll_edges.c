/* usage: coll_edges CASE [ARGUMENT]
 *
 * Collectives that overlap, outlive their arguments, or fail. Rank 0 prints "ok". */
#include "coll_trial.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define EXPECT_CLASS(call, expected) expect(class_of(call) == (expected), #call, __LINE__)

static int rank;
static int size;
static int argument;
static const char *program;

static int class_of(int code)
{
    int class = MPI_SUCCESS;
    MPI_Error_class(code, &class);
    return class;
}

static int sum_of_ranks(void)
{
    return size * (size - 1) / 2;
}

static void overlapping(void)
{
    enum {
        COUNT = 300
    };
    int values[COUNT];
    MPI_Request requests[COUNT];
    for (int i = 0; i < COUNT; i++) {
        values[i] = rank + i;
        if (i % 2)
            MPI_Ibcast(&values[i], 1, MPI_INT, i % size, MPI_COMM_WORLD, &requests[i]);
        else
            MPI_Iallreduce(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD,
                           &requests[i]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = COUNT - 1; i >= 0; i--) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        expect(values[i] == (i % 2 ? i % size + i : sum_of_ranks() + size * i), "wrong value", i);
    }
}

static void started_in_any_order(void)
{
    int values[2];
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++)
        MPI_Allreduce_init(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD,
                           MPI_INFO_NULL, &requests[i]);
    for (int round = 0; round < 5; round++) {
        values[0] = round;
        values[1] = -rank;
        MPI_Start(&requests[rank % 2]);
        MPI_Start(&requests[!(rank % 2)]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        expect(values[0] == round * size && values[1] == -sum_of_ranks(), "mixed up", round);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void begin_sum(MPI_Comm comm, bool persistent, int *value, MPI_Request *request)
{
    if (persistent) {
        MPI_Allreduce_init(&rank, value, 1, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, request);
        MPI_Start(request);
    } else {
        MPI_Iallreduce(&rank, value, 1, MPI_INT, MPI_SUM, comm, request);
    }
}

/* Each rank has its own order for a call of each form. In the first round there are no links. */
static void mix_forms(MPI_Comm comm, int expected_sum, int expected_max)
{
    for (int round = 0; round < 2 * FORMS; round++) {
        int results[FORMS] = {-1, -1, -1};
        MPI_Request requests[FORMS] = {MPI_REQUEST_NULL};
        int negated = -rank;
        for (int i = 0; i < FORMS; i++) {
            int form = (round + (rank % 2 ? FORMS - 1 - i : i)) % FORMS;
            if (form == BLOCKING)
                MPI_Allreduce(&negated, &results[form], 1, MPI_INT, MPI_MIN, comm);
            else
                begin_sum(comm, form == PERSISTENT, &results[form], &requests[form]);
        }
        MPI_Waitall(FORMS, requests, MPI_STATUSES_IGNORE);
        MPI_Request_free(&requests[PERSISTENT]);
        expect(results[BLOCKING] == -expected_max, "wrong blocking result", round);
        expect(results[IMMEDIATE] == expected_sum, "wrong immediate result", round);
        expect(results[PERSISTENT] == expected_sum, "wrong persistent result", round);
    }
}

/* The intercommunicator is between rank 0 and the rest. */
static void forms_in_any_order(void)
{
    MPI_Comm local;
    MPI_Comm inter;
    mix_forms(MPI_COMM_WORLD, sum_of_ranks(), size - 1);
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, rank, &local);
    MPI_Intercomm_create(local, 0, MPI_COMM_WORLD, rank == 0, 0, &inter);
    mix_forms(inter, rank == 0 ? sum_of_ranks() : 0, rank == 0 ? size - 1 : 0);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&local);
}

static void add_ints(void *in, void *inout, int *count, MPI_Datatype *type)
{
    int bytes = 0;
    MPI_Type_size(*type, &bytes);
    for (size_t i = 0; i < (size_t)*count * (size_t)bytes / sizeof(int); i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

static void arguments_freed(void)
{
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Op op;
    MPI_Request request;
    int sums[] = {rank, 1};
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(add_ints, true, &op);
    MPI_Iallreduce(MPI_IN_PLACE, sums, 1, type, op, comm, &request);
    MPI_Op_free(&op);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(sums[0] == sum_of_ranks() && sums[1] == size, "wrong sums", 0);
}

static pthread_t main_thread;

static void add_on_main_thread(void *in, void *inout, int *count, MPI_Datatype *type)
{
    expect(pthread_equal(pthread_self(), main_thread), "called by another thread", 0);
    add_ints(in, inout, count, type);
}

/* On two ranks. Rank 1's operand reaches rank 0 while that is outside MPI, waiting for a file. */
static void operator_waits(void)
{
    MPI_Op op;
    MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    int sum = 0;
    main_thread = pthread_self();
    MPI_Op_create(add_on_main_thread, true, &op);
    while (rank == 1 && access("started", F_OK) < 0)
        usleep(1000);
    MPI_Iallreduce(&size, &sum, 1, MPI_INT, op, MPI_COMM_WORLD, &requests[0]);
    if (rank == 0) {
        MPI_Irecv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[1]);
        close(creat("started", S_IRUSR));
        while (access("delivered", F_OK) < 0)
            usleep(1000);
    } else {
        MPI_Ssend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
        close(creat("delivered", S_IRUSR));
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    expect(sum == 2 * size, "wrong sum", 0);
    MPI_Op_free(&op);
}

static void *reduce_repeatedly(void *comm)
{
    for (int round = 0; round < 100; round++) {
        int sums[] = {rank, round};
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, &sums[0], 1, MPI_INT, MPI_SUM, *(MPI_Comm *)comm, &request);
        MPI_Allreduce(MPI_IN_PLACE, &sums[1], 1, MPI_INT, MPI_SUM, *(MPI_Comm *)comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        expect(sums[0] == sum_of_ranks() && sums[1] == round * size, "wrong sums", round);
    }
    return NULL;
}

static void threads(void)
{
    enum {
        THREADS = 3
    };
    MPI_Comm comms[THREADS];
    pthread_t ids[THREADS];
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        expect(pthread_create(&ids[i], NULL, reduce_repeatedly, &comms[i]) == 0, "no thread", i);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(ids[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

/* Only rank 0 makes the calls that are refused, and the others must not notice. */
static void bad_arguments(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    int in[2] = {rank, rank};
    int out[2] = {0};
    int counts[] = {1, -1};
    if (rank == 0) {
        EXPECT_CLASS(MPI_Bcast(in, 1, MPI_INT, size, world), MPI_ERR_ROOT);
        EXPECT_CLASS(MPI_Bcast(in, -1, MPI_INT, 0, world), MPI_ERR_COUNT);
        EXPECT_CLASS(MPI_Bcast(NULL, 1, MPI_INT, 0, world), MPI_ERR_BUFFER);
        EXPECT_CLASS(MPI_Bcast(in, 1, MPI_DATATYPE_NULL, 0, world), MPI_ERR_TYPE);
        EXPECT_CLASS(MPI_Allreduce(in, in, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
        EXPECT_CLASS(MPI_Allreduce(in, out, 1, MPI_INT, MPI_MAXLOC, world), MPI_ERR_OP);
        EXPECT_CLASS(MPI_Reduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, 1, world), MPI_ERR_BUFFER);
        EXPECT_CLASS(MPI_Gatherv(in, 1, MPI_INT, out, NULL, in, MPI_INT, 0, world), MPI_ERR_ARG);
        EXPECT_CLASS(MPI_Gatherv(in, 1, MPI_INT, out, counts, in, MPI_INT, 0, world),
                     MPI_ERR_COUNT);
        EXPECT_CLASS(MPI_Reduce_scatter(in, out, counts, MPI_INT, MPI_SUM, world), MPI_ERR_COUNT);
        EXPECT_CLASS(MPI_Alltoall(in, 1, MPI_INT, MPI_IN_PLACE, 1, MPI_INT, world), MPI_ERR_BUFFER);
        EXPECT_CLASS(MPI_Neighbor_alltoall(in, 1, MPI_INT, out, 1, MPI_INT, world),
                     MPI_ERR_TOPOLOGY);
    }
    EXPECT_CLASS(MPI_Bcast(in, 2 - rank, MPI_INT, 0, world), rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    expect(in[0] == 0 && in[1] == rank, "the part that fits is wrong", 0);
}

/* The rank given as the argument leaves. Every result that depends on it must be an error. */
static void one_has_gone(void)
{
    enum {
        LARGE = 40000
    };
    static int data[LARGE];
    MPI_Comm world = MPI_COMM_WORLD;
    const int gone = MPI_ERR_PROC_ABORTED;
    int root = (argument + 1) % size;
    if (rank == argument)
        return;
    EXPECT_CLASS(MPI_Barrier(world), gone);
    for (int count = 1; count <= LARGE; count += LARGE - 1) {
        int share = (count - 1) / size + 1 - (count > 1);
        MPI_Request request;
        EXPECT_CLASS(MPI_Bcast(data, count, MPI_INT, argument, world), gone);
        EXPECT_CLASS(MPI_Allreduce(MPI_IN_PLACE, data, count, MPI_INT, MPI_SUM, world), gone);
        EXPECT_CLASS(MPI_Allgather(MPI_IN_PLACE, 0, MPI_INT, data, share, MPI_INT, world), gone);
        EXPECT_CLASS(MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, data, share, MPI_INT, world), gone);
        EXPECT_CLASS(MPI_Scatter(NULL, 0, MPI_INT, data, share, MPI_INT, argument, world), gone);
        MPI_Iallreduce(MPI_IN_PLACE, data, count, MPI_INT, MPI_SUM, world, &request);
        EXPECT_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), gone);
        int class = class_of(MPI_Reduce(rank == root ? MPI_IN_PLACE : data, data, count, MPI_INT,
                                        MPI_SUM, root, world));
        expect(rank != root || class == gone, "reduced without it", count);
        class = class_of(MPI_Scan(MPI_IN_PLACE, data, count, MPI_INT, MPI_SUM, world));
        expect(rank < argument || class == gone, "scanned without it", count);
    }
}

/* The children are killed after one collective, and the parents' next ones must fail. */
static void children_killed(void)
{
    MPI_Comm inter;
    MPI_Comm_get_parent(&inter);
    bool is_child = inter != MPI_COMM_NULL;
    if (!is_child)
        MPI_Comm_spawn(program, (char *[]){(char *)trial.name, NULL}, 2, MPI_INFO_NULL, 0,
                       MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE);
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    int sum = 0;
    MPI_Barrier(inter);
    if (is_child)
        raise(SIGKILL);
    EXPECT_CLASS(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_PROC_ABORTED);
    EXPECT_CLASS(MPI_Bcast(&sum, 1, MPI_INT, 1, inter), MPI_ERR_PROC_ABORTED);
    EXPECT_CLASS(MPI_Barrier(inter), MPI_ERR_PROC_ABORTED);
}

/* On two ranks. The displacements reach further than an int could, from bases that are far off. */
static void wide_arrays(void)
{
    const MPI_Aint far = (MPI_Aint)1 << 33;
    int out[] = {10 * rank, 10 * rank + 1};
    int in[2] = {0};
    MPI_Count counts[] = {1, 1};
    void *base = (void *)MPI_Aint_add((MPI_Aint)in, -far * (MPI_Aint)sizeof(int));
    MPI_Alltoallv_c(out, counts, (MPI_Aint[]){0, 1}, MPI_INT, base, counts,
                    (MPI_Aint[]){far + 1, far}, MPI_INT, MPI_COMM_WORLD);
    expect(in[0] == 10 + rank && in[1] == rank, "wrong pieces", 0);
    MPI_Reduce_scatter_c(out, in, counts, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    expect(in[0] == 10 + 2 * rank, "wrong sum", 0);
}

/* More elements than an int can count. To save memory, the root's are all one page. */
static void large_count(void)
{
    enum {
        PAGE = 4096
    };
    static char page[PAGE];
    const MPI_Count count = (1LL << 31) / PAGE + 1;
    MPI_Datatype repeated;
    MPI_Type_create_hvector_c(count, PAGE, 0, MPI_CHAR, &repeated);
    MPI_Type_commit(&repeated);
    char *all = rank == 0 ? NULL : malloc((size_t)count * PAGE);
    memset(page, 'x', sizeof page);
    if (rank == 0)
        MPI_Bcast_c(page, 1, repeated, 0, MPI_COMM_WORLD);
    else
        MPI_Bcast_c(all, count * PAGE, MPI_CHAR, 0, MPI_COMM_WORLD);
    for (MPI_Count i = 0; all && i < count; i++)
        expect(memcmp(all + i * PAGE, page, PAGE) == 0, "wrong page", (long)i);
    free(all);
    MPI_Type_free(&repeated);
}

static int count_network_links(void)
{
    MPI_Info info;
    MPI_Comm_get_info(MPI_COMM_WORLD, &info);
    int count = 0;
    for (int peer = 0; peer < size; peer++) {
        char key[32];
        char value[sizeof "tcp"] = "";
        snprintf(key, sizeof key, "skiff_link_%d", peer);
        MPI_Info_get_string(info, key, &(int){sizeof value}, value, &(int){0});
        count += strcmp(value, "tcp") == 0;
    }
    MPI_Info_free(&info);
    return count;
}

/* Each host has three ranks, and the middle one should leave the network to the others. */
static void spares_network(void)
{
    int all[64] = {0};
    int sum = 0;
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Barrier(world);
    MPI_Bcast(&sum, 1, MPI_INT, 0, world);
    MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, world);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, world);
    MPI_Allgather(&rank, 1, MPI_INT, all, 1, MPI_INT, world);
    MPI_Reduce_scatter_block(all, &sum, 1, MPI_INT, MPI_SUM, world);
    MPI_Scan(&rank, &sum, 1, MPI_INT, MPI_SUM, world);
    MPI_Exscan(&rank, &sum, 1, MPI_INT, MPI_SUM, world);
    int links = count_network_links();
    expect((links == 0) == (rank % 3 == 1), "the wrong ranks use the network", links);
    MPI_Barrier(world);
}

int main(int argc, char **argv)
{
    static const struct trial_kind cases[] = {
        {.name = "overlapping", overlapping},
        {.name = "started-in-any-order", started_in_any_order},
        {.name = "forms-in-any-order", forms_in_any_order},
        {.name = "arguments-freed", arguments_freed},
        {.name = "operator-waits", operator_waits},
        {.name = "threads", threads},
        {.name = "bad-arguments", bad_arguments},
        {.name = "one-has-gone", one_has_gone},
        {.name = "children-killed", children_killed},
        {.name = "wide-arrays", wide_arrays},
        {.name = "large-count", large_count},
        {.name = "spares-network", spares_network},
        {0},
    };
    const struct trial_kind *chosen = cases;
    while (chosen->name && (argc < 2 || strcmp(chosen->name, argv[1]) != 0))
        chosen++;
    if (!chosen->name)
        return EXIT_FAILURE;
    trial.name = chosen->name;
    program = argv[0];
    argument = argc > 2 ? (int)strtol(argv[2], NULL, 0) : 0;

    int provided = 0;
    MPI_Init_thread(&argc, &argv, chosen->run == threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &provided);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    trial.rank = rank;
    trial.size = size;
    chosen->run();
    MPI_Finalize();
    if (rank == 0)
        puts("ok");
    return EXIT_SUCCESS;
}
