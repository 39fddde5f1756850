#include "run/tree/call.h"

#include "base/alloc.h"
#include "base/host.h"
#include "run/tree/invitation.h"
#include "run/tree/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

enum {
    STAGGER_TIME = 100, /* milliseconds from one attempt to the next */
    REASONS_MAX = 3,
};

struct attempt {
    struct call *call;
    struct watch *watch; /* NULL between attempts */
    struct seal seal;
    int error; /* of the last one, as a negative errno */
};

struct call {
    struct invitation invitation;
    struct attempt attempts[ADDRESS_COUNT_MAX]; /* one for each address */
    size_t next;
    uint64_t deadline;
    struct timer *timer;
    const struct call_listener *listener;
    void *context;
};

void call_cancel(struct call *call)
{
    if (!call)
        return;
    for (size_t i = 0; i < COUNT_OF(call->attempts); i++)
        watch_destroy(call->attempts[i].watch);
    timer_destroy(call->timer);
    free(call);
}

/* A missing route may come, and a daemon among many strangers may hang up on its parent too. */
static bool is_hopeless(const struct attempt *attempt)
{
    return attempt->error == -ECONNREFUSED || attempt->error == -EKEYREJECTED;
}

static void on_ready(void *context, int events)
{
    (void)events;
    struct attempt *attempt = context;
    struct call *call = attempt->call;
    int socket = watch_descriptor(attempt->watch);
    int error = seal_shake(&attempt->seal, socket);
    if (!error && (socket = fcntl(socket, F_DUPFD_CLOEXEC, 0)) < 0)
        error = -errno;
    if (error == -EAGAIN) {
        watch_set(attempt->watch, UV_READABLE);
    } else if (error) {
        attempt->error = error;
        watch_destroy(attempt->watch);
        attempt->watch = NULL;
    } else {
        struct channel_ends ends = {socket, socket, xmemdup(&attempt->seal, sizeof attempt->seal)};
        const struct call_listener *listener = call->listener;
        void *owner = call->context;
        call_cancel(call);
        listener->answered(owner, ends);
    }
}

static void try_address(struct call *call, size_t index)
{
    struct attempt *attempt = &call->attempts[index];
    struct sockaddr_storage place;
    socklen_t size =
        address_to_socket(&call->invitation.addresses.items[index], call->invitation.port, &place);
    int made = socket(place.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (made < 0 || (connect(made, (struct sockaddr *)&place, size) < 0 && errno != EINPROGRESS)) {
        attempt->error = -errno;
        if (made >= 0)
            close(made);
        return;
    }
    setsockopt(made, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    attempt->call = call;
    attempt->watch = watch_create(made, on_ready, attempt);
    seal_init(&attempt->seal, call->invitation.key, true);
    watch_set(attempt->watch, UV_WRITABLE);
}

static void fail(struct call *call)
{
    const struct address_list *addresses = &call->invitation.addresses;
    struct buffer reason = {0};
    buffer_printf(&reason, "its daemon cannot be reached by TCP (%s",
                  addresses->count ? "" : "it has no address that leads there");
    for (size_t i = 0; i < min_size(addresses->count, REASONS_MAX); i++) {
        int error = call->attempts[i].error;
        buffer_printf(&reason, "%s", i ? "; " : "");
        address_describe(&addresses->items[i], call->invitation.port, &reason);
        buffer_printf(&reason, ": %s",
                      error == -EKEYREJECTED ? "something else answers"
                                             : strerror(error ? -error : ETIMEDOUT));
    }
    buffer_printf(&reason, ")");
    const struct call_listener *listener = call->listener;
    void *owner = call->context;
    call_cancel(call);
    listener->failed(owner, buffer_text(&reason));
    buffer_free(&reason);
}

static void on_timer(void *context)
{
    struct call *call = context;
    size_t count = call->invitation.addresses.count;
    bool late = host_now() > call->deadline;
    bool hope = false;
    for (size_t i = 0; i < count; i++) {
        const struct attempt *attempt = &call->attempts[i];
        hope = hope || (late ? attempt->watch && attempt->seal.turn > 0 : !is_hopeless(attempt));
    }
    if (!hope) {
        fail(call);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        size_t index = call->next++ % count;
        if (!call->attempts[index].watch && !is_hopeless(&call->attempts[index])) {
            try_address(call, index);
            break;
        }
    }
    timer_start(call->timer, STAGGER_TIME);
}

struct call *call_start(const char *invitation, uint64_t limit,
                        const struct call_listener *listener, void *context)
{
    struct call *call = xmalloc(sizeof *call);
    *call = (struct call){.deadline = host_now() + limit * 1000000,
                          .timer = timer_make(on_timer, call),
                          .listener = listener,
                          .context = context};
    struct address_list *addresses = &call->invitation.addresses;
    if (!invitation_parse(invitation, &call->invitation))
        addresses->count = 0;
    else if (call->invitation.host == host_identity())
        *addresses = (struct address_list){.count = 1, .items = {address_loopback()}};
    else
        address_choose(addresses);
    timer_start(call->timer, 0);
    return call;
}
