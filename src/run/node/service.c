/* The daemon's side of control/rank.h. */
#include "base/alloc.h"
#include "base/host.h"
#include "base/version.h"
#include "run/node/node.h"
#include "run/tree/cards.h"
#include "run/tree/router.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum {
    /* A rank says who it is as soon as it connects, so few are ever unnamed. */
    STRANGERS_MAX = 128,
    ACCEPT_BATCH = 64,
    ACCEPT_RETRY_TIME = 100,
};

struct connection {
    struct channel *channel;
    struct local_rank *rank; /* NULL for a stranger */
    pid_t pid;
    bool may_adopt;
    struct list link; /* among the strangers, oldest first */
};

static struct watch *listener;
static struct timer *listen_again;
static struct list strangers = LIST_INIT(strangers);
static size_t stranger_count;

static void stop_being_stranger(struct connection *connection)
{
    stranger_count -= !list_empty(&connection->link);
    list_remove(&connection->link);
}

static void drop(struct connection *connection)
{
    if (connection->rank) {
        connection->rank->connection = NULL;
        segments_on_close(connection->rank);
    } else if (connection->may_adopt) {
        raise(SIGTERM); /* the run has nothing else to do */
    }
    stop_being_stranger(connection);
    channel_destroy(connection->channel);
    free(connection);
}

static void on_closed(void *context, int error)
{
    (void)error;
    struct connection *connection = context;
    struct local_rank *rank = connection->rank;
    drop(connection);
    if (rank)
        rank_lost_program(rank);
}

static struct buffer *message_to(struct name name, uint8_t type)
{
    const struct local_rank *rank = job_find_rank(name);
    return channel_message(rank && rank->connection ? rank->connection->channel : NULL, type);
}

void service_tell(struct name name, uint8_t type, struct reader body)
{
    buffer_append(message_to(name, type), body.data, body.size);
}

/* An answer is for the program that asked, and not for the one that has followed it. */
static struct buffer *answer_to(struct name asker, uint32_t round, uint8_t type)
{
    const struct local_rank *rank = job_find_rank(asker);
    return rank && rank->round == round ? message_to(asker, type) : channel_message(NULL, type);
}

void service_end_cards(const struct local_rank *rank)
{
    if (rank->began)
        cards_publish(rank->name, rank->round + rank->has_card, reader_of("", 0));
}

static void tell_card(struct name asker, struct name name, uint32_t round, struct reader card)
{
    struct buffer *out = answer_to(asker, round, DAEMON_CARD);
    put_name(out, name);
    put_blob(out, card.data, card.size);
}

static void take_card(struct local_rank *rank, struct reader *body)
{
    struct reader card = get_blob(body);
    rank->tcp_port = get_u16(body);
    rank->has_card = true;
    /* Whoever is woken by the card finds the member's state settled. */
    segments_on_card(rank);
    cards_publish(rank->name, rank->round, card);
}

static void look_up(const struct local_rank *rank, struct name name)
{
    if (name.job == rank->name.job && name.rank < rank->job->order.size)
        cards_lookup_for_rank(rank->name, name, rank->round, tell_card);
    else
        tell_card(rank->name, name, rank->round, reader_of("", 0));
}

static enum rank_state state_in_round(const struct local_rank *rank, uint32_t round)
{
    if (!rank || rank->phase >= PHASE_ENDED || rank->round > round)
        return RANK_STATE_GONE;
    if (rank->round < round)
        return RANK_STATE_LISTENING;
    if (rank->began && !rank->connection)
        return RANK_STATE_GONE;
    return rank->has_card && rank->tcp_port && backlog_exists(rank->tcp_port)
               ? RANK_STATE_BACKLOGGED
               : RANK_STATE_LISTENING;
}

static void tell_state(const struct inquiry *inquiry, enum rank_state state)
{
    struct buffer *out = answer_to(inquiry->asker, inquiry->round, DAEMON_STATE);
    put_name(out, inquiry->subject);
    put_u8(out, state);
}

static void inquire(const struct local_rank *rank, struct name name)
{
    struct inquiry inquiry = {.asker = rank->name, .subject = name, .round = rank->round};
    const struct local_rank *subject = name.job == rank->name.job ? job_find_rank(name) : NULL;
    if (subject)
        tell_state(&inquiry, state_in_round(subject, rank->round));
    else
        put_inquiry(router_to_head(HEAD_INQUIRE), &inquiry);
}

void service_answer_inquiry(struct reader *body)
{
    struct inquiry inquiry = get_inquiry(body);
    struct buffer *out = router_to_head(HEAD_STATE);
    put_inquiry(out, &inquiry);
    put_u8(out, state_in_round(job_find_rank(inquiry.subject), inquiry.round));
}

