#include "run/tree/seal.h"
#include "lib/tap.h"
#include "run/tree/invitation.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    TRIALS = 100,
    TEXT_MAX = 150 << 10,
};

static const uint8_t key[SEAL_KEY_SIZE] = {1, 2, 3};

struct pair {
    int sockets[2];
    struct seal caller;
    struct seal daemon;
};

static void connect_pair(struct pair *pair, const uint8_t *callers_key)
{
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair->sockets) == 0);
    seal_init(&pair->caller, callers_key, true);
    seal_init(&pair->daemon, key, false);
    CHECK_EQUAL(seal_shake(&pair->caller, pair->sockets[0]), -EAGAIN);
}

static void close_pair(const struct pair *pair)
{
    close(pair->sockets[0]);
    close(pair->sockets[1]);
}

static void shake(struct pair *pair)
{
    connect_pair(pair, key);
    CHECK_EQUAL(seal_shake(&pair->daemon, pair->sockets[1]), -EAGAIN);
    CHECK_EQUAL(seal_shake(&pair->caller, pair->sockets[0]), 0);
    CHECK_EQUAL(seal_shake(&pair->daemon, pair->sockets[1]), 0);
    close_pair(pair);
}

static void another_key_is_told_nothing(void)
{
    struct pair pair;
    char byte = 0;
    connect_pair(&pair, (const uint8_t[SEAL_KEY_SIZE]){1, 2, 4});
    CHECK_EQUAL(seal_shake(&pair.daemon, pair.sockets[1]), -EKEYREJECTED);
    CHECK(recv(pair.sockets[0], &byte, 1, MSG_DONTWAIT) < 0);
    close_pair(&pair);
}

static void an_echo_is_no_answer(void)
{
    struct pair pair;
    char turn[SEAL_TURN_SIZE];
    connect_pair(&pair, key);
    CHECK(read(pair.sockets[1], turn, sizeof turn) == sizeof turn);
    CHECK(write(pair.sockets[1], turn, sizeof turn) == sizeof turn);
    CHECK_EQUAL(seal_shake(&pair.caller, pair.sockets[0]), -EKEYREJECTED);
    close_pair(&pair);
}

static void an_overheard_handshake_cannot_be_said_again(void)
{
    struct pair pair;
    char turns[2][SEAL_TURN_SIZE];
    connect_pair(&pair, key);
    CHECK(recv(pair.sockets[1], turns[0], SEAL_TURN_SIZE, MSG_PEEK) == SEAL_TURN_SIZE);
    CHECK_EQUAL(seal_shake(&pair.daemon, pair.sockets[1]), -EAGAIN);
    CHECK_EQUAL(seal_shake(&pair.caller, pair.sockets[0]), 0);
    CHECK(read(pair.sockets[1], turns[1], SEAL_TURN_SIZE) == SEAL_TURN_SIZE);

    seal_init(&pair.daemon, key, false);
    CHECK(write(pair.sockets[0], turns, sizeof turns) == sizeof turns);
    CHECK_EQUAL(seal_shake(&pair.daemon, pair.sockets[1]), -EKEYREJECTED);
    close_pair(&pair);
}

static void records_arrive_whole_however_they_are_cut(void)
{
    static char text[TEXT_MAX];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (char)tap_random(256);
    struct pair pair;
    shake(&pair);
    for (int trial = 0; trial < TRIALS; trial++) {
        bool down = tap_random(2);
        size_t size = 16 + tap_random(tap_random(2) ? 100 : TEXT_MAX - 16);
        struct buffer wire = {0};
        struct buffer in = {0};
        struct buffer out = {0};
        seal_wrap(down ? &pair.caller : &pair.daemon, text, size, &wire);
        CHECK(!memmem(wire.data, wire.size, text, 16));
        for (size_t done = 0, part = 0; done < wire.size; done += part) {
            part = 1 + tap_random(wire.size - done);
            buffer_append(&in, wire.data + done, part);
            CHECK(seal_unwrap(down ? &pair.daemon : &pair.caller, &in, &out));
        }
        CHECK(in.size == 0 && out.size == size && memcmp(out.data, text, size) == 0);
        buffer_free(&wire);
        buffer_free(&in);
        buffer_free(&out);
    }
}

/* Returns how many bytes a copy of the seal makes of a copy of the records. */
static size_t opened(struct seal seal, const char *records, size_t size)
{
    struct buffer in = {0};
    struct buffer out = {0};
    buffer_append(&in, records, size);
    seal_unwrap(&seal, &in, &out);
    size = out.size;
    buffer_free(&in);
    buffer_free(&out);
    return size;
}

static void a_record_that_is_changed_moved_or_sent_back_gives_nothing(void)
{
    struct pair pair;
    struct pair other;
    struct buffer wire = {0};
    shake(&pair);
    shake(&other);
    seal_wrap(&pair.caller, "first", 5, &wire);
    size_t size = wire.size;
    seal_wrap(&pair.caller, "later", 5, &wire);
    CHECK_EQUAL(opened(pair.daemon, wire.data, wire.size), 10);
    CHECK_EQUAL(opened(pair.daemon, wire.data + size, size), 0);
    CHECK_EQUAL(opened(pair.caller, wire.data, size), 0);
    CHECK_EQUAL(opened(other.daemon, wire.data, size), 0);
    for (size_t bit = 0; bit < 8 * size; bit++) {
        uint8_t *byte = (uint8_t *)wire.data + bit / 8;
        *byte ^= 1U << bit % 8;
        CHECK_EQUAL(opened(pair.daemon, wire.data, wire.size), 0);
        *byte ^= 1U << bit % 8;
    }
    buffer_free(&wire);
}

static void an_invitation_is_read_back_only_when_whole(void)
{
    for (size_t count = 0; count <= ADDRESS_COUNT_MAX; count++) {
        struct invitation sent = {.key = {7}, .host = 8, .port = 9, .addresses.count = count};
        struct invitation got = {0};
        for (size_t i = 0; i < count; i++)
            sent.addresses.items[i].ip.s6_addr[0] = (uint8_t)tap_random(256);
        char *text = invitation_format(&sent);
        CHECK(strlen(text) < 900 && invitation_parse(text, &got));
        CHECK(got.key[0] == 7 && got.host == 8 && got.port == 9 && got.addresses.count == count);
        CHECK(memcmp(got.addresses.items, sent.addresses.items, sizeof got.addresses.items) == 0);
        text[tap_random(strlen(text))] = '\0';
        CHECK(!invitation_parse(text, &got));
        free(text);
    }
}

int main(void)
{
    TEST(another_key_is_told_nothing);
    TEST(an_echo_is_no_answer);
    TEST(an_overheard_handshake_cannot_be_said_again);
    TEST(records_arrive_whole_however_they_are_cut);
    TEST(a_record_that_is_changed_moved_or_sent_back_gives_nothing);
    TEST(an_invitation_is_read_back_only_when_whole);
    return tap_done();
}
