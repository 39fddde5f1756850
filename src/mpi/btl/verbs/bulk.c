#include "mpi/btl/verbs/bulk.h"

#include "mpi/btl/verbs/region.h"

#include <string.h>

enum {
    FIRST_PIECE = 256 << 10,
    /* Copying so much takes about as long as registering it at both ends for one use. */
    COPIED_MAX = 128 << 10,
};

void verbs_bulk_init(struct verbs_transfers *transfers, struct verbs_sender *sender)
{
    *transfers = (struct verbs_transfers){.pair = sender->pair, .sender = sender};
    list_init(&transfers->incoming);
    list_init(&transfers->outgoing);
    verbs_pull_init(&transfers->pulls, sender);
}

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
    size_t size = min_size(max_size(FIRST_PIECE, bulk->moved), verbs_region_piece_max());
    return (uint32_t)min_size(size, bulk->size - bulk->moved);
}

/* Returns NULL if the piece cannot be registered now, or is not worth it. */
static struct verbs_region *region_for(const struct verbs_transfers *transfers, char *data,
                                       size_t size, bool incoming)
{
    verbs_region_source *source = size > COPIED_MAX ? verbs_region_acquire : verbs_region_keep;
    return source(transfers->pair->adapter, data, size, incoming);
}

/* Whether a piece that has no region should wait for an earlier one to give its memory back. */
static bool is_worth_waiting(size_t size, const struct verbs_pieces *earlier)
{
    return size > COPIED_MAX && count_of(earlier) > 0;
}

