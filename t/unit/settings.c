#include "base/settings.h"
#include "lib/tap.h"

enum {
    SHM = 1 << TRANSPORT_SHM,
    VERBS = 1 << TRANSPORT_VERBS,
    TCP = 1 << TRANSPORT_TCP,
    REFUSED = -1,
    ROUNDS = 2000,
};

static int transports_of(const char *text)
{
    unsigned allowed = 0;
    return setting_parse_btl(text, &allowed) ? (int)allowed : REFUSED;
}

static void transports_go_by_our_names_and_by_Open_MPI_s(void)
{
    CHECK_EQUAL(transports_of(NULL), SHM | VERBS | TCP);
    CHECK_EQUAL(transports_of("tcp,shm"), SHM | TCP);
    CHECK_EQUAL(transports_of("self,vader,openib"), SHM | VERBS);
    CHECK_EQUAL(transports_of("^openib,sm"), TCP);
    CHECK_EQUAL(transports_of("tcpx"), REFUSED);
    CHECK_EQUAL(transports_of("tc"), REFUSED);
    CHECK_EQUAL(transports_of("shm,^tcp"), REFUSED);
}

static void any_range_of_ports_is_read_unless_it_is_backwards_or_too_high(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        unsigned low = (unsigned)tap_random(70000);
        unsigned high = (unsigned)tap_random(70000);
        char text[32];
        snprintf(text, sizeof text, "%u%c%u", low, tap_random(2) ? '-' : ':', high);
        uint16_t first = 0;
        uint16_t last = 0;
        bool valid = low >= 1 && low <= high && high <= UINT16_MAX;
        CHECK_EQUAL(setting_parse_ports(text, &first, &last), valid);
        CHECK(!valid || (first == low && last == high));
    }
}

static void what_is_not_a_range_is_refused(void)
{
    static const char *const texts[] = {"", "0", "-5", "5-", "5-6-7", " 5", "5x", "4294967301"};
    uint16_t first = 0;
    uint16_t last = 0;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        CHECK(!setting_parse_ports(texts[i], &first, &last));
    CHECK(setting_parse_ports("22", &first, &last) && first == 22 && last == 22);
}

static void any_size_is_read_unless_it_overflows(void)
{
    static const char *const units[] = {"", "K", "m", "G", "t"};
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t number = tap_random(UINT64_C(1) << tap_random(64));
        uint64_t power = tap_random(COUNT_OF(units));
        char text[32];
        snprintf(text, sizeof text, "%" PRIu64 "%s", number, units[power]);
        uint64_t size = 0;
        bool fits = number <= UINT64_MAX >> 10 * power;
        CHECK_EQUAL(setting_parse_size(text, 0, &size), fits);
        CHECK(!fits || size == number << 10 * power);
    }
}

static void a_size_may_be_a_percentage_and_nothing_else(void)
{
    static const char *const texts[] = {"",   "%",   "101%", "-1",
                                        "1X", "1MM", "1.5G", "99999999999999999999"};
    uint64_t size = 0;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        CHECK(!setting_parse_size(texts[i], 1000, &size));
    CHECK(setting_parse_size("25%", 1000, &size) && size == 250);
}

static void an_empty_variable_is_unset(void)
{
    setenv("SKIFF_BTL", "", 1);
    CHECK(!setting_get(SETTING_BTL));
    setenv("SKIFF_BTL", "tcp", 1);
    CHECK_TEXT(setting_get(SETTING_BTL), "tcp");
}

int main(void)
{
    TEST(transports_go_by_our_names_and_by_Open_MPI_s);
    TEST(any_range_of_ports_is_read_unless_it_is_backwards_or_too_high);
    TEST(what_is_not_a_range_is_refused);
    TEST(any_size_is_read_unless_it_overflows);
    TEST(a_size_may_be_a_percentage_and_nothing_else);
    TEST(an_empty_variable_is_unset);
    return tap_done();
}
