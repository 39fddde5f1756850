/* Two ranks, and messages that a receiver may pull. Run it with no progress thread, so that a
 * sender that is outside MPI does nothing. Rank 0 prints "ok". */
#include "verbs_trial.h"

enum {
    SIZE = 200 << 10,
    MANY = 60,
};

static char (*data)[SIZE]; /* MANY of them */

/* The receive finishes while the sender makes no call. */
static void absent(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    int rank = rank_in(MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        MPI_Recv(data, SIZE, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        REQUIRE(has_stamp(data, SIZE, 1));
        post_text("received", "");
        return;
    }
    MPI_Request request;
    stamp(data, SIZE, 1);
    MPI_Isend(data, SIZE, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    await_file("received");
    unlink("received");
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    puts("ok");
}

static void send_all(MPI_Request requests[MANY])
{
    for (int i = 0; i < MANY; i++) {
        stamp(data[i], SIZE, (uint64_t)i);
        MPI_Isend(data[i], SIZE, MPI_BYTE, 1, i, MPI_COMM_WORLD, &requests[i]);
    }
}

/* Every third is matched before it is cancelled, and must then arrive. */
static void cancels(int argc, char **argv)
{
    MPI_Request requests[MANY];
    MPI_Message messages[MANY];
    bool sends = rank_in(MPI_COMM_WORLD) == 0;
    if (sends)
        send_all(requests);
    for (int i = 0; i < MANY && !sends; i += 3)
        MPI_Mprobe(0, i, MPI_COMM_WORLD, &messages[i], MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < MANY && sends; i++)
        MPI_Cancel(&requests[i]);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < MANY; i++) {
        MPI_Status status;
        int cancelled = 0;
        if (sends) {
            MPI_Wait(&requests[i], &status);
            MPI_Test_cancelled(&status, &cancelled);
            REQUIRE(cancelled == (i % 3 != 0));
        } else if (i % 3 == 0) {
            MPI_Mrecv(data[i], SIZE, MPI_BYTE, &messages[i], &status);
            REQUIRE(has_stamp(data[i], SIZE, (uint64_t)i));
        }
    }
    absent(argc, argv);
}

/* The receiver takes a part, nothing, or bytes that it scatters; and takes the last first. */
static void receive_oddly(int tag)
{
    char *buffer = data[0];
    memset(buffer, 0, (size_t)2 * SIZE);
    if (tag % 4 == 0) {
        MPI_Datatype halves;
        MPI_Type_vector(2, SIZE / 2, SIZE, MPI_BYTE, &halves);
        MPI_Type_commit(&halves);
        MPI_Recv(buffer, 1, halves, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Type_free(&halves);
        memcpy(buffer + SIZE / 2, buffer + SIZE, SIZE / 2);
        REQUIRE(has_stamp(buffer, SIZE, (uint64_t)tag));
        return;
    }
    int room = (const int[]){0, 24, SIZE / 2}[tag % 4 - 1];
    int error = MPI_Recv(buffer, room, MPI_BYTE, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    REQUIRE(class_of(error) == MPI_ERR_TRUNCATE);
    REQUIRE(has_stamp(buffer, (size_t)room, (uint64_t)tag));
    REQUIRE(memcmp(buffer + room, buffer + SIZE, (size_t)(SIZE - room)) == 0);
}

static void misfits(int argc, char **argv)
{
    MPI_Request requests[MANY];
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (rank_in(MPI_COMM_WORLD) == 0) {
        send_all(requests);
        for (int i = 0; i < MANY; i++)
            REQUIRE(MPI_Wait(&requests[i], MPI_STATUS_IGNORE) == MPI_SUCCESS);
    } else {
        for (int tag = MANY - 1; tag >= 0; tag--)
            receive_oddly(tag);
    }
    absent(argc, argv);
}

/* Each sends a short message before it receives, as it could when all such went eagerly. */
static void head_on(int argc, char **argv)
{
    int size = (int)number_or(argc, argv, 2, 0);
    int rank = rank_in(MPI_COMM_WORLD);
    for (uint64_t round = 0; round < 100; round++) {
        stamp(data[0], (size_t)size, round);
        MPI_Send(data[0], size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
        MPI_Recv(data[1], size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        REQUIRE(has_stamp(data[1], (size_t)size, round));
    }
    if (rank == 0)
        puts("ok");
}

/* posted SIZE ROUNDS [lasting]: there and back, each send waiting until its receive is posted. */
static void posted(int argc, char **argv)
{
    int size = (int)number_or(argc, argv, 2, 0);
    int rank = rank_in(MPI_COMM_WORLD);
    char *buffer = data[0];
    if (argc > 4)
        MPI_Alloc_mem(size, MPI_INFO_NULL, &buffer);
    for (int turn = 0; turn < 2 * number_or(argc, argv, 3, 0); turn++) {
        if (turn % 2 == rank) {
            stamp(buffer, (size_t)size, (uint64_t)turn);
            MPI_Barrier(MPI_COMM_WORLD);
            MPI_Send(buffer, size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
            continue;
        }
        MPI_Request request;
        MPI_Irecv(buffer, size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &request);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        REQUIRE(has_stamp(buffer, (size_t)size, (uint64_t)turn));
    }
    if (argc > 4)
        MPI_Free_mem(buffer);
}

/* The receiver finalizes with offers unanswered. */
static void spurned(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    MPI_Request requests[MANY];
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank_in(MPI_COMM_WORLD) == 1) {
        MPI_Probe(0, MANY - 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return;
    }
    send_all(requests);
    for (int i = 0; i < MANY; i++)
        REQUIRE(class_of(MPI_Wait(&requests[i], MPI_STATUS_IGNORE)) == MPI_ERR_PROC_ABORTED);
    puts("ok");
}

int main(int argc, char **argv)
{
    static const struct named_case cases[] = {
        {"absent", absent},
        {"cancels", cancels},
        {"misfits", misfits},
        {"head-on", head_on},
        {"spurned", spurned},
        {"posted", posted},
        {0},
    };
    data = calloc(MANY, SIZE);
    return run_case(cases, argc, argv);
}
