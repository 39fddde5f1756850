#include "mpi/rte/daemon.h"

#include "base/alloc.h"
#include "base/host.h"
#include "base/inbox.h"
#include "base/log.h"
#include "base/settings.h"
#include "control/origin.h"
#include "mpi/rte/source.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    CALLS_MAX = 10,
    END_PATIENCE_MS = 10000,
};

static struct {
    int socket;
    bool adopted;
    bool sent_away;
    uv_poll_t poll;
    struct inbox in;
    struct buffer out;
} daemon_link = {.socket = -1, .in = INBOX_INIT};

bool daemon_connected(void)
{
    return daemon_link.socket >= 0;
}

static bool await(short events, int timeout_ms)
{
    struct pollfd watch = {.fd = daemon_link.socket, .events = events};
    return poll(&watch, 1, timeout_ms) != 0;
}

struct buffer *daemon_begin(enum rank_message type)
{
    daemon_link.out.size = 0;
    message_begin(&daemon_link.out, (uint8_t)type);
    return &daemon_link.out;
}

/* A daemon always reads, so waiting for room is safe. Its loss is noticed on reading. */
void daemon_send(void)
{
    struct buffer *out = &daemon_link.out;
    message_end(out, 0);
    for (size_t sent = 0; sent < out->size && daemon_connected();) {
        ssize_t size = send(daemon_link.socket, out->data + sent, out->size - sent, MSG_NOSIGNAL);
        if (size >= 0)
            sent += (size_t)size;
        else if (errno == EAGAIN)
            await(POLLOUT, -1);
        else if (errno != EINTR)
            return;
    }
}

static int receive(struct message *message)
{
    return inbox_receive(&daemon_link.in, daemon_link.socket, MESSAGE_BODY_MAX, message);
}

static void answer_where(void)
{
    struct buffer text = {0};
    rte_listener.where(&text);
    put_string(daemon_begin(RANK_WAITING), buffer_text(&text));
    daemon_send();
    buffer_free(&text);
}

static void handle_message(struct message *message)
{
    struct reader *body = &message->body;
    if (message->type == DAEMON_CARD) {
        struct name name = get_name(body);
        rte_listener.card(name, get_blob(body));
    } else if (message->type == DAEMON_STATE) {
        struct name name = get_name(body);
        rte_listener.state(name, get_u8(body));
    } else if (message->type == DAEMON_SPAWNED) {
        struct spawn_result result;
        if (get_spawn_result(body, &result))
            rte_listener.spawned(&result);
        spawn_result_free(&result);
    } else if (message->type == DAEMON_FAILED && rte_listener.failed) {
        uint64_t job = get_u64(body);
        rte_listener.failed(job, get_string(body));
    } else if (message->type == DAEMON_WHERE) {
        answer_where();
    }
}

static void on_closed(uv_handle_t *handle)
{
    (void)handle;
    close(daemon_link.socket);
    daemon_link.socket = -1;
    inbox_free(&daemon_link.in);
    rte_listener.spawned(NULL);
}

static void on_readable(uv_poll_t *handle, int status, int events)
{
    (void)events;
    struct message message;
    int result = 0;
    while ((result = receive(&message)) == 0)
        handle_message(&message);
    if (result == -EAGAIN && status == 0)
        return;
    if (!daemon_link.adopted) {
        log_say("the launcher has gone, so this rank ends");
        _exit(EXIT_FAILURE);
    }
    uv_close((uv_handle_t *)handle, on_closed);
}

static void say_hello(enum rank_message type)
{
    struct buffer *out = daemon_begin(type);
    put_u32(out, RANK_PROTOCOL_VERSION);
    put_name(out, rte_self.name);
    put_u32(out, (uint32_t)getpid());
    put_u8(out, true);
    daemon_send();
}

static void watch(void)
{
    uv_poll_init(rte_loop, &daemon_link.poll, daemon_link.socket);
    uv_poll_start(&daemon_link.poll, UV_READABLE, on_readable);
}

static int take_welcome(struct reader *body)
{
    struct welcome welcome;
    bool good = get_welcome(body, &welcome) && rte_self.name.rank < welcome.size;
    if (good) {
        rte_self.size = (int)welcome.size;
        rte_self.appnum = (int)welcome.appnum;
        rte_self.universe_size = (int)welcome.universe_size;
        rte_self.crowded = welcome.crowded;
        rte_self.has_daemon = true;
        rte_self.host = xstrdup(welcome.host);
        rte_self.parent_port = *welcome.parent_port ? xstrdup(welcome.parent_port) : NULL;
        memcpy(rte_self.key, welcome.key, sizeof rte_self.key);
        source_set_nodes(welcome.runs, welcome.run_count);
    }
    welcome_free(&welcome);
    return good ? MPI_SUCCESS : failure(MPI_ERR_OTHER, "mpirun's welcome makes no sense");
}

static int take_refusal(struct reader *body)
{
    const char *reason = get_string(body);
    daemon_link.sent_away = get_u8(body);
    return failure(MPI_ERR_OTHER, "%s", reason);
}

bool daemon_sent_away(void)
{
    return daemon_link.sent_away;
}

static int await_welcome(bool *hung_up)
{
    for (;;) {
        struct message message;
        int result = receive(&message);
        *hung_up = result < 0;
        if (result == -EAGAIN)
            await(POLLIN, -1);
        else if (result < 0)
            return failure(MPI_ERR_OTHER, "mpirun's daemon hung up");
        else if (message.type == DAEMON_REFUSED)
            return take_refusal(&message.body);
        else if (message.type == DAEMON_SEGMENT)
            source_set_segment(inbox_take_descriptor(&daemon_link.in));
        else if (message.type == DAEMON_WELCOME)
            return take_welcome(&message.body);
    }
}

