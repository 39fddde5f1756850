/* usage: waits [SEED [CROWD]], on one rank or two
 *
 * Every way to wait against every way that the wait can end, under MPI_THREAD_MULTIPLE. In a round,
 * rank 0 starts a thread for each of a few trials, and its main thread ends them one by one. Rank 1
 * says nothing until it is cued, so no stray message makes up for a lost wake-up. */
#include "tasks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

enum {
    LARGE = 40000, /* ints; too many for an eager message */
    TAG = 1,
    TAG_NEVER,
    LANES_MAX = 3,
    KINDS_MAX = 100,
    PATIENCE_SECONDS = 30,
};

enum operation {
    RECEIVE,
    SEND,
    GENERALIZED,
    REDUCTION,
    SPLIT,
    ACCEPT,
    CONNECT,
    OPERATIONS
};

enum ending {
    BY_THREAD,
    BY_PEER,
    BY_CANCEL,
    ENDINGS
};

static const unsigned endings_of[OPERATIONS] = {
    [RECEIVE] = 1 << BY_THREAD | 1 << BY_PEER | 1 << BY_CANCEL,
    [SEND] = 1 << BY_THREAD | 1 << BY_PEER | 1 << BY_CANCEL,
    [GENERALIZED] = 1 << BY_THREAD,
    [REDUCTION] = 1 << BY_PEER,
    [SPLIT] = 1 << BY_PEER,
    [ACCEPT] = 1 << BY_PEER,
    [CONNECT] = 1 << BY_PEER,
};

enum pause {
    NO_PAUSE,
    SHORT_PAUSE,
    UNTIL_ASLEEP,
    PAUSES
};

struct trial;

struct way {
    const char *name;
    void (*wait)(struct trial *trial);
    unsigned operations;
    bool takes_request;
    bool spins;      /* it calls MPI over and over */
    bool needs_comm; /* after its first call, so the handle cannot be freed under it */
    bool needs_type; /* the same */
    bool is_large;   /* a small message would not make it wait */
};

struct trial {
    const struct way *way;
    enum operation operation;
    enum ending ending;
    enum pause pause;
    bool polls; /* the main thread then polls for something else */
    bool frees_comm;
    bool frees_type;
    uint64_t key;
    int count;

    MPI_Comm comm;
    int other; /* the rank that has the other side */
    MPI_Datatype type;
    int *spaced; /* the waiter's values, one int in two */
    int *packed; /* the other side's */
    MPI_Request request;
    MPI_Request counterpart; /* persistent, so that it outlives the communicator's handle */
    MPI_Status status;
    char port[MPI_MAX_PORT_NAME];
    pthread_t thread;
    atomic_bool has_begun;
};

static int rank;
static int size;
static uint64_t seed;

static unsigned draw(unsigned limit)
{
    seed = mix(seed + 1);
    return (unsigned)(seed % limit);
}

/* The waits. The request's handle is copied, since the main thread may use it too. */

static void wait_one(struct trial *trial)
{
    MPI_Wait(&(MPI_Request){trial->request}, &trial->status);
}

static void wait_all(struct trial *trial)
{
    MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, trial->request};
    MPI_Status statuses[3];
    MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, TAG, MPI_COMM_SELF, &requests[0]);
    MPI_Waitall(3, requests, statuses);
    trial->status = statuses[2];
}

