/* usage: busy CASE
 *
 * The progress thread. A busy rank starts its part and stays outside MPI until a file says that the
 * other side has finished, so a case hangs if nothing makes progress for it. Rank 0 prints "ok". */
#include "exchange.h"
#include "tasks.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>

#define WORLD MPI_COMM_WORLD

enum {
    LARGE = 3 << 18,
    SMALL = 1000,
    TAG = 1,
};

static int rank;
static int size;
static pthread_t main_thread;

/* No rank returns until all have come, and none calls MPI meanwhile. */
static void meet_outside(void)
{
    static int meetings;
    char name[64];
    meetings++;
    snprintf(name, sizeof name, "met-%d-%d", meetings, rank);
    post_text(name, "");
    for (int other = 0; other < size; other++) {
        snprintf(name, sizeof name, "met-%d-%d", meetings, other);
        await_file(name);
    }
}

static void send_synchronously(void)
{
    char bytes[SMALL];
    stamp(bytes, SMALL, 1);
    MPI_Ssend(bytes, SMALL, MPI_BYTE, 1, TAG, WORLD);
}

/* Rank 1 is busy, and does not know who will call. Each rank first does what it is given. */
static void small_after(void (*prelude)(void))
{
    struct message message;
    if (rank == 1) {
        message = message_expect(1, SMALL, MPI_ANY_SOURCE, TAG, WORLD);
        prelude();
    }
    meet_outside();
    if (rank == 0) {
        prelude();
        send_synchronously();
    }
    meet_outside();
    messages_finish(&message, rank == 1);
}

static void nothing(void)
{
}

static void small(void)
{
    small_after(nothing);
}

static jmp_buf after_error;

static void jump_out(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    (void)code;
    longjmp(after_error, 1);
}

/* As C++ programs do with an exception. */
static void leave_a_call_by_its_handler(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
    if (!setjmp(after_error))
        REQUIRE(MPI_Send(NULL, 0, MPI_INT, 1, TAG, MPI_COMM_SELF) && !"the handler has returned");
}

static void thrown(void)
{
    small_after(leave_a_call_by_its_handler);
}

/* Rank 1 has posted nothing. */
static void unexpected(void)
{
    struct message message;
    if (rank == 0) {
        message = message_send(2, 8, 1, TAG, WORLD);
        messages_finish(&message, 1);
    }
    meet_outside();
    if (rank == 1) {
        message = message_expect(2, 8, 0, TAG, WORLD);
        messages_finish(&message, 1);
    }
}

/* Rank 0 sends a contiguous message and a strided one. */
static void start_large(MPI_Request requests[2], int *values)
{
    enum {
        COUNT = LARGE / sizeof(int) / 3
    };
    MPI_Datatype evens;
    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &evens);
    MPI_Type_commit(&evens);
    stamp(values, LARGE, 3);
    if (rank == 0) {
        MPI_Isend(values, COUNT, MPI_INT, 1, TAG, WORLD, &requests[0]);
        MPI_Isend(values + COUNT, 1, evens, 1, TAG, WORLD, &requests[1]);
    } else {
        for (int i = 0; i < 3 * COUNT; i += i < COUNT ? 1 : 2)
            values[i] = 0;
        MPI_Irecv(values, COUNT, MPI_INT, 0, TAG, WORLD, &requests[0]);
        MPI_Irecv(values + COUNT, 1, evens, 0, TAG, WORLD, &requests[1]);
    }
    MPI_Type_free(&evens);
}

static void rendezvous(int busy)
{
    MPI_Request requests[2];
    int *values = allocate(LARGE);
    if (rank == busy)
        start_large(requests, values);
    meet_outside();
    if (rank != busy) {
        start_large(requests, values);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    meet_outside();
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    REQUIRE(has_stamp(values, LARGE, 3));
    free(values);
}

static void sender(void)
{
    rendezvous(0);
}

static void receiver(void)
{
    rendezvous(1);
}

/* The posted receives take three times the sender's credit. The last messages have none, so they
 * can leave only on credit that has come back. */
static void credit(void)
{
    enum {
        POSTED = 3000,
        COUNT = POSTED + 500
    };
    static struct message messages[COUNT];
    for (int i = 0; i < POSTED && rank == 1; i++)
        messages[i] = message_expect((uint64_t)i, SMALL, 0, TAG, WORLD);
    meet_outside();
    for (int i = 0; i < COUNT && rank == 0; i++) {
        messages[i] = message_send((uint64_t)i, SMALL, 1, TAG, WORLD);
        messages_finish(&messages[i], 1);
    }
    meet_outside();
    for (int i = POSTED; i < COUNT && rank == 1; i++)
        messages[i] = message_expect((uint64_t)i, SMALL, 0, TAG, WORLD);
    messages_finish(messages, rank == 1 ? COUNT : 0);
}

/* Rank 0 is busy, and all the others wait. */
static void collective(void)
{
    enum {
        COUNT = 1 << 16
    };
    int *values = allocate(COUNT * sizeof *values);
    for (int i = 0; i < COUNT; i++)
        values[i] = i + rank;
    MPI_Request requests[2];
    if (rank != 0)
        meet_outside();
    MPI_Iallreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, WORLD, &requests[0]);
    MPI_Ibarrier(WORLD, &requests[1]);
    if (rank == 0)
        meet_outside();
    else
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    meet_outside();
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < COUNT; i++)
        REQUIRE(values[i] == size * i + size * (size - 1) / 2);
    free(values);
}

