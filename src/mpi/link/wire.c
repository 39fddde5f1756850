#include "mpi/link/wire.h"

#include "base/alloc.h"
#include "base/host.h"
#include "base/settings.h"
#include "mpi/link/handshake.h"
#include "mpi/progress/progress.h"
#include "mpi/rte/rte.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    /* Descriptors left to the application before the soft limit is raised for our sockets. */
    DESCRIPTORS_SPARED = 128,
    /* A host of another job that vanishes is noticed after about a minute of silence. */
    KEEPALIVE_IDLE_S = 30,
    KEEPALIVE_INTERVAL_S = 5,
    KEEPALIVE_PROBES = 6,
    RETRY_MS = 5,
    RETRIES_MAX = 400,
};

/* A user may have only RLIMIT_NOFILE descriptors in flight, and nothing says when there is room. */
static struct list held_up = LIST_INIT(held_up);
static uv_timer_t retry_timer;
static int retries; /* since a descriptor last left */

static void make_room_after(int descriptor)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max &&
        (rlim_t)descriptor + DESCRIPTORS_SPARED > limit.rlim_cur) {
        limit.rlim_cur = min_size(2 * limit.rlim_cur + DESCRIPTORS_SPARED, limit.rlim_max);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void set_option(int socket, int level, int option, int value)
{
    setsockopt(socket, level, option, &value, sizeof value);
}

/* BBR paces packets at the rate that it has lately seen, which for bursts of messages is far below
 * the link's. Reno is the one other choice that every user may make. */
static void avoid_pacing(int socket)
{
    char name[sizeof "bbr"] = "";
    getsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, name, &(socklen_t){sizeof name - 1});
    if (strcmp(name, "bbr") == 0)
        setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
}

/* Accepted sockets inherit these options from their listener. */
int wire_socket(int family)
{
    int made = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (made >= 0 && family != AF_UNIX) {
        set_option(made, IPPROTO_TCP, TCP_NODELAY, 1);
        set_option(made, SOL_SOCKET, SO_REUSEADDR, 1);
        set_option(made, SOL_SOCKET, SO_KEEPALIVE, 1);
        set_option(made, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
        set_option(made, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
        set_option(made, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
        if (setting_is_on(SETTING_TCP_RENO, true))
            avoid_pacing(made);
    }
    if (made >= 0 && family == AF_INET6)
        set_option(made, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    return made;
}

static bool is_closed(const struct wire *wire)
{
    return wire->socket < 0;
}

static void end(struct wire *wire, int error)
{
    wire_watch(wire, 0);
    wire->events->ended(wire, wire->error ? wire->error : error);
}

void wire_read(struct wire *wire)
{
    while (!is_closed(wire) && !wire->events->stirred) {
        struct message message;
        int result = inbox_receive(&wire->in, wire->socket, wire->body_max, &message);
        if (result == 0) {
            wire->events->message(wire, &message);
            continue;
        }
        if (result != -EAGAIN)
            end(wire, result == -ESHUTDOWN ? 0 : result == -EMSGSIZE ? EPROTO : -result);
        return;
    }
}

static void on_event(uv_poll_t *poll, int status, int conditions)
{
    struct wire *wire = container_of(poll, struct wire, poll);
    /* libuv stops a handle whose socket has an error. Reading will find out which. */
    if (status < 0)
        wire->watched = 0;
    if (wire->events->stirred) {
        wire->events->stirred(wire);
        return;
    }
    progress_announce();
    if (conditions & UV_WRITABLE)
        wire_flush(wire);
    wire_read(wire);
}

void wire_watch(struct wire *wire, int conditions)
{
    if (wire->watched != conditions)
        uv_poll_start(&wire->poll, conditions, on_event);
    wire->watched = conditions;
}

struct wire *wire_create(int socket, const struct wire_events *events, void *owner)
{
    struct wire *wire = xcalloc(1, sizeof *wire);
    wire->socket = socket;
    wire->in = (struct inbox)INBOX_INIT;
    wire->descriptor = -1;
    list_init(&wire->held_up);
    wire->body_max = HANDSHAKE_BODY_MAX;
    wire_hand_over(wire, events, owner);
    make_room_after(socket);
    uv_poll_init(rte_loop, &wire->poll, socket);
    wire_watch(wire, UV_READABLE);
    return wire;
}

void wire_hand_over(struct wire *wire, const struct wire_events *events, void *owner)
{
    wire->events = events;
    wire->owner = owner;
}

static void on_closed(uv_handle_t *handle)
{
    struct wire *wire = container_of(handle, struct wire, poll);
    inbox_free(&wire->in);
    buffer_free(&wire->out);
    free(wire);
}

static void drop_descriptor(struct wire *wire)
{
    if (wire->descriptor >= 0)
        close(wire->descriptor);
    wire->descriptor = -1;
    list_remove(&wire->held_up);
}

void wire_close(struct wire *wire)
{
    drop_descriptor(wire);
    uv_close((uv_handle_t *)&wire->poll, on_closed);
    close(wire->socket);
    wire->socket = -1;
}

/* Returns false if the descriptor cannot leave yet. */
static bool send_out(struct wire *wire, int descriptor)
{
    struct buffer *out = &wire->out;
    ssize_t size = out->size ? host_send(wire->socket, out->data, out->size, descriptor) : 0;
    if (size < 0 && errno == ETOOMANYREFS)
        return false;
    if (size > 0) {
        wire->connected = true;
        buffer_drop_front(out, (size_t)size);
    } else if (size < 0 && errno != EAGAIN && errno != EINTR) {
        wire->error = errno;
        out->size = 0;
        shutdown(wire->socket, SHUT_RDWR);
    }
    wire_watch(wire, out->size ? UV_READABLE | UV_WRITABLE : UV_READABLE);
    return true;
}

/* If no room comes, the messages go without their descriptors, and the pairs try other transports.
 */
static void on_retry(uv_timer_t *timer)
{
    bool giving_up = ++retries > RETRIES_MAX;
    list_each_safe(wire, &held_up, struct wire, held_up) {
        if (send_out(wire, wire->descriptor))
            retries = 0;
        else if (giving_up)
            send_out(wire, -1);
        else
            return;
        drop_descriptor(wire);
    }
    uv_timer_stop(timer);
}

void wire_flush_with(struct wire *wire, int descriptor)
{
    if (!list_empty(&wire->held_up) || send_out(wire, descriptor))
        return;
    wire->descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    make_room_after(wire->descriptor);
    list_append(&held_up, &wire->held_up);
    if (!retry_timer.loop)
        uv_timer_init(rte_loop, &retry_timer);
    uv_timer_start(&retry_timer, on_retry, RETRY_MS, RETRY_MS);
}

void wire_flush(struct wire *wire)
{
    wire_flush_with(wire, -1);
}
