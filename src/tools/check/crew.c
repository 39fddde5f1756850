/* Rank 0's orders, and how each rank carries them out. The world's errors are returned, so a link
 * that fails is a result like any other. */
#include "check.h"

#include <signal.h>

enum {
    TAG_GREETING = 10,
    TAG_ORDER = 11,
    TAG_ANSWER = 12,
    SMALL_BYTES = 8,
    PROBE_BYTES = 64 << 10,
    LARGE_BYTES = 1 << 20,
    STREAM_WINDOW = 8,
    STUCK_SECONDS = 120,
};

enum task {
    TASK_LEAVE,
    TASK_SURVEY,
    TASK_MEASURE,
};

struct order {
    enum task task;
    int peer;
    int seat; /* where the two share a machine, which of its CPUs to take; otherwise -1 */
    double seconds;
    char peer_name[DESCRIPTION_MAX];
};

void describe_error(int error, char reason[REASON_MAX])
{
    char text[MPI_MAX_ERROR_STRING];
    int size = 0;
    MPI_Error_string(error, text, &size);
    set_text(reason, REASON_MAX, "%.*s", (int)strcspn(text, "\n"), text);
}

/* Both ends send, so that both learn of a link that cannot be made. */
struct greeting {
    MPI_Request send;
    MPI_Request receive;
    int error;
};

static struct greeting greeting_start(int peer)
{
    struct greeting greeting = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_SUCCESS};
    MPI_Irecv(NULL, 0, MPI_BYTE, peer, TAG_GREETING, MPI_COMM_WORLD, &greeting.receive);
    greeting.error =
        MPI_Issend(NULL, 0, MPI_BYTE, peer, TAG_GREETING, MPI_COMM_WORLD, &greeting.send);
    return greeting;
}

static int greeting_finish(struct greeting greeting)
{
    int error = greeting.error ? greeting.error : MPI_Wait(&greeting.send, MPI_STATUS_IGNORE);
    if (error && greeting.receive != MPI_REQUEST_NULL)
        MPI_Cancel(&greeting.receive);
    int received = MPI_Wait(&greeting.receive, MPI_STATUS_IGNORE);
    return error ? error : received;
}

static char stuck_message[REASON_MAX];

/* A link that passes small packets and swallows large ones reports no error for many minutes. */
static void give_up(int signal_number)
{
    (void)signal_number;
    ssize_t written = write(STDERR_FILENO, stuck_message, strlen(stuck_message));
    (void)written;
    _exit(EXIT_FAILURE);
}

static void watch_for_stall(const struct order *order)
{
    char name[MPI_MAX_PROCESSOR_NAME];
    int size = 0;
    MPI_Get_processor_name(name, &size);
    SET_TEXT(stuck_message,
             "stuck link: %s - %s: a test of under a second has taken %d (check that the hosts and "
             "the switches between them have the same MTU)\n",
             name, order->peer_name, STUCK_SECONDS);
    signal(SIGALRM, give_up);
    alarm(STUCK_SECONDS);
}

/* A slow link gets smaller messages and fewer of them, so that it is tested in about the time. */
static void measure_bandwidths(struct pair *pair, double seconds, struct outcome *outcome)
{
    double per_byte = measure_latency(pair, PROBE_BYTES, 0).minimum / PROBE_BYTES;
    int size = pair_agree(pair, per_byte * LARGE_BYTES < seconds / 2 ? LARGE_BYTES : PROBE_BYTES);
    int window = fit_window(pair, STREAM_WINDOW, per_byte * size, seconds / 2);

    for (int direction = 0; direction < 2; direction++) {
        double rate = measure_stream(pair, size, window, false, seconds).sustained;
        if (pair->leads)
            outcome->bandwidth = rate * size;
        pair->leads = !pair->leads;
    }
    outcome->both_ways = measure_stream(pair, size, window, true, seconds).sustained * size;
}

