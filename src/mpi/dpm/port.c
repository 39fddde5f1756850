/* The server speaks first, when it accepts. The client's answer commits them both, so a client
 * that has given up costs the server nothing: it goes on to the next. */
#include "mpi/dpm/port.h"

#include "base/alloc.h"
#include "base/host.h"
#include "mpi/link/dial.h"
#include "mpi/link/link.h"
#include "mpi/link/listener.h"
#include "mpi/progress/progress.h"
#include "mpi/rte/rte.h"

#include <string.h>

enum {
    MESSAGE_PARTY = 32
};

struct port {
    struct list link;
    struct listener listener;
    struct list clients; /* calls that wait to be accepted, oldest first */
    bool closed;
    int references; /* the open port's, and one for each thread that is accepting */
};

/* One end of a call to a port. */
struct call {
    struct list link;
    struct dial *dial;
    struct wire *wire; /* NULL before the call is answered, and after it ends */
    bool heard;
    struct buffer message;
    char *failure;
};

/* A wait, which ends when its subject is ready or its time is up. */
struct timed_wait {
    uv_timer_t timer;
    bool expired;
    struct port *port;
    struct call *call;
};

static struct list ports = LIST_INIT(ports);

static void on_expiry(uv_timer_t *timer)
{
    container_of(timer, struct timed_wait, timer)->expired = true;
    progress_announce();
}

static struct timed_wait *timed_wait_start(int64_t timeout_ms)
{
    struct timed_wait *wait = xcalloc(1, sizeof *wait);
    uv_update_time(rte_loop);
    uv_timer_init(rte_loop, &wait->timer);
    if (timeout_ms != PORT_WAIT_FOR_EVER)
        uv_timer_start(&wait->timer, on_expiry, (uint64_t)timeout_ms, 0);
    return wait;
}

static void on_wait_closed(uv_handle_t *handle)
{
    free(container_of(handle, struct timed_wait, timer));
}

static void timed_wait_end(struct timed_wait *wait)
{
    uv_close((uv_handle_t *)&wait->timer, on_wait_closed);
}

static struct call *call_create(void)
{
    struct call *call = xcalloc(1, sizeof *call);
    list_init(&call->link);
    return call;
}

static void call_destroy(struct call *call)
{
    if (call->dial)
        dial_cancel(call->dial);
    if (call->wire)
        wire_close(call->wire);
    list_remove(&call->link);
    buffer_free(&call->message);
    free(call->failure);
    free(call);
}

static void on_message(struct wire *wire, struct message *message)
{
    struct call *call = wire->owner;
    if (message->type != MESSAGE_PARTY || call->heard)
        return;
    buffer_append(&call->message, message->body.data, message->body.size);
    call->heard = true;
}

static void on_ended(struct wire *wire, int error)
{
    (void)error;
    struct call *call = wire->owner;
    wire_close(wire);
    call->wire = NULL;
    if (!list_empty(&call->link))
        call_destroy(call);
}

static void call_take_wire(struct call *call, struct wire *wire)
{
    static const struct wire_events events = {.message = on_message, .ended = on_ended};
    call->wire = wire;
    wire->body_max = MESSAGE_BODY_MAX;
    wire_hand_over(wire, &events, call);
    progress_announce();
}

static void call_say(struct call *call, const struct buffer *ours)
{
    size_t start = message_begin(&call->wire->out, MESSAGE_PARTY);
    buffer_append(&call->wire->out, ours->data, ours->size);
    message_end(&call->wire->out, start);
    wire_flush(call->wire);
}

static bool call_is_settled(void *argument)
{
    const struct call *call = argument;
    return call->heard || (!call->wire && !call->dial);
}

static bool call_is_flushed(void *argument)
{
    const struct call *call = argument;
    return !call->wire || call->wire->out.size == 0;
}

static void on_client(struct listener *listener, struct wire *wire,
                      const struct introduction *caller)
{
    (void)caller;
    struct call *call = call_create();
    call_take_wire(call, wire);
    list_append(&container_of(listener, struct port, listener)->clients, &call->link);
}

static void port_release(struct port *port)
{
    if (--port->references == 0)
        free(port);
}

static void shut(struct port *port)
{
    listener_close(&port->listener);
    for (struct list *link; (link = list_shift(&port->clients));)
        call_destroy(container_of(link, struct call, link));
    list_remove(&port->link);
    port->closed = true;
    progress_announce();
    port_release(port);
}

