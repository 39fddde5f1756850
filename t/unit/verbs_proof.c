/* Proofs of a path, on a fake adapter behind a switch with a small MTU, in a job of one rank. */
#include "lib/verbs_ends.h"

static void a_lowered_mtu_is_remembered(void)
{
    struct end ends[2];
    for (int i = 0; i < 3; i++) {
        size_t before = counts->pairs_made;
        open_pair(ends);
        CHECK_EQUAL(counts->pairs_made - before, i == 0 ? 4 : 2);
        TURN_UNTIL(send_frame(&ends[0], FRAME_MAX));
        TURN_UNTIL(ends[1].received == 1);
        close_pair(ends);
    }
}

/* Their 4,080 writes are posted with nobody polling, and outnumber the places for them. */
static void two_thousand_handshakes_at_once_fit_in_the_completion_queue(void)
{
    enum {
        PAIRS = 2040
    };
    static struct end ends[PAIRS][2];
    open_pair(ends[0]);
    for (int i = 0; i < 100; i++)
        CHECK(send_frame(&ends[0][i % 2], 8));
    for (int i = 1; i < PAIRS; i++) {
        open_end(&ends[i][0], &ends[i][1], true);
        open_end(&ends[i][1], &ends[i][0], false);
    }
    for (int i = 0; i < PAIRS; i++) {
        TURN_UNTIL(ends[i][1].ready || ends[i][0].declined);
        CHECK(ends[i][1].ready);
    }
    for (int i = 0; i < PAIRS; i++)
        close_pair(ends[i]);
}

int main(int argc, char **argv)
{
    setenv("FAKE_VERBS_PORTS", "fake0,switch-mtu=1024", true);
    prepare(argc, argv);
    rte_loop = uv_default_loop();
    TEST(a_lowered_mtu_is_remembered);
    TEST(two_thousand_handshakes_at_once_fit_in_the_completion_queue);
    return tap_done();
}