/* Returns its id, or 0. */
static long find_progress_thread(void)
{
    long ids[THREADS_MAX];
    for (int i = list_threads(ids); i-- > 0;) {
        if (strcmp(task_of(ids[i]).name, "skiff-progress") == 0)
            return ids[i];
    }
    return 0;
}

static void single(void)
{
    long ids[THREADS_MAX];
    all_pairs_talk(WORLD);
    REQUIRE(list_threads(ids) == 1);
}

static void await_quiet(void)
{
    long thread = find_progress_thread();
    REQUIRE(thread);
    long before;
    do {
        before = status_of(thread, "voluntary_ctxt_switches");
        usleep(250000);
    } while (status_of(thread, "voluntary_ctxt_switches") != before ||
             task_of(thread).state != 'S');
}

/* The thread stops waking, and can still be woken. */
static void quiet(void)
{
    small();
    small_after(rank == 1 ? await_quiet : nothing);
}

/* A signal that the program's one thread blocks stays pending, though the other thread runs. */
static void signals(void)
{
    const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGUSR1,   SIGUSR2, SIGPIPE, SIGALRM,
                           SIGTERM, SIGCHLD, SIGPROF, SIGVTALRM, SIGIO,   SIGRTMIN};
    small();
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, numbers[i]);
        pthread_sigmask(SIG_BLOCK, &set, NULL);
        kill(getpid(), numbers[i]);
        small();
        REQUIRE(sigtimedwait(&set, NULL, &(struct timespec){0}) == numbers[i]);
        pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    }
}

/* Whether the child comes while the thread sleeps or while it works, it exits and harms nothing. */
static void forks(void)
{
    struct message message = rank == 0 ? message_send(4, 8 * LARGE, 1, TAG, WORLD)
                                       : message_expect(4, 8 * LARGE, 0, TAG, WORLD);
    for (int i = 0; i < 5 && rank == 1; i++) {
        pid_t child = fork();
        if (child == 0)
            exit(7);
        int status = 0;
        REQUIRE(waitpid(child, &status, 0) == child);
        REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == 7);
    }
    messages_finish(&message, 1);
    receiver();
}

static int callbacks_made;

static void note_callback(void)
{
    REQUIRE(pthread_equal(pthread_self(), main_thread));
    callbacks_made++;
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    note_callback();
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((const int *)in)[i];
}

static MPI_Request reduction;
static int sum;

static void start_reduction(void)
{
    static const int operands[] = {1, 2};
    MPI_Op op;
    MPI_Op_create(add, true, &op);
    MPI_Ireduce(&operands[rank], &sum, 1, MPI_INT, op, 1, WORLD, &reduction);
    MPI_Op_free(&op);
}

/* The operand comes while rank 1 is busy, ahead of a message that its progress thread takes. */
static void user_operator(void)
{
    callbacks_made = sum = 0;
    small_after(start_reduction);
    MPI_Wait(&reduction, MPI_STATUS_IGNORE);
    REQUIRE(rank == 0 || (sum == 3 && callbacks_made == 1));
}

static int delete_from_type(MPI_Datatype type, int key, void *value, void *state)
{
    (void)type, (void)key, (void)value, (void)state;
    note_callback();
    return MPI_SUCCESS;
}

/* The last use of a type that has an attribute ends on the progress thread. */
static void attribute(void)
{
    static char bytes[SMALL];
    int key;
    MPI_Datatype type;
    MPI_Request request;
    callbacks_made = 0;
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, delete_from_type, &key, NULL);
    MPI_Type_contiguous(SMALL, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    MPI_Type_set_attr(type, key, NULL);
    if (rank == 1) {
        MPI_Irecv(bytes, 1, type, 0, TAG, WORLD, &request);
        MPI_Request_free(&request);
    }
    MPI_Type_free(&type);
    meet_outside();
    if (rank == 0)
        send_synchronously();
    meet_outside();
    MPI_Barrier(WORLD);
    REQUIRE(callbacks_made == 1);
    MPI_Type_free_keyval(&key);
}

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    {"small", small},         {"unexpected", unexpected},
    {"sender", sender},       {"receiver", receiver},
    {"credit", credit},       {"collective", collective},
    {"single", single},       {"thrown", thrown},
    {"quiet", quiet},         {"signals", signals},
    {"fork", forks},          {"operator", user_operator},
    {"attribute", attribute}, {NULL, NULL},
};

/* A case runs as the ranks' first contact, and again when their channel is busy, and so has no
 * doorbell armed. */
int main(int argc, char **argv)
{
    int chosen = 0;
    while (cases[chosen].name && (argc < 2 || strcmp(cases[chosen].name, argv[1]) != 0))
        chosen++;
    REQUIRE(cases[chosen].name);
    main_thread = pthread_self();
    MPI_Init(&argc, &argv);
    rank = rank_in(WORLD);
    size = size_of(WORLD);
    cases[chosen].run();
    for (int i = 0; i < 100; i++)
        all_pairs_talk(WORLD);
    cases[chosen].run();
    MPI_Barrier(WORLD);
    MPI_Finalize();
    if (rank == 0)
        puts("ok");
    return 0;
}
