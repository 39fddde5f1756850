#include "mpi/link/connect.h"

#include "mpi/btl/shm/neighbours.h"
#include "mpi/link/approach.h"
#include "mpi/link/channel.h"
#include "mpi/rte/rte.h"

#include <unistd.h>

enum {
    WATCH_DELAY_MS = 1000
};

static struct list watched = LIST_INIT(watched);
static uv_timer_t watch_timer;

static void meet(struct peer *peer)
{
    uint32_t rank = (uint32_t)peer->name.rank;
    switch (peer_is_foreign(peer) ? MEET_BY_HANDSHAKE : neighbours_find(rank)) {
    case MEET_BY_HANDSHAKE:
        approach_start(peer);
        break;
    case MEET_IN_SEGMENT:
        peer_set_host(peer, rte_self.host);
        channel_adopt(peer, neighbours_meet(rank));
        break;
    case MEET_LATER:
        peer_enter(peer, PEER_DIALLING);
        break;
    }
}

static void on_neighbour_stirred(uint32_t rank)
{
    struct peer *peer = peer_find((struct name){rte_self.name.job, rank});
    if (peer->state <= PEER_DIALLING)
        meet(peer);
    peer_release(peer);
}

void connect_attach(void)
{
    int segment = rte_take_segment();
    if (segment < 0)
        return;
    if (approach_listener.card.transports & 1U << TRANSPORT_SHM)
        neighbours_attach(segment, on_neighbour_stirred);
    else
        close(segment);
}

void peer_connect(struct peer *peer)
{
    if (peer->wanted || peer->state == PEER_GONE)
        return;
    peer->wanted = true;
    if (peer->state > PEER_DIALLING)
        return;
    if (name_equal(peer->name, rte_self.name))
        channel_adopt(peer, btl_self.create(NULL));
    else
        meet(peer);
}

static void on_watch_timer(uv_timer_t *timer)
{
    (void)timer;
    for (struct list *link; (link = list_shift(&watched));)
        peer_connect(container_of(link, struct peer, link));
}

void peer_watch(struct peer *peer)
{
    if (peer->state != PEER_IDLE) {
        peer_connect(peer);
        return;
    }
    if (!list_empty(&peer->link))
        return;
    if (!watch_timer.loop)
        uv_timer_init(rte_loop, &watch_timer);
    if (list_empty(&watched)) {
        uv_update_time(rte_loop);
        uv_timer_start(&watch_timer, on_watch_timer, WATCH_DELAY_MS, 0);
    }
    list_append(&watched, &peer->link);
}
