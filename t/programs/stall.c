/* usage: stall CASE [NUMBER...]
 *
 * Senders that run ahead of their receivers, sends that are taken back, and sends that nobody will
 * receive. A case prints "ok" on one rank when it has checked all. */
#include "witness.h"

#define WORLD MPI_COMM_WORLD

enum {
    LONGEST = 4 << 20,
    TAG_FLOOD = 0,
    TAG_MARK = 1,
};

static char out[LONGEST];
static char in[LONGEST];
static int count;
static int size;

static int self(void)
{
    return rank_in(WORLD);
}

static int next(void)
{
    return (self() + 1) % size_of(WORLD);
}

static int previous(void)
{
    return (self() + size_of(WORLD) - 1) % size_of(WORLD);
}

static bool read_numbers(int argc, char **argv, const char *manner)
{
    count = (int)number_or(argc, argv, 2, 1);
    size = (int)number_or(argc, argv, 3, 1);
    return argc > 4 && strcmp(argv[4], manner) == 0;
}

static void send_mark(int to)
{
    MPI_Send(NULL, 0, MPI_BYTE, to, TAG_MARK, WORLD);
}

static void receive_mark(int from)
{
    MPI_Recv(NULL, 0, MPI_BYTE, from, TAG_MARK, WORLD, MPI_STATUS_IGNORE);
}

static void test_until_done(MPI_Request *request)
{
    for (int done = 0; !done;)
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
}

static void send_flood(int to)
{
    for (int i = 0; i < count; i++) {
        stamp(out, (size_t)size, (uint64_t)i);
        MPI_Send(out, size, MPI_BYTE, to, TAG_FLOOD, WORLD);
    }
}

/* finish_flood frees the requests and the bytes. */
static MPI_Request *start_flood(int to, char **bytes)
{
    MPI_Request *requests = allocate((size_t)count * sizeof(MPI_Request));
    *bytes = allocate((size_t)count * (size_t)size);
    for (int i = 0; i < count; i++) {
        char *message = *bytes + (size_t)i * (size_t)size;
        stamp(message, (size_t)size, (uint64_t)i);
        MPI_Isend(message, size, MPI_BYTE, to, TAG_FLOOD, WORLD, &requests[i]);
    }
    return requests;
}

static void finish_flood(MPI_Request *requests, char *bytes, bool by_testing)
{
    for (int i = 0; by_testing && i < count; i++)
        test_until_done(&requests[i]);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    free(requests);
    free(bytes);
}

static void receive_one(int from, int number)
{
    MPI_Recv(in, size, MPI_BYTE, from, TAG_FLOOD, WORLD, MPI_STATUS_IGNORE);
    REQUIRE(has_stamp(in, (size_t)size, (uint64_t)number));
}

static void receive_flood(int from)
{
    for (int i = 0; i < count; i++)
        receive_one(from, i);
}

static void agree_all_is_well(void)
{
    MPI_Barrier(WORLD);
    if (self() == 0)
        puts("ok");
}

/* COUNT SIZE [wait|test]: round a ring, all send before any receives. */
static void head_on(int argc, char **argv)
{
    bool by_testing = read_numbers(argc, argv, "test");
    if (argc > 4) {
        char *bytes;
        MPI_Request *requests = start_flood(next(), &bytes);
        finish_flood(requests, bytes, by_testing);
    } else {
        send_flood(next());
    }
    receive_flood(previous());
    agree_all_is_well();
}

/* COUNT SIZE receive|any|probe|barrier|poll: rank 1 waits for something that follows the flood. */
static void behind_flood(int argc, char **argv)
{
    bool by_polling = read_numbers(argc, argv, "poll");
    MPI_Request request;
    if (self() == 0)
        send_flood(1);
    if (by_polling) {
        MPI_Ibarrier(WORLD, &request);
        test_until_done(&request);
    } else if (strcmp(argv[4], "barrier") == 0) {
        MPI_Barrier(WORLD);
    } else if (self() == 0) {
        send_mark(1);
    } else if (self() == 1) {
        if (strcmp(argv[4], "probe") == 0)
            MPI_Probe(0, TAG_MARK, WORLD, MPI_STATUS_IGNORE);
        receive_mark(strcmp(argv[4], "any") == 0 ? MPI_ANY_SOURCE : 0);
    }
    if (self() == 1)
        receive_flood(0);
    agree_all_is_well();
}

