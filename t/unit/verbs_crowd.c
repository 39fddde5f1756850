/* One adapter with very many peers, some of them stopped. */
#include "lib/verbs_ends.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    STOPPED = 1600, /* more than the least completion queue has places to spare for */
};

static pid_t child;

/* The other process makes the same call. Each side hears two notes. */
static void open_across(struct end *end, bool leads)
{
    open_end(end, NULL, leads);
    for (int i = 0; i < 2; i++) {
        char note[4096];
        ssize_t size = read(wire, note, sizeof note);
        if (size <= 0)
            _exit(EXIT_FAILURE);
        btl_verbs.hear(end->channel, reader_of(note, (size_t)size), -1);
    }
    TURN_UNTIL(end->ready);
}

/* It stands for many receivers, and is made before this process opens anything. */
static void start_child(void)
{
    int sockets[2];
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0);
    child = fork();
    wire = sockets[child == 0];
    close(sockets[child != 0]);
    if (child != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    rte_loop = uv_default_loop();
    setenv("FAKE_VERBS_PORTS", "fake0,reads=6,atomics=0", true);
    static struct end ends[STOPPED];
    for (int i = 0; i < STOPPED; i++)
        open_across(&ends[i], false);
    static char exposed[FRAME_MAX];
    struct rma_key key;
    if (rma_abilities(ends[0].channel) == PUT_AND_GET &&
        btl_verbs.rma->expose(ends[0].channel, exposed, sizeof exposed, &key) &&
        write(wire, &key, sizeof key) > 0)
        raise(SIGSTOP);
    _exit(EXIT_FAILURE);
}

static void a_thousand_peers_have_two_receives_each(void)
{
    enum {
        PAIRS = 500
    };
    static struct end ends[PAIRS][2];
    open_pair(ends[0]);
    size_t for_one = locked_bytes();
    for (int i = 1; i < PAIRS; i++) {
        open_pair(ends[i]);
        CHECK(i >= 64 || locked_bytes() == for_one);
    }
    /* With nobody polling, the third round overfills the shared receive queue. */
    for (int round = 1; round <= 3; round++) {
        for (int i = 0; i < 2 * PAIRS; i++)
            CHECK(send_frame(&ends[i / 2][i % 2], 8));
        CHECK(!counts || (counts->not_ready > 0) == (round == 3));
    }
    for (int i = 0; i < 2 * PAIRS; i++)
        TURN_UNTIL(ends[i / 2][i % 2].received == 3);
    CHECK(for_one > 0 && for_one < (size_t)3 * MIB);
    CHECK(locked_bytes() - for_one < (size_t)2 * PAIRS * 2 * FRAME_MAX);
    for (int i = 0; i < PAIRS; i++)
        close_pair(ends[i]);
}

static void stopped_receivers_hold_up_nobody(void)
{
    enum {
        WITH_BUFFERS = 200
    };
    struct end ends[2];
    open_pair(ends);
    TURN_UNTIL(counts->pairs == 2);
    static struct end stuck[STOPPED];
    for (int i = 0; i < STOPPED; i++)
        open_across(&stuck[i], true);
    CHECK(waitpid(child, NULL, WUNTRACED) == child);
    size_t locked = locked_bytes();

    /* Their adapter has no atomics, and needs no help with the rest. */
    CHECK_EQUAL(rma_abilities(ends[0].channel),
                PUT_AND_GET | RMA_CAN_UPDATE | RMA_UPDATES_ARE_GLOBAL);
    CHECK_EQUAL(rma_abilities(stuck[0].channel), PUT_AND_GET);
    struct rma_key key;
    char text[] = "stopped";
    CHECK_EQUAL(read(wire, &key, sizeof key), sizeof key);
    move(&stuck[0], (struct rma_operation){RMA_PUT, key, 1, text, .size = 4});
    move(&stuck[0], (struct rma_operation){RMA_GET, key, 2, text, .size = 4});
    CHECK_TEXT(text, "top");

    /* Each takes a frame, and then as many more as it can. */
    for (int i = 0; i < STOPPED; i++) {
        uint32_t size = i >= 10 && i < 10 + WITH_BUFFERS ? FRAME_MAX : 8;
        TURN_UNTIL(send_frame(&stuck[i], size));
        while (send_frame(&stuck[i], size) || send_frame(&stuck[i], 8))
            continue;
    }
    send_many(&ends[0], 300);
    for (int i = 0; i < 30; i++)
        TURN_UNTIL(send_frame(&ends[1], FRAME_MAX));
    TURN_UNTIL(ends[0].received == 30);
    CHECK(locked_bytes() - locked < (size_t)(WITH_BUFFERS + 16) * FRAME_MAX);

    /* A frame of the BTL's own that waits for them needs no timer. */
    struct bulk bulk = {.data = map(NULL, 1, MAP_SHARED), .size = 1, .done = count_bulk};
    btl_verbs.receive_bulk(stuck[STOPPED - 1].channel, &bulk);
    TURN_UNTIL(arm(&ends[0]) == POLL_WHEN_TOUCHED);

    /* They all end at once, and all that was posted to them is flushed with nobody polling. */
    for (int i = 0; i < STOPPED; i++)
        btl_verbs.destroy(stuck[i].channel);
    TURN_UNTIL(locked_bytes() == locked && counts->pairs == 2);
    munmap(bulk.data, 1);
    CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
    close_pair(ends);
}

int main(int argc, char **argv)
{
    prepare(argc, argv);
    rte_self.size = STOPPED;
    if (counts)
        start_child();
    rte_loop = uv_default_loop();
    TEST(a_thousand_peers_have_two_receives_each);
    if (counts)
        TEST(stopped_receivers_hold_up_nobody);
    return tap_done();
}