/* Left alone, the kernel tends to put two processes that wake each other on one CPU. */
static void take_seat(int seat, const cpu_set_t *allowed)
{
    int nth = seat % CPU_COUNT(allowed);
    cpu_set_t one;
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, allowed) && nth-- == 0)
            CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static struct outcome measure_link(const struct order *order)
{
    struct outcome outcome = {0};
    struct pair pair = {MPI_COMM_WORLD, order->peer, .leads = world_rank() < order->peer};
    cpu_set_t allowed;
    if (order->seat >= 0 && sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        take_seat(order->seat, &allowed);
    watch_for_stall(order);
    if (pair_note(&pair, greeting_finish(greeting_start(pair.peer)))) {
        describe_link(pair.peer, outcome.link);
        outcome.gbps = link_gbps(outcome.link);
        struct tcp_counts before = survey_tcp();
        outcome.latency = measure_latency(&pair, SMALL_BYTES, order->seconds / 2);
        measure_bandwidths(&pair, order->seconds, &outcome);
        struct tcp_counts after = survey_tcp();
        outcome.tcp = (struct tcp_counts){after.sent - before.sent, after.resent - before.resent};
    }
    alarm(0);
    if (order->seat >= 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
    if (pair.error)
        describe_error(pair.error, outcome.error);
    outcome.corrupt = pair.corrupt;
    return outcome;
}

void crew_serve(void)
{
    struct order order;
    int error = greeting_finish(greeting_start(0));
    while (!error &&
           !MPI_Recv(&order, sizeof order, MPI_BYTE, 0, TAG_ORDER, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE) &&
           order.task != TASK_LEAVE) {
        union {
            struct host host;
            struct outcome outcome;
        } answer;
        if (order.task == TASK_SURVEY)
            survey_host(&answer.host);
        else
            answer.outcome = measure_link(&order);
        int size = order.task == TASK_SURVEY ? sizeof answer.host : sizeof answer.outcome;
        error = MPI_Send(&answer, size, MPI_BYTE, 0, TAG_ANSWER, MPI_COMM_WORLD);
    }
}

static void note_trouble(struct host *host, int error)
{
    if (error)
        describe_error(error, host->trouble);
}

static int send_order(int rank, const struct order *order)
{
    return MPI_Send(order, sizeof *order, MPI_BYTE, rank, TAG_ORDER, MPI_COMM_WORLD);
}

static void take_answer(struct host *hosts, int rank, void *answer, int size)
{
    if (!*hosts[rank].trouble)
        note_trouble(&hosts[rank], MPI_Recv(answer, size, MPI_BYTE, rank, TAG_ANSWER,
                                            MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}

/* Rank 0 cannot ask a host that it cannot reach for its name, so the launcher lists them. */
static void name_hosts(struct host *hosts)
{
    const char *names = getenv("SKIFF_RANK_HOSTS");
    for (int rank = 0; rank < world_size(); rank++) {
        int size = names ? (int)strcspn(names, "\n") : 0;
        if (size)
            SET_TEXT(hosts[rank].name, "%.*s", size, names);
        else
            SET_TEXT(hosts[rank].name, "rank %d", rank);
        names = size && names[size] ? names + size + 1 : NULL;
    }
}

void crew_gather(struct host *hosts)
{
    name_hosts(hosts);
    struct greeting *greetings = allocate((size_t)world_size() * sizeof *greetings);
    for (int rank = 1; rank < world_size(); rank++)
        greetings[rank] = greeting_start(rank);
    for (int rank = 1; rank < world_size(); rank++)
        note_trouble(&hosts[rank], greeting_finish(greetings[rank]));
    free(greetings);
    crew_survey(hosts);
}

void crew_survey(struct host *hosts)
{
    for (int rank = 1; rank < world_size(); rank++)
        if (!*hosts[rank].trouble)
            note_trouble(&hosts[rank], send_order(rank, &(struct order){.task = TASK_SURVEY}));
    survey_host(&hosts[0]);
    for (int rank = 1; rank < world_size(); rank++)
        take_answer(hosts, rank, &hosts[rank], sizeof *hosts);
}

/* The nth trial of a round has the nth two seats. */
static struct order order_for(const struct trial *trial, int nth, int end, const struct host *hosts,
                              double seconds)
{
    bool shared = strcmp(hosts[trial->hosts[0]].machine, hosts[trial->hosts[1]].machine) == 0;
    struct order order = {TASK_MEASURE, trial->hosts[!end], shared ? 2 * nth + end : -1, seconds,
                          ""};
    SET_TEXT(order.peer_name, "%s", hosts[order.peer].name);
    return order;
}

static bool can_run(const struct trial *trial, const struct host *hosts)
{
    return !*hosts[trial->hosts[0]].trouble && !*hosts[trial->hosts[1]].trouble;
}

/* If either end is ordered both are, so that whichever lives has exactly one answer to give. */
static void order_trial(const struct trial *trial, int nth, struct host *hosts, double seconds)
{
    for (int end = 1; end >= 0; end--) {
        struct order order = order_for(trial, nth, end, hosts, seconds);
        if (trial->hosts[end] != 0)
            note_trouble(&hosts[trial->hosts[end]], send_order(trial->hosts[end], &order));
    }
}

static void collect_trial(struct trial *trial, bool ran, struct host *hosts)
{
    for (int end = 0; end < 2; end++) {
        int rank = trial->hosts[end];
        if (ran && rank != 0)
            take_answer(hosts, rank, &trial->ends[end], sizeof trial->ends[end]);
        if (*hosts[rank].trouble)
            SET_TEXT(trial->ends[end].error, "%s", hosts[rank].trouble);
    }
    trial->tests++;
}

void crew_measure(struct trial **trials, int count, struct host *hosts, double seconds)
{
    bool *runs = allocate((size_t)count * sizeof *runs);
    for (int i = 0; i < count; i++) {
        runs[i] = can_run(trials[i], hosts);
        if (runs[i])
            order_trial(trials[i], i, hosts, seconds);
    }
    for (int i = 0; i < count; i++) {
        if (trials[i]->hosts[0] == 0 && runs[i]) {
            struct order own = order_for(trials[i], i, 0, hosts, seconds);
            trials[i]->ends[0] = measure_link(&own);
        }
    }
    for (int i = 0; i < count; i++)
        collect_trial(trials[i], runs[i], hosts);
    free(runs);
}

void crew_dismiss(const struct host *hosts)
{
    for (int rank = 1; rank < world_size(); rank++)
        if (!*hosts[rank].trouble)
            send_order(rank, &(struct order){.task = TASK_LEAVE});
}
