/* usage: strain CASE [NUMBER]
 *
 * The edges of the transports and of flow control. A case prints "ok" when it has checked all. */
#include "witness.h"

#include <sys/resource.h>

static bool is_sender(void)
{
    return rank_in(MPI_COMM_WORLD) == 0;
}

static void send_int(int value, int to, int tag)
{
    MPI_Send(&value, 1, MPI_INT, to, tag, MPI_COMM_WORLD);
}

static int receive_int(int from, int tag)
{
    int value = -1;
    MPI_Recv(&value, 1, MPI_INT, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return value;
}

/* One message of that many MiB, and three bytes more. */
/* The data is a stamp now and then, among zeros, so that the sender's pages are mostly not real. */
static void huge(int argc, char **argv)
{
    enum {
        STAMP = 100,
        PERIOD = 100003,
    };
    static const char zeros[PERIOD];
    size_t size = ((size_t)number_or(argc, argv, 2, 2049) << 20) / PERIOD * PERIOD + STAMP;
    char *bytes = allocate(size);
    if (is_sender()) {
        for (size_t at = 0; at < size; at += PERIOD)
            stamp(bytes + at, STAMP, at);
        MPI_Send_c(bytes, (MPI_Count)size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Status status;
        MPI_Count count = 0;
        MPI_Recv_c(bytes, (MPI_Count)size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &count);
        REQUIRE(count == (MPI_Count)size);
        for (size_t at = 0; at < size; at += PERIOD) {
            REQUIRE(has_stamp(bytes + at, STAMP, at));
            REQUIRE(at + STAMP == size || memcmp(bytes + at + STAMP, zeros, PERIOD - STAMP) == 0);
        }
        puts("ok");
    }
    free(bytes);
}

/* Each protocol's message is cut at the end of the buffer, and the next is unharmed. */
static void truncated(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int size = 2; size <= 1 << 22; size *= 2) {
        char *bytes = allocate((size_t)size);
        for (int room = 0; room < size; room += size / 2) {
            if (is_sender()) {
                stamp(bytes, (size_t)size, 1);
                REQUIRE(MPI_Send(bytes, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD) == MPI_SUCCESS);
                send_int(size, 1, 0);
                continue;
            }
            int error = MPI_Recv(bytes, room, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            REQUIRE(class_of(error) == MPI_ERR_TRUNCATE && has_stamp(bytes, (size_t)room, 1));
            for (int at = room; at < size; at++)
                REQUIRE(bytes[at] == 0);
            REQUIRE(receive_int(0, 0) == size);
        }
        free(bytes);
    }
    if (!is_sender())
        puts("ok");
}

/* 128 MiB is offered to a receiver that is inside MPI, but waiting for something else. */
static void flood(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    enum {
        COUNT = 4096,
        SIZE = 32 << 10,
        GROWTH_MAX_KIB = 4 << 10
    };
    static char bytes[SIZE];
    static MPI_Request requests[COUNT];
    if (is_sender()) {
        stamp(bytes, SIZE, 5);
        receive_int(1, 1);
        for (int i = 0; i < COUNT; i++)
            MPI_Isend(bytes, SIZE, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
        send_int(0, 1, 1);
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
        return;
    }
    long before = status_of(getpid(), "RssAnon");
    send_int(0, 0, 1);
    receive_int(0, 1);
    REQUIRE(status_of(getpid(), "RssAnon") - before < GROWTH_MAX_KIB);
    for (int i = 0; i < COUNT; i++) {
        memset(bytes, 0, SIZE);
        MPI_Recv(bytes, SIZE, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        REQUIRE(has_stamp(bytes, SIZE, 5));
    }
    puts("ok");
}

static void last_first(int argc, char **argv)
{
    int count = (int)number_or(argc, argv, 2, 1000000);
    int *values = allocate((size_t)count * sizeof *values);
    MPI_Request *requests = allocate((size_t)count * sizeof(MPI_Request));
    if (!is_sender())
        REQUIRE(receive_int(0, 1) == count);
    for (int i = 0; i < count; i++) {
        values[i] = is_sender() ? i : -1;
        if (is_sender())
            MPI_Isend(&values[i], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[i]);
        else
            MPI_Irecv(&values[i], 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[i]);
    }
    if (is_sender())
        send_int(count, 1, 1);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; i++)
        REQUIRE(values[i] == i);
    if (!is_sender())
        puts("ok");
    free(requests);
    free(values);
}

/* The sender makes no MPI call from its last Isend until the receiver has had them all. */
static void unattended(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    enum {
        BURST_MAX = 64
    };
    for (int burst = 1; burst <= BURST_MAX; burst += burst < 8 ? 1 : 28) {
        char name[32];
        snprintf(name, sizeof name, "burst-%d", burst);
        MPI_Barrier(MPI_COMM_WORLD);
        if (is_sender()) {
            MPI_Request requests[BURST_MAX];
            for (int i = 0; i < burst; i++)
                MPI_Isend(&burst, 1, MPI_INT, 1, i, MPI_COMM_WORLD, &requests[i]);
            await_file(name);
            unlink(name);
            MPI_Waitall(burst, requests, MPI_STATUSES_IGNORE);
        } else {
            for (int i = 0; i < burst; i++)
                REQUIRE(receive_int(0, i) == burst);
            post_text(name, "all here");
        }
    }
    if (!is_sender())
        puts("ok");
}

static double seconds_of_cpu(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static void idle(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    MPI_Barrier(MPI_COMM_WORLD);
    if (is_sender()) {
        sleep(2);
        send_int(0, 1, 0);
        return;
    }
    double before = seconds_of_cpu();
    receive_int(0, 0);
    REQUIRE(seconds_of_cpu() - before < 0.05 * 2);
    puts("ok");
}

/* Pauses of many lengths catch the other side at every stage of falling asleep. */
static void drowsy(int argc, char **argv)
{
    int other = 1 - rank_in(MPI_COMM_WORLD);
    enum {
        SIZE = 1 << 20
    };
    static char bytes[SIZE];
    for (long round = 0; round < number_or(argc, argv, 2, 100); round++) {
        uint64_t chance = mix((uint64_t)round);
        int size = chance & 1 ? SIZE : 1;
        if ((chance >> 1 & 1) == is_sender())
            usleep((useconds_t)(chance >> 8) % (chance & 4 ? 14000 : 2000));
        if ((chance >> 3 & 1) == is_sender()) {
            stamp(bytes, (size_t)size, chance);
            MPI_Send(bytes, size, MPI_BYTE, other, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(bytes, size, MPI_BYTE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            REQUIRE(has_stamp(bytes, (size_t)size, chance));
        }
    }
    if (!is_sender())
        puts("ok");
}

/* The receiver computes for that many seconds before its first call. */
static void late(int argc, char **argv)
{
    if (is_sender()) {
        send_int(5, 1, 0);
        return;
    }
    sleep((unsigned)number_or(argc, argv, 2, 1));
    REQUIRE(receive_int(0, 0) == 5);
    puts("ok");
}

static void all_pairs(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    all_pairs_talk(MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    if (is_sender())
        puts("ok");
}

/* All others call rank 0 at once, and it calls them. */
static void star(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    int size = size_of(MPI_COMM_WORLD);
    if (!is_sender()) {
        send_int(rank_in(MPI_COMM_WORLD), 0, 0);
        REQUIRE(receive_int(0, 0) == size);
        return;
    }
    long sum = 0;
    for (int i = 1; i < size; i++)
        sum += receive_int(MPI_ANY_SOURCE, 0);
    for (int i = 1; i < size; i++)
        send_int(size, i, 0);
    REQUIRE(sum == (long)size * (size - 1) / 2);
    puts("ok");
}

/* Rank 1 finalizes at once. A receive from it may be cancelled; waiting for it is an error. */
static void deserted(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    if (!is_sender())
        return;
    int value = 0;
    int cancelled = 0;
    MPI_Request request;
    MPI_Status status;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Irecv(&value, 1, MPI_INT, 1, 1, MPI_COMM_WORLD, &request);
    int error = MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    REQUIRE(class_of(error) == MPI_ERR_PROC_ABORTED);
    print_error(error);
    MPI_Cancel(&request);
    REQUIRE(MPI_Wait(&request, &status) == MPI_SUCCESS);
    MPI_Test_cancelled(&status, &cancelled);
    REQUIRE(cancelled);
    REQUIRE(MPI_Ssend(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD) != MPI_SUCCESS);
}

/* Both free a large send that the other never receives, and finalize. */
static void abandoned(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    static char bytes[1 << 20];
    MPI_Request request;
    MPI_Isend(bytes, sizeof bytes, MPI_BYTE, is_sender(), 0, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
}

/* Large messages until something breaks. Each that arrives must be whole. */
static void endless(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    enum {
        SIZE = 8 << 20
    };
    static char bytes[SIZE];
    for (uint64_t round = 0;; round++) {
        if (is_sender()) {
            stamp(bytes, SIZE, round);
            MPI_Send(bytes, SIZE, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(bytes, SIZE, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            REQUIRE(has_stamp(bytes, SIZE, round));
            if (round == 0)
                post_text("flowing", "");
        }
    }
}

/* Stays in MPI's lifetime until told, so that its sockets can be looked at. */
static void linger(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    all_pairs_talk(MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    if (is_sender())
        post_text("lingering", "");
    await_file("enough");
}

int main(int argc, char **argv)
{
    static const struct named_case cases[] = {
        {"huge", huge},
        {"truncated", truncated},
        {"flood", flood},
        {"last-first", last_first},
        {"unattended", unattended},
        {"idle", idle},
        {"drowsy", drowsy},
        {"late", late},
        {"all-pairs", all_pairs},
        {"star", star},
        {"deserted", deserted},
        {"abandoned", abandoned},
        {"endless", endless},
        {"linger", linger},
        {NULL, NULL},
    };
    return run_case(cases, argc, argv);
}
