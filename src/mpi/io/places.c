#include "mpi/io/places.h"

#include "base/alloc.h"

enum {
    WORD_BITS = 64
};

static void make_room(struct places *places, int64_t count)
{
    if (count <= places->capacity)
        return;
    places->capacity = greatest(count, 2 * places->capacity);
    places->items = xreallocarray(places->items, (size_t)places->capacity, sizeof *places->items);
}

static bool absorb(struct piece *last, const struct piece *next)
{
    if (last->count == 1 && next->count == 1 && next->offset == piece_end(last)) {
        last->size += next->size;
        return true;
    }
    int64_t step = next->offset - piece_run(last, last->count - 1);
    if (next->size != last->size || step <= next->size ||
        (last->count > 1 && step != last->stride) || (next->count > 1 && step != next->stride))
        return false;
    last->stride = step;
    last->count += next->count;
    return true;
}

void places_add(struct places *places, struct piece piece)
{
    if (piece.stride == piece.size)
        piece =
            (struct piece){.offset = piece.offset, .size = piece.size * piece.count, .count = 1};
    if (places->count > 0 && absorb(&places->items[places->count - 1], &piece))
        return;
    make_room(places, places->count + 1);
    places->items[places->count++] = piece;
}

struct span places_expect(struct places *places, int64_t count)
{
    make_room(places, count);
    places->count = count;
    return places_span(places);
}

struct span places_span(const struct places *places)
{
    return (struct span){places->items, places->count * (int64_t)sizeof *places->items,
                         &layout_byte};
}

void places_free(struct places *places)
{
    free(places->items);
    *places = (struct places){0};
}

struct footprint places_footprint(const struct places *places)
{
    struct footprint print = {.first = INT64_MAX, .ascends = true};
    for (int64_t i = 0; i < places->count; i++) {
        const struct piece *piece = &places->items[i];
        print.ascends &=
            piece->offset >= print.end && (piece->count == 1 || piece->stride >= piece->size);
        print.first = least(print.first, piece->offset);
        print.end = greatest(print.end, piece_end(piece));
        print.size += piece->count * piece->size;
        print.runs += piece->count;
    }
    return print;
}

/* Places within memory are too small for a layout to refuse. */
struct layout *places_layout(const struct places *places, int64_t origin)
{
    struct block *blocks = xcalloc((size_t)places->count, sizeof *blocks);
    for (int64_t i = 0; i < places->count; i++) {
        const struct piece *piece = &places->items[i];
        struct block run = {.length = piece->size, .layout = &layout_byte};
        blocks[i] = run;
        if (piece->count > 1) {
            blocks[i] = (struct block){.length = 1, .layout = layout_create()};
            layout_init_strided(blocks[i].layout, piece->count, piece->stride, run);
        }
        blocks[i].displacement = piece->offset - origin;
    }
    struct layout *layout = layout_create();
    layout_init_listed(layout, places->count, blocks);
    for (int64_t i = 0; i < places->count; i++)
        layout_release(blocks[i].layout);
    return layout;
}

static void mark_run(uint64_t *bitmap, uint64_t first, uint64_t last)
{
    uint64_t bits = UINT64_MAX << first % WORD_BITS;
    for (uint64_t word = first / WORD_BITS; word < last / WORD_BITS; word++) {
        bitmap[word] |= bits;
        bits = UINT64_MAX;
    }
    bitmap[last / WORD_BITS] |= bits & UINT64_MAX >> (WORD_BITS - 1 - last % WORD_BITS);
}

void places_mark(const struct places *places, int64_t origin, uint64_t *bitmap)
{
    for (int64_t i = 0; i < places->count; i++) {
        const struct piece piece = places->items[i];
        for (int64_t run = 0; run < piece.count; run++) {
            int64_t first = piece_run(&piece, run) - origin;
            mark_run(bitmap, (uint64_t)first, (uint64_t)(first + piece.size - 1));
        }
    }
}

int64_t bitmap_find(const uint64_t *bitmap, int64_t bit, int64_t end, bool value)
{
    for (; bit < end; bit += WORD_BITS - bit % WORD_BITS) {
        uint64_t word = bitmap[bit / WORD_BITS];
        uint64_t found = (value ? word : ~word) >> bit % WORD_BITS;
        if (found)
            return least(bit + __builtin_ctzll(found), end);
    }
    return end;
}
