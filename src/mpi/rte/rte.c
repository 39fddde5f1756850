#include "mpi/rte/rte.h"

#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"
#include "base/map.h"
#include "mpi/rte/crash.h"
#include "mpi/rte/daemon.h"
#include "mpi/rte/source.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    LOSS_PAUSE_NS = 1000000000
};

static const struct source *source = &source_alone;
static pid_t opener; /* 0 until the source is open */
static bool is_open;
static uint64_t last_loss;
static struct map topics_noticed;

/* A source cannot be reopened, and a new session may follow any close, so it lasts until exit. The
 * program's own handlers and destructors may still call MPI, and this priority runs after them. */
__attribute__((destructor(101))) static void leave_source(void)
{
    if (!opener || getpid() != opener)
        return;
    daemon_leave_adopted();
    if (source->exit)
        source->exit(!is_open);
}

static int open_source(void)
{
    const char *daemon_socket = getenv(RANK_DAEMON_VARIABLE);
    const struct source *found = daemon_socket && *daemon_socket ? &source_daemon
                                 : getenv("PMI_FD")              ? &source_pmi
                                                                 : &source_alone;
    int error = found->open();
    if (error && daemon_sent_away()) {
        found = &source_alone;
        error = found->open();
    }
    if (error)
        return error;
    source = found;
    opener = getpid();
    crash_watch(source == &source_daemon ? daemon_socket : NULL);

    rte_self.host_id = host_identity();
    if (!rte_self.host) {
        char host[HOST_NAME_MAX + 1] = "";
        gethostname(host, sizeof host);
        rte_self.host = xstrdup(host);
    }
    log_set_prefix("skiff: rank %d on %s", (int)rte_self.name.rank, rte_self.host);
    return MPI_SUCCESS;
}

static void tell_daemon(enum rank_message type)
{
    daemon_begin(type);
    daemon_send();
}

/* A closed standard descriptor would become one of ours, which the program might then write to, and
 * which libuv refuses to close. These stand-ins fail as closed ones do, and are closed on exec. */
static void hold_standard_descriptors(void)
{
    for (int number = STDIN_FILENO; number <= STDERR_FILENO; number++) {
        if (fcntl(number, F_GETFD) < 0)
            open("/dev/null", (number == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
    }
}

int rte_open(void)
{
    static uv_loop_t loop;
    hold_standard_descriptors();
    if (!rte_loop) {
        int error = uv_loop_init(&loop);
        if (error)
            return failure(MPI_ERR_OTHER, "cannot make an event loop: %s", uv_strerror(error));
        rte_loop = &loop;
    }
    int error = opener ? MPI_SUCCESS : open_source();
    if (error)
        return error;
    is_open = true;
    tell_daemon(RANK_BEGIN);
    return MPI_SUCCESS;
}

void rte_close(void)
{
    is_open = false;
    tell_daemon(RANK_END);
}

void rte_note_loss(void)
{
    last_loss = host_now();
}

void rte_abort(int status, const char *cause)
{
    fflush(NULL);
    uint64_t since_loss = host_now() - last_loss;
    if (last_loss && since_loss < LOSS_PAUSE_NS && source != &source_alone)
        uv_sleep((unsigned)((LOSS_PAUSE_NS - since_loss) / 1000000));

    source->abort(status, cause);
    if (getpid() == opener)
        daemon_leave_adopted();
    /* A status such as 256 must not pass for success. */
    _exit(status && !(status & UINT8_MAX) ? EXIT_FAILURE : status);
}

void rte_notice(const char *topic, const char *format, ...)
{
    if (map_put(&topics_noticed, topic, strlen(topic), &topics_noticed))
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    source->notice(topic, text);
    free(text);
}

void rte_publish(const struct buffer *card, uint16_t tcp_port)
{
    int untaken = rte_take_segment();
    if (untaken >= 0)
        close(untaken);
    if (source->publish)
        source->publish(card, tcp_port);
}

void rte_lookup(struct name name)
{
    if (source->lookup)
        source->lookup(name);
}

void rte_inquire(struct name name)
{
    source->inquire(name);
}

int rte_spawn(const struct spawn_request *request)
{
    int error = daemon_connected() ? MPI_SUCCESS : daemon_adopt();
    if (error)
        return error;
    put_spawn_request(daemon_begin(RANK_SPAWN), request);
    daemon_send();
    return MPI_SUCCESS;
}

void rte_detached(void)
{
    tell_daemon(RANK_DETACHED);
}

void rte_profile(const struct profile *report)
{
    put_profile(daemon_begin(RANK_PROFILE), report);
    daemon_send();
}

void rte_tolerate(uint64_t child_job, bool tolerate)
{
    struct buffer *out = daemon_begin(RANK_TOLERATE);
    put_u64(out, child_job);
    put_u8(out, tolerate);
    daemon_send();
}