static bool parse_name(const char *text, struct name *name)
{
    char *end = NULL;
    name->job = strtoull(text, &end, 16);
    if (*end != '.')
        return false;
    name->rank = strtoull(end + 1, &end, 10);
    return !*end;
}

static int connect_to(const char *socket_name)
{
    struct sockaddr_un address;
    socklen_t size = host_socket_address(socket_name, &address);
    daemon_link.socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (TEMP_FAILURE_RETRY(connect(daemon_link.socket, (struct sockaddr *)&address, size)) < 0)
        return failure(MPI_ERR_OTHER,
                       "cannot reach mpirun's daemon: %m (a rank must share its network "
                       "namespace; to run alone, unset " RANK_DAEMON_VARIABLE ")");
    if (!host_socket_is_ours(daemon_link.socket))
        return failure(MPI_ERR_OTHER, "mpirun's daemon belongs to another user");

    /* Under Yama, this lets the daemon's other ranks use cross-memory attach, and nobody else. */
    struct ucred daemon = {0};
    getsockopt(daemon_link.socket, SOL_SOCKET, SO_PEERCRED, &daemon, &(socklen_t){sizeof daemon});
    prctl(PR_SET_PTRACER, daemon.pid);
    return MPI_SUCCESS;
}

static int call_daemon(bool *hung_up)
{
    *hung_up = false;
    int error = connect_to(getenv(RANK_DAEMON_VARIABLE));
    if (!error) {
        say_hello(RANK_HELLO);
        error = await_welcome(hung_up);
        inbox_free(&daemon_link.in); /* a welcome may be large */
    }
    if (error) {
        close(daemon_link.socket);
        daemon_link.socket = -1;
    }
    return error;
}

/* A daemon with too many silent callers drops the oldest, which may be a rank that has not had the
 * CPU since it connected. */
static int open_daemon(void)
{
    const char *name = getenv(RANK_NAME_VARIABLE);
    if (!name || !parse_name(name, &rte_self.name))
        return failure(MPI_ERR_OTHER, RANK_DAEMON_VARIABLE " is set, but " RANK_NAME_VARIABLE
                                                           " is not as mpirun left it");
    int error = MPI_SUCCESS;
    bool hung_up = true;
    for (int calls = 0; hung_up && calls < CALLS_MAX; calls++)
        error = call_daemon(&hung_up);
    if (!error)
        watch();
    return error;
}

static void publish(const struct buffer *card, uint16_t tcp_port)
{
    struct buffer *out = daemon_begin(RANK_CARD);
    put_blob(out, card->data, card->size);
    put_u16(out, tcp_port);
    daemon_send();
}

static void look_up(struct name name)
{
    put_name(daemon_begin(RANK_LOOKUP), name);
    daemon_send();
}

static void inquire(struct name name)
{
    put_name(daemon_begin(RANK_INQUIRE), name);
    daemon_send();
}

static void notice(const char *topic, const char *text)
{
    struct buffer *out = daemon_begin(RANK_NOTICE);
    put_string(out, topic);
    put_string(out, text);
    daemon_send();
}

/* Returns when the daemon has closed the connection, or after a few seconds. */
static void await_end(void)
{
    uint64_t deadline = host_now() + END_PATIENCE_MS * UINT64_C(1000000);
    /* A hang-up is reported whatever is asked for. */
    while (poll(&(struct pollfd){.fd = daemon_link.socket}, 1, END_PATIENCE_MS) < 0 &&
           host_now() < deadline)
        continue;
}

static void abort_job(int status, const char *cause)
{
    struct buffer *out = daemon_begin(RANK_ABORT);
    put_u32(out, (uint32_t)status);
    put_string(out, cause);
    daemon_send();
    await_end();
}

const struct source source_daemon = {
    .open = open_daemon,
    .publish = publish,
    .lookup = look_up,
    .inquire = inquire,
    .notice = notice,
    .abort = abort_job,
};

static const char *find_mpirun(void)
{
    const char *path = setting_get(SETTING_MPIRUN);
    if (path)
        return path;
    path = origin_mpirun();
    return path && access(path, X_OK) == 0 ? path : "mpirun";
}

static int start_head(const char *mpirun, int socket)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, RANK_ADOPT_DESCRIPTOR);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    char *arguments[] = {(char[]){"mpirun"}, (char[]){"--adopt"}, NULL};
    pid_t pid;
    int error = posix_spawnp(&pid, mpirun, &actions, NULL, arguments, __environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

int daemon_adopt(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return failure(MPI_ERR_SPAWN, "cannot make a socket for mpirun: %m");
    const char *mpirun = find_mpirun();
    int error = start_head(mpirun, ends[1]);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        return failure(MPI_ERR_SPAWN, "cannot run %s: %s (%s)", mpirun, strerror(error),
                       error == EAGAIN || error == ENOMEM ? "raise ulimit -u or -v"
                                                          : "set SKIFF_MPIRUN to Skiff's mpirun");
    }
    daemon_link.socket = ends[0];
    daemon_link.adopted = true;
    say_hello(RANK_ADOPT);
    watch();
    return MPI_SUCCESS;
}

void daemon_leave_adopted(void)
{
    int socket = daemon_link.socket;
    if (!daemon_link.adopted || shutdown(socket, SHUT_WR) < 0)
        return;
    fflush(stdout);
    while (poll(&(struct pollfd){.fd = socket}, 1, -1) < 0 && errno == EINTR)
        continue;
}
