/* A verbs channel from its setting up to its end, and the frames that it carries. */
#include "lib/verbs_ends.h"

/* Asks for the next frame by the short cut, with a wrong guess now and then. */
static void take_frame(struct end *end)
{
    char payload[FRAME_MAX];
    struct frame wish = {.tag = end->received + (tap_random(8) == 0)};
    size_t room = tap_random(8) ? FRAME_MAX : 100;
    long size = btl_verbs.take(end->channel, CONTEXT, wish.label, payload, room);
    if (size < 0)
        return;
    CHECK_EQUAL(wish.tag, end->received++);
    CHECK((size_t)size <= room && is_filled(payload, (size_t)size, wish.tag));
    end->taken++;
    end->bytes_received += (size_t)size;
}

static void frames_keep_their_order_as_rings_come_and_go(void)
{
    struct end ends[2];
    open_pair(ends);
    for (int step = 0; step < (counts ? 40000 : 3000); step++) {
        uint64_t size = tap_random(4) ? tap_random(260) : tap_random(FRAME_MAX + 1);
        send_frame(&ends[tap_random(2)], (uint32_t)size);
        if (tap_random(step % 1000 < 500 ? 2 : 150) == 0)
            turn();
        for (uint64_t i = tap_random(3); i > 0; i--)
            take_frame(&ends[tap_random(2)]);
        if (tap_random(1000) == 0)
            arm(&ends[0]);
    }
    TURN_UNTIL(ends[0].received == ends[1].sent && ends[1].received == ends[0].sent);
    CHECK_EQUAL(ends[0].bytes_received, ends[1].bytes_sent);
    CHECK(ends[0].taken > 10 && (!counts || counts->ring_writes > 1000));
    close_pair(ends);
}

static void goodbye_fits_into_a_full_channel(void)
{
    struct end ends[2];
    open_pair(ends);
    while (send_frame(&ends[0], 8))
        continue;
    CHECK(!btl_verbs.flushed(ends[0].channel));
    CHECK(btl_verbs.send(ends[0].channel, &(struct frame){.kind = FRAME_GOODBYE}, NULL));
    TURN_UNTIL(btl_verbs.flushed(ends[0].channel));
    btl_verbs.destroy(ends[0].channel);
    TURN_UNTIL(ends[1].left);
    CHECK_EQUAL(ends[1].received, ends[0].sent);
    btl_verbs.destroy(ends[1].channel);
}

static void only_a_call_that_waits_beside_a_ring_sleeps_briefly(void)
{
    struct end ends[2];
    open_pair(ends);
    TURN_UNTIL(arm(&ends[0]) == POLL_WHEN_TOUCHED);
    send_many(&ends[0], 100);
    CHECK(arm(&ends[0]) < 10);
    engine_set_background(true);
    CHECK_EQUAL(arm(&ends[0]), POLL_WHEN_TOUCHED);
    engine_set_background(false);
    TURN_UNTIL(arm(&ends[0]) == POLL_WHEN_TOUCHED);

    /* Only a long burst earns another. */
    for (int i = 0; i < 5; i++) {
        send_many(&ends[0], 100);
        CHECK_EQUAL(arm(&ends[0]), POLL_WHEN_TOUCHED);
    }
    send_many(&ends[0], 400);
    CHECK(arm(&ends[0]) < 10);
    close_pair(ends);
}

static void a_quiet_peer_gives_its_ring_to_a_busy_one(void)
{
    enum {
        PAIRS = 17
    };
    struct end ends[PAIRS][2];
    for (int i = 0; i < PAIRS; i++) {
        open_pair(ends[i]);
        send_many(&ends[i][0], 40);
    }
    size_t writes = counts->ring_writes;
    TURN_UNTIL((send_many(&ends[PAIRS - 1][0], 1), counts->ring_writes > writes));
    for (int i = 0; i < PAIRS; i++) {
        send_many(&ends[i][0], 40);
        close_pair(ends[i]);
    }
}

static void channels_destroyed_in_mid_traffic_leave_nothing_behind(void)
{
    struct end lasting[2];
    open_pair(lasting);
    size_t lost = counts->lost_receives;
    char *data = map(NULL, MIB, MAP_SHARED);
    size_t locked = locked_bytes();
    for (int round = 0; round < 2000; round++) {
        struct end ends[2];
        open_pair(ends);
        struct bulk bulk = {.data = data, .size = MIB, .done = count_bulk};
        btl_verbs.receive_bulk(ends[1].channel, &bulk);
        struct rma_key key;
        struct rma_exposure *exposure = btl_verbs.rma->expose(ends[1].channel, data, 40000, &key);
        struct rma_operation get = {RMA_GET, key, .data = data + MIB / 2,
                                    .size = 1 + tap_random(20000)};
        CHECK(btl_verbs.rma->start(ends[0].channel, &get));
        for (uint64_t i = tap_random(40); i > 0; i--)
            send_frame(&ends[tap_random(2)], (uint32_t)tap_random(400));
        close_pair(ends);
        btl_verbs.rma->withdraw(exposure);
    }
    TURN_UNTIL(counts->pairs == 2);
    CHECK_EQUAL(counts->lost_receives, lost);
    CHECK_EQUAL(locked_bytes(), locked);
    TURN_UNTIL(send_frame(&lasting[0], FRAME_MAX));
    send_many(&lasting[0], 1000);
    munmap(data, MIB);
    close_pair(lasting);
}

static void a_note_cut_short_is_declined(void)
{
    damaging = true;
    int declined = 0;
    for (int round = 0; round < 500; round++) {
        struct end ends[2];
        open_pair(ends);
        declined += ends[0].declined || ends[1].declined;
        close_pair(ends);
    }
    CHECK(declined > 400);
    damaging = false;
}

int main(int argc, char **argv)
{
    prepare(argc, argv);
    rte_loop = uv_default_loop();
    TEST(frames_keep_their_order_as_rings_come_and_go);
    TEST(goodbye_fits_into_a_full_channel);
    TEST(only_a_call_that_waits_beside_a_ring_sleeps_briefly);
    if (counts) {
        TEST(a_quiet_peer_gives_its_ring_to_a_busy_one);
        TEST(channels_destroyed_in_mid_traffic_leave_nothing_behind);
        TEST(a_note_cut_short_is_declined);
    }
    return tap_done();
}
