/* Transfers between users' buffers. The receiver registers a piece and names it as a sink; the
 * sender registers its own side, the source, and writes. Pieces start small and grow, so that the
 * first is on the wire while the next is being registered. A piece that either side cannot register
 * is copied through frames, so a transfer never waits for memory that another channel holds. */
#include "mpi/btl/verbs/channel.h"
#include "mpi/btl/verbs/region.h"

#include <string.h>

enum {
    FIRST_PIECE = 256 << 10,
    LARGEST_PIECE = 4 << 20,
};

static unsigned count_of(const struct verbs_pieces *pieces)
{
    return pieces->added - pieces->removed;
}

static struct verbs_piece *oldest(struct verbs_pieces *pieces)
{
    return &pieces->items[pieces->removed % VERBS_PIECES];
}

static void add_piece(struct verbs_pieces *pieces, struct verbs_piece piece)
{
    pieces->items[pieces->added++ % VERBS_PIECES] = piece;
}

/* Returns the piece's bulk. */
static struct bulk *remove_oldest(struct verbs_pieces *pieces)
{
    struct verbs_piece *piece = oldest(pieces);
    pieces->removed++;
    verbs_region_release(piece->region);
    return piece->bulk;
}

/* Moves on through a bulk, which leaves its list at the end. */
static void advance(struct bulk *bulk, size_t size)
{
    bulk->moved += size;
    if (bulk->moved == bulk->size)
        list_remove(&bulk->link);
}

static void finish_if_whole(struct bulk *bulk, const struct verbs_pieces *pieces)
{
    for (unsigned i = pieces->removed; i != pieces->added; i++) {
        if (pieces->items[i % VERBS_PIECES].bulk == bulk)
            return;
    }
    if (bulk->moved == bulk->size)
        bulk->done(bulk);
}

/* A buffer is cut in the same places each time, so its pieces are found in the cache. */
static uint32_t next_piece_size(const struct bulk *bulk)
{
    size_t size = min_size(max_size(FIRST_PIECE, bulk->moved), LARGEST_PIECE);
    size = min_size(size, max_size(verbs_region_budget() / VERBS_PIECES, VERBS_FRAME_MAX));
    return (uint32_t)min_size(size, bulk->size - bulk->moved);
}

/* Names one more sink. Returns whether another may follow at once. */
static bool ask_for_piece(struct verbs_channel *channel)
{
    struct verbs_transfers *transfers = &channel->transfers;
    if (list_empty(&transfers->incoming) || count_of(&transfers->asked) == VERBS_PIECES)
        return false;
    if (!verbs_has_room(channel)) {
        verbs_attend_later(channel);
        return false;
    }

    struct bulk *bulk = list_first(&transfers->incoming, struct bulk, link);
    char *data = bulk->data + bulk->moved;
    struct verbs_target sink = {.size = next_piece_size(bulk)};
    struct verbs_region *region = verbs_region_acquire(channel->adapter, data, sink.size, true);
    if (region) {
        sink.address = (uintptr_t)data;
        sink.key = region->mr->rkey;
    } else if (count_of(&transfers->asked) > 0) {
        return false; /* an earlier piece will soon give its memory back */
    }
    if (!verbs_send_control(channel, VERBS_SINK, sink)) {
        verbs_region_release(region);
        return false;
    }
    add_piece(&transfers->asked, (struct verbs_piece){.bulk = bulk,
                                                      .region = region,
                                                      .offset = bulk->moved,
                                                      .end = bulk->moved + sink.size});
    advance(bulk, sink.size);
    if (region && region->reused)
        return true;
    verbs_attend_later(channel); /* registering is slow: first let the sender be told to start */
    return false;
}

void verbs_bulk_receive(struct channel *base, struct bulk *bulk)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    bulk->moved = 0;
    list_append(&channel->transfers.incoming, &bulk->link);
    while (channel->stage == VERBS_OPEN && ask_for_piece(channel))
        continue;
}

void verbs_bulk_arrived(struct verbs_channel *channel, const void *data, size_t size)
{
    struct verbs_pieces *asked = &channel->transfers.asked;
    struct verbs_piece *piece = oldest(asked);
    if (count_of(asked) == 0 || size > piece->end - piece->offset) {
        verbs_fail(channel, "data arrived that was not asked for");
        return;
    }
    if (data)
        memcpy(piece->bulk->data + piece->offset, data, size);
    piece->offset += size;
    if (piece->offset < piece->end)
        return;
    if (!list_empty(&channel->transfers.incoming))
        verbs_attend_later(channel);
    finish_if_whole(remove_oldest(asked), asked);
}

