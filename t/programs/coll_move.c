/* Every collective that moves data, with every int checked, and the gaps between them too. Ranks
 * differ in the datatypes by which they describe the same ints. */
#include "coll_trial.h"

enum {
    PEERS_MAX = 128,
    EVERYONE = PEERS_MAX, /* the destination of a piece that all ranks get */
    UNTOUCHED = -1,
};

/* One int in every two. */
static MPI_Datatype spaced_int;

struct route {
    int group; /* the sender's */
    int from;
    int to;
};

struct buffer {
    bool sends;
    int pieces;
    struct route routes[PEERS_MAX];
    int counts[PEERS_MAX];
    int places[PEERS_MAX];
    int byte_places[PEERS_MAX];
    MPI_Datatype types[PEERS_MAX];
    MPI_Datatype type;
    int spacing;
    int length;
    int *ints;
};

/* Between two ranks it is the same each way, as MPI_IN_PLACE needs. A third of them are zero. */
static int varied_count(struct route route)
{
    unsigned choice = mix(trial.number, (unsigned)(route.from ^ route.to)) % 3;
    return choice == 2 ? trial.count / 2 + 1 : (int)choice * trial.count;
}

static int value_of(struct route route, int index)
{
    unsigned sender = (unsigned)(route.group * PEERS_MAX + route.from);
    return (int)(mix(mix(trial.number, sender), (unsigned)route.to) + (unsigned)index * 3);
}

static int *int_at(const struct buffer *buffer, int piece, int index)
{
    return &buffer->ints[(size_t)(buffer->places[piece] + index) * (size_t)buffer->spacing];
}

static void fill_piece(struct buffer *buffer, int piece, struct route route)
{
    for (int i = 0; i < buffer->counts[piece]; i++)
        *int_at(buffer, piece, i) = value_of(route, i);
}

/* Varied pieces lie end to end on some ranks, and backwards with gaps on others. */
static void lay_out(struct buffer *buffer, bool varied)
{
    unsigned style = mix(trial.number, (unsigned)(2 * trial.rank + buffer->sends));
    bool backwards = varied && buffer->pieces > 1 && style % 2;
    buffer->spacing = style % 3 ? 1 : 2;
    buffer->type = buffer->spacing == 1 ? MPI_INT : spaced_int;
    for (int i = 0; i < buffer->pieces; i++) {
        int piece = backwards ? buffer->pieces - 1 - i : i;
        buffer->counts[piece] = varied ? varied_count(buffer->routes[piece]) : trial.count;
        buffer->places[piece] = buffer->length;
        buffer->byte_places[piece] = buffer->length * buffer->spacing * (int)sizeof(int);
        buffer->types[piece] = buffer->type;
        buffer->length += buffer->counts[piece] + backwards;
    }
    buffer->length = (buffer->length + 1) * buffer->spacing;
    size_t size = (size_t)buffer->length * sizeof(int);
    buffer->ints = malloc(size);
    expect(buffer->ints, "no memory", 0);
    memset(buffer->ints, UNTOUCHED, size);
    for (int piece = 0; buffer->sends && piece < buffer->pieces; piece++)
        fill_piece(buffer, piece, buffer->routes[piece]);
}

/* Pieces for the ranks from the first on. */
static struct buffer outgoing(int first, int pieces, bool varied)
{
    struct buffer buffer = {.sends = true, .pieces = pieces};
    for (int i = 0; i < pieces; i++)
        buffer.routes[i] = (struct route){trial.group, trial.rank, first + i};
    lay_out(&buffer, varied);
    return buffer;
}

static struct buffer incoming(int first, int pieces, int to, bool varied)
{
    struct buffer buffer = {.pieces = pieces};
    for (int i = 0; i < pieces; i++)
        buffer.routes[i] = (struct route){trial.other, first + i, to};
    lay_out(&buffer, varied);
    return buffer;
}

static void check_and_free(struct buffer *buffer)
{
    for (int piece = 0; piece < buffer->pieces; piece++) {
        for (int i = 0; i < buffer->counts[piece]; i++) {
            expect(*int_at(buffer, piece, i) == value_of(buffer->routes[piece], i), "wrong piece",
                   piece);
            *int_at(buffer, piece, i) = UNTOUCHED;
        }
    }
    for (int i = 0; i < buffer->length; i++)
        expect(buffer->ints[i] == UNTOUCHED, "a gap was written", i);
    free(buffer->ints);
}

static void finish(struct buffer *out, struct buffer *in)
{
    check_and_free(out);
    check_and_free(in);
}

