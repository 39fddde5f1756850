#include "run/tree/standby.h"

#include "base/alloc.h"
#include "base/host.h"
#include "run/tree/invitation.h"
#include "run/tree/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    /* One more pushes out the oldest that has shown nothing. If that is the parent, it calls again.
     */
    CALLERS_MAX = 64,
    BACKLOG = 4096,
    SILENT_SECONDS = 10,
};

enum {
    POLL_INPUT,
    POLL_OUTPUT,
    POLL_LISTENER,
    POLL_CALLERS,
};

struct standby {
    struct invitation invitation;
    struct pollfd polls[POLL_CALLERS + CALLERS_MAX];
    struct seal seals[CALLERS_MAX]; /* like the callers' polls, oldest first */
    size_t caller_count;
};

static bool tethered;
static struct watch *tether;

static void tell(const char *start, const char *rest)
{
    if (dprintf(STDOUT_FILENO, "%s%s\n", start, rest) < 0)
        _exit(EXIT_FAILURE);
}

/* Waits for the first byte or the end of file, and reads neither. */
static bool parent_speaks(void)
{
    int size = 0;
    poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
    return ioctl(STDIN_FILENO, FIONREAD, &size) == 0 && size > 0;
}

/* Returns the socket, or a negative errno. */
static int listen_at(struct invitation *invitation, uint16_t port)
{
    struct address any = address_wildcard();
    struct sockaddr_storage place;
    struct sockaddr_in6 bound = {0};
    socklen_t size = address_to_socket(&any, port, &place);
    int listener = socket(place.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return -errno;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* The kernel keeps a caller until it has spoken, so the parent arrives with its proof. */
    setsockopt(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){SILENT_SECONDS}, sizeof(int));
    if (bind(listener, (struct sockaddr *)&place, size) < 0 || listen(listener, BACKLOG) < 0 ||
        getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) < 0) {
        int error = errno;
        close(listener);
        return -error;
    }
    /* Both IP families keep the port in the same place. */
    invitation->port = ntohs(bound.sin6_port);
    return listener;
}

static int invite(struct invitation *invitation, unsigned long first, unsigned long last)
{
    *invitation = (struct invitation){.host = host_identity(), .addresses = *address_local()};
    host_random(invitation->key, sizeof invitation->key);
    int listener = -EADDRINUSE;
    for (unsigned long port = first; port <= last && listener == -EADDRINUSE; port++)
        listener = listen_at(invitation, (uint16_t)port);
    if (listener < 0) {
        tell(STANDBY_IMPOSSIBLE "listen on TCP: ", listener == -EADDRINUSE && first
                                                       ? "no port is free (widen --tcp-ports)"
                                                       : strerror(-listener));
        _exit(EXIT_FAILURE);
    }
    char *text = invitation_format(invitation);
    tell(STANDBY_INVITATION, text);
    free(text);
    return listener;
}

static void hang_up(struct standby *standby, size_t caller)
{
    struct pollfd *polled = &standby->polls[POLL_CALLERS + caller];
    size_t later = --standby->caller_count - caller;
    close(polled->fd);
    memmove(polled, polled + 1, later * sizeof *polled);
    memmove(standby->seals + caller, standby->seals + caller + 1, later * sizeof(struct seal));
}

static void make_room(struct standby *standby)
{
    size_t caller = 0;
    while (caller < standby->caller_count && standby->seals[caller].turn > 0)
        caller++;
    if (standby->caller_count)
        hang_up(standby, caller % standby->caller_count);
}

static void admit(struct standby *standby)
{
    int socket = accept4(standby->polls[POLL_LISTENER].fd, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0 ? errno == EMFILE : standby->caller_count == CALLERS_MAX)
        make_room(standby);
    if (socket < 0)
        return;
    seal_init(&standby->seals[standby->caller_count], standby->invitation.key, false);
    standby->polls[POLL_CALLERS + standby->caller_count++] =
        (struct pollfd){.fd = socket, .events = POLLIN};
}

/* Returns the caller that has finished its handshake, or -1. */
static int hear_callers(struct standby *standby)
{
    for (int caller = (int)standby->caller_count - 1; caller >= 0; caller--) {
        const struct pollfd *polled = &standby->polls[POLL_CALLERS + caller];
        int error = polled->revents ? seal_shake(&standby->seals[caller], polled->fd) : -EAGAIN;
        if (!error)
            return caller;
        if (error != -EAGAIN)
            hang_up(standby, (size_t)caller);
    }
    return -1;
}

/* What comes down a tether is for other hosts. */
static bool tether_has_ended(void)
{
    char bytes[16 << 10];
    ssize_t got = read(STDIN_FILENO, bytes, sizeof bytes);
    return got == 0 || (got < 0 && errno != EAGAIN);
}

static bool is_unwanted(const struct standby *standby)
{
    return standby->polls[POLL_OUTPUT].revents ||
           (standby->polls[POLL_INPUT].revents && tether_has_ended());
}

static int await_parent(struct standby *standby, uint64_t seconds)
{
    uint64_t start = host_now();
    for (;;) {
        poll(standby->polls, POLL_CALLERS + standby->caller_count, 1000);
        if (is_unwanted(standby) || (seconds && (host_now() - start) / 1000000000 > seconds))
            _exit(EXIT_FAILURE);
        int parent = hear_callers(standby);
        if (parent >= 0)
            return parent;
        if (standby->polls[POLL_LISTENER].revents)
            admit(standby);
    }
}

struct channel_ends standby_meet_parent(char *const *arguments)
{
    unsigned long numbers[3] = {0};
    for (size_t i = 0; i < COUNT_OF(numbers) && *arguments; i++)
        numbers[i] = strtoul(*arguments++, NULL, 10);
    tethered = *arguments && strcmp(*arguments, STANDBY_TETHERED) == 0;
    if (!tethered && parent_speaks()) {
        tell(STANDBY_NEEDLESS, "");
        return (struct channel_ends){.in = STDIN_FILENO, .out = STDOUT_FILENO};
    }

    struct standby standby = {.polls = {
                                  [POLL_INPUT] = {.fd = tethered ? STDIN_FILENO : -1, POLLIN},
                                  [POLL_OUTPUT] = {.fd = STDOUT_FILENO},
                                  [POLL_LISTENER] = {.events = POLLIN},
                              }};
    standby.polls[POLL_LISTENER].fd = invite(&standby.invitation, numbers[1], numbers[2]);
    int parent = await_parent(&standby, numbers[0]);
    struct seal *seal = xmemdup(&standby.seals[parent], sizeof *seal);
    int socket = standby.polls[POLL_CALLERS + parent].fd;
    for (size_t i = POLL_LISTENER; i < POLL_CALLERS + standby.caller_count; i++) {
        if (standby.polls[i].fd != socket)
            close(standby.polls[i].fd);
    }
    return (struct channel_ends){.in = socket, .out = socket, .seal = seal};
}

static void on_tether(void *context, int events)
{
    (void)context;
    (void)events;
    if (tether_has_ended())
        watch_set(tether, 0);
}

void standby_drain_tether(void)
{
    if (!tethered)
        return;
    tether = watch_create(STDIN_FILENO, on_tether, NULL);
    watch_set(tether, UV_READABLE);
}
