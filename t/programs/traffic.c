/* usage: traffic [SEED [ROUNDS [MAX_BYTES]]]
 *
 * Every rank sends every rank, itself too, a few messages a round. Sizes, send modes, layouts and
 * ways of receiving are drawn from the seed. Every byte is checked, and so is their order. Rank 0
 * prints the transport to each other rank. */
#include "witness.h"

enum {
    PER_PAIR = 5,
    /* A gapped element has three bytes in every five. */
    GAPPED_SIZE = 3,
    GAPPED_EXTENT = 5,
};

enum way {
    POSTED_EARLY,
    POSTED_LATE,
    WILDCARD_PROBE,
    MATCHED_PROBE,
    WAY_COUNT
};

struct letter {
    uint64_t key;
    int size;
    bool gapped;
    char *memory;
};

static uint64_t seed;
static long max_bytes;
static MPI_Datatype gapped;
static int rank;
static int size;

/* Sizes are spread evenly over the powers of two, and half lie right beside one. */
static struct letter plan(int round, int from, int to, int index, bool sending)
{
    uint64_t key = mix(mix(mix(seed + (uint64_t)round) + (uint64_t)from) + (uint64_t)to * 64);
    key = mix(key + (uint64_t)index);
    long scale = 1L << mix(key + 1) % (uint64_t)(64 - __builtin_clzl((unsigned long)max_bytes));
    long bytes =
        key & 1 ? scale - 1 + (long)(mix(key + 2) % 3) : (long)(mix(key + 2) % 1000003) % scale;
    struct letter letter = {.key = key, .size = (int)bytes};
    if (mix(key + 3) % 3 == 0) {
        letter.size -= letter.size % GAPPED_SIZE;
        letter.gapped = mix(key + 4 + sending) % 3 > 0;
    }
    letter.memory = allocate((size_t)letter.size * (letter.gapped ? 2 : 1));
    return letter;
}

static int count_of(const struct letter *letter)
{
    return letter->gapped ? letter->size / GAPPED_SIZE : letter->size;
}

static MPI_Datatype type_of(const struct letter *letter)
{
    return letter->gapped ? gapped : MPI_BYTE;
}

static size_t gapped_offset(int at)
{
    return (size_t)at / GAPPED_SIZE * GAPPED_EXTENT + (size_t)at % GAPPED_SIZE;
}

static void send_letter(struct letter *letter, int to, int tag, MPI_Request *request)
{
    stamp(letter->memory, (size_t)letter->size, letter->key);
    for (int at = letter->gapped ? letter->size - 1 : -1; at >= 0; at--)
        letter->memory[gapped_offset(at)] = letter->memory[at];
    (mix(letter->key + 6) % 4 ? MPI_Isend : MPI_Issend)(
        letter->memory, count_of(letter), type_of(letter), to, tag, MPI_COMM_WORLD, request);
}

static void check_letter(struct letter *letter, const MPI_Status *status, int from)
{
    int count = -1;
    MPI_Get_count(status, type_of(letter), &count);
    REQUIRE(status->MPI_SOURCE == from && count == count_of(letter));
    for (int at = 0; letter->gapped && at < letter->size; at++)
        letter->memory[at] = letter->memory[gapped_offset(at)];
    REQUIRE(has_stamp(letter->memory, (size_t)letter->size, letter->key));
    free(letter->memory);
}

static void post_receives(struct letter *in, int tag, MPI_Request *requests)
{
    for (int i = 0; i < size * PER_PAIR; i++)
        MPI_Irecv(in[i].memory, count_of(&in[i]), type_of(&in[i]), i / PER_PAIR,
                  in[i].key & 2 ? tag : MPI_ANY_TAG, MPI_COMM_WORLD, &requests[i]);
}

static void receive_by_probing(struct letter *in, int tag, bool matched)
{
    int *next = allocate((size_t)size * sizeof *next);
    for (int i = 0; i < size * PER_PAIR; i++) {
        MPI_Status status;
        MPI_Message message;
        if (matched)
            MPI_Mprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &message, &status);
        else
            MPI_Probe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &status);
        int from = status.MPI_SOURCE;
        REQUIRE(next[from] < PER_PAIR);
        struct letter *letter = &in[from * PER_PAIR + next[from]++];
        if (matched)
            MPI_Mrecv(letter->memory, count_of(letter), type_of(letter), &message, &status);
        else
            MPI_Recv(letter->memory, count_of(letter), type_of(letter), MPI_ANY_SOURCE, tag,
                     MPI_COMM_WORLD, &status);
        check_letter(letter, &status, from);
    }
    free(next);
}

static void play_round(int round)
{
    int count = size * PER_PAIR;
    struct letter *out = allocate(2 * (size_t)count * sizeof *out);
    struct letter *in = out + count;
    MPI_Request *sends = allocate(2 * (size_t)count * sizeof(MPI_Request));
    MPI_Request *receives = sends + count;
    enum way way = mix(seed + (uint64_t)(round * size + rank)) % WAY_COUNT;

    for (int i = 0; i < count; i++)
        in[i] = plan(round, i / PER_PAIR, rank, i % PER_PAIR, false);
    if (way == POSTED_EARLY)
        post_receives(in, round, receives);
    for (int i = 0; i < count; i++) {
        out[i] = plan(round, rank, i % size, i / size, true);
        send_letter(&out[i], i % size, round, &sends[i]);
    }
    if (way == POSTED_LATE) {
        MPI_Probe((rank + 1) % size, round, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        post_receives(in, round, receives);
    }
    if (way >= WILDCARD_PROBE)
        receive_by_probing(in, round, way == MATCHED_PROBE);
    for (int i = 0; way < WILDCARD_PROBE && i < count; i++) {
        MPI_Status status;
        MPI_Wait(&receives[i], &status);
        check_letter(&in[i], &status, i / PER_PAIR);
    }
    MPI_Waitall(count, sends, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; i++)
        free(out[i].memory);
    free(sends);
    free(out);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    seed = (uint64_t)number_or(argc, argv, 1, 1);
    long rounds = number_or(argc, argv, 2, 20);
    max_bytes = number_or(argc, argv, 3, 1 << 21);
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);

    MPI_Datatype packed;
    MPI_Type_contiguous(GAPPED_SIZE, MPI_BYTE, &packed);
    MPI_Type_create_resized(packed, 0, GAPPED_EXTENT, &gapped);
    MPI_Type_commit(&gapped);
    for (int round = 0; round < rounds; round++)
        play_round(round);
    MPI_Type_free(&gapped);
    MPI_Type_free(&packed);

    if (rank == 0) {
        printf("verified:");
        for (int other = 1; other < size; other++)
            printf(" %s", transport_to(MPI_COMM_WORLD, other));
        printf("\n");
    }
    /* No rank leaves, closing its links, before they have been listed. */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
