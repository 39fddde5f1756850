#include "mpi/link/approach.h"

#include "base/alloc.h"
#include "mpi/link/dial.h"
#include "mpi/link/inquiry.h"
#include "mpi/link/setup.h"
#include "mpi/rte/rte.h"

struct approach {
    bool looking_up;
    struct dial *dial;
    struct list candidates;
};

/* A socket on which the lower name may yet say LINK_CHOSEN. */
struct candidate {
    struct list link;
    struct peer *peer;
    struct wire *wire;
    struct introduction other;
};

struct listener approach_listener;

static void end_approach(struct peer *peer)
{
    struct approach *approach = peer->approach;
    inquiry_cancel(peer);
    if (approach->dial)
        dial_cancel(approach->dial);
    for (struct list *link; (link = list_shift(&approach->candidates));) {
        struct candidate *candidate = container_of(link, struct candidate, link);
        wire_close(candidate->wire);
        free(candidate);
    }
    free(approach);
    peer->approach = NULL;
}

static struct approach *approach_of(struct peer *peer)
{
    if (!peer->approach) {
        peer_begin_phase(peer, end_approach);
        peer->approach = xcalloc(1, sizeof *peer->approach);
        list_init(&peer->approach->candidates);
        peer_enter(peer, PEER_DIALLING);
    }
    return peer->approach;
}

static void settle_on(struct peer *peer, struct wire *wire, const struct introduction *other)
{
    setup_begin(peer, wire, &approach_listener.card, other, approach_start);
}

static void on_candidate_ended(struct wire *wire, int error)
{
    (void)error;
    struct candidate *candidate = wire->owner;
    struct peer *peer = candidate->peer;
    wire_close(wire);
    list_remove(&candidate->link);
    free(candidate);
    approach_start(peer);
}

static void on_candidate_message(struct wire *wire, struct message *message)
{
    struct candidate *candidate = wire->owner;
    if (message->type != LINK_CHOSEN)
        return;
    list_remove(&candidate->link);
    settle_on(candidate->peer, wire, &candidate->other);
    free(candidate);
}

static void consider(struct peer *peer, struct wire *wire, const struct introduction *other)
{
    static const struct wire_events events = {.message = on_candidate_message,
                                              .ended = on_candidate_ended};
    peer_set_host(peer, other->host);
    if (name_less(rte_self.name, peer->name)) {
        message_end(&wire->out, message_begin(&wire->out, LINK_CHOSEN));
        settle_on(peer, wire, other);
        return;
    }
    struct candidate *candidate = xmalloc(sizeof *candidate);
    *candidate = (struct candidate){.peer = peer, .wire = wire, .other = *other};
    list_append(&approach_of(peer)->candidates, &candidate->link);
    wire_hand_over(wire, &events, candidate);
}

void approach_accept(struct listener *listener, struct wire *wire,
                     const struct introduction *caller)
{
    (void)listener;
    struct peer *peer = name_equal(caller->name, rte_self.name) ? NULL : peer_find(caller->name);
    if (peer && (peer->state <= PEER_DIALLING || peer->state == PEER_GONE))
        consider(peer, wire, caller);
    else
        wire_close(wire);
    if (peer)
        peer_release(peer);
}

static void on_answered(void *owner, struct wire *wire, const struct introduction *target)
{
    struct peer *peer = owner;
    peer->approach->dial = NULL;
    consider(peer, wire, target);
}

static void on_dial_failed(void *owner, bool absent, const char *reason)
{
    struct peer *peer = owner;
    peer->approach->dial = NULL;
    if (!list_empty(&peer->approach->candidates))
        return;
    char *trouble = xasprintf("cannot be reached from %s: %s. If a firewall is in the way, open a "
                              "range of ports and name it with --tcp-ports",
                              rte_self.host, reason);
    if (absent && (peer_is_foreign(peer) || peer->card->host_id == rte_self.host_id)) {
        rte_note_loss();
        peer_depart(peer, false, "has exited");
    } else if (peer_is_foreign(peer)) {
        peer_depart(peer, true, "%s", trouble);
    } else {
        inquiry_start(peer, trouble, approach_start);
    }
    free(trouble);
}

void approach_start(struct peer *peer)
{
    static const struct dial_events events = {.answered = on_answered, .failed = on_dial_failed};
    struct approach *approach = approach_of(peer);
    if (approach->dial || approach->looking_up || peer->inquiry ||
        !list_empty(&approach->candidates))
        return;
    if (!peer->wanted) {
        peer_begin_phase(peer, NULL);
        peer_enter(peer, PEER_IDLE);
    } else if (peer->card) {
        approach->dial = dial_start(peer->card, &approach_listener.card, &events, peer);
    } else if (peer_is_foreign(peer)) {
        peer_depart(peer, false, "has exited");
    } else {
        approach->looking_up = true;
        rte_lookup(peer->name);
    }
}

void approach_hear_card(struct name name, struct reader bytes)
{
    struct peer *peer = peer_find(name);
    if (!peer)
        return;
    struct card card;
    if (peer->approach && peer->approach->looking_up) {
        peer->approach->looking_up = false;
        if (get_card(bytes, &card)) {
            peer->card = xmemdup(&card, sizeof card);
            peer_set_host(peer, card.host);
            approach_start(peer);
        } else {
            rte_note_loss();
            peer_depart(peer, false, "has exited");
        }
    }
    peer_release(peer);
}