/* These two return how many bytes of the sink they have posted. */

static uint32_t copy_part(struct verbs_channel *channel, struct bulk *bulk,
                          struct verbs_target *sink)
{
    sink->address = 0; /* the rest of it is copied too */
    uint32_t size = (uint32_t)min_size(sink->size, VERBS_FRAME_MAX);
    return verbs_send_data(channel, bulk->data + bulk->moved, size) ? size : 0;
}

/* The sink counts as posted with the last of its writes, which announces them all. */
static uint32_t write_piece(struct verbs_channel *channel, struct bulk *bulk,
                            struct verbs_target *sink)
{
    struct verbs_transfers *transfers = &channel->transfers;
    if (count_of(&transfers->writing) == VERBS_PIECES)
        return 0;
    char *data = bulk->data + bulk->moved;
    if (!transfers->source)
        transfers->source = verbs_region_acquire(channel->adapter, data, sink->size, false);
    if (!transfers->source) /* an earlier write gives its memory back when it completes */
        return count_of(&transfers->writing) > 0 ? 0 : copy_part(channel, bulk, sink);

    size_t most = min_size(channel->local->message_max, channel->remote.message_max);
    while (transfers->written < sink->size) {
        if (!verbs_has_room(channel)) {
            verbs_attend_later(channel);
            return 0;
        }
        uint32_t offset = transfers->written;
        struct verbs_target part = {sink->address + offset, sink->key,
                                    (uint32_t)min_size(most, sink->size - offset)};
        transfers->written += part.size;
        verbs_write(channel, data + offset, transfers->source->mr->lkey, part,
                    transfers->written == sink->size ? sink->size : 0);
    }
    add_piece(&transfers->writing, (struct verbs_piece){.bulk = bulk,
                                                        .region = transfers->source,
                                                        .request = channel->posted});
    transfers->source = NULL;
    transfers->written = 0;
    return sink->size;
}

/* Returns whether the bulk has advanced. */
static bool fill_sink(struct verbs_channel *channel)
{
    struct verbs_transfers *transfers = &channel->transfers;
    if (channel->stage != VERBS_OPEN || list_empty(&transfers->outgoing) ||
        transfers->sinks_used == transfers->sinks_heard)
        return false;
    struct bulk *bulk = list_first(&transfers->outgoing, struct bulk, link);
    struct verbs_target *sink = &transfers->sinks[transfers->sinks_used % VERBS_PIECES];
    if (sink->size > bulk->size - bulk->moved) {
        verbs_fail(channel, "more data was asked for than there is");
        return false;
    }

    uint32_t size = (sink->address ? write_piece : copy_part)(channel, bulk, sink);
    if (size == 0)
        return false;
    sink->size -= size;
    transfers->sinks_used += sink->size == 0;
    advance(bulk, size);
    finish_if_whole(bulk, &transfers->writing);
    return true;
}

void verbs_bulk_send(struct channel *base, struct bulk *bulk)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    bulk->moved = 0;
    list_append(&channel->transfers.outgoing, &bulk->link);
    while (fill_sink(channel))
        continue;
}

void verbs_bulk_hear_sink(struct verbs_channel *channel, struct verbs_target sink)
{
    struct verbs_transfers *transfers = &channel->transfers;
    if (sink.size == 0 || transfers->sinks_heard - transfers->sinks_used == VERBS_PIECES) {
        verbs_fail(channel, "data was asked for out of turn");
        return;
    }
    transfers->sinks[transfers->sinks_heard++ % VERBS_PIECES] = sink;
    if (!list_empty(&transfers->outgoing))
        verbs_attend_later(channel);
}

bool verbs_bulk_attend(struct verbs_channel *channel)
{
    struct verbs_pieces *writing = &channel->transfers.writing;
    unsigned removed = writing->removed;
    while (count_of(writing) > 0 && oldest(writing)->request <= channel->completed)
        finish_if_whole(remove_oldest(writing), writing);
    while (fill_sink(channel))
        continue;
    while (channel->stage == VERBS_OPEN && ask_for_piece(channel))
        continue;
    return writing->removed != removed;
}

void verbs_bulk_drop(struct verbs_channel *channel)
{
    struct verbs_transfers *transfers = &channel->transfers;
    while (count_of(&transfers->asked) > 0)
        remove_oldest(&transfers->asked);
    while (count_of(&transfers->writing) > 0)
        remove_oldest(&transfers->writing);
    verbs_region_release(transfers->source);
    transfers->source = NULL;
    list_init(&transfers->incoming);
    list_init(&transfers->outgoing);
}
