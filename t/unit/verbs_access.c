/* Put, get and atomics over verbs. */
#include "lib/verbs_ends.h"

static uint64_t update(struct end *end, struct rma_operation operation)
{
    uint64_t old = 0;
    operation.data = &old;
    operation.size = sizeof old;
    move(end, operation);
    return old;
}

static void puts_and_gets_touch_their_bytes_and_no_others(void)
{
    struct end ends[2];
    open_pair(ends);
    CHECK_EQUAL(rma_abilities(ends[0].channel) & PUT_AND_GET, PUT_AND_GET);
    size_t total = counts ? MIB : MIB / 8;
    char *exposed = xcalloc(total + 1, 1);
    char *model = xcalloc(total, 1);
    char *local = xmalloc(total + 1);
    struct rma_key key;
    struct rma_exposure *exposure =
        btl_verbs.rma->expose(ends[1].channel, exposed + 1, total, &key);
    for (int round = 0; round < 100; round++) {
        size_t size = 1 + tap_random(total >> tap_random(17));
        size_t offset = round % 10 ? tap_random(total - size + 1) : total - size;
        enum rma_kind kind = tap_random(2) ? RMA_PUT : RMA_GET;
        fill(local, size + 1, round);
        if (kind == RMA_PUT)
            memcpy(model + offset, local, size);
        send_frame(&ends[0], (uint32_t)tap_random(400));
        move(&ends[0],
             (struct rma_operation){
                 .kind = kind, .key = key, .offset = offset, .data = local, .size = size});
        CHECK(memcmp(local, model + offset, size) == 0 && local[size] == byte_at(round, size));
        CHECK(memcmp(exposed + 1, model, total) == 0);
    }
    TURN_UNTIL(ends[1].received == ends[0].sent);
    close_pair(ends);
    btl_verbs.rma->withdraw(exposure);
    free(local);
    free(model);
    free(exposed);
}

static void updates_from_two_peers_lose_nothing(void)
{
    enum {
        ADDS = 300
    };
    const uint64_t first = 0x01020304ffffff00;
    struct end ends[2][2];
    struct rma_exposure *exposures[2];
    struct rma_key keys[2];
    uint64_t words[] = {0, first};
    size_t locked[2];
    for (int i = 0; i < 2; i++) {
        open_pair(ends[i]);
        CHECK(rma_abilities(ends[i][0].channel) & RMA_CAN_UPDATE);
        exposures[i] = btl_verbs.rma->expose(ends[i][1].channel, words, sizeof words, &keys[i]);
        locked[i] = locked_bytes();
    }
    CHECK_EQUAL(locked[1], locked[0]);

    static struct rma_operation adds[ADDS];
    uint64_t olds[ADDS];
    int refusals = 0;
    for (int i = 0; i < ADDS; i++) {
        adds[i] = (struct rma_operation){RMA_FETCH_ADD, keys[i % 2], 8, &olds[i], 8, .operand = 3};
        TURN_UNTIL(start(&ends[i % 2][0], &adds[i]) || !++refusals);
    }
    TURN_UNTIL(operations_under_way == 0);
    bool seen[ADDS] = {0};
    for (int i = 0; i < ADDS; i++) {
        uint64_t place = (olds[i] - first) / 3;
        if (CHECK(place < ADDS && !seen[place]))
            seen[place] = true;
    }
    CHECK(refusals > 0);

    btl_verbs.rma->withdraw(exposures[0]);
    uint64_t sum = first + (uint64_t)3 * ADDS;
    struct rma_operation swap = {RMA_COMPARE_SWAP, keys[1], 8, .operand = 77, .expected = first};
    CHECK_EQUAL(update(&ends[1][0], swap), sum);
    swap.expected = sum;
    CHECK_EQUAL(update(&ends[1][0], swap), sum);
    CHECK(words[0] == 0 && words[1] == 77);
    btl_verbs.rma->withdraw(exposures[1]);
    close_pair(ends[0]);
    close_pair(ends[1]);
}

static void a_peer_of_the_first_release_serves_no_operation(void)
{
    struct end ends[2];
    as_first_release = true;
    open_pair(ends);
    as_first_release = false;
    CHECK_EQUAL(rma_abilities(ends[0].channel), 0);
    send_many(&ends[0], 10);
    close_pair(ends);
}

static void with_no_room_to_register_operations_go_through_buffers(void)
{
    struct end ends[2];
    open_pair(ends);
    char *memory = map(NULL, (size_t)3 * MIB, MAP_SHARED);
    char *sent = memory + MIB;
    char *fetched = sent + MIB;
    struct rma_key key;
    struct rma_exposure *exposure = btl_verbs.rma->expose(ends[1].channel, memory, MIB, &key);
    *refuses_memory = true;
    CHECK(!btl_verbs.rma->expose(ends[1].channel, sent, MIB, &(struct rma_key){0}));
    fill(sent, MIB, 3);
    move(&ends[0], (struct rma_operation){RMA_PUT, key, .data = sent, .size = MIB});
    move(&ends[0], (struct rma_operation){RMA_GET, key, .data = fetched, .size = MIB});
    CHECK(is_filled(memory, MIB, 3) && is_filled(fetched, MIB, 3));
    *refuses_memory = false;
    btl_verbs.rma->withdraw(exposure);
    munmap(memory, (size_t)3 * MIB);
    close_pair(ends);
}

int main(int argc, char **argv)
{
    prepare(argc, argv);
    rte_loop = uv_default_loop();
    TEST(puts_and_gets_touch_their_bytes_and_no_others);
    TEST(updates_from_two_peers_lose_nothing);
    TEST(a_peer_of_the_first_release_serves_no_operation);
    if (counts)
        TEST(with_no_room_to_register_operations_go_through_buffers);
    return tap_done();
}
