#include "run/tree/cards.h"

#include "base/alloc.h"
#include "base/map.h"
#include "run/tree/branch.h"
#include "run/tree/router.h"

struct card {
    bool known;
    struct buffer bytes;
    struct buffer askers; /* each a u8 whether it is a child, and its u32 node or rank */
};

struct deck {
    bool spans_nodes;
    struct map cards; /* by rank */
};

static struct map decks; /* by job */
static void (*tell_rank)(struct name asker, struct name name, struct reader card);

static struct deck *deck_of(uint64_t job)
{
    return map_get(&decks, &job, sizeof job);
}

static struct card *card_of(struct deck *deck, uint64_t rank)
{
    struct card *card = map_get(&deck->cards, &rank, sizeof rank);
    if (!card)
        map_put(&deck->cards, &rank, sizeof rank, card = xcalloc(1, sizeof *card));
    return card;
}

static void free_card(void *value)
{
    struct card *card = value;
    buffer_free(&card->bytes);
    buffer_free(&card->askers);
    free(card);
}

void cards_open(uint64_t job, bool spans_nodes)
{
    struct deck deck = {.spans_nodes = spans_nodes};
    map_put(&decks, &job, sizeof job, xmemdup(&deck, sizeof deck));
}

void cards_close(uint64_t job)
{
    struct deck *deck = map_remove(&decks, &job, sizeof job);
    if (deck)
        map_clear(&deck->cards, free_card);
    free(deck);
}

static void put_card(struct buffer *out, struct name name, struct reader card)
{
    put_name(out, name);
    put_blob(out, card.data, card.size);
}

static void answer(struct name name, struct card *card)
{
    struct reader bytes = reader_of(card->bytes.data, card->bytes.size);
    for (struct reader askers = reader_of(card->askers.data, card->askers.size); askers.size;) {
        bool is_child = get_u8(&askers);
        uint32_t asker = get_u32(&askers);
        if (is_child)
            put_card(channel_message(branch_channel(asker), LINK_CARD), name, bytes);
        else
            tell_rank((struct name){name.job, asker}, name, bytes);
    }
    buffer_free(&card->askers);
}

void cards_learn(struct name name, struct reader card)
{
    struct deck *deck = deck_of(name.job);
    if (!deck)
        return;
    struct card *kept = card_of(deck, name.rank);
    kept->known = true;
    kept->bytes.size = 0;
    buffer_append(&kept->bytes, card.data, card.size);
    answer(name, kept);
}

void cards_publish(struct name name, struct reader card)
{
    const struct deck *deck = deck_of(name.job);
    if (deck && deck->spans_nodes)
        put_card(router_to_parent(LINK_CARD), name, card);
    cards_learn(name, card);
}

static void look_up(bool is_child, uint32_t asker, struct name name)
{
    struct deck *deck = deck_of(name.job);
    if (!deck)
        return;
    struct card *card = card_of(deck, name.rank);
    if (!card->known && card->askers.size == 0 && deck->spans_nodes)
        put_name(router_to_parent(LINK_LOOKUP), name);
    put_u8(&card->askers, is_child);
    put_u32(&card->askers, asker);
    if (card->known)
        answer(name, card);
}

void cards_lookup_for_child(uint32_t child, struct name name)
{
    look_up(true, child, name);
}

void cards_lookup_for_rank(struct name asker, struct name name,
                           void (*found)(struct name asker, struct name name, struct reader card))
{
    tell_rank = found;
    look_up(false, (uint32_t)asker.rank, name);
}
