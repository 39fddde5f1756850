/* The rails of a pair of ranks: equally good paths, over which large transfers are striped.
 *
 * The first rail is the channel that the link layer knows, and carries all of its frames. Each
 * further one is a channel too, for which this module is the link layer. They are made one after
 * another, once the pair has had a transfer that is large enough, by the conversation of setup.h in
 * frames on the first. No transfer waits for that: each receiver says from which of its transfers
 * on a new rail takes part.
 *
 * Every function takes the first rail, and does for all what btl.h says of its namesake. */
#pragma once

#include "mpi/btl/verbs/channel.h"

extern const struct verbs_rail_events verbs_rail_events;

/* Says that a message of this size is passing. Returns whether it would be striped. */
bool verbs_rails_consider(struct verbs_channel *first, size_t size);

void verbs_rails_send_bulk(struct verbs_channel *first, struct bulk *bulk);
void verbs_rails_receive_bulk(struct verbs_channel *first, struct bulk *bulk);
void verbs_rails_drain(struct verbs_channel *first);

/* These three leave the first rail itself to the caller. */
bool verbs_rails_flushed(struct verbs_channel *first);
void verbs_rails_describe(const struct verbs_channel *first, struct buffer *text);
void verbs_rails_destroy(struct verbs_channel *first);