/* The trial's request is the second of two, and the first never completes. */
static void wait_beside_another(struct trial *trial, int (*pick)(MPI_Request *, MPI_Status *))
{
    MPI_Request requests[] = {MPI_REQUEST_NULL, trial->request};
    MPI_Irecv(NULL, 0, MPI_INT, 0, TAG_NEVER, MPI_COMM_SELF, &requests[0]);
    REQUIRE(pick(requests, &trial->status) == 1);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

static int pick_by_waitany(MPI_Request *requests, MPI_Status *status)
{
    int index = -1;
    MPI_Waitany(2, requests, &index, status);
    return index;
}

static int pick_by_waitsome(MPI_Request *requests, MPI_Status *status)
{
    int count = 0;
    int indices[2];
    MPI_Status statuses[2];
    MPI_Waitsome(2, requests, &count, indices, statuses);
    *status = statuses[0];
    return count == 1 ? indices[0] : -1;
}

static void rest(void)
{
    usleep(500);
}

static int pick_by_testany(MPI_Request *requests, MPI_Status *status)
{
    int index = -1;
    for (int done = 0; MPI_Testany(2, requests, &index, &done, status), !done;)
        rest();
    return index;
}

static void wait_any(struct trial *trial)
{
    wait_beside_another(trial, pick_by_waitany);
}

static void wait_some(struct trial *trial)
{
    wait_beside_another(trial, pick_by_waitsome);
}

static void test_any(struct trial *trial)
{
    wait_beside_another(trial, pick_by_testany);
}

static void test_one(struct trial *trial)
{
    MPI_Request request = trial->request;
    for (int done = 0; MPI_Test(&request, &done, &trial->status), !done;)
        rest();
}

static void receive(struct trial *trial)
{
    int source = trial->key & 1 ? trial->other : MPI_ANY_SOURCE;
    MPI_Recv(trial->spaced, 1, trial->type, source, TAG, trial->comm, &trial->status);
}

static void probe(struct trial *trial)
{
    MPI_Probe(trial->other, MPI_ANY_TAG, trial->comm, &trial->status);
    receive(trial);
}

static void probe_over_and_over(struct trial *trial)
{
    for (int found = 0; MPI_Iprobe(trial->other, TAG, trial->comm, &found, &trial->status), !found;)
        rest();
    receive(trial);
}

static void probe_and_match(struct trial *trial)
{
    MPI_Message message;
    MPI_Mprobe(MPI_ANY_SOURCE, TAG, trial->comm, &message, &trial->status);
    MPI_Mrecv(trial->spaced, 1, trial->type, &message, &trial->status);
}

static void send_and_receive(struct trial *trial)
{
    MPI_Sendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, TAG, trial->spaced, 1, trial->type, trial->other,
                 TAG, trial->comm, &trial->status);
}

static void send_plainly(struct trial *trial)
{
    MPI_Send(trial->spaced, 1, trial->type, trial->other, TAG, trial->comm);
}

static void send_synchronously(struct trial *trial)
{
    MPI_Ssend(trial->spaced, 1, trial->type, trial->other, TAG, trial->comm);
}

/* One thread at a time has the process's buffer, and any others use their communicators'. */
static void detach_buffer(struct trial *trial)
{
    static atomic_flag taken = ATOMIC_FLAG_INIT;
    bool is_first = !atomic_flag_test_and_set(&taken);
    int room = trial->count * (int)sizeof(int) + MPI_BSEND_OVERHEAD;
    void *buffer = allocate((size_t)room);
    if (is_first)
        MPI_Buffer_attach(buffer, room);
    else
        MPI_Comm_attach_buffer(trial->comm, buffer, room);
    MPI_Bsend(trial->spaced, 1, trial->type, trial->other, TAG, trial->comm);
    if (is_first) {
        MPI_Buffer_detach(&buffer, &room);
        atomic_flag_clear(&taken);
    } else {
        MPI_Comm_detach_buffer(trial->comm, &buffer, &room);
    }
    free(buffer);
}

static void reduce(struct trial *trial)
{
    MPI_Allreduce(MPI_IN_PLACE, trial->packed, trial->count, MPI_INT, MPI_BXOR, trial->comm);
}

static void split(struct trial *trial)
{
    MPI_Comm reversed;
    MPI_Comm_split(trial->comm, 0, -rank, &reversed);
    REQUIRE(rank_in(reversed) == size - 1 - rank);
    MPI_Comm_free(&reversed);
}

static bool owns_port(const struct trial *trial)
{
    return (rank == 0) == (trial->operation == ACCEPT);
}

static void meet(struct trial *trial)
{
    bool accepts = owns_port(trial);
    MPI_Comm inter;
    int value = -1;
    (accepts ? MPI_Comm_accept : MPI_Comm_connect)(trial->port, MPI_INFO_NULL, 0, trial->comm,
                                                   &inter);
    MPI_Sendrecv(&(int){accepts}, 1, MPI_INT, 0, TAG, &value, 1, MPI_INT, 0, TAG, inter,
                 MPI_STATUS_IGNORE);
    REQUIRE(value == !accepts);
    MPI_Comm_disconnect(&inter);
}

enum {
    REQUESTS = 1 << RECEIVE | 1 << SEND | 1 << GENERALIZED | 1 << REDUCTION
};

