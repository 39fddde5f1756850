#include "lib/tap.h"
#include "mpi/btl/shm/ring.h"

enum {
    SIZE = 4096,
    STRIDE = 256,
    PAYLOAD_MAX = 1024,
    STEPS = 200000,
};

static struct ring_control control;
static alignas(RING_LINE) char slots[SIZE + PAYLOAD_MAX + RING_LINE];

/* Every word of the payload is the stamp that its place will have on the next lap. */
static void make_lookalike(uint64_t position, uint64_t *words)
{
    for (size_t i = 0; i < PAYLOAD_MAX / sizeof *words; i++)
        words[i] = position + sizeof(struct slot) + i * sizeof *words + SIZE + 1;
}

/* Returns the next frame, or NULL. */
static const struct slot *peek(struct ring *reader, int *jumps)
{
    const struct slot *slot;
    for (; ring_peek(reader, &slot); ++*jumps) {
        if (slot->frame.kind != FRAME_JUMP)
            return slot;
        ring_consume_to(reader, slot->frame.context);
    }
    return NULL;
}

static struct ring empty_ring(void)
{
    memset(slots, 0, sizeof slots);
    control.consumed = 0;
    return (struct ring){.slots = slots, .control = &control, .mask = SIZE - 1, .stride = STRIDE};
}

static bool try_write(struct ring *writer, uint32_t size, int tag)
{
    uint64_t words[PAYLOAD_MAX / sizeof(uint64_t)];
    if (!ring_fits(writer, size) && !ring_make_room(writer, size))
        return false;
    make_lookalike(writer->position, words);
    ring_write(writer, &(struct frame){.size = size, .tag = tag}, words, size);
    return true;
}

static void frames_come_whole_and_in_order_and_old_payload_is_never_one(void)
{
    struct ring writer = empty_ring();
    struct ring reader = writer;
    uint64_t words[PAYLOAD_MAX / sizeof(uint64_t)];
    int written = 0;
    int read = 0;
    int refused = 0;
    int jumps = 0;
    for (int step = 0; step < STEPS; step++) {
        bool reader_is_slow = step / 100 % 2;
        if (tap_random(4) < (reader_is_slow ? 1 : 3)) {
            const struct slot *slot = peek(&reader, &jumps);
            if (!CHECK_EQUAL(slot != NULL, read < written))
                return;
            if (!slot)
                continue;
            make_lookalike(reader.position, words);
            CHECK_EQUAL(slot->frame.tag, read++);
            CHECK(memcmp(slot->payload, words, slot->frame.size) == 0);
            ring_consume(&reader, slot->frame.size);
        } else if (try_write(&writer, (uint32_t)tap_random(tap_random(2) ? PAYLOAD_MAX + 1 : 40),
                             written)) {
            written++;
        } else {
            refused++;
            CHECK(read < written);
        }
    }
    CHECK(refused > 0 && jumps > 0 && read > STEPS / 8);
}

static void light_traffic_stays_near_the_start_and_leaves_room_for_a_burst(void)
{
    for (int trips = 0; trips < SIZE / RING_LINE; trips++) {
        struct ring writer = empty_ring();
        struct ring reader = writer;
        int jumps = 0;
        for (int trip = 0; trip < trips; trip++) {
            CHECK(try_write(&writer, 8, trip) && peek(&reader, &jumps));
            ring_consume(&reader, 8);
            CHECK(writer.position % SIZE <= 2 * (uint64_t)STRIDE);
        }
        int burst = 0;
        while (try_write(&writer, 8, burst))
            burst++;
        CHECK(burst >= SIZE / RING_LINE - 3);
        for (int i = 0; i < burst; i++) {
            const struct slot *slot = peek(&reader, &jumps);
            CHECK(slot && slot->frame.tag == i);
            ring_consume(&reader, 8);
        }
    }
}

int main(void)
{
    TEST(frames_come_whole_and_in_order_and_old_payload_is_never_one);
    TEST(light_traffic_stays_near_the_start_and_leaves_room_for_a_burst);
    return tap_done();
}