void service_tell_state(struct reader *body)
{
    struct inquiry inquiry = get_inquiry(body);
    tell_state(&inquiry, get_u8(body));
}

static void from_rank(void *context, uint8_t type, struct reader *body)
{
    struct local_rank *rank = ((struct connection *)context)->rank;
    if (type == RANK_CARD)
        take_card(rank, body);
    else if (type == RANK_LOOKUP)
        look_up(rank, get_name(body));
    else if (type == RANK_INQUIRE)
        inquire(rank, get_name(body));
    else if (type != RANK_HELLO && type != RANK_ADOPT)
        rank_relay(rank, type, *body);
}

static void attach(struct connection *connection, struct local_rank *rank)
{
    static const struct channel_callbacks callbacks = {
        .message = from_rank, .closed = on_closed, .size_max = MESSAGE_BODY_MAX / 2};
    stop_being_stranger(connection);
    connection->rank = rank;
    rank->connection = connection;
    rank->mpi_pid = connection->pid;
    rank->round += rank->has_card;
    rank->has_card = false;
    channel_rebind(connection->channel, &callbacks, connection);
}

static void welcome(const struct local_rank *rank)
{
    int segment = segments_offer(rank);
    if (segment >= 0)
        channel_pass(rank->connection->channel, DAEMON_SEGMENT, segment);

    const struct order *order = &rank->job->order;
    struct welcome welcome = {
        .size = order->size,
        .appnum = rank->program,
        .universe_size = order->universe_size,
        .crowded = rank->job->crowded,
        .host = this_node.host,
        .parent_port = order->parent_port,
    };
    memcpy(welcome.key, order->key, sizeof welcome.key);
    /* A rank's name is the same in every round, so only the key keeps their programs apart. */
    for (size_t i = 0; i < sizeof rank->round; i++)
        welcome.key[i] ^= (uint8_t)(rank->round >> 8 * i);
    welcome.runs = order_machine_runs(order, &welcome.run_count);
    put_welcome(message_to(rank->name, DAEMON_WELCOME), &welcome);
    welcome_free(&welcome);
}

static bool is_taken(const struct local_rank *rank)
{
    return rank->connection || (rank->pmi && rank->in_mpi);
}

/* Two programs that a script starts side by side have an equal claim to the rank. Any other caller,
 * an orphan too, has only inherited the variables of the program that is the rank. */
static bool is_offspring(const struct local_rank *rank, pid_t pid)
{
    pid_t program = rank->connection ? rank->mpi_pid : rank->pid;
    while (pid > 1 && pid != program && pid != rank->pid)
        pid = host_parent_of(pid);
    return pid == program || pid != rank->pid;
}

static void refuse(struct connection *connection, const struct local_rank *rank, const char *reason,
                   bool can_run_alone)
{
    bool alone = can_run_alone && rank && is_taken(rank) && is_offspring(rank, connection->pid);
    if (alone)
        node_say("offspring",
                 "a process that rank %" PRIu64 " has started calls MPI_Init, and so is a job of "
                 "one (MPI_Comm_spawn starts processes that can reach their parent)",
                 rank->name.rank);
    struct buffer *out = channel_message(connection->channel, DAEMON_REFUSED);
    put_string(out, reason);
    put_u8(out, alone);
    drop(connection);
}

/* Returns NULL if the rank may come in. */
static const char *vet(struct local_rank *rank, uint32_t version)
{
    if (version > RANK_PROTOCOL_VERSION)
        return "this program is linked with a newer Skiff than mpirun's " SKIFF_VERSION;
    if (!rank || rank->phase == PHASE_WAITING || rank->phase == PHASE_DRAINED || rank->job->adopted)
        return "its job is not running here";
    /* The program before this one may have only just closed its connection. */
    service_read_now(rank);
    channel_read_now(rank->pmi);
    if (is_taken(rank))
        return "another process is this rank already (to run an MPI program from a rank, start it "
               "with mpirun)";
    return NULL;
}

/* A stray may run alone if that leaves no job short of a member. */
static void judge_stray(struct connection *connection)
{
    static const char cause[] =
        "its program cannot join its job, since a wrapper such as env -i has "
        "removed " RANK_DAEMON_VARIABLE " and " RANK_NAME_VARIABLE
        " (pass them on; to run alone, set " RANK_DAEMON_VARIABLE " to nothing)";
    struct local_rank *rank = job_find_rank_above(connection->pid);
    if (rank)
        service_read_now(rank);
    if (rank && !rank->connection && !rank->in_mpi &&
        (rank->job->order.size > 1 || *rank->job->order.parent_port)) {
        rank_abort(rank, EXIT_FAILURE, cause);
        put_string(channel_message(connection->channel, DAEMON_REFUSED), cause);
    }
    drop(connection);
}

