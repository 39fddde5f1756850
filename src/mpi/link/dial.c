#include "mpi/link/dial.h"

#include "base/alloc.h"
#include "base/settings.h"
#include "mpi/progress/progress.h"
#include "mpi/rte/rte.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Time is counted in ticks, not by the clock, so that it stands still while this rank computes. */
enum {
    TICK_MS = 100, /* also the head start that each address has on the next */
    DEADLINE_TICKS = 100,
    FRESH_CALL_TICKS = 20, /* the kernel's own retries back off too far for the deadline */
    REDIALS_MAX = 100,
};

/* The try at one address. */
struct attempt {
    struct dial *dial;
    struct wire *wire;
    struct handshake handshake;
    int error; /* once it has failed */
    int earlier_error;
    int redials;
};

struct dial {
    struct card target;
    const struct card *own;
    const struct dial_events *events;
    void *owner;
    uv_timer_t timer;
    int ticks;
    bool by_unix_socket;
    size_t started;
    size_t count;
    struct attempt attempts[];
};

static void hang_up(struct attempt *attempt)
{
    if (attempt->wire)
        wire_close(attempt->wire);
    attempt->wire = NULL;
}

static void on_closed(uv_handle_t *handle)
{
    free(container_of(handle, struct dial, timer));
}

void dial_cancel(struct dial *dial)
{
    for (size_t i = 0; i < dial->count; i++)
        hang_up(&dial->attempts[i]);
    uv_close((uv_handle_t *)&dial->timer, on_closed);
}

static void succeed(struct attempt *attempt)
{
    struct dial *dial = attempt->dial;
    struct wire *wire = attempt->wire;
    attempt->wire = NULL;
    dial_cancel(dial);
    handshake_prove(&attempt->handshake, dial->own, &wire->out);
    wire_flush(wire);
    dial->events->answered(dial->owner, wire, &attempt->handshake.other);
}

static bool means_absent(int error)
{
    return error == ECONNREFUSED || error == EPROTO;
}

/* A link that is down may come back, so the address is tried on each tick until the deadline. */
static bool may_pass(int error)
{
    return error == ENETDOWN || error == ENETUNREACH || error == EHOSTDOWN || error == EHOSTUNREACH;
}

static void describe_attempt(const struct dial *dial, size_t index, struct buffer *text)
{
    const struct attempt *attempt = &dial->attempts[index];
    int error = attempt->error ? attempt->error : attempt->earlier_error;
    buffer_printf(text, index ? ", " : "tried ");
    if (dial->by_unix_socket)
        buffer_printf(text, "its local socket");
    else
        address_describe(&dial->target.addresses.items[index], dial->target.port, text);
    buffer_printf(text, " (%s)",
                  error == EPROTO ? "another process answered"
                  : error         ? strerror(error)
                                  : "no answer");
}

static void fail(struct dial *dial)
{
    struct buffer reason = {0};
    bool absent = false;
    for (size_t i = 0; i < dial->count; i++) {
        absent |= means_absent(dial->attempts[i].error);
        describe_attempt(dial, i, &reason);
    }
    if (dial->count == 0)
        buffer_printf(&reason, "it has no address that this host may use (see --iface)");
    dial_cancel(dial);
    progress_announce();
    dial->events->failed(dial->owner, absent, buffer_text(&reason));
    buffer_free(&reason);
}

/* Succeeds with the best address that has proved itself. A better one that has connected is about
 * to answer too, so unless time is up that one is waited for. */
static bool pick(struct dial *dial, bool time_is_up)
{
    for (size_t i = 0; i < dial->started; i++) {
        struct attempt *attempt = &dial->attempts[i];
        if (attempt->wire && attempt->handshake.stage == HANDSHAKE_TARGET_PROVEN) {
            succeed(attempt);
            return true;
        }
        if (attempt->wire && attempt->wire->connected && !time_is_up)
            return false;
    }
    return false;
}

static const struct wire_events attempt_events;

/* A full backlog on a Unix socket leaves the attempt with no wire and no error, for the next tick.
 */
static void connect_attempt(struct attempt *attempt)
{
    struct dial *dial = attempt->dial;
    const struct card *target = &dial->target;
    const struct address *ip = &target->addresses.items[attempt - dial->attempts];
    struct sockaddr_storage address;
    socklen_t size = dial->by_unix_socket ? card_local_address(target, &address)
                                          : address_to_socket(ip, target->port, &address);
    int socket = wire_socket(address.ss_family);
    if (attempt->error)
        attempt->earlier_error = attempt->error;
    attempt->error = 0;
    if (socket < 0) {
        attempt->error = errno;
    } else if (connect(socket, (struct sockaddr *)&address, size) < 0 && errno != EINPROGRESS) {
        attempt->error = errno == EAGAIN ? 0 : errno;
        close(socket);
    } else {
        attempt->wire = wire_create(socket, &attempt_events, attempt);
        handshake_dial(&attempt->handshake, target, &attempt->wire->out);
        wire_flush(attempt->wire);
    }
}