static const struct way ways[] = {
    {"Recv", receive, .operations = 1 << RECEIVE},
    {"Sendrecv", send_and_receive, .operations = 1 << RECEIVE},
    {"Probe", probe, 1 << RECEIVE, .needs_comm = true, .needs_type = true},
    {"Iprobe", probe_over_and_over, 1 << RECEIVE, .spins = true, .needs_comm = true,
     .needs_type = true},
    {"Mprobe", probe_and_match, 1 << RECEIVE, .needs_type = true},
    {"Send", send_plainly, 1 << SEND, .is_large = true},
    {"Ssend", send_synchronously, .operations = 1 << SEND},
    {"Buffer_detach", detach_buffer, 1 << SEND, .needs_comm = true, .is_large = true},
    {"Allreduce", reduce, .operations = 1 << REDUCTION},
    {"Comm_split", split, .operations = 1 << SPLIT},
    {"Comm_accept", meet, .operations = 1 << ACCEPT},
    {"Comm_connect", meet, .operations = 1 << CONNECT},
    {"Wait", wait_one, REQUESTS, .takes_request = true},
    {"Waitall", wait_all, REQUESTS, .takes_request = true},
    {"Waitany", wait_any, REQUESTS, .takes_request = true},
    {"Waitsome", wait_some, REQUESTS, .takes_request = true},
    {"Test", test_one, REQUESTS, .takes_request = true, .spins = true},
    {"Testany", test_any, REQUESTS, .takes_request = true, .spins = true},
};

/* Both ranks prepare a trial, and check it. */

static bool uses_port(const struct trial *trial)
{
    return trial->operation == ACCEPT || trial->operation == CONNECT;
}

/* Whether this rank has the side that is not waited for. */
static bool has_other_side(const struct trial *trial)
{
    return trial->ending != BY_CANCEL && rank == trial->other;
}

static int value_at(const struct trial *trial, int index)
{
    return (int)(trial->key >> 33) ^ index;
}

static int query_generalized(void *state, MPI_Status *status)
{
    (void)state;
    return MPI_Status_set_cancelled(status, false);
}

