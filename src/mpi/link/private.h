/* What the files of link/ call in each other, in the order of a link's life. */
#pragma once

#include "mpi/link/listener.h"
#include "mpi/link/peer.h"

/* The messages that follow the handshake. All but the first begin with a byte, the transport. */
enum link_message {
    LINK_CHOSEN = 16,  /* from the lower name: of all our sockets, this is the one */
    LINK_NOTE = 17,    /* one BTL's words to the other, perhaps with a descriptor */
    LINK_READY = 18,   /* after two of these, the socket is the BTL's */
    LINK_DECLINE = 19, /* string reason */
};

/* link.c */
extern struct listener link_listener;

/* peer.c. A peer that is neither idle nor gone holds a reference to itself. */
void peer_enter(struct peer *peer, enum peer_state state);
void peer_depart(struct peer *peer, bool died, const char *format, ...) PRINTF_LIKE(3, 4);
void peer_set_host(struct peer *peer, const char *host);

/* approach.c: finding, dialling and being dialled, until one socket is chosen. */
void approach_accept(struct listener *listener, struct wire *wire,
                     const struct introduction *caller);
void approach_hear_card(struct name name, struct reader bytes);
void approach_cancel(struct peer *peer);

/* doubt.c: whether a rank of this job that cannot be reached has exited, or is cut off. */
void doubt_raise(struct peer *peer, const char *trouble);
void doubt_hear_state(struct name name, enum rank_state state);
void doubt_cancel(struct peer *peer);

/* setup.c: agreeing on a BTL over peer->wire. */
void setup_begin(struct peer *peer, const struct introduction *other);
void setup_cancel(struct peer *peer);
void setup_bid_goodbye(struct peer *peer);

/* channel.c: an open channel. */
void channel_open(struct peer *peer, struct channel *channel);
void channel_open_self(struct peer *peer);
void channel_broken(struct channel *channel, const char *reason);
void channel_watch(struct channel *channel, int conditions);
void channel_close(struct peer *peer);