/* Names one more sink. Returns whether another may follow at once. */
static bool ask_for_piece(struct verbs_transfers *transfers)
{
    if (list_empty(&transfers->incoming) || count_of(&transfers->asked) == VERBS_PIECES)
        return false;
    if (!verbs_has_room(transfers->sender)) {
        verbs_attend_later(transfers->pair);
        return false;
    }

    struct bulk *bulk = list_first(&transfers->incoming, struct bulk, link);
    char *data = bulk->data + bulk->moved;
    struct verbs_target sink = {.size = next_piece_size(bulk)};
    struct verbs_region *region = region_for(transfers, data, sink.size, true);
    if (region) {
        sink.address = (uintptr_t)data;
        sink.key = region->mr->rkey;
    } else if (is_worth_waiting(sink.size, &transfers->asked)) {
        return false;
    }
    if (!verbs_send_control(transfers->sender, VERBS_SINK, sink)) {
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
    verbs_attend_later(
        transfers->pair); /* registering is slow: first let the sender be told to start */
    return false;
}

void verbs_bulk_receive(struct verbs_transfers *transfers, struct bulk *bulk)
{
    bulk->moved = 0;
    list_append(&transfers->incoming, &bulk->link);
    while (transfers->pair->stage == VERBS_OPEN && ask_for_piece(transfers))
        continue;
}

void verbs_bulk_arrived(struct verbs_transfers *transfers, const void *data, size_t size)
{
    struct verbs_pieces *asked = &transfers->asked;
    struct verbs_piece *piece = oldest(asked);
    if (count_of(asked) == 0 || size > piece->end - piece->offset) {
        verbs_fail(transfers->pair, "data arrived that was not asked for");
        return;
    }
    if (data)
        memcpy(piece->bulk->data + piece->offset, data, size);
    piece->offset += size;
    if (piece->offset < piece->end)
        return;
    if (!list_empty(&transfers->incoming))
        verbs_attend_later(transfers->pair);
    finish_if_whole(remove_oldest(asked), asked);
}

/* These two return how many bytes of the sink they have posted. */

static uint32_t copy_part(struct verbs_transfers *transfers, struct bulk *bulk,
                          struct verbs_target *sink)
{
    sink->address = 0; /* the rest of it is copied too */
    uint32_t size = (uint32_t)min_size(sink->size, VERBS_FRAME_MAX);
    return verbs_send_data(transfers->sender, bulk->data + bulk->moved, size) ? size : 0;
}

/* Switches may spread the packets of a plain write over many routes, but must keep in order those
 * of one with immediate data. So a frame says that the sink is full, to any peer that can hear it.
 * The sink counts as posted with that. */
static uint32_t write_piece(struct verbs_transfers *transfers, struct bulk *bulk,
                            struct verbs_target *sink)
{
    if (count_of(&transfers->writing) == VERBS_PIECES)
        return 0;
    char *data = bulk->data + bulk->moved;
    if (!transfers->source)
        transfers->source = region_for(transfers, data, sink->size, false);
    if (!transfers->source)
        return is_worth_waiting(sink->size, &transfers->writing) ? 0
                                                                 : copy_part(transfers, bulk, sink);

    struct verbs_sender *sender = transfers->sender;
    bool hears_written = transfers->pair->theirs.revision >= VERBS_REVISION_PULLS;
    if (transfers->written < sink->size) {
        if (!verbs_post_rdma(sender, hears_written ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_WRITE_WITH_IMM,
                             data, transfers->source->mr->lkey, *sink, &transfers->written))
            return 0;
        transfers->last_write = sender->posted;
    }
    if (hears_written && !verbs_send_control(sender, VERBS_WRITTEN, *sink))
        return 0;
    if (transfers->last_write <= sender->completed) /* while the frame waited for room */
        verbs_attend_later(transfers->pair);
    add_piece(&transfers->writing, (struct verbs_piece){.bulk = bulk,
                                                        .region = transfers->source,
                                                        .request = transfers->last_write});
    transfers->source = NULL;
    transfers->written = 0;
    return sink->size;
}

/* Returns whether the bulk has advanced. */
static bool fill_sink(struct verbs_transfers *transfers)
{
    if (transfers->pair->stage != VERBS_OPEN || list_empty(&transfers->outgoing) ||
        transfers->sinks_used == transfers->sinks_heard)
        return false;
    struct bulk *bulk = list_first(&transfers->outgoing, struct bulk, link);
    struct verbs_target *sink = &transfers->sinks[transfers->sinks_used % VERBS_PIECES];
    if (sink->size > bulk->size - bulk->moved) {
        verbs_fail(transfers->pair, "more data was asked for than there is");
        return false;
    }

    uint32_t size = (sink->address ? write_piece : copy_part)(transfers, bulk, sink);
    if (size == 0)
        return false;
    sink->size -= size;
    transfers->sinks_used += sink->size == 0;
    advance(bulk, size);
    finish_if_whole(bulk, &transfers->writing);
    return true;
}

void verbs_bulk_send(struct verbs_transfers *transfers, struct bulk *bulk)
{
    bulk->moved = 0;
    list_append(&transfers->outgoing, &bulk->link);
    while (fill_sink(transfers))
        continue;
}

void verbs_bulk_hear_sink(struct verbs_transfers *transfers, struct verbs_target sink)
{
    if (sink.size == 0 || transfers->sinks_heard - transfers->sinks_used == VERBS_PIECES) {
        verbs_fail(transfers->pair, "data was asked for out of turn");
        return;
    }
    transfers->sinks[transfers->sinks_heard++ % VERBS_PIECES] = sink;
    if (!list_empty(&transfers->outgoing))
        verbs_attend_later(transfers->pair);
}

bool verbs_bulk_is_waiting(const struct verbs_transfers *transfers)
{
    return count_of(&transfers->writing) > 0 || !list_empty(&transfers->pulls.reading);
}

bool verbs_bulk_attend(struct verbs_transfers *transfers)
{
    struct verbs_pieces *writing = &transfers->writing;
    unsigned removed = writing->removed;
    while (count_of(writing) > 0 && oldest(writing)->request <= transfers->sender->completed)
        finish_if_whole(remove_oldest(writing), writing);
    while (fill_sink(transfers))
        continue;
    while (transfers->pair->stage == VERBS_OPEN && ask_for_piece(transfers))
        continue;
    return verbs_pull_attend(&transfers->pulls) || writing->removed != removed;
}

void verbs_bulk_drop(struct verbs_transfers *transfers)
{
    while (count_of(&transfers->asked) > 0)
        remove_oldest(&transfers->asked);
    while (count_of(&transfers->writing) > 0)
        remove_oldest(&transfers->writing);
    verbs_region_release(transfers->source);
    verbs_pull_drop(&transfers->pulls);
    verbs_bulk_init(transfers, transfers->sender);
}
