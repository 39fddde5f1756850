#include "mpi/link/handshake.h"
#include "lib/cards.h"

enum {
    TRIALS = 200,
    STEPS = 3,
    UNTOUCHED = -1,
};

struct exchange {
    struct card dialler_card;
    struct card target_card;
    struct handshake dialler;
    struct handshake target;
    struct buffer said[STEPS];
};

static void hear(struct handshake *handshake, const struct buffer *bytes, const struct card *own,
                 struct buffer *answer)
{
    struct message message;
    if (message_parse(bytes->data, bytes->size, HANDSHAKE_BODY_MAX, &message) > 0)
        handshake_hear(handshake, &message, own, answer);
}

static void tamper(struct buffer *bytes, bool now)
{
    if (now && bytes->size)
        ((uint8_t *)bytes->data)[tap_random(bytes->size)] ^= (uint8_t)(1 << tap_random(8));
}

/* Plays a handshake in which the dialler believes that card, and one step may be altered. */
static void play(struct exchange *at, const struct card *believed, int altered_step)
{
    struct buffer unused = {0};
    handshake_accept(&at->target, &at->target_card);
    handshake_dial(&at->dialler, believed, &at->said[0]);
    tamper(&at->said[0], altered_step == 0);
    hear(&at->target, &at->said[0], &at->target_card, &at->said[1]);
    tamper(&at->said[1], altered_step == 1);
    hear(&at->dialler, &at->said[1], &at->dialler_card, &unused);
    if (at->dialler.stage == HANDSHAKE_TARGET_PROVEN)
        handshake_prove(&at->dialler, &at->dialler_card, &at->said[2]);
    tamper(&at->said[2], altered_step == 2);
    hear(&at->target, &at->said[2], &at->target_card, &unused);
    buffer_free(&unused);
}

static struct exchange exchange_create(void)
{
    return (struct exchange){.dialler_card = random_card(), .target_card = random_card()};
}

static void exchange_free(struct exchange *exchange)
{
    for (int step = 0; step < STEPS; step++)
        buffer_free(&exchange->said[step]);
}

static void each_side_learns_who_the_other_is_and_no_key_is_sent(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        struct exchange at = exchange_create();
        play(&at, &at.target_card, UNTOUCHED);
        CHECK(at.dialler.stage == HANDSHAKE_DONE && at.target.stage == HANDSHAKE_DONE);
        CHECK(name_equal(at.target.other.name, at.dialler_card.name));
        CHECK_TEXT(at.dialler.other.host, at.target_card.host);
        CHECK_EQUAL(at.target.other.transports, at.dialler_card.transports);
        for (int step = 0; step < STEPS; step++)
            CHECK(at.said[step].data && !memmem(at.said[step].data, at.said[step].size,
                                                at.target_card.key, JOB_KEY_SIZE));
        exchange_free(&at);
    }
}

static void a_wrong_key_or_a_wrong_name_fails_both_sides(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        struct exchange at = exchange_create();
        struct card believed = at.target_card;
        if (trial % 2)
            believed.key[tap_random(JOB_KEY_SIZE)] ^= 1;
        else
            believed.name.rank++;
        play(&at, &believed, UNTOUCHED);
        CHECK(at.dialler.stage == HANDSHAKE_FAILED && at.target.stage == HANDSHAKE_FAILED);
        exchange_free(&at);
    }
}

static void one_changed_bit_keeps_the_dialler_out(void)
{
    for (int trial = 0; trial < TRIALS * STEPS; trial++) {
        struct exchange at = exchange_create();
        play(&at, &at.target_card, trial % STEPS);
        CHECK(at.target.stage != HANDSHAKE_DONE);
        exchange_free(&at);
    }
}

static void a_replay_fools_neither_side(void)
{
    struct exchange at = exchange_create();
    struct buffer answers = {0};
    play(&at, &at.target_card, UNTOUCHED);

    handshake_accept(&at.target, &at.target_card);
    hear(&at.target, &at.said[0], &at.target_card, &answers);
    hear(&at.target, &at.said[2], &at.target_card, &answers);
    CHECK_EQUAL(at.target.stage, HANDSHAKE_FAILED);

    handshake_dial(&at.dialler, &at.target_card, &answers);
    hear(&at.dialler, &at.said[1], &at.dialler_card, &answers);
    CHECK_EQUAL(at.dialler.stage, HANDSHAKE_FAILED);
    buffer_free(&answers);
    exchange_free(&at);
}

int main(void)
{
    TEST(each_side_learns_who_the_other_is_and_no_key_is_sent);
    TEST(a_wrong_key_or_a_wrong_name_fails_both_sides);
    TEST(one_changed_bit_keeps_the_dialler_out);
    TEST(a_replay_fools_neither_side);
    return tap_done();
}
