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

/* One rank's cards. */
struct hand {
    bool ended;
    uint32_t round_count;
    struct card *rounds;
};

struct deck {
    bool spans_nodes;
    struct map hands; /* by rank */
};

static struct map decks; /* by job */
static card_found *tell_rank;

static struct deck *deck_of(uint64_t job)
{
    return map_get(&decks, &job, sizeof job);
}

static struct hand *hand_of(struct deck *deck, uint64_t rank)
{
    struct hand *hand = map_get(&deck->hands, &rank, sizeof rank);
    if (!hand)
        map_put(&deck->hands, &rank, sizeof rank, hand = xcalloc(1, sizeof *hand));
    return hand;
}

static struct card *card_of(struct hand *hand, uint32_t round)
{
    if (round >= hand->round_count)
        hand->rounds = xreallocarray(hand->rounds, (size_t)round + 1, sizeof *hand->rounds);
    while (round >= hand->round_count)
        hand->rounds[hand->round_count++] = (struct card){.known = hand->ended};
    return &hand->rounds[round];
}

static void free_hand(void *value)
{
    struct hand *hand = value;
    for (uint32_t round = 0; round < hand->round_count; round++) {
        buffer_free(&hand->rounds[round].bytes);
        buffer_free(&hand->rounds[round].askers);
    }
    free(hand->rounds);
    free(hand);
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
        map_clear(&deck->hands, free_hand);
    free(deck);
}

static void put_card(struct buffer *out, struct name name, uint32_t round, struct reader card)
{
    put_name(out, name);
    put_u32(out, round);
    put_blob(out, card.data, card.size);
}

static void answer(struct name name, uint32_t round, struct card *card)
{
    struct reader bytes = reader_of(card->bytes.data, card->bytes.size);
    for (struct reader askers = reader_of(card->askers.data, card->askers.size); askers.size;) {
        bool is_child = get_u8(&askers);
        uint32_t asker = get_u32(&askers);
        if (is_child)
            put_card(channel_message(branch_channel(asker), LINK_CARD), name, round, bytes);
        else
            tell_rank((struct name){name.job, asker}, name, round, bytes);
    }
    buffer_free(&card->askers);
}

void cards_learn(struct name name, uint32_t round, struct reader card)
{
    struct deck *deck = deck_of(name.job);
    if (!deck)
        return;
    struct card *kept = card_of(hand_of(deck, name.rank), round);
    kept->known = true;
    kept->bytes.size = 0;
    buffer_append(&kept->bytes, card.data, card.size);
    answer(name, round, kept);
}

void cards_publish(struct name name, uint32_t round, struct reader card)
{
    struct deck *deck = deck_of(name.job);
    if (!deck)
        return;
    if (deck->spans_nodes)
        put_card(router_to_parent(LINK_CARD), name, round, card);
    struct hand *hand = hand_of(deck, name.rank);
    hand->ended = hand->ended || card.size == 0;
    if (card.size)
        cards_learn(name, round, card);
    for (; card.size == 0 && round < hand->round_count; round++)
        cards_learn(name, round, card);
}

static void look_up(bool is_child, uint32_t asker, struct name name, uint32_t round)
{
    struct deck *deck = deck_of(name.job);
    if (!deck)
        return;
    struct card *card = card_of(hand_of(deck, name.rank), round);
    if (!card->known && card->askers.size == 0 && deck->spans_nodes) {
        struct buffer *out = router_to_parent(LINK_LOOKUP);
        put_name(out, name);
        put_u32(out, round);
    }
    put_u8(&card->askers, is_child);
    put_u32(&card->askers, asker);
    if (card->known)
        answer(name, round, card);
}

void cards_lookup_for_child(uint32_t child, struct name name, uint32_t round)
{
    look_up(true, child, name, round);
}

void cards_lookup_for_rank(struct name asker, struct name name, uint32_t round, card_found *found)
{
    tell_rank = found;
    look_up(false, (uint32_t)asker.rank, name, round);
}