static int free_generalized(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int cancel_generalized(void *state, int is_complete)
{
    (void)state;
    (void)is_complete;
    return MPI_SUCCESS;
}

static void start_request(struct trial *trial)
{
    MPI_Request *request = &trial->request;
    if (trial->operation == RECEIVE)
        MPI_Irecv(trial->spaced, 1, trial->type, trial->other, TAG, trial->comm, request);
    else if (trial->operation == SEND)
        MPI_Issend(trial->spaced, 1, trial->type, trial->other, TAG, trial->comm, request);
    else if (trial->operation == GENERALIZED)
        MPI_Grequest_start(query_generalized, free_generalized, cancel_generalized, NULL, request);
    else
        MPI_Iallreduce(MPI_IN_PLACE, trial->packed, trial->count, MPI_INT, MPI_BXOR, trial->comm,
                       request);
}

static void open_port(struct trial *trial)
{
    int owner = trial->operation == ACCEPT ? 0 : 1;
    if (owns_port(trial))
        MPI_Open_port(MPI_INFO_NULL, trial->port);
    MPI_Bcast(trial->port, MPI_MAX_PORT_NAME, MPI_CHAR, owner, MPI_COMM_WORLD);
}

static void prepare(struct trial *trial)
{
    trial->other = trial->ending == BY_THREAD ? 0 : size - 1;
    trial->spaced = allocate(2 * (size_t)trial->count * sizeof(int));
    trial->packed = allocate((size_t)trial->count * sizeof(int));
    for (int i = 0; i < trial->count; i++) {
        if (trial->operation == SEND)
            trial->spaced[2 * i] = value_at(trial, i);
        else if (rank == trial->other)
            trial->packed[i] = value_at(trial, i);
    }
    MPI_Comm_dup(uses_port(trial) ? MPI_COMM_SELF : MPI_COMM_WORLD, &trial->comm);
    MPI_Type_vector(trial->count, 1, 2, MPI_INT, &trial->type);
    MPI_Type_commit(&trial->type);
    trial->counterpart = MPI_REQUEST_NULL;
    if (has_other_side(trial) && trial->operation == RECEIVE)
        MPI_Send_init(trial->packed, trial->count, MPI_INT, 0, TAG, trial->comm,
                      &trial->counterpart);
    if (has_other_side(trial) && trial->operation == SEND)
        MPI_Recv_init(trial->packed, trial->count, MPI_INT, 0, TAG, trial->comm,
                      &trial->counterpart);
    if (uses_port(trial))
        open_port(trial);
}

static void check_and_free(struct trial *trial)
{
    if (trial->counterpart != MPI_REQUEST_NULL) {
        MPI_Wait(&trial->counterpart, MPI_STATUS_IGNORE);
        MPI_Request_free(&trial->counterpart);
    }
    if (rank == 0 && trial->way->takes_request && trial->operation != REDUCTION) {
        int cancelled = -1;
        MPI_Test_cancelled(&trial->status, &cancelled);
        REQUIRE(cancelled == (trial->ending == BY_CANCEL));
    }
    for (int i = 0; i < trial->count && trial->ending != BY_CANCEL; i++) {
        if (trial->operation == RECEIVE && rank == 0)
            REQUIRE(trial->spaced[2 * i] == value_at(trial, i) && !trial->spaced[2 * i + 1]);
        if ((trial->operation == SEND && rank == trial->other) || trial->operation == REDUCTION)
            REQUIRE(trial->packed[i] == value_at(trial, i));
    }
    if (uses_port(trial) && owns_port(trial))
        MPI_Close_port(trial->port);
    if (rank != 0 || !trial->frees_comm)
        MPI_Comm_free(&trial->comm);
    if (rank != 0 || !trial->frees_type)
        MPI_Type_free(&trial->type);
    free(trial->spaced);
    free(trial->packed);
}

static void do_other_side(struct trial *trial)
{
    if (trial->counterpart != MPI_REQUEST_NULL) {
        MPI_Start(&trial->counterpart);
    } else if (trial->operation == GENERALIZED) {
        MPI_Grequest_complete(trial->request);
    } else if (trial->way->takes_request) {
        start_request(trial);
        wait_one(trial);
    } else {
        trial->way->wait(trial);
    }
}

/* Rank 1 */

static void cue(void)
{
    if (rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else if (size == 2)
        MPI_Send(NULL, 0, MPI_INT, 1, TAG, MPI_COMM_WORLD);
}

static void follow_cues(struct trial *trials, int count)
{
    for (struct trial *trial = trials; trial < trials + count; trial++) {
        if (trial->ending != BY_PEER)
            continue;
        cue();
        /* The cue may have woken the waiter. */
        if (trial->pause == UNTIL_ASLEEP)
            usleep(trial->polls ? 1000 : 4000);
        do_other_side(trial);
    }
}

/* Rank 0 */

static void *run_waiter(void *argument)
{
    struct trial *trial = argument;
    trial->has_begun = true;
    trial->way->wait(trial);
    return NULL;
}

static bool others_are_asleep(void)
{
    long ids[THREADS_MAX];
    for (int i = list_threads(ids); i-- > 0;) {
        char state = task_of(ids[i]).state;
        if (ids[i] != getpid() && state && state != 'S')
            return false;
    }
    return true;
}

/* Afterwards every waiter is well inside its call: one that slept only for the lock would have been
 * seen to wake, or its holder to run. */
static void await_sleep(void)
{
    for (int looks = 0; looks < 3; looks = others_are_asleep() ? looks + 1 : 0)
        usleep(1000);
}

static void end_wait(struct trial *trial)
{
    if (trial->pause == SHORT_PAUSE)
        usleep((useconds_t)(trial->key % 2000));
    if (trial->pause == UNTIL_ASLEEP)
        await_sleep();
    if (trial->frees_comm)
        MPI_Comm_free(&(MPI_Comm){trial->comm});
    if (trial->frees_type)
        MPI_Type_free(&(MPI_Datatype){trial->type});

    if (trial->ending == BY_THREAD)
        do_other_side(trial);
    else if (trial->ending == BY_PEER)
        cue();
    else
        MPI_Cancel(&(MPI_Request){trial->request});

    /* It polls for long enough to take the peer's message itself. */
    double end = MPI_Wtime() + (trial->ending == BY_PEER ? 0.003 : 0);
    for (bool polls = trial->polls; polls; polls = MPI_Wtime() < end)
        MPI_Iprobe(0, TAG_NEVER, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE);
}

static void join_waiter(const struct trial *trial)
{
    struct timespec deadline = {.tv_sec = time(NULL) + PATIENCE_SECONDS};
    if (pthread_timedjoin_np(trial->thread, NULL, &deadline) == 0)
        return;
    fprintf(stderr,
            "%s hangs: operation %d, ending %d, pause %d, %d ints, polls %d, frees the "
            "communicator %d and the type %d\n",
            trial->way->name, trial->operation, trial->ending, trial->pause, trial->count,
            trial->polls, trial->frees_comm, trial->frees_type);
    _exit(EXIT_FAILURE);
}

/* Each waiter must wake by itself: nothing else happens until it has. */
static void lead_round(struct trial *trials, int count)
{
    for (struct trial *trial = trials; trial < trials + count; trial++) {
        if (trial->way->takes_request)
            start_request(trial);
        REQUIRE(pthread_create(&trial->thread, NULL, run_waiter, trial) == 0);
    }
    for (struct trial *trial = trials; trial < trials + count; trial++) {
        while (!trial->has_begun)
            usleep(100);
    }
    for (struct trial *trial = trials; trial < trials + count; trial++) {
        end_wait(trial);
        join_waiter(trial);
    }
}

static void play_round(struct trial *trials, int count)
{
    for (int i = 0; i < count; i++)
        prepare(&trials[i]);
    if (rank == 0)
        lead_round(trials, count);
    else
        follow_cues(trials, count);
    cue();
    for (int i = 0; i < count; i++)
        check_and_free(&trials[i]);
}

/* The trials */

static struct trial draw_trial(const struct way *way, enum operation operation, enum ending ending)
{
    struct trial trial = {.way = way, .operation = operation, .ending = ending};
    trial.key = mix(draw(1U << 31));
    trial.count = draw(8) == 0 || way->is_large ? LARGE : 1 + (int)draw(100);
    trial.pause = draw(2) ? UNTIL_ASLEEP : draw(PAUSES);
    trial.polls = draw(2);
    /* A handle may be freed only once the call has it. */
    bool may_free = way->takes_request || trial.pause == UNTIL_ASLEEP;
    trial.frees_comm = may_free && !way->needs_comm && draw(2);
    trial.frees_type = may_free && !way->needs_type && draw(2);
    return trial;
}

/* Adds a trial of every kind that this job can make, and returns the new count. */
static int add_every_kind(struct trial *trials, int count)
{
    for (const struct way *way = ways; way < ways + sizeof ways / sizeof *ways; way++) {
        for (int kind = 0; kind < OPERATIONS * ENDINGS; kind++) {
            enum operation operation = kind / ENDINGS;
            enum ending ending = kind % ENDINGS;
            if (way->operations >> operation & 1 && endings_of[operation] >> ending & 1 &&
                (ending != BY_PEER || size == 2) && (ending != BY_CANCEL || way->takes_request))
                trials[count++] = draw_trial(way, operation, ending);
        }
    }
    return count;
}

static void shuffle(struct trial *trials, int count)
{
    for (int i = count - 1; i > 0; i--) {
        struct trial *other = &trials[draw((unsigned)i + 1)];
        struct trial held = *other;
        *other = trials[i];
        trials[i] = held;
    }
}

static void play_every_kind(struct trial *trials)
{
    int count = add_every_kind(trials, 0);
    shuffle(trials, count);
    for (int done = 0, lanes; done < count; done += lanes) {
        lanes = 1 + (int)draw(LANES_MAX);
        lanes = lanes < count - done ? lanes : count - done;
        play_round(trials + done, lanes);
    }
}

/* One thread sleeps in MPI_Recv. Another sends it the message, and at once polls for something
 * else, which must not swallow the sleeper's wake-up. */
static void play_send_then_poll(void)
{
    for (int i = 0; i < 20; i++) {
        struct trial trial = {&ways[0],     RECEIVE,       BY_THREAD,
                              UNTIL_ASLEEP, .polls = true, .count = 1};
        play_round(&trial, 1);
    }
}

/* At least so many threads sleep at once. */
static void play_crowd(struct trial *trials, int crowd)
{
    int count = 0;
    while (count < crowd) {
        int end = add_every_kind(trials, count);
        for (int i = count; i < end; i++) {
            if (!trials[i].way->spins && !uses_port(&trials[i]))
                trials[count++] = trials[i];
        }
    }
    shuffle(trials, count);
    for (int i = 0; i < count; i++)
        trials[i].pause = i ? NO_PAUSE : UNTIL_ASLEEP;
    play_round(trials, count);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    REQUIRE(provided == MPI_THREAD_MULTIPLE && size <= 2);
    seed = (uint64_t)number_or(argc, argv, 1, 1);

    int crowd = (int)number_or(argc, argv, 2, 0);
    struct trial *trials = allocate((size_t)(crowd + KINDS_MAX) * sizeof *trials);
    play_send_then_poll();
    play_every_kind(trials);
    play_crowd(trials, crowd);
    free(trials);
    MPI_Finalize();
    if (rank == 0)
        puts("ok");
    return 0;
}
