#include "mpi/link/listener.h"

#include "base/alloc.h"
#include "base/settings.h"
#include "mpi/rte/rte.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    /* Beyond so many callers that have shown nothing, the oldest is dropped. A real dialler among
     * them dials again. */
    STRANGERS_MAX = 64,
    ACCEPTS_PER_TURN = 16,
    BACKLOG = 4096,
};

/* One listening socket. */
struct door {
    struct list link;
    struct listener *listener;
    struct wire *wire;
};

struct caller {
    struct list link;
    struct listener *listener;
    struct wire *wire;
    struct handshake handshake;
    bool greeted;
    char hello[HANDSHAKE_MAC_SIZE]; /* the MAC with which it greeted */
};

static void forget(struct caller *caller)
{
    struct listener *listener = caller->listener;
    if (caller->greeted)
        map_remove(&listener->hellos, caller->hello, sizeof caller->hello);
    else
        listener->stranger_count--;
    list_remove(&caller->link);
    free(caller);
}

static void hang_up(struct caller *caller)
{
    wire_close(caller->wire);
    forget(caller);
}

static bool hang_up_first(struct list *callers)
{
    struct list *link = list_shift(callers);
    if (link)
        hang_up(container_of(link, struct caller, link));
    return link != NULL;
}

/* A valid hello shows that the caller knows the key, and it is then never dropped. But whoever has
 * overheard a hello can say it again, so each counts for one caller at a time. */
static void greet(struct caller *caller, struct reader hello)
{
    struct listener *listener = caller->listener;
    memcpy(caller->hello, hello.data + hello.size - sizeof caller->hello, sizeof caller->hello);
    if (map_get(&listener->hellos, caller->hello, sizeof caller->hello))
        return;
    map_put(&listener->hellos, caller->hello, sizeof caller->hello, caller);
    caller->greeted = true;
    listener->stranger_count--;
    list_remove(&caller->link);
    list_append(&listener->greeted, &caller->link);
}

static void on_message(struct wire *wire, struct message *message)
{
    struct caller *caller = wire->owner;
    struct listener *listener = caller->listener;
    handshake_hear(&caller->handshake, message, &listener->card, &wire->out);
    wire_flush(wire);

    if (caller->handshake.stage == HANDSHAKE_FAILED) {
        hang_up(caller);
    } else if (caller->handshake.stage == HANDSHAKE_DONE) {
        struct introduction introduction = caller->handshake.other;
        forget(caller);
        listener->accepted(listener, wire, &introduction);
    } else {
        greet(caller, message->body);
    }
}

static void on_ended(struct wire *wire, int error)
{
    (void)error;
    hang_up(wire->owner);
}

static void admit(struct listener *listener, int socket)
{
    static const struct wire_events events = {.message = on_message, .ended = on_ended};
    struct caller *caller = xcalloc(1, sizeof *caller);
    caller->listener = listener;
    caller->wire = wire_create(socket, &events, caller);
    handshake_accept(&caller->handshake, &listener->card);
    list_append(&listener->strangers, &caller->link);
    listener->stranger_count++;

    /* A real dialler's hello is usually here already, which saves it from eviction. */
    wire_read(caller->wire);
    if (listener->stranger_count > STRANGERS_MAX)
        hang_up_first(&listener->strangers);
}

static void on_knock(struct wire *wire)
{
    struct listener *listener = ((struct door *)wire->owner)->listener;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int socket = accept4(wire->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket >= 0) {
            admit(listener, socket);
        } else if (errno == EAGAIN || i > 0) {
            /* A full table fails accept even when nobody is calling. */
            return;
        } else if ((errno == EMFILE || errno == ENFILE) && !hang_up_first(&listener->strangers)) {
            rte_abort(EXIT_FAILURE, "cannot accept a connection from another rank: Too many open "
                                    "files (raise ulimit -n: each peer takes one)");
        }
    }
}