/* Starts the next address that does not fail on the spot. */
static void start_next(struct dial *dial)
{
    while (dial->started < dial->count) {
        struct attempt *attempt = &dial->attempts[dial->started++];
        connect_attempt(attempt);
        if (!attempt->error)
            return;
    }
}

static bool all_failed(const struct dial *dial)
{
    bool absent = false;
    bool hopeful = false;
    for (size_t i = 0; i < dial->count; i++) {
        int error = dial->attempts[i].error;
        if (!error)
            return false;
        absent |= means_absent(error);
        hopeful |= may_pass(error);
    }
    return absent || !hopeful;
}

static void give_up_on(struct attempt *attempt, int error)
{
    struct dial *dial = attempt->dial;
    hang_up(attempt);
    attempt->error = error;
    if (pick(dial, false))
        return;
    start_next(dial);
    if (all_failed(dial))
        fail(dial);
}

static void on_message(struct wire *wire, struct message *message)
{
    struct attempt *attempt = wire->owner;
    handshake_hear(&attempt->handshake, message, attempt->dial->own, &wire->out);
    if (attempt->handshake.stage == HANDSHAKE_FAILED)
        give_up_on(attempt, EPROTO);
    else
        pick(attempt->dial, false);
}

/* A process that hangs up has either evicted us or exited, and dialling again tells which. */
static void on_ended(struct wire *wire, int error)
{
    struct attempt *attempt = wire->owner;
    bool hung_up = wire->connected || error == ECONNRESET || error == EPIPE;
    if (!hung_up || error == EPROTO || error == ETIMEDOUT || ++attempt->redials > REDIALS_MAX) {
        give_up_on(attempt, error ? error : ECONNRESET);
        return;
    }
    hang_up(attempt);
    attempt->dial->ticks = 0;
    if (attempt->redials == 1)
        connect_attempt(attempt);
    if (attempt->error)
        give_up_on(attempt, attempt->error);
}

static const struct wire_events attempt_events = {.message = on_message, .ended = on_ended};

static void on_tick(uv_timer_t *timer)
{
    struct dial *dial = container_of(timer, struct dial, timer);
    if (pick(dial, true))
        return;
    bool reached = dial->by_unix_socket;
    for (size_t i = 0; i < dial->started; i++) {
        struct attempt *attempt = &dial->attempts[i];
        if (attempt->wire && !attempt->wire->connected &&
            dial->ticks % FRESH_CALL_TICKS == FRESH_CALL_TICKS - 1)
            hang_up(attempt);
        if (!attempt->wire && (!attempt->error || may_pass(attempt->error)))
            connect_attempt(attempt);
        reached |= attempt->wire && attempt->wire->connected;
    }
    start_next(dial);
    if (all_failed(dial) || (!reached && ++dial->ticks >= DEADLINE_TICKS))
        fail(dial);
}

/* On one host the Unix socket serves, unless the pair has been told to use TCP there. */
static bool goes_by_unix_socket(const struct card *target, const struct card *own)
{
    unsigned shared = target->transports & own->transports;
    bool wants_tcp = !(shared & 1U << TRANSPORT_SHM) && (shared & 1U << TRANSPORT_TCP);
    return target->host_id == own->host_id && !(wants_tcp && target->port);
}

struct dial *dial_start(const struct card *target, const struct card *own,
                        const struct dial_events *events, void *owner)
{
    struct address_list addresses = {.count = 1, .items = {address_loopback()}};
    if (target->host_id != own->host_id) {
        addresses = target->addresses;
        address_choose(&addresses);
    }
    struct dial *dial = xcalloc(1, sizeof *dial + addresses.count * sizeof(struct attempt));
    dial->target = *target;
    dial->target.addresses = addresses;
    dial->own = own;
    dial->events = events;
    dial->owner = owner;
    dial->by_unix_socket = goes_by_unix_socket(target, own);
    dial->count = addresses.count;
    for (size_t i = 0; i < dial->count; i++)
        dial->attempts[i].dial = dial;

    start_next(dial);
    uv_update_time(rte_loop);
    uv_timer_init(rte_loop, &dial->timer);
    uv_timer_start(&dial->timer, on_tick, all_failed(dial) ? 0 : TICK_MS, TICK_MS);
    return dial;
}