static bool try_varied(void)
{
    return trial.name[strlen(trial.name) - 1] >= 'v';
}

static void try_bcast(void)
{
    struct buffer data = trial.is_root
                             ? outgoing(EVERYONE, 1, false)
                             : incoming(trial.root_rank, trial.faces_root, EVERYONE, false);
    COLLECTIVE(Bcast, Ibcast, data.ints, trial.count, data.type, trial.root, trial.comm);
    check_and_free(&data);
}

static void try_gather(void)
{
    bool varied = try_varied();
    struct buffer out = outgoing(trial.root_rank, trial.faces_root, varied);
    struct buffer in = incoming(0, trial.is_root ? trial.peers : 0, trial.rank, varied);
    const void *mine = trial.in_place && trial.is_root ? MPI_IN_PLACE : out.ints;
    void *all = trial.is_root ? in.ints : NULL;
    if (mine == MPI_IN_PLACE)
        fill_piece(&in, trial.rank, out.routes[0]);
    if (varied)
        COLLECTIVE(Gatherv, Igatherv, mine, out.counts[0], out.type, all, in.counts, in.places,
                   in.type, trial.root, trial.comm);
    else
        COLLECTIVE(Gather, Igather, mine, trial.count, out.type, all, trial.count, in.type,
                   trial.root, trial.comm);
    finish(&out, &in);
}

static void try_scatter(void)
{
    bool varied = try_varied();
    bool stays = trial.in_place && trial.is_root;
    struct buffer out = outgoing(0, trial.is_root ? trial.peers : 0, varied);
    struct buffer in = incoming(trial.root_rank, trial.faces_root && !stays, trial.rank, varied);
    const void *all = trial.is_root ? out.ints : NULL;
    void *mine = stays ? MPI_IN_PLACE : in.ints;
    if (varied)
        COLLECTIVE(Scatterv, Iscatterv, all, out.counts, out.places, out.type, mine, in.counts[0],
                   in.type, trial.root, trial.comm);
    else
        COLLECTIVE(Scatter, Iscatter, all, trial.count, out.type, mine, trial.count, in.type,
                   trial.root, trial.comm);
    finish(&out, &in);
}

static void try_allgather(void)
{
    bool varied = try_varied();
    struct buffer out = outgoing(EVERYONE, 1, varied);
    struct buffer in = incoming(0, trial.peers, EVERYONE, varied);
    const void *mine = trial.in_place ? MPI_IN_PLACE : out.ints;
    if (trial.in_place)
        fill_piece(&in, trial.rank, out.routes[0]);
    if (varied)
        COLLECTIVE(Allgatherv, Iallgatherv, mine, out.counts[0], out.type, in.ints, in.counts,
                   in.places, in.type, trial.comm);
    else
        COLLECTIVE(Allgather, Iallgather, mine, trial.count, out.type, in.ints, trial.count,
                   in.type, trial.comm);
    finish(&out, &in);
}

static void try_alltoall(void)
{
    bool varied = try_varied();
    struct buffer out = outgoing(0, trial.peers, varied);
    struct buffer in = incoming(0, trial.peers, trial.rank, varied);
    const void *mine = trial.in_place ? MPI_IN_PLACE : out.ints;
    for (int i = 0; trial.in_place && i < trial.peers; i++)
        fill_piece(&in, i, out.routes[i]);
    if (strcmp(trial.name, "alltoallw") == 0)
        COLLECTIVE(Alltoallw, Ialltoallw, mine, out.counts, out.byte_places, out.types, in.ints,
                   in.counts, in.byte_places, in.types, trial.comm);
    else if (varied)
        COLLECTIVE(Alltoallv, Ialltoallv, mine, out.counts, out.places, out.type, in.ints,
                   in.counts, in.places, in.type, trial.comm);
    else
        COLLECTIVE(Alltoall, Ialltoall, mine, trial.count, out.type, in.ints, trial.count, in.type,
                   trial.comm);
    finish(&out, &in);
}