/* Credit is owed for what has been received, and yet all of the allowance may wait. */
static void owed(int argc, char **argv)
{
    static const int counts[] = {240, (1 << 20) / (1000 + 64)};
    (void)argc;
    (void)argv;
    for (int i = 0; i < 2; i++) {
        count = counts[i];
        size = 1000;
        send_flood(next());
        MPI_Barrier(WORLD);
        receive_flood(previous());
    }
    agree_all_is_well();
}

static long memory_kib(void)
{
    return status_of(getpid(), "RssAnon");
}

/* COUNT SIZE sleep|steady|busy [isend]: rank 1 is slow, and prints how many KiB it grew by. */
static void slow(int argc, char **argv)
{
    bool is_steady = read_numbers(argc, argv, "steady");
    bool is_busy = strcmp(argv[4], "busy") == 0;
    MPI_Barrier(WORLD);
    if (self() == 0) {
        char *bytes = NULL;
        MPI_Request *requests = argc > 5 ? start_flood(1, &bytes) : NULL;
        if (requests)
            finish_flood(requests, bytes, false);
        else
            send_flood(1);
        return;
    }
    long before = memory_kib();
    int received = 0;
    for (int round = 0; round < 100; round++) {
        usleep(3000);
        if (is_steady)
            receive_one(0, received++);
        for (int i = 0; (is_steady || is_busy) && i < 10; i++) {
            MPI_Request request;
            MPI_Irecv(NULL, 0, MPI_BYTE, 1, TAG_MARK, WORLD, &request);
            MPI_Ssend(NULL, 0, MPI_BYTE, 1, TAG_MARK, WORLD);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
    }
    printf("%ld\n", memory_kib() - before);
    while (received < count)
        receive_one(0, received++);
}

/* COUNT SIZE [any]: rank 1 is flooded while it waits for rank 2, which takes its time. */
static void patient(int argc, char **argv)
{
    bool from_any = read_numbers(argc, argv, "any");
    if (self() == 0) {
        send_flood(1);
    } else if (self() == 1) {
        long before = memory_kib();
        receive_mark(from_any ? MPI_ANY_SOURCE : 2);
        printf("%ld\n", memory_kib() - before);
        receive_flood(0);
    } else {
        usleep(500000);
        send_mark(1);
    }
}

/* Returns whether it was cancelled. */
static bool cancel(MPI_Request *request)
{
    MPI_Status status;
    int cancelled = 0;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    return cancelled;
}

/* Rank 0 cancels sends of every protocol, and says which ones it could. Exactly the others arrive,
 * in order. With "must", none that waits for its receive may get through. */
static void cancels(int argc, char **argv)
{
    enum {
        SENDS = 600
    };
    static const int sizes[] = {0, 8, 5000, 20000, 100000, 1 << 20};
    bool must = argc > 2 && strcmp(argv[2], "must") == 0;
    static MPI_Request requests[SENDS];
    bool cancelled[SENDS];
    int last = size_of(WORLD) - 1;
    stamp(out, sizeof out, 1);
    for (int i = 0; self() == 0 && i < SENDS; i++) {
        int bytes = sizes[i / 2 % 6];
        (i % 2 ? MPI_Issend : MPI_Isend)(out, bytes, MPI_BYTE, last, i + 2, WORLD, &requests[i]);
        if (i == SENDS / 2)
            MPI_Ssend(NULL, 0, MPI_BYTE, last ? last : MPI_PROC_NULL, TAG_MARK, WORLD);
    }
    if (self() == last && last)
        receive_mark(0);
    for (int i = SENDS - 1; self() == 0 && i >= 0; i--) {
        cancelled[i] = cancel(&requests[i]);
        REQUIRE(cancelled[i] || !must || (i % 2 == 0 && sizes[i / 2 % 6] < 1 << 20));
    }
    memset(out, 0, sizeof out);
    MPI_Bcast(cancelled, sizeof cancelled, MPI_BYTE, 0, WORLD);
    for (int i = 0; self() == last && i < SENDS; i++) {
        MPI_Status status;
        if (cancelled[i])
            continue;
        MPI_Recv(in, sizeof in, MPI_BYTE, 0, MPI_ANY_TAG, WORLD, &status);
        REQUIRE(status.MPI_TAG == i + 2 && has_stamp(in, (size_t)sizes[i / 2 % 6], 1));
    }
    int found = 0;
    MPI_Iprobe(0, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
    REQUIRE(!found);
    agree_all_is_well();
}

/* A send that a receive or a matching probe has claimed is not cancelled. */
static void too_late(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    MPI_Request request;
    MPI_Message message;
    if (self() == 0) {
        stamp(out, sizeof out, 1);
        MPI_Isend(out, sizeof out, MPI_BYTE, 1, TAG_FLOOD, WORLD, &request);
        receive_mark(1);
        MPI_Cancel(&request);
        send_mark(1);
        REQUIRE(!cancel(&request));
    } else {
        MPI_Mprobe(0, TAG_FLOOD, WORLD, &message, MPI_STATUS_IGNORE);
        send_mark(0);
        receive_mark(0);
        MPI_Mrecv(in, sizeof in, MPI_BYTE, &message, MPI_STATUS_IGNORE);
        REQUIRE(has_stamp(in, sizeof in, 1));
    }
    agree_all_is_well();
}

/* [linked]: rank 1 leaves. Sends from before and after can be cancelled, small ones are dropped,
 * beyond the credit too, and the rest fail. */
static void unread(int argc, char **argv)
{
    MPI_Request before;
    MPI_Request after;
    (void)argv;
    if (self() == 0)
        MPI_Issend(out, 8, MPI_BYTE, 1, TAG_FLOOD, WORLD, &before);
    if (argc > 2)
        MPI_Barrier(WORLD);
    if (self() == 1)
        return;
    count = 3000;
    size = 1000;
    send_flood(1);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    REQUIRE(MPI_Recv(in, 1, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    REQUIRE(MPI_Send(out, 8, MPI_BYTE, 1, 0, WORLD) == MPI_SUCCESS);
    REQUIRE(class_of(MPI_Ssend(out, 8, MPI_BYTE, 1, 0, WORLD)) == MPI_ERR_PROC_ABORTED);
    REQUIRE(class_of(MPI_Send(out, sizeof out, MPI_BYTE, 1, 0, WORLD)) == MPI_ERR_PROC_ABORTED);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Isend(out, sizeof out, MPI_BYTE, 1, TAG_FLOOD, WORLD, &after);
    REQUIRE(cancel(&before) && cancel(&after));
    puts("ok");
}

/* A small message, and then a second strided one, arrive before half of a large strided one has.
 * With an argument, only the data is checked. */
static void overtake(int argc, char **argv)
{
    enum {
        LARGE = 4 << 20,
        SMALL = 40000,
    };
    (void)argv;
    MPI_Datatype odd;
    MPI_Type_create_resized(MPI_DOUBLE, 0, 2 * sizeof(double), &odd);
    MPI_Type_commit(&odd);
    double *values = allocate(2 * sizeof(double) * (LARGE + SMALL));
    MPI_Request large;
    if (self() == 0) {
        for (int i = 0; i < LARGE + SMALL; i++)
            values[2 * i] = i + 1;
        MPI_Isend(values, LARGE, odd, 1, TAG_FLOOD, WORLD, &large);
        receive_mark(1);
        send_mark(1);
        MPI_Send(values + 2 * LARGE, SMALL, odd, 1, TAG_FLOOD, WORLD);
    } else {
        MPI_Probe(0, TAG_FLOOD, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(values, LARGE, odd, 0, TAG_FLOOD, WORLD, &large);
        send_mark(0);
        receive_mark(0);
        MPI_Recv(values + 2 * LARGE, SMALL, odd, 0, TAG_FLOOD, WORLD, MPI_STATUS_IGNORE);
        REQUIRE(argc > 2 || values[LARGE] == 0);
    }
    MPI_Wait(&large, MPI_STATUS_IGNORE);
    for (int i = 0; i < LARGE + SMALL; i++)
        REQUIRE(values[2 * i] == i + 1 && values[2 * i + 1] == 0);
    free(values);
    MPI_Type_free(&odd);
    agree_all_is_well();
}

int main(int argc, char **argv)
{
    static const struct named_case cases[] = {
        {"head-on", head_on},   {"behind-flood", behind_flood},
        {"owed", owed},         {"slow", slow},
        {"patient", patient},   {"cancels", cancels},
        {"too-late", too_late}, {"unread", unread},
        {"overtake", overtake}, {NULL, NULL},
    };
    return run_case(cases, argc, argv);
}
