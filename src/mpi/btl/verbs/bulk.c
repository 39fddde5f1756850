/* Transfers between users' buffers. The receiver registers a piece and names it in a window; the
 * sender registers its own side and writes. Pieces start small and grow, so that the first is on
 * the wire while the next is being registered. A piece that either side cannot register is copied
 * through frames, so a transfer never waits for memory that another channel holds. */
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
    return &pieces->items[pieces->removed % VERBS_WINDOWS];
}

static void add_piece(struct verbs_pieces *pieces, struct verbs_piece piece)
{
    pieces->items[pieces->added++ % VERBS_WINDOWS] = piece;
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
        if (pieces->items[i % VERBS_WINDOWS].bulk == bulk)
            return;
    }
    if (bulk->moved == bulk->size)
        bulk->done(bulk);
}

/* A buffer is cut in the same places each time, so its pieces are found in the cache. */
static uint32_t next_piece_size(const struct bulk *bulk)
{
    size_t size = min_size(max_size(FIRST_PIECE, bulk->moved), LARGEST_PIECE);
    size = min_size(size, max_size(verbs_region_budget() / VERBS_WINDOWS, VERBS_FRAME_MAX));
    return (uint32_t)min_size(size, bulk->size - bulk->moved);
}

/* Names one more window. Returns whether another may follow at once. */
static bool ask_for_piece(struct verbs_channel *channel)
{
    struct verbs_transfers *transfers = &channel->transfers;
    if (list_empty(&transfers->incoming) || count_of(&transfers->asked) == VERBS_WINDOWS)
        return false;
    if (!verbs_has_room(channel)) {
        verbs_attend_later(channel);
        return false;
    }

    struct bulk *bulk = list_first(&transfers->incoming, struct bulk, link);
    char *data = bulk->data + bulk->moved;
    struct verbs_target window = {.size = next_piece_size(bulk)};
    struct verbs_region *region = verbs_region_acquire(channel->adapter, data, window.size, true);
    if (region) {
        window.address = (uintptr_t)data;
        window.key = region->mr->rkey;
    } else if (count_of(&transfers->asked) > 0) {
        return false; /* an earlier piece will soon give its memory back */
    }
    if (!verbs_send_control(channel, VERBS_WINDOW, window)) {
        verbs_region_release(region);
        return false;
    }
    add_piece(&transfers->asked, (struct verbs_piece){.bulk = bulk,
                                                      .region = region,
                                                      .offset = bulk->moved,
                                                      .end = bulk->moved + window.size});
    advance(bulk, window.size);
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

/* These two return how many bytes of the window they have posted. */

static uint32_t copy_part(struct verbs_channel *channel, struct bulk *bulk,
                          struct verbs_target *window)
{
    window->address = 0; /* the rest of it is copied too */
    uint32_t size = (uint32_t)min_size(window->size, VERBS_FRAME_MAX);
    return verbs_send_data(channel, bulk->data + bulk->moved, size) ? size : 0;
}

/* The window counts as posted with the last of its writes, which announces them all. */
static uint32_t write_piece(struct verbs_channel *channel, struct bulk *bulk,
                            struct verbs_target *window)
{
    struct verbs_transfers *transfers = &channel->transfers;
    if (count_of(&transfers->writing) == VERBS_WINDOWS)
        return 0;
    char *data = bulk->data + bulk->moved;
    if (!transfers->source)
        transfers->source = verbs_region_acquire(channel->adapter, data, window->size, false);
    if (!transfers->source) /* an earlier write gives its memory back when it completes */
        return count_of(&transfers->writing) > 0 ? 0 : copy_part(channel, bulk, window);

    size_t most = min_size(channel->local->message_max, channel->remote.message_max);
    while (transfers->written < window->size) {
        if (!verbs_has_room(channel)) {
            verbs_attend_later(channel);
            return 0;
        }
        uint32_t offset = transfers->written;
        struct verbs_target part = {window->address + offset, window->key,
                                    (uint32_t)min_size(most, window->size - offset)};
        transfers->written += part.size;
        verbs_write(channel, data + offset, transfers->source->mr->lkey, part,
                    transfers->written == window->size ? window->size : 0);
    }
    add_piece(&transfers->writing, (struct verbs_piece){.bulk = bulk,
                                                        .region = transfers->source,
                                                        .request = channel->posted});
    transfers->source = NULL;
    transfers->written = 0;
    return window->size;
}

/* Returns whether the bulk has advanced. */
static bool fill_window(struct verbs_channel *channel)
{
    struct verbs_transfers *transfers = &channel->transfers;
    if (channel->stage != VERBS_OPEN || list_empty(&transfers->outgoing) ||
        transfers->windows_used == transfers->windows_heard)
        return false;
    struct bulk *bulk = list_first(&transfers->outgoing, struct bulk, link);
    struct verbs_target *window = &transfers->windows[transfers->windows_used % VERBS_WINDOWS];
    if (window->size > bulk->size - bulk->moved) {
        verbs_fail(channel, "more data was asked for than there is");
        return false;
    }

    uint32_t size = (window->address ? write_piece : copy_part)(channel, bulk, window);
    if (size == 0)
        return false;
    window->size -= size;
    transfers->windows_used += window->size == 0;
    advance(bulk, size);
    finish_if_whole(bulk, &transfers->writing);
    return true;
}

void verbs_bulk_send(struct channel *base, struct bulk *bulk)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    bulk->moved = 0;
    list_append(&channel->transfers.outgoing, &bulk->link);
    while (fill_window(channel))
        continue;
}

void verbs_bulk_hear_window(struct verbs_channel *channel, struct verbs_target window)
{
    struct verbs_transfers *transfers = &channel->transfers;
    if (window.size == 0 || transfers->windows_heard - transfers->windows_used == VERBS_WINDOWS) {
        verbs_fail(channel, "data was asked for out of turn");
        return;
    }
    transfers->windows[transfers->windows_heard++ % VERBS_WINDOWS] = window;
    if (!list_empty(&transfers->outgoing))
        verbs_attend_later(channel);
}

bool verbs_bulk_attend(struct verbs_channel *channel)
{
    struct verbs_pieces *writing = &channel->transfers.writing;
    unsigned removed = writing->removed;
    while (count_of(writing) > 0 && oldest(writing)->request <= channel->completed)
        finish_if_whole(remove_oldest(writing), writing);
    while (fill_window(channel))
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
