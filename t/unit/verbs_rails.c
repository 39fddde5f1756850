/* Striping, at the moments that a job passes too quickly. The second rail is slow. */
#include "lib/verbs_ends.h"
#include "mpi/btl/verbs/survey.h"

enum {
    LARGE = 300 << 10
};

static bool is_striped(const struct end *end)
{
    struct buffer text = {0};
    btl_verbs.describe(end->channel, &text);
    bool striped = strstr(buffer_text(&text), " rails=3");
    buffer_free(&text);
    return striped;
}

/* As the contract has it, a frame from the receiver comes between the two calls. */
static void start_transfer(struct end *from, struct bulk bulks[2], char *data, size_t size)
{
    bulks[0] = (struct bulk){.data = data, .size = size, .done = count_bulk};
    bulks[1] = (struct bulk){.data = data + size, .size = size, .done = count_bulk};
    btl_verbs.receive_bulk(from->other->channel, &bulks[1]);
    send_many(from->other, 1);
    btl_verbs.send_bulk(from->channel, &bulks[0]);
}

static void open_rails(struct end ends[2], char *data)
{
    open_pair(ends);
    for (int after = 0; after < 3; after += is_striped(&ends[0]) && is_striped(&ends[1])) {
        struct bulk bulks[2];
        bulks_done = 0;
        start_transfer(&ends[after % 2], bulks, data, LARGE);
        TURN_UNTIL(bulks_done == 2);
    }
}

static void transfers_that_wait_while_rails_join_are_cut_alike(void)
{
    enum {
        COUNT = 12,
        SIZE = 400 << 10
    };
    char *data = map(NULL, (size_t)2 * COUNT * SIZE, MAP_PRIVATE);
    for (int round = 0; round < 6; round++) {
        struct end ends[2];
        struct bulk bulks[COUNT][2];
        struct end *from = &ends[round % 2];
        open_pair(ends);
        bulks_done = 0;
        for (size_t i = 0; i < COUNT; i++) {
            size_t size = SIZE - tap_random(SIZE / 2);
            bulks[i][0] = (struct bulk){.data = data + 2 * i * SIZE, size, count_bulk};
            bulks[i][1] = (struct bulk){.data = data + (2 * i + 1) * SIZE, size, count_bulk};
            fill(bulks[i][0].data, size, round + (int)i);
            if (i == 0)
                bulks[i][0].size = bulks[i][1].size = LARGE;
            btl_verbs.receive_bulk(from->other->channel, &bulks[i][1]);
            TURN_UNTIL(i != COUNT / 2 || round % 2 || is_striped(from));
            send_many(from->other, 1);
        }
        for (size_t i = 0; i < COUNT; i++)
            btl_verbs.send_bulk(from->channel, &bulks[i][0]);
        TURN_UNTIL(bulks_done == 2 * COUNT);
        for (size_t i = 0; i < COUNT; i++)
            CHECK(memcmp(bulks[i][0].data, bulks[i][1].data, bulks[i][0].size) == 0);
        close_pair(ends);
    }
    munmap(data, (size_t)2 * COUNT * SIZE);
}

/* A part that is copied is done for its sender once it is posted. */
static void goodbye_does_not_overtake_a_stripe(void)
{
    struct end ends[2];
    struct bulk bulks[2];
    char *data = map(NULL, MIB, MAP_SHARED);
    open_rails(ends, data);
    *refuses_memory = true;
    fill(data, LARGE, 1);
    bulks_done = 0;
    start_transfer(&ends[0], bulks, data, LARGE);
    TURN_UNTIL(bulks_done > 0);
    TURN_UNTIL(btl_verbs.send(ends[0].channel, &(struct frame){.kind = FRAME_GOODBYE}, NULL));
    btl_verbs.drain(ends[1].channel);
    CHECK(ends[1].left && bulks_done == 2 && is_filled(data + LARGE, LARGE, 1));
    *refuses_memory = false;
    close_pair(ends);
    munmap(data, MIB);
}

static void channels_destroyed_at_any_stage_leave_nothing_behind(void)
{
    struct end lasting[2];
    char *data = map(NULL, MIB, MAP_SHARED);
    open_rails(lasting, data);
    TURN_UNTIL(counts->pairs == 6);
    size_t locked = locked_bytes();
    for (int round = 0; round < 60; round++) {
        struct end ends[2];
        struct bulk bulks[2];
        if (round % 10 == 0)
            open_rails(ends, data);
        else
            open_pair(ends);
        start_transfer(&ends[0], bulks, data, LARGE);
        for (uint64_t turns = tap_random(12); turns > 0; turns--)
            turn();
        close_pair(ends);
    }
    TURN_UNTIL(counts->pairs == 6);
    CHECK_EQUAL(locked_bytes(), locked);
    CHECK_EQUAL(counts->lost_receives, 0);
    close_pair(lasting);
    munmap(data, MIB);
}

int main(int argc, char **argv)
{
    setenv("FAKE_VERBS_PORTS", "a,lid=1 b,lid=2,slow c,lid=3", true);
    prepare(argc, argv);
    rte_loop = uv_default_loop();
    if (verbs_survey_open(&(struct buffer){0}) && !verbs_survey.affords_all_adapters)
        return puts("1..0 # SKIP locked memory is limited") == EOF;
    TEST(transfers_that_wait_while_rails_join_are_cut_alike);
    TEST(goodbye_does_not_overtake_a_stripe);
    TEST(channels_destroyed_at_any_stage_leave_nothing_behind);
    return tap_done();
}
