#include "mpi/link/connect.h"

#include "mpi/link/approach.h"
#include "mpi/link/channel.h"
#include "mpi/rte/rte.h"

enum {
    WATCH_DELAY_MS = 1000
};

static struct list watched = LIST_INIT(watched);
static uv_timer_t watch_timer;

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
        approach_start(peer);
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
