#include "lib/cards.h"
#include "mpi/dpm/port_name.h"

#include <mpi.h>

enum {
    TRIALS = 300
};

static void a_card_survives_encoding_and_later_additions(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        struct card card = random_card();
        struct card copy;
        struct buffer bytes = {0};
        put_card(&bytes, &card);
        CHECK(!get_card(reader_of(bytes.data, tap_random(bytes.size)), &copy));
        put_string(&bytes, "from a later release");
        CHECK(get_card(reader_of(bytes.data, bytes.size), &copy) && same_core(&card, &copy));
        CHECK_EQUAL(copy.node, card.node);
        CHECK_TEXT(copy.host, card.host);
        CHECK_EQUAL(copy.addresses.count, card.addresses.count);
        for (size_t i = 0; i < card.addresses.count; i++)
            CHECK(same_address(&card.addresses.items[i], &copy.addresses.items[i]));
        buffer_free(&bytes);
    }
}

static void a_port_name_is_shell_safe_and_keeps_the_best_addresses(void)
{
    const char *safe = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    for (int trial = 0; trial < TRIALS; trial++) {
        struct card card = random_card();
        struct card copy;
        char name[PORT_NAME_SIZE];
        port_name_format(&card, name);
        CHECK_EQUAL(strspn(name, safe), strlen(name));
        CHECK(port_name_parse(name, &copy) == MPI_SUCCESS && same_core(&card, &copy));
        for (size_t i = 0; i < min_size(card.addresses.count, 6); i++)
            CHECK(same_address(&card.addresses.items[i], &copy.addresses.items[i]));

        char saved[PORT_NAME_SIZE + 8];
        snprintf(saved, sizeof saved, " %s\r\n", name);
        CHECK_EQUAL(port_name_parse(saved, &copy), MPI_SUCCESS);
    }
}

static void a_damaged_port_name_is_refused(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        struct card card = random_card();
        char name[PORT_NAME_SIZE];
        port_name_format(&card, name);
        size_t at = tap_random(strlen(name));
        name[at] = name[at] == 'A' ? 'B' : 'A';
        CHECK_EQUAL(port_name_parse(name, &card), MPI_ERR_PORT);
        name[at] = '\0';
        CHECK_EQUAL(port_name_parse(name, &card), MPI_ERR_PORT);
    }
}

/* Jobs of different releases meet through these. */
static void a_port_name_of_the_first_format_still_parses(void)
{
    struct card card;
    CHECK_EQUAL(
        port_name_parse(
            "skiff1-iHdmVUQzIhEFAAAAMDEyMzQ1Njc4OWFiY2RlZgkAAAAAAAAAB6APAQQKAAAH6AMAAGyW0qM",
            &card),
        MPI_SUCCESS);
    CHECK(name_equal(card.name, (struct name){0x1122334455667788, 5}));
    CHECK(memcmp(card.key, "0123456789abcdef", sizeof card.key) == 0);
    CHECK(card.host_id == 9 && card.transports == 7 && card.addresses.count == 1);
    struct buffer text = {0};
    address_describe(&card.addresses.items[0], card.port, &text);
    CHECK_TEXT(buffer_text(&text), "10.0.0.7:4000");
    buffer_free(&text);
}

int main(void)
{
    TEST(a_card_survives_encoding_and_later_additions);
    TEST(a_port_name_is_shell_safe_and_keeps_the_best_addresses);
    TEST(a_damaged_port_name_is_refused);
    TEST(a_port_name_of_the_first_format_still_parses);
    return tap_done();
}