/* Returns the port that it listens on, which is 0 for a Unix socket, or a negative errno. */
static int open_door(struct listener *listener, const struct sockaddr_storage *address,
                     socklen_t size)
{
    static const struct wire_events events = {.stirred = on_knock};
    int socket = wire_socket(address->ss_family);
    if (socket < 0)
        return -errno;
    struct sockaddr_in6 bound = {0};
    if (bind(socket, (const struct sockaddr *)address, size) < 0 || listen(socket, BACKLOG) < 0 ||
        getsockname(socket, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) < 0) {
        int error = errno;
        close(socket);
        return -error;
    }
    struct door *door = xcalloc(1, sizeof *door);
    door->listener = listener;
    door->wire = wire_create(socket, &events, door);
    list_append(&listener->doors, &door->link);
    /* Both IP families keep the port in the same place. */
    return address->ss_family == AF_UNIX ? 0 : ntohs(bound.sin6_port);
}

static int open_tcp_door(struct listener *listener, struct address address)
{
    uint16_t first = 0;
    uint16_t last = 0;
    const char *range = setting_get(SETTING_TCP_PORTS);
    if (range && !setting_parse_ports(range, &first, &last))
        return failure(MPI_ERR_OTHER, "SKIFF_TCP_PORTS is \"%s\", not FIRST-LAST", range);

    int result = -EADDRINUSE;
    for (unsigned port = first; port <= last && result == -EADDRINUSE; port++) {
        struct sockaddr_storage place;
        socklen_t size = address_to_socket(&address, (uint16_t)port, &place);
        result = open_door(listener, &place, size);
    }
    if (result == -EADDRINUSE && range)
        return failure(MPI_ERR_OTHER,
                       "no TCP port is free in %s (each rank takes one, and so does "
                       "each open MPI port; widen --tcp-ports)",
                       range);
    if (result < 0)
        return failure(MPI_ERR_OTHER, "cannot listen on TCP: %s", strerror(-result));
    listener->card.port = (uint16_t)result;
    return MPI_SUCCESS;
}

static int fill_card(struct card *card, const uint8_t key[JOB_KEY_SIZE])
{
    unsigned transports;
    const char *list = setting_get(SETTING_BTL);
    if (!setting_parse_btl(list, &transports))
        return failure(MPI_ERR_OTHER, "SKIFF_BTL is \"%s\", not a list of shm, verbs and tcp",
                       list);
    *card = (struct card){
        .name = rte_self.name,
        .host_id = rte_self.host_id,
        .transports = (uint8_t)transports,
        .node = rte_node_of((int)rte_self.name.rank),
    };
    memcpy(card->key, key, sizeof card->key);
    snprintf(card->host, sizeof card->host, "%s", rte_self.host);
    return MPI_SUCCESS;
}

int listener_open(struct listener *listener, const uint8_t key[JOB_KEY_SIZE],
                  listener_callback *accepted)
{
    *listener = (struct listener){.accepted = accepted};
    list_init(&listener->doors);
    list_init(&listener->strangers);
    list_init(&listener->greeted);
    int error = fill_card(&listener->card, key);
    if (error)
        return error;

    struct sockaddr_storage address;
    socklen_t size = card_local_address(&listener->card, &address);
    int result = open_door(listener, &address, size);
    return result < 0 ? failure(MPI_ERR_OTHER, "cannot listen: %s", strerror(-result))
                      : MPI_SUCCESS;
}

int listener_use_loopback(struct listener *listener)
{
    return open_tcp_door(listener, address_loopback());
}

int listener_go_public(struct listener *listener)
{
    if (listener->is_public)
        return MPI_SUCCESS;
    int error = open_tcp_door(listener, address_wildcard());
    if (error)
        return error;
    listener->card.addresses = *address_local();
    listener->is_public = true;
    return MPI_SUCCESS;
}

void listener_close(struct listener *listener)
{
    while (hang_up_first(&listener->strangers) || hang_up_first(&listener->greeted))
        continue;
    map_clear(&listener->hellos, NULL);
    for (struct list *link; (link = list_shift(&listener->doors));) {
        struct door *door = container_of(link, struct door, link);
        wire_close(door->wire);
        free(door);
    }
}
