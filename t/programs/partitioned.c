/* usage: partitioned [unready]
 *
 * Partitioned transfers round a ring of any size. With "unready", rank 1 instead finalizes with a
 * partition not sent, and rank 0 prints how its wait ended. */
#include "api_cases.h"
#include "random_types.h"

#include <unistd.h>

enum {
    TRIALS = 30,
    ROUNDS = 3,
    UNTOUCHED = -1,
};

static MPI_Request send_ints(const int *data, int partitions, int count, int tag)
{
    MPI_Request request;
    MPI_Psend_init(data, partitions, count, MPI_INT, right, tag, WORLD, MPI_INFO_NULL, &request);
    return request;
}

static MPI_Request receive_ints(int *data, int partitions, int count, int tag)
{
    MPI_Request request;
    MPI_Precv_init(data, partitions, count, MPI_INT, left, tag, WORLD, MPI_INFO_NULL, &request);
    return request;
}

static void free_all(int count, MPI_Request *requests)
{
    for (int i = 0; i < count; i++)
        MPI_Request_free(&requests[i]);
}

static bool has_arrived(MPI_Request request, int partition)
{
    int flag = false;
    CHECK_CLASS(MPI_Parrived(request, partition, &flag), MPI_SUCCESS);
    return flag;
}

/* One side of a transfer of ints, with a random type and a random cut. */
struct side {
    struct random_type type;
    int partitions;
    char *memory;
};

static struct side side_create(long elements)
{
    struct side side = {.type = random_type(MPI_INT, elements, DISJOINT)};
    side.partitions = random_divisor(side.type.count);
    side.memory = malloc((size_t)(side.type.high - side.type.low));
    memset(side.memory, UNTOUCHED, (size_t)(side.type.high - side.type.low));
    return side;
}

static int *element(const struct side *side, long index)
{
    return (int *)(side->memory + (side->type.offsets[index] - side->type.low));
}

static int value_of(int sender, int round, long index)
{
    return (int)(index * ROUNDS + round) * size + sender;
}

static void fill(const struct side *out, int first, int count, int round)
{
    long each = out->type.elements / out->partitions;
    for (long i = first * each; i < (first + count) * each; i++)
        *element(out, i) = value_of(rank, round, i);
}

/* From the last partitions to the first, by all three calls. */
static void fill_and_release(const struct side *out, MPI_Request request, int round)
{
    for (int end = out->partitions; end > 0;) {
        int count = (int)random_between(1, end < 4 ? end : 4);
        int first = end - count;
        fill(out, first, count, round);
        if (count == 1)
            MPI_Pready(first, request);
        else if (count == 3)
            MPI_Pready_list(3, (int[]){first + 1, first + 2, first}, request);
        else
            MPI_Pready_range(first, end - 1, request);
        end = first;
    }
}

static void check_as_they_arrive(const struct side *in, MPI_Request request, int round)
{
    long each = in->type.elements / in->partitions;
    for (int partition = in->partitions - 1; partition >= 0; partition--) {
        while (!has_arrived(request, partition))
            continue;
        for (long i = partition * each; i < (partition + 1) * each; i++)
            CHECK_EQUAL(*element(in, i), value_of(left, round, i));
    }
}

static void try_sides(const struct side *out, const struct side *in)
{
    MPI_Request requests[2];
    MPI_Psend_init(out->memory - out->type.low, out->partitions, out->type.count / out->partitions,
                   out->type.handle, right, 5, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in->memory - in->type.low, in->partitions, in->type.count / in->partitions,
                   in->type.handle, left, 5, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Status statuses[2];
        MPI_Startall(2, requests);
        fill_and_release(out, requests[0], round);
        check_as_they_arrive(in, requests[1], round);
        MPI_Waitall(2, requests, statuses);
        CHECK_EQUAL(statuses[1].MPI_SOURCE, left);
        CHECK_EQUAL(statuses[1].MPI_TAG, 5);
        CHECK_EQUAL(count_of(&statuses[1], MPI_INT), in->type.elements);
    }
    free_all(2, requests);

    long touched = 0;
    for (MPI_Aint at = 0; at < in->type.high - in->type.low; at += sizeof(int))
        touched += *(int *)(in->memory + at) != UNTOUCHED;
    CHECK_EQUAL(touched, in->type.elements);
}