int port_open(char name[PORT_NAME_SIZE])
{
    struct port *port = xcalloc(1, sizeof *port);
    port->references = 1;
    list_init(&port->clients);
    list_append(&ports, &port->link);

    uint8_t secret[JOB_KEY_SIZE];
    host_random(secret, sizeof secret);
    int error = listener_open(&port->listener, secret, on_client);
    if (!error)
        error = listener_go_public(&port->listener);
    if (error)
        shut(port);
    else
        port_name_format(&port->listener.card, name);
    return error;
}

static int find(const char *name, struct port **found)
{
    struct card card;
    int error = port_name_parse(name, &card);
    if (error)
        return error;
    list_each(port, &ports, struct port, link) {
        *found = port;
        if (memcmp(port->listener.card.key, card.key, sizeof card.key) == 0)
            return MPI_SUCCESS;
    }
    return failure(MPI_ERR_PORT, "the port is closed, or another process opened it");
}

int port_close(const char *name)
{
    struct port *port = NULL;
    int error = find(name, &port);
    if (!error)
        shut(port);
    return error;
}

void port_close_all(void)
{
    for (struct list *link; (link = list_shift(&ports));)
        shut(container_of(link, struct port, link));
}

static bool has_client(void *argument)
{
    const struct timed_wait *wait = argument;
    return wait->expired || wait->port->closed || !list_empty(&wait->port->clients);
}

/* Returns whether the client was still there. */
static bool serve(struct call *call, const struct buffer *ours, struct buffer *theirs)
{
    call_say(call, ours);
    progress_wait(call_is_settled, call);
    bool heard = call->heard;
    buffer_append(theirs, call->message.data, call->message.size);
    call_destroy(call);
    return heard;
}

static int accept_next(struct timed_wait *wait, const struct buffer *ours, struct buffer *theirs)
{
    for (;;) {
        progress_wait(has_client, wait);
        struct list *link = list_shift(&wait->port->clients);
        if (!link)
            return failure(MPI_ERR_PORT, wait->port->closed
                                             ? "the port was closed while it was accepting"
                                             : "nobody connected to the port in time");
        if (serve(container_of(link, struct call, link), ours, theirs))
            return MPI_SUCCESS;
    }
}

int port_accept(const char *name, int64_t timeout_ms, const struct buffer *ours,
                struct buffer *theirs)
{
    struct port *port = NULL;
    int error = find(name, &port);
    if (error)
        return error;
    struct timed_wait *wait = timed_wait_start(timeout_ms);
    wait->port = port;
    port->references++;
    error = accept_next(wait, ours, theirs);
    port_release(port);
    timed_wait_end(wait);
    return error;
}

static void on_answered(void *owner, struct wire *wire, const struct introduction *target)
{
    (void)target;
    struct call *call = owner;
    call->dial = NULL;
    call_take_wire(call, wire);
}

static void on_dial_failed(void *owner, bool absent, const char *reason)
{
    struct call *call = owner;
    call->dial = NULL;
    call->failure =
        xasprintf("the port %s: %s",
                  absent ? "is closed, or its owner has gone" : "cannot be reached", reason);
}

static bool has_answer(void *argument)
{
    const struct timed_wait *wait = argument;
    return wait->expired || call_is_settled(wait->call);
}

static int conclude(struct call *call, const struct buffer *ours, struct buffer *theirs)
{
    if (call->failure)
        return failure(MPI_ERR_PORT, "%s", call->failure);
    if (!call->wire && !call->dial)
        return failure(MPI_ERR_PORT, "the port was closed, or its owner went, before accepting");
    if (!call->heard)
        return failure(MPI_ERR_PORT, "the port's owner did not accept within the timeout");
    call_say(call, ours);
    progress_wait(call_is_flushed, call);
    buffer_append(theirs, call->message.data, call->message.size);
    return MPI_SUCCESS;
}

int port_connect(const char *name, int64_t timeout_ms, const struct buffer *ours,
                 struct buffer *theirs)
{
    static const struct dial_events events = {.answered = on_answered, .failed = on_dial_failed};
    struct card card;
    int error = port_name_parse(name, &card);
    if (error)
        return error;
    struct timed_wait *wait = timed_wait_start(timeout_ms);
    wait->call = call_create();
    wait->call->dial = dial_start(&card, link_card(), &events, wait->call);
    progress_wait(has_answer, wait);
    error = conclude(wait->call, ours, theirs);
    call_destroy(wait->call);
    timed_wait_end(wait);
    return error;
}
