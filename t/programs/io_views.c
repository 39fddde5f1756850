/* Random views, memory types, forms and hints, against a model of the file's bytes. Every rank
 * makes every rank's choices, and so knows what the whole file must hold. Rank 0 looks at it with
 * read(2). usage: io_views ROUNDS */
#include "io_forms.h"
#include "random_types.h"

#include <fcntl.h>

enum {
    FILE_MAX = 8 << 20,
    UNTOUCHED = 0xee,
};

static int rounds;
static unsigned char model[FILE_MAX];
static long model_size;

/* What all ranks do alike in a round. */
static struct {
    MPI_Datatype base;
    int unit;
    bool external;
    struct form form;
} turn;

struct part {
    struct random_type tile;
    struct random_type memory;
    long displacement;
    long first; /* in etypes */
};

static long offset_of(const struct part *part, long element)
{
    const struct random_type *tile = &part->tile;
    if (tile->elements == 0)
        abort();
    return part->displacement + element / tile->elements * tile->extent +
           tile->offsets[element % tile->elements];
}

/* Where a byte of an element, as memory has it, lies in the file. */
static long byte_of(const struct part *part, long element, int byte)
{
    return offset_of(part, part->first + element) + (turn.external ? turn.unit - 1 - byte : byte);
}

/* Ranks may write the same place, so what goes there depends on the place alone. */
static unsigned char value_at(long offset, int round)
{
    return (unsigned char)(((uint64_t)offset * 31 + (uint64_t)round) * 0x9e3779b97f4a7c15 >> 56);
}

static struct part choose_part(int scale)
{
    long elements = tap_random(8) ? random_between(1, 1L << scale) : 0;
    long tile_elements = random_between(1, 1L << random_between(0, scale));
    struct part part = {.tile = random_type_single(turn.base, tile_elements, MONOTONIC)};
    part.memory = random_type(turn.base, elements, DISJOINT);
    part.displacement = random_between(0, 100);
    part.first = random_between(0, 1L << scale);
    return part;
}

static void choose_hints(MPI_File file, int scale)
{
    static const char *const ways[] = {"enable", "enable", "automatic", "disable"};
    char width[24];
    char count[24];
    snprintf(width, sizeof width, "%ld", random_between(1L << scale, 32L << scale));
    snprintf(count, sizeof count, "%ld", random_between(1, size));
    const char *way = ways[tap_random(4)];
    HINTS(file, "romio_cb_read", way, "romio_cb_write", way, "cb_buffer_size", width, "cb_nodes",
          count);
    OK(MPI_File_set_atomicity(file, tap_random(8) == 0));
}

static void check_file(void)
{
    static unsigned char found[FILE_MAX];
    int descriptor = open("scratch", O_RDONLY);
    CHECK_EQUAL(read(descriptor, found, sizeof found), model_size);
    CHECK(memcmp(found, model, (size_t)model_size) == 0);
    close(descriptor);
}

static void write_to_model(const struct part *part, int round)
{
    for (long i = 0; i < part->memory.elements; i++) {
        for (int byte = 0; byte < turn.unit; byte++) {
            long offset = byte_of(part, i, byte);
            if (offset >= FILE_MAX)
                abort();
            model[offset] = value_at(offset, round);
            model_size = offset < model_size ? model_size : offset + 1;
        }
    }
}

/* Fills memory as it is before a write, or should be after a read. Returns how many bytes move. */
static long fill(unsigned char *memory, const struct part *part, int round)
{
    long moved = 0;
    for (long i = 0; i < part->memory.elements; i++) {
        /* Part of a value cannot be converted. */
        if (!turn.form.writing && turn.external && byte_of(part, i, 0) >= model_size)
            return moved;
        for (int byte = 0; byte < turn.unit; byte++, moved++) {
            long offset = byte_of(part, i, byte);
            if (!turn.form.writing && offset >= model_size)
                return moved;
            memory[part->memory.offsets[i] - part->memory.low + byte] =
                turn.form.writing ? value_at(offset, round) : model[offset];
        }
    }
    return moved;
}

static void check_pointers(MPI_File file, const struct part *part)
{
    MPI_Offset got;
    long end = part->first + part->memory.elements;
    OK(MPI_File_get_position(file, &got));
    CHECK_EQUAL(got, turn.form.where == AT_OFFSET ? 0 : end);
    OK(MPI_File_get_byte_offset(file, end, &got));
    CHECK_EQUAL(got, offset_of(part, end));

    MPI_Barrier(WORLD);
    for (end = 0; offset_of(part, end) < model_size;)
        end++;
    OK(MPI_File_seek(file, 0, MPI_SEEK_END));
    OK(MPI_File_get_position(file, &got));
    CHECK_EQUAL(got, end);
}

static void play(MPI_File file, const struct part *part, int round)
{
    size_t span = (size_t)(part->memory.high - part->memory.low);
    unsigned char *memory = malloc(2 * span + 1);
    unsigned char *expected = memory + span;
    memset(memory, UNTOUCHED, 2 * span);
    long bytes = fill(expected, part, round);
    if (turn.form.writing)
        memcpy(memory, expected, span);

    MPI_Status status;
    OK(MPI_File_set_view(file, part->displacement, turn.base, part->tile.handle,
                         turn.external ? "external32" : "native", MPI_INFO_NULL));
    if (turn.form.where == AT_OWN_POINTER)
        OK(MPI_File_seek(file, part->first, MPI_SEEK_SET));
    OK(transfer(file, turn.form, part->first, memory - part->memory.low, part->memory.count,
                part->memory.handle, &status));
    CHECK_EQUAL(count_of(&status, MPI_BYTE), bytes);
    CHECK(memcmp(memory, expected, span) == 0);
    check_pointers(file, part);
    free(memory);
}

static void choose_turn(void)
{
    const MPI_Datatype bases[] = {MPI_BYTE, MPI_SHORT, MPI_INT, MPI_DOUBLE};
    turn.base = bases[tap_random(4)];
    MPI_Type_size(turn.base, &turn.unit);
    turn.external = tap_random(4) == 0;
    turn.form.where = tap_random(2) ? AT_OFFSET : AT_OWN_POINTER;
    turn.form.how = (enum how)tap_random(HOWS);
    turn.form.writing = tap_random(2);
}

static void files_and_memory_hold_what_the_model_does(void)
{
    MPI_File file = open_scratch();
    random_seed(0);
    for (int round = 0; round < rounds; round++) {
        int scale = (int)random_between(0, 12);
        choose_turn();
        choose_hints(file, scale);
        if (tap_random(4) == 0) {
            long new_size = random_between(0, 32L << scale);
            if (new_size < model_size)
                memset(model + new_size, 0, (size_t)(model_size - new_size));
            OK(MPI_File_set_size(file, model_size = new_size));
        }
        struct part *parts = calloc((size_t)size, sizeof *parts);
        for (int other = 0; other < size; other++) {
            parts[other] = choose_part(scale);
            if (turn.form.writing)
                write_to_model(&parts[other], round);
        }
        play(file, &parts[rank], round);
        if (rank == 0)
            check_file();
        for (int other = 0; other < size; other++) {
            random_type_free(&parts[other].tile);
            random_type_free(&parts[other].memory);
        }
        free(parts);
    }
    OK(MPI_File_close(&file));
}

int main(int argc, char **argv)
{
    rounds = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;
    cases_begin(MPI_THREAD_SINGLE);
    CASE(files_and_memory_hold_what_the_model_does);
    return cases_end();
}