static void greet(struct connection *connection, uint8_t type, struct reader *body)
{
    uint32_t version = get_u32(body);
    struct name name = get_name(body);
    pid_t pid = (pid_t)get_u32(body);
    if (body->failed || type != (connection->may_adopt ? RANK_ADOPT : RANK_HELLO)) {
        drop(connection);
    } else if (type == RANK_ADOPT) {
        attach(connection, job_adopt(name, pid));
        rank_relay(connection->rank, RANK_ADOPT, reader_of("", 0));
    } else {
        struct local_rank *rank = job_find_rank(name);
        const char *refusal = vet(rank, version);
        if (refusal) {
            refuse(connection, rank, refusal, body->size && get_u8(body));
            return;
        }
        attach(connection, rank);
        welcome(rank);
        /* It has no use for PMI, so the descriptor that it now takes is given back. */
        channel_destroy(rank->pmi);
        rank->pmi = NULL;
    }
}

static void from_stranger(void *context, uint8_t type, struct reader *body)
{
    struct connection *connection = context;
    if (type == RANK_CRASH) {
        crash_on_call(connection->channel, connection->pid, get_u8(body));
        connection->channel = NULL;
        drop(connection);
    } else if (type == RANK_STRAY) {
        judge_stray(connection);
    } else if (type == RANK_LOAD) {
        faces_answer(body, channel_message(connection->channel, DAEMON_LIBRARY));
        drop(connection);
    } else {
        greet(connection, type, body);
    }
}

static struct connection *add_connection(int socket)
{
    static const struct channel_callbacks callbacks = {
        .message = from_stranger, .closed = on_closed, .size_max = LOAD_QUESTION_MAX};
    /* The kernel's word on the pid holds across pid namespaces, and the rank's does not. */
    struct ucred other = {0};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &other, &(socklen_t){sizeof other});
    struct connection *connection = xcalloc(1, sizeof *connection);
    connection->pid = other.pid;
    connection->channel = channel_create(socket, socket, &callbacks, connection);
    list_init(&connection->link);
    return connection;
}

static void evict_oldest_stranger(void)
{
    size_t before = stranger_count;
    struct connection *oldest = list_first(&strangers, struct connection, link);
    channel_read_now(oldest->channel);
    if (stranger_count == before)
        drop(oldest);
}

/* Returns whether there was a connection. */
static bool accept_one(void)
{
    int socket = accept4(watch_descriptor(listener), NULL, NULL, SOCK_CLOEXEC);
    bool short_of_descriptors = socket < 0 && errno == EMFILE;
    if (socket < 0 && !short_of_descriptors)
        return false;
    if (stranger_count >= (short_of_descriptors ? 1 : STRANGERS_MAX)) {
        evict_oldest_stranger();
    } else if (short_of_descriptors) {
        watch_set(listener, 0);
        timer_start(listen_again, ACCEPT_RETRY_TIME);
    }
    if (socket < 0)
        return false;
    if (!host_socket_is_ours(socket)) {
        close(socket);
        return true;
    }
    struct connection *connection = add_connection(socket);
    list_append(&strangers, &connection->link);
    stranger_count++;
    channel_read_now(connection->channel);
    return true;
}

/* Several at a time, or ranks would be started faster than they are let in. */
static void on_connection(void *context, int events)
{
    (void)context;
    (void)events;
    for (int count = 0; count < ACCEPT_BATCH && accept_one(); count++)
        continue;
}

static void resume_listening(void *context)
{
    (void)context;
    watch_set(listener, UV_READABLE);
}

int service_listen(void)
{
    /* Every user can see the name, so it says nothing of any job. */
    uint64_t random = 0;
    host_random(&random, sizeof random);
    snprintf(this_node.socket_name, sizeof this_node.socket_name, DAEMON_NAME "-%d-%016" PRIx64,
             getpid(), random);

    struct sockaddr_un address;
    socklen_t size = host_socket_address(this_node.socket_name, &address);
    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0 || bind(descriptor, (struct sockaddr *)&address, size) < 0 ||
        listen(descriptor, SOMAXCONN) < 0)
        return -errno;
    listener = watch_create(descriptor, on_connection, NULL);
    listen_again = timer_make(resume_listening, NULL);
    resume_listening(NULL);
    return 0;
}

void service_adopt(int socket)
{
    add_connection(socket)->may_adopt = true;
}

void service_read_now(struct local_rank *rank)
{
    if (rank->connection)
        channel_read_now(rank->connection->channel);
}

void service_close(struct local_rank *rank)
{
    if (rank->connection)
        drop(rank->connection);
}
