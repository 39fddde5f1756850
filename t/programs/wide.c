/* usage: wide CASE [NUMBER]
 *
 * Checked traffic in jobs of many ranks. */
#include "exchange.h"
#include "tasks.h"

#include <signal.h>

enum {
    RARITY = 16,
    HEALTHY = 3, /* the first ranks, which go on while the others are stuck */
    PENDING = 200,
    LARGE = 2 << 20,
    TAG_PENDING = 1,
    TAG_LARGE,
    TAG_CUE,
};

static int inherited_descriptors;

/* The first round makes contact. Rank 0 prints what carries its messages to the last rank, and
 * then the most descriptors that any rank has, and the most that any has opened itself. */
static void exchange_and_report(MPI_Comm comm)
{
    for (int round = 0; round < 2; round++)
        all_pairs_exchange(comm, round, RARITY);
    int open = count_descriptors();
    int most[] = {open, open - inherited_descriptors};
    const char *transport = rank_in(comm) ? "" : transport_to(comm, size_of(comm) - 1);
    MPI_Allreduce(MPI_IN_PLACE, most, 2, MPI_INT, MPI_MAX, comm);
    if (rank_in(comm) == 0)
        printf("%d exchanged over %s\ndescriptors: %d\nopened: %d\n", size_of(comm), transport,
               most[0], most[1]);
}

static void all_pairs(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    exchange_and_report(MPI_COMM_WORLD);
}

/* spawn CHILDREN: all pairs of parents and children. */
static void spawn(int argc, char **argv)
{
    MPI_Comm inter;
    MPI_Comm all;
    MPI_Comm_get_parent(&inter);
    bool is_child = inter != MPI_COMM_NULL;
    if (!is_child)
        MPI_Comm_spawn(argv[0], argv + 1, (int)number_or(argc, argv, 2, 1), MPI_INFO_NULL, 0,
                       MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(inter, is_child, &all);
    exchange_and_report(all);
    MPI_Comm_disconnect(&all);
    MPI_Comm_disconnect(&inter);
}

static uint64_t pending_key(int index, int from, int to)
{
    return key_of(-index, from, to);
}

/* A stuck rank has matched a large message from each healthy one, and takes nothing more. */
static void get_stuck(bool stops)
{
    int rank = rank_in(MPI_COMM_WORLD);
    struct message messages[PENDING];
    for (int from = 0; from < HEALTHY; from++)
        MPI_Probe(from, TAG_LARGE, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int from = 0; from < HEALTHY; from++) {
        uint64_t key = pending_key(PENDING, from, rank);
        messages[from] = message_expect(key, LARGE, from, TAG_LARGE, MPI_COMM_WORLD);
    }
    char name[32];
    char pid[16];
    snprintf(name, sizeof name, "stuck-%d", rank);
    snprintf(pid, sizeof pid, "%d", getpid());
    post_text(name, pid);
    if (stops)
        raise(SIGSTOP);
    await_file("resume");

    messages_finish(messages, HEALTHY);
    for (int from = 0; from < HEALTHY; from++) {
        for (int i = 0; i < PENDING; i++) {
            uint64_t key = pending_key(i, from, rank);
            messages[i] =
                message_expect(key, seeded_size(key, 2), from, TAG_PENDING, MPI_COMM_WORLD);
        }
        messages_finish(messages, PENDING);
    }
}

/* Returns its pid. The caller keeps polling, so that its own messages leave. */
static pid_t await_stuck(int rank, bool stops)
{
    char name[32];
    char text[16];
    snprintf(name, sizeof name, "stuck-%d", rank);
    for (; access(name, R_OK) != 0; usleep(1000))
        MPI_Iprobe(rank, TAG_CUE, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
    await_text(name, text, sizeof text);
    pid_t pid = (pid_t)strtol(text, NULL, 10);
    while (stops && task_of(pid).state != 'T')
        usleep(1000);
    return pid;
}

static void go_on_regardless(MPI_Comm healthy, bool stops)
{
    int rank = rank_in(MPI_COMM_WORLD);
    int size = size_of(MPI_COMM_WORLD);
    struct message *messages = allocate((size_t)size * (PENDING + 1) * sizeof *messages);
    pid_t *pids = allocate((size_t)size * sizeof *pids);
    int count = 0;
    for (int to = HEALTHY; to < size; to++)
        messages[count++] =
            message_send(pending_key(PENDING, rank, to), LARGE, to, TAG_LARGE, MPI_COMM_WORLD);
    for (int to = HEALTHY; to < size; to++)
        pids[to] = await_stuck(to, stops);
    for (int to = HEALTHY; to < size; to++) {
        for (int i = 0; i < PENDING; i++) {
            uint64_t key = pending_key(i, rank, to);
            messages[count++] =
                message_send(key, seeded_size(key, 2), to, TAG_PENDING, MPI_COMM_WORLD);
        }
    }

    for (int round = 0; round < 100; round++)
        all_pairs_exchange(healthy, round, 1);
    MPI_Barrier(healthy);
    for (int to = HEALTHY; to < size && rank == 0; to++)
        kill(pids[to], SIGCONT);
    post_text("resume", "");
    messages_finish(messages, count);
    free(pids);
    free(messages);
}

/* All but the healthy ranks stop, or stay outside MPI, with much on its way to them. They come
 * back only when the healthy ones have finished talking. The argument is how many rounds all pairs
 * talk first, since busy pairs are treated differently. */
static void talk_past_stuck_ranks(bool stops, long rounds)
{
    bool is_healthy = rank_in(MPI_COMM_WORLD) < HEALTHY;
    MPI_Comm healthy;
    MPI_Comm_split(MPI_COMM_WORLD, is_healthy, 0, &healthy);
    for (int round = 0; round < rounds; round++)
        all_pairs_exchange(MPI_COMM_WORLD, round, RARITY);
    if (is_healthy)
        go_on_regardless(healthy, stops);
    else
        get_stuck(stops);
    MPI_Comm_free(&healthy);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank_in(MPI_COMM_WORLD) == 0)
        puts("ok");
}

static void stopped(int argc, char **argv)
{
    talk_past_stuck_ranks(true, number_or(argc, argv, 2, 0));
}

static void absent(int argc, char **argv)
{
    talk_past_stuck_ranks(false, number_or(argc, argv, 2, 0));
}

int main(int argc, char **argv)
{
    static const struct named_case cases[] = {
        {"all-pairs", all_pairs}, {"spawn", spawn}, {"stopped", stopped},
        {"absent", absent},       {NULL, NULL},
    };
    inherited_descriptors = count_descriptors();
    return run_case(cases, argc, argv);
}
