#include "mpi/link/link.h"

#include "mpi/link/approach.h"
#include "mpi/link/connect.h"
#include "mpi/link/inquiry.h"
#include "mpi/link/setup.h"
#include "mpi/progress/thread.h"
#include "mpi/rte/rte.h"

#include <sodium.h>

enum {
    FLUSH_CHECK_MS = 1
};

static bool listening;
static uv_timer_t flush_timer;

const struct card *link_card(void)
{
    return &approach_listener.card;
}

int link_go_public(void)
{
    return listener_go_public(&approach_listener);
}

static int start_listening(void)
{
    int error = listener_open(&approach_listener, rte_self.key, approach_accept);
    if (error)
        return error;
    if (rte_self.spans_hosts)
        return link_go_public();
    unsigned allowed = approach_listener.card.transports;
    if (!(allowed & 1U << TRANSPORT_SHM) && (allowed & 1U << TRANSPORT_TCP))
        return listener_use_loopback(&approach_listener);
    return MPI_SUCCESS;
}

static int publish(void)
{
    if (sodium_init() < 0)
        return failure(MPI_ERR_OTHER, "cannot start libsodium");
    int error = start_listening();
    if (error) {
        listener_close(&approach_listener);
        return error;
    }
    listening = true;
    uv_timer_init(rte_loop, &flush_timer);
    rte_listener.card = approach_hear_card;
    rte_listener.state = inquiry_hear_state;
    connect_attach();

    struct buffer card = {0};
    put_card(&card, &approach_listener.card);
    rte_publish(&card, approach_listener.card.port);
    buffer_free(&card);
    return MPI_SUCCESS;
}

int link_open(void)
{
    int error = rte_open();
    if (!error && !listening)
        error = publish();
    return error ? error : progress_open();
}

/* Takes the next step in leaving a peer, and returns whether that was the last. */
static bool take_leave(struct peer *peer)
{
    struct channel *channel = peer->channel;
    if (peer->setup && peer_is_foreign(peer))
        setup_bid_goodbye(peer);
    if (!channel)
        return peer->state != PEER_BROKEN;
    if (peer_is_foreign(peer) && !peer->bidden_goodbye) {
        if (!channel->btl->send(channel, &(struct frame){.kind = FRAME_GOODBYE}, NULL))
            return false;
        peer->bidden_goodbye = true;
        peer_listener.changed(peer);
    }
    return peer->end == END_NONE && channel->btl->flushed(channel);
}

static bool all_left(void *unused)
{
    (void)unused;
    bool done = true;
    list_each_safe(peer, &peers_linked, struct peer, link) {
        if (!take_leave(peer))
            done = false;
        else if (peer_is_foreign(peer))
            peer_depart(peer, false, "was left when this process finalized");
    }
    return done;
}

/* An acknowledgement wakes nobody, so the timer cuts each sleep short. */
static void on_flush_timer(uv_timer_t *timer)
{
    (void)timer;
    progress_announce();
}

static void wait_checking(bool (*ready)(void *argument), void *argument)
{
    static unsigned users;
    if (users++ == 0)
        uv_timer_start(&flush_timer, on_flush_timer, FLUSH_CHECK_MS, FLUSH_CHECK_MS);
    progress_wait(ready, argument);
    if (--users == 0)
        uv_timer_stop(&flush_timer);
}

void link_close(void)
{
    wait_checking(all_left, NULL);
    progress_close();
    rte_close();
}

static bool all_flushed(void *argument)
{
    const struct roster *roster = argument;
    bool done = true;
    for (int rank = 0; rank < roster->size; rank++) {
        struct peer *peer = roster_known_peer(roster, rank);
        if (peer && peer->channel && !peer->channel->btl->flushed(peer->channel))
            done = false;
    }
    return done;
}

void link_flush(const struct roster *roster)
{
    wait_checking(all_flushed, (void *)roster);
}