static void exchange_with_neighbours(struct buffer *out, struct buffer *in, MPI_Comm grid)
{
    MPI_Aint out_places[PEERS_MAX];
    MPI_Aint in_places[PEERS_MAX];
    for (int i = 0; i < in->pieces; i++) {
        out_places[i] = out->byte_places[i];
        in_places[i] = in->byte_places[i];
    }
    if (strcmp(trial.name, "neighbor_allgather") == 0)
        COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, out->ints, trial.count, out->type,
                   in->ints, trial.count, in->type, grid);
    else if (strcmp(trial.name, "neighbor_allgatherv") == 0)
        COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, out->ints, out->counts[0], out->type,
                   in->ints, in->counts, in->places, in->type, grid);
    else if (strcmp(trial.name, "neighbor_alltoall") == 0)
        COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, out->ints, trial.count, out->type,
                   in->ints, trial.count, in->type, grid);
    else if (strcmp(trial.name, "neighbor_alltoallv") == 0)
        COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, out->ints, out->counts, out->places,
                   out->type, in->ints, in->counts, in->places, in->type, grid);
    else
        COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, out->ints, out->counts, out_places,
                   out->types, in->ints, in->counts, in_places, in->types, grid);
}

/* On a grid whose periodic dimensions are often so short that both neighbours are one rank. Here a
 * piece's destination is the direction in which it is sent. */
static void try_neighbours(void)
{
    enum {
        DIMENSIONS = 3
    };
    int lengths[DIMENSIONS] = {0};
    int periodic[DIMENSIONS] = {(int)(trial.number % 2), true, true};
    MPI_Comm grid;
    MPI_Dims_create(trial.size, DIMENSIONS, lengths);
    MPI_Cart_create(trial.comm, DIMENSIONS, lengths, periodic, false, &grid);
    int neighbours[DIMENSIONS][2];
    for (int i = 0; i < DIMENSIONS; i++)
        MPI_Cart_shift(grid, i, 1, &neighbours[i][0], &neighbours[i][1]);

    bool gathers = strstr(trial.name, "gather");
    struct buffer out = outgoing(0, gathers ? 1 : 2 * DIMENSIONS, try_varied());
    struct buffer in = {.pieces = 2 * DIMENSIONS};
    for (int i = 0; i < in.pieces; i++)
        in.routes[i] = (struct route){trial.group, neighbours[i / 2][i % 2], gathers ? 0 : i ^ 1};
    lay_out(&in, try_varied());
    exchange_with_neighbours(&out, &in, grid);
    for (int i = 0; i < in.pieces; i++)
        if (in.routes[i].from == MPI_PROC_NULL)
            in.counts[i] = 0;
    finish(&out, &in);
    MPI_Comm_free(&grid);
}

/* The root stays out of the barrier until a rank that faces it has seen that it cannot finish. */
static void try_barrier(void)
{
    int witness =
        (int)(mix(trial.number, 3) % (unsigned)(trial.faces_root ? trial.size : trial.peers));
    MPI_Request barrier;
    MPI_Request note = MPI_REQUEST_NULL;
    COLLECTIVE(Barrier, Ibarrier, trial.comm);
    if (!trial.inter && witness == trial.root_rank)
        return;
    if (trial.is_root)
        MPI_Recv(NULL, 0, MPI_INT, witness, 0, trial.comm, MPI_STATUS_IGNORE);
    MPI_Ibarrier(trial.comm, &barrier);
    if (trial.faces_root && trial.rank == witness) {
        int done = false;
        for (int i = 0; i < 10; i++)
            MPI_Test(&barrier, &done, MPI_STATUS_IGNORE);
        expect(!done, "left before the root came", 0);
        MPI_Isend(NULL, 0, MPI_INT, trial.root_rank, 0, trial.comm, &note);
    }
    MPI_Wait(&note, MPI_STATUS_IGNORE);
    MPI_Wait(&barrier, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    static const struct trial_kind kinds[] = {
        {"barrier", try_barrier, false},
        {"bcast", try_bcast, false},
        {"gather", try_gather, false},
        {"gatherv", try_gather, false},
        {"scatter", try_scatter, false},
        {"scatterv", try_scatter, false},
        {"allgather", try_allgather, false},
        {"allgatherv", try_allgather, false},
        {"alltoall", try_alltoall, false},
        {"alltoallv", try_alltoall, false},
        {"alltoallw", try_alltoall, false},
        {"neighbor_allgather", try_neighbours, true},
        {"neighbor_allgatherv", try_neighbours, true},
        {"neighbor_alltoall", try_neighbours, true},
        {"neighbor_alltoallv", try_neighbours, true},
        {"neighbor_alltoallw", try_neighbours, true},
        {0},
    };
    MPI_Init(&argc, &argv);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced_int);
    MPI_Type_commit(&spaced_int);
    int status = try_all(argc, argv, kinds);
    MPI_Type_free(&spaced_int);
    MPI_Finalize();
    return status;
}