static void the_sides_may_differ_in_type_and_cut(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        random_seed((uint64_t)trial);
        long elements = 12 * random_between(1, 1L << random_between(0, 13));
        random_seed(TRIALS * ((uint64_t)rank + 1) + (uint64_t)trial);
        struct side sides[] = {side_create(elements), side_create(elements)};
        try_sides(&sides[0], &sides[1]);
        for (int i = 0; i < 2; i++) {
            random_type_free(&sides[i].type);
            free(sides[i].memory);
        }
    }
}

static void a_partition_does_not_wait_for_the_others(void)
{
    for (int count = 1; count <= 1 << 18; count <<= 9) {
        int *out = calloc(4 * (size_t)count, sizeof *out);
        int *in = calloc(4 * (size_t)count, sizeof *in);
        MPI_Request requests[] = {send_ints(out, 4, count, 0), receive_ints(in, 2, 2 * count, 0)};
        MPI_Startall(2, requests);
        out[4 * count - 1] = 7;
        MPI_Pready_list(3, (int[]){0, 3, 2}, requests[0]);
        while (!has_arrived(requests[1], 1))
            continue;
        CHECK_EQUAL(in[4 * count - 1], 7);
        CHECK(!has_arrived(requests[1], 0));
        int done;
        MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
        CHECK(!done);
        MPI_Barrier(WORLD);
        MPI_Pready(1, requests[0]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        free_all(2, requests);
        free(out);
        free(in);
    }
}

/* Rank 1 answers through a file, so rank 0 makes no call while the partition travels. */
static void a_large_partition_leaves_while_its_sender_computes(void)
{
    enum {
        COUNT = 1 << 19
    };
    static int data[2 * COUNT];
    if (size < 2 || rank >= 2)
        return;
    MPI_Request request = rank ? receive_ints(data, 2, COUNT, 9) : send_ints(data, 2, COUNT, 9);
    MPI_Start(&request);
    if (rank == 0) {
        data[COUNT - 1] = 7;
        MPI_Pready(0, request);
        while (unlink("arrived") != 0)
            usleep(1000);
        MPI_Pready(1, request);
    } else {
        while (!has_arrived(request, 0))
            continue;
        CHECK_EQUAL(data[COUNT - 1], 7);
        fclose(fopen("arrived", "w"));
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

/* The first pair is freed unused, and the rest start in opposite orders. */
static void requests_match_in_the_order_of_their_init_calls(void)
{
    const int out[] = {10, 11, 12, 13};
    int in[4] = {0};
    MPI_Request sends[4];
    MPI_Request receives[4];
    MPI_Request plain;
    int word = 0;
    MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &plain);
    receives[3] = receive_ints(&in[3], 1, 1, 2);
    for (int i = 0; i < 3; i++)
        receives[i] = receive_ints(&in[i], 1, 1, 1);
    for (int i = 0; i < 4; i++)
        sends[i] = send_ints(&out[i], 1, 1, i < 3 ? 1 : 2);
    MPI_Request_free(&sends[0]);
    MPI_Request_free(&receives[0]);
    for (int i = 1; i < 4; i++) {
        MPI_Start(&receives[i]);
        MPI_Start(&sends[4 - i]);
        MPI_Pready(0, sends[4 - i]);
    }
    MPI_Waitall(4, sends, MPI_STATUSES_IGNORE);
    MPI_Waitall(4, receives, MPI_STATUSES_IGNORE);
    CHECK(!memcmp(in, (int[]){0, 11, 12, 13}, sizeof in));
    MPI_Send(&(int){99}, 1, MPI_INT, right, 1, WORLD);
    MPI_Wait(&plain, MPI_STATUS_IGNORE);
    CHECK_EQUAL(word, 99);
    free_all(3, sends + 1);
    free_all(3, receives + 1);
}

/* They are more than the sender's credit, and more than it may announce. */
static void very_many_partitions_wait_for_a_late_receiver(void)
{
    enum {
        MANY = 40000
    };
    static int out[MANY];
    static int in[MANY];
    MPI_Request requests[] = {send_ints(out, MANY, 1, 0), MPI_REQUEST_NULL};
    MPI_Start(&requests[0]);
    for (int i = 0; i < MANY; i++) {
        out[i] = i;
        MPI_Pready(i, requests[0]);
    }
    requests[1] = receive_ints(in, 5, MANY / 5, 0);
    MPI_Start(&requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(!memcmp(in, out, sizeof in));
    free_all(2, requests);
}

static void rounds_keep_apart_when_the_sender_is_ahead(void)
{
    int out[2] = {0};
    int in[2];
    MPI_Request requests[] = {send_ints(out, 2, 1, 0), receive_ints(in, 1, 2, 0)};
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Start(&requests[0]);
        out[0] = out[1] = round;
        MPI_Pready(round % 2, requests[0]);
        MPI_Pready(!(round % 2), requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    }
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Start(&requests[1]);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
        CHECK(in[0] == round && in[1] == round);
    }
    free_all(2, requests);
}

/* Returns the receive's class. */
static int transfer(int partitions, int count, int *in, int room, MPI_Status *status)
{
    static int out[6000];
    MPI_Request requests[] = {send_ints(out, partitions, count, 0), receive_ints(in, 2, room, 0)};
    MPI_Startall(2, requests);
    for (int i = 0; i < partitions; i++)
        MPI_Pready(i, requests[0]);
    while (!has_arrived(requests[1], 1))
        continue;
    int class = class_of(MPI_Wait(&requests[1], status));
    CHECK_CLASS(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPI_SUCCESS);
    free_all(2, requests);
    return class;
}

static void a_message_may_be_empty_or_short_but_not_long(void)
{
    static int in[3001];
    MPI_Status status;
    const int shapes[][2] = {{0, 5}, {3, 0}, {3, 1}};
    for (int i = 0; i < 3; i++) {
        CHECK_EQUAL(transfer(shapes[i][0], shapes[i][1], in, 4, &status), MPI_SUCCESS);
        CHECK_EQUAL(count_of(&status, MPI_INT), shapes[i][0] * shapes[i][1]);
    }
    for (int count = 2; count <= 2000; count *= 1000) {
        int room = count * 3 / 2;
        memset(in, UNTOUCHED, sizeof in);
        CHECK_EQUAL(transfer(3, count, in, room / 2, &status), MPI_ERR_TRUNCATE);
        CHECK(in[room / 2 * 2 - 1] == 0 && in[room / 2 * 2] == UNTOUCHED);
    }
}

static void nobody_is_a_peer(void)
{
    int data[2] = {0};
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Psend_init(data, 2, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(data, 2, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready_range(0, 1, requests[0]);
    CHECK(has_arrived(requests[1], 1));
    MPI_Waitall(2, requests, statuses);
    CHECK_EQUAL(statuses[1].MPI_SOURCE, MPI_PROC_NULL);
    CHECK_EQUAL(count_of(&statuses[1], MPI_INT), 0);
    free_all(2, requests);
}

static void a_request_outlives_its_intercommunicator_and_its_type(void)
{
    if (size < 2)
        return;
    MPI_Comm half;
    MPI_Comm inter;
    MPI_Datatype spaced;
    MPI_Request requests[2];
    int out[] = {rank, -1, rank};
    int in[2];
    MPI_Comm_split(WORLD, rank == 0, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank == 0, 0, &inter);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    int peer = rank < 2 ? 0 : MPI_PROC_NULL;
    MPI_Psend_init(out, 2, 1, spaced, peer, 0, inter, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, 2, 1, MPI_INT, peer, 0, inter, MPI_INFO_NULL, &requests[1]);
    MPI_Type_free(&spaced);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
    MPI_Startall(2, requests);
    MPI_Pready_range(0, 1, requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(rank >= 2 || (in[0] == !rank && in[1] == !rank));
    free_all(2, requests);
}

static void bad_arguments_make_no_request(void)
{
    int data[4] = {0};
    MPI_Request request;
    MPI_Info none = MPI_INFO_NULL;
    CHECK_CLASS(MPI_Psend_init(data, -1, 1, MPI_INT, 0, 0, WORLD, none, &request), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Psend_init(data, 1, -1, MPI_INT, 0, 0, WORLD, none, &request), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Psend_init(data, 4, 1L << 62, MPI_CHAR, 0, 0, WORLD, none, &request),
                MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Psend_init(NULL, 1, 1, MPI_INT, 0, 0, WORLD, none, &request), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Psend_init(data, 1, 1, MPI_INT, size, 0, WORLD, none, &request), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Precv_init(data, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, none, &request),
                MPI_ERR_RANK);
    CHECK_CLASS(MPI_Precv_init(data, 1, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, none, &request),
                MPI_ERR_TAG);
}

/* Errors go to the request's communicator; on MPI_COMM_SELF's handler they would end the job. */
static void misuse_is_refused_and_changes_nothing(void)
{
    int out[] = {1, 2, 3, 4};
    int in[4];
    int flag;
    MPI_Request requests[] = {send_ints(out, 4, 1, 0), receive_ints(in, 4, 1, 0)};
    CHECK_CLASS(MPI_Pready(0, requests[0]), MPI_ERR_REQUEST);
    CHECK(has_arrived(requests[1], 0) && has_arrived(MPI_REQUEST_NULL, 0));
    MPI_Startall(2, requests);
    CHECK_CLASS(MPI_Start(&requests[0]), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Cancel(&requests[1]), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Pready(0, requests[1]), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Parrived(requests[0], 0, &flag), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Parrived(requests[1], 4, &flag), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Pready(-1, requests[0]), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Pready_range(2, 4, requests[0]), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Pready_range(2, 1, requests[0]), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Pready_list(1, NULL, requests[0]), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Pready_list(3, ((int[]){0, 1, 0}), requests[0]), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Pready(3, requests[0]), MPI_SUCCESS);
    CHECK_CLASS(MPI_Pready_range(0, 3, requests[0]), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Pready_range(0, 2, requests[0]), MPI_SUCCESS);
    CHECK_CLASS(MPI_Pready_list(0, NULL, requests[0]), MPI_SUCCESS);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(!memcmp(in, out, sizeof in));
    free_all(2, requests);
}

static void a_wait_that_could_never_end_fails(void)
{
    const int out[3] = {0};
    char text[MPI_MAX_ERROR_STRING];
    MPI_Request request = send_ints(out, 3, 1, 8);
    MPI_Start(&request);
    MPI_Pready(0, request);
    MPI_Error_string(MPI_Wait(&request, MPI_STATUS_IGNORE), text, &(int){0});
    CHECK(strstr(text, "2 of its 3 partitions, the first being 1") != NULL);
    CHECK_CLASS(MPI_Start(&request), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Request_free(&request), MPI_SUCCESS);
}

static int leave_one_unready(void)
{
    int data[2] = {0};
    MPI_Request request = rank ? send_ints(data, 2, 1, 0) : receive_ints(data, 2, 1, 0);
    MPI_Start(&request);
    if (rank == 1) {
        MPI_Pready(0, request);
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        return cases_end();
    }
    while (!has_arrived(request, 0))
        continue;
    MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    int flag = false;
    int error = MPI_SUCCESS;
    while (!flag)
        error = MPI_Parrived(request, 1, &flag);
    printf("MPI_Parrived %s\n", class_of(error) == MPI_ERR_PROC_ABORTED ? "fails" : "succeeds");
    fflush(stdout);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return cases_end();
}

int main(int argc, char **argv)
{
    cases_begin(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (argc > 1 && strcmp(argv[1], "unready") == 0)
        return leave_one_unready();
    CASE(the_sides_may_differ_in_type_and_cut);
    CASE(a_partition_does_not_wait_for_the_others);
    CASE(a_large_partition_leaves_while_its_sender_computes);
    CASE(requests_match_in_the_order_of_their_init_calls);
    CASE(very_many_partitions_wait_for_a_late_receiver);
    CASE(rounds_keep_apart_when_the_sender_is_ahead);
    CASE(a_message_may_be_empty_or_short_but_not_long);
    CASE(nobody_is_a_peer);
    CASE(a_request_outlives_its_intercommunicator_and_its_type);
    CASE(bad_arguments_make_no_request);
    CASE(misuse_is_refused_and_changes_nothing);
    CASE(a_wait_that_could_never_end_fails);
    return cases_end();
}
