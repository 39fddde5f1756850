#include "lib/tap.h"
#include "mpi/btl/shm/ring.h"

enum {
    SIZE = 4096,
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

static void frames_come_whole_and_in_order_and_old_payload_is_never_one(void)
{
    struct ring writer = {.slots = slots, .control = &control, .mask = SIZE - 1, .limit = SIZE};
    struct ring reader = writer;
    uint64_t words[PAYLOAD_MAX / sizeof(uint64_t)];
    int written = 0;
    int read = 0;
    int refused = 0;
    for (int step = 0; step < STEPS; step++) {
        uint32_t size = (uint32_t)tap_random(tap_random(2) ? PAYLOAD_MAX + 1 : 40);
        const struct slot *slot;
        if (!CHECK_EQUAL(ring_peek(&reader, &slot), read < written))
            return;
        if (read < written && tap_random(2)) {
            make_lookalike(reader.position, words);
            CHECK_EQUAL(slot->frame.tag, read++);
            CHECK(memcmp(slot->payload, words, slot->frame.size) == 0);
            ring_consume(&reader, slot->frame.size);
        } else if (ring_has_room(&writer, size)) {
            make_lookalike(writer.position, words);
            ring_write(&writer, &(struct frame){.size = size, .tag = written++}, words, size);
        } else {
            refused++;
            CHECK(writer.position + slot_size(0) <= reader.position + SIZE);
        }
    }
    CHECK(refused > 0 && read > STEPS / 4);
}

int main(void)
{
    TEST(frames_come_whole_and_in_order_and_old_payload_is_never_one);
    return tap_done();
}
