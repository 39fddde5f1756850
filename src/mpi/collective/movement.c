/* The collectives that move data without reducing it. */
#include "mpi/collective/collective.h"

/* A collective cannot be cancelled. Only a persistent one outlives its run. */
static int start_persistent(struct operation *operation)
{
    nbc_start(operation->state, &operation->request);
    return MPI_SUCCESS;
}

static int release_persistent(struct operation *operation)
{
    nbc_free(operation->state);
    return MPI_SUCCESS;
}

static const struct operation_kind immediate = {0};
static const struct operation_kind persistent = {
    .start = start_persistent,
    .release = release_persistent,
};

MPI_Request collective_request(struct nbc *nbc, struct comm *comm, enum form form)
{
    if (form == FORM_PERSISTENT)
        return operation_create(&persistent, comm, nbc)->handle;
    struct operation *operation = operation_create(&immediate, comm, NULL);
    nbc_start(nbc, &operation->request);
    return operation->handle;
}

struct names {
    const char *buffer;
    const char *count;
    const char *type;
    const char *displacements;
};

static const struct names bcast_names = {"buffer", "count", "datatype", NULL};
static const struct names send_names = {"sendbuf", "sendcount", "sendtype", NULL};
static const struct names receive_names = {"recvbuf", "recvcount", "recvtype", NULL};

/* What a call says of one of its buffers: that it holds one piece, or one for each peer. */
struct side {
    const struct names *names;
    const void *buffer;
    int64_t count;
    MPI_Datatype type;

    /* The v and w forms, whose names have displacements. */
    struct numbers counts;
    struct numbers displacements;
    bool typed;
    const struct handles *types;

    int pieces; /* set by check_side */
    struct span first;
};

#define SENT() ((struct side){&send_names, sendbuf, sendcount, .type = sendtype})
#define RECEIVED() ((struct side){&receive_names, recvbuf, recvcount, .type = recvtype})

/* These take the names of the arguments from the body's own parameters. */
#define VARIED(buffer, counts_, displacements_, type_)                                             \
    ((struct side){&(const struct names){#buffer, #counts_, #type_, #displacements_}, buffer,      \
                   .type = (type_), .counts = (counts_), .displacements = (displacements_)})
#define TYPED(buffer, counts_, displacements_, types_)                                             \
    ((struct side){&(const struct names){#buffer, #counts_, #types_, #displacements_}, buffer,     \
                   .counts = (counts_), .displacements = (displacements_), .typed = true,          \
                   .types = (types_)})

/* Programs give MPI_DATATYPE_NULL for pieces that are empty, and other MPIs let them. */
static ALWAYS_INLINE int check_piece(const struct side *side, int64_t count, MPI_Datatype handle,
                                     struct span *piece)
{
    *piece = (struct span){(void *)side->buffer, count, &layout_byte};
    if (unlikely(handle == MPI_DATATYPE_NULL) && count == 0)
        return MPI_SUCCESS;
    struct datatype *type;
    TRY(check_count(side->names->count, count));
    TRY(check_committed(side->names->type, handle, &type));
    piece->layout = &type->layout;
    return MPI_SUCCESS;
}

static int check_listed_piece(const struct side *side, int index, struct span *piece)
{
    MPI_Datatype type =
        side->typed ? face_handle_at(HANDLE_DATATYPE, side->types, index) : side->type;
    TRY(check_piece(side, numbers_at(side->counts, index), type, piece));
    int64_t offset = 0;
    int64_t unit = side->typed ? 1 : piece->layout->extent;
    if (__builtin_mul_overflow(numbers_at(side->displacements, index), unit, &offset))
        return failure(MPI_ERR_ARG, "%s[%d] is beyond all memory", side->names->displacements,
                       index);
    /* From MPI_BOTTOM, a displacement in bytes may be an address. */
    if (!side->typed || side->buffer != MPI_BOTTOM || offset == 0)
        TRY(check_span(side->names->buffer, piece));
    piece->base = displace(piece->base, offset);
    return MPI_SUCCESS;
}

static int check_listed_side(struct side *side)
{
    TRY(check_array(side->names->count, side->counts.values, side->pieces));
    TRY(check_array(side->names->displacements, side->displacements.values, side->pieces));
    TRY(check_array(side->names->type, side->types, side->typed ? side->pieces : 0));
    struct span piece = span_of_bytes(NULL, 0);
    for (int i = side->pieces - 1; i >= 0; i--)
        TRY(check_listed_piece(side, i, &piece));
    side->first = piece;
    return MPI_SUCCESS;
}

static ALWAYS_INLINE int check_side(struct side *side, int pieces)
{
    side->pieces = pieces;
    if (side->names->displacements)
        return check_listed_side(side);
    struct span piece;
    TRY(check_piece(side, side->count, side->type, &piece));
    side->first = piece;
    return pieces > 0 ? check_span(side->names->buffer, &side->first) : MPI_SUCCESS;
}

/* The rest are for sides that have passed check_side. */

static ALWAYS_INLINE struct span piece_at(const struct side *side, int index)
{
    struct span piece = side->first;
    if (side->names->displacements)
        (void)check_listed_piece(side, index, &piece);
    else
        piece = span_part(&piece, index * piece.count, piece.count);
    return piece;
}

static ALWAYS_INLINE struct pieces pieces_of(struct schedule *schedule, const struct side *side)
{
    if (!side->names->displacements)
        return pieces_like(side->first);
    struct span *spans = schedule_allocate(schedule, (size_t)side->pieces * sizeof *spans);
    for (int i = 0; i < side->pieces; i++)
        spans[i] = piece_at(side, i);
    return (struct pieces){.listed = spans};
}

static ALWAYS_INLINE int check_apart(struct span one, struct span other)
{
    if (one.layout != other.layout || other.count == 0)
        return MPI_SUCCESS;
    return check_distinct(one.base, other.base, (int64_t)span_size(&one));
}

static bool is_in_place(const struct side *side, const struct comm *comm)
{
    return side->buffer == MPI_IN_PLACE && !comm->remote;
}

int api_barrier(struct comm *comm, enum form form, MPI_Request *request)
{
    struct schedule blocking;
    struct schedule *schedule = collective_begin(&blocking, comm, form);
    schedule_barrier(schedule);
    return collective_end(schedule, comm, form, request);
}

int api_bcast(void *buffer, int64_t count, MPI_Datatype datatype, int root, struct comm *comm,
              enum form form, MPI_Request *request)
{
    struct side data = {&bcast_names, buffer, count, .type = datatype};
    if (root != MPI_PROC_NULL)
        TRY(check_side(&data, 1));
    struct schedule blocking;
    struct schedule *schedule = collective_begin(&blocking, comm, form);
    schedule_bcast(schedule, &data.first, root);
    return collective_end(schedule, comm, form, request);
}

/* A gather, or a scatter, which is its mirror image. Only the root has the side with all pieces. */
static int rooted(struct side *own, struct side *all, bool gathers, int root, struct comm *comm,
                  enum form form, MPI_Request *request)
{
    bool at_root = is_root(root, comm);
    bool has_own = root >= 0 && !(at_root && is_in_place(own, comm));
    if (has_own)
        TRY(check_side(own, 1));
    if (at_root)
        TRY(check_side(all, comm->peer_count));
    if (has_own && at_root)
        TRY(check_apart(own->first, piece_at(all, root)));

    struct schedule blocking;
    struct schedule *schedule = collective_begin(&blocking, comm, form);
    struct pieces pieces = at_root ? pieces_of(schedule, all) : (struct pieces){0};
    const struct span *mine = has_own ? &own->first : NULL;
    bool varied = all->names->displacements;
    if (gathers)
        schedule_gather(schedule, mine, &pieces, root, varied);
    else
        schedule_scatter(schedule, &pieces, mine, root, varied);
    return collective_end(schedule, comm, form, request);
}

int api_gather(const void *sendbuf, int64_t sendcount, MPI_Datatype sendtype, void *recvbuf,
               int64_t recvcount, MPI_Datatype recvtype, int root, struct comm *comm,
               enum form form, MPI_Request *request)
{
    return rooted(&SENT(), &RECEIVED(), true, root, comm, form, request);
}

int api_gatherv(const void *sendbuf, int64_t sendcount, MPI_Datatype sendtype, void *recvbuf,
                struct numbers recvcounts, struct numbers displs, MPI_Datatype recvtype, int root,
                struct comm *comm, enum form form, MPI_Request *request)
{
    return rooted(&SENT(), &VARIED(recvbuf, recvcounts, displs, recvtype), true, root, comm, form,
                  request);
}

int api_scatter(const void *sendbuf, int64_t sendcount, MPI_Datatype sendtype, void *recvbuf,
                int64_t recvcount, MPI_Datatype recvtype, int root, struct comm *comm,
                enum form form, MPI_Request *request)
{
    return rooted(&RECEIVED(), &SENT(), false, root, comm, form, request);
}

int api_scatterv(const void *sendbuf, struct numbers sendcounts, struct numbers displs,
                 MPI_Datatype sendtype, void *recvbuf, int64_t recvcount, MPI_Datatype recvtype,
                 int root, struct comm *comm, enum form form, MPI_Request *request)
{
    return rooted(&RECEIVED(), &VARIED(sendbuf, sendcounts, displs, sendtype), false, root, comm,
                  form, request);
}

static ALWAYS_INLINE int allgather(struct side *own, struct side *all, struct comm *comm,
                                   enum form form, MPI_Request *request)
{
    bool in_place = is_in_place(own, comm);
    if (!in_place)
        TRY(check_side(own, 1));
    TRY(check_side(all, comm->peer_count));
    if (!in_place && !comm->remote)
        TRY(check_apart(own->first, piece_at(all, comm->rank)));

    struct schedule blocking;
    struct schedule *schedule = collective_begin(&blocking, comm, form);
    struct pieces pieces = pieces_of(schedule, all);
    schedule_allgather(schedule, in_place ? NULL : &own->first, &pieces);
    return collective_end(schedule, comm, form, request);
}

int api_allgather(const void *sendbuf, int64_t sendcount, MPI_Datatype sendtype, void *recvbuf,
                  int64_t recvcount, MPI_Datatype recvtype, struct comm *comm, enum form form,
                  MPI_Request *request)
{
    return allgather(&SENT(), &RECEIVED(), comm, form, request);
}

int api_allgatherv(const void *sendbuf, int64_t sendcount, MPI_Datatype sendtype, void *recvbuf,
                   struct numbers recvcounts, struct numbers displs, MPI_Datatype recvtype,
                   struct comm *comm, enum form form, MPI_Request *request)
{
    return allgather(&SENT(), &VARIED(recvbuf, recvcounts, displs, recvtype), comm, form, request);
}

static ALWAYS_INLINE int alltoall(struct side *out, struct side *in, struct comm *comm,
                                  enum form form, MPI_Request *request)
{
    bool in_place = is_in_place(out, comm);
    if (!in_place)
        TRY(check_side(out, comm->peer_count));
    TRY(check_side(in, comm->peer_count));
    if (!in_place)
        TRY(check_apart(out->first, in->first));

    struct schedule blocking;
    struct schedule *schedule = collective_begin(&blocking, comm, form);
    struct pieces incoming = pieces_of(schedule, in);
    struct pieces outgoing = in_place ? incoming : pieces_of(schedule, out);
    schedule_alltoall(schedule, in_place ? NULL : &outgoing, &incoming);
    return collective_end(schedule, comm, form, request);
}

int api_alltoall(const void *sendbuf, int64_t sendcount, MPI_Datatype sendtype, void *recvbuf,
                 int64_t recvcount, MPI_Datatype recvtype, struct comm *comm, enum form form,
                 MPI_Request *request)
{
    return alltoall(&SENT(), &RECEIVED(), comm, form, request);
}

int api_alltoallv(const void *sendbuf, struct numbers sendcounts, struct numbers sdispls,
                  MPI_Datatype sendtype, void *recvbuf, struct numbers recvcounts,
                  struct numbers rdispls, MPI_Datatype recvtype, struct comm *comm, enum form form,
                  MPI_Request *request)
{
    return alltoall(&VARIED(sendbuf, sendcounts, sdispls, sendtype),
                    &VARIED(recvbuf, recvcounts, rdispls, recvtype), comm, form, request);
}

int api_alltoallw(const void *sendbuf, struct numbers sendcounts, struct numbers sdispls,
                  const struct handles *sendtypes, void *recvbuf, struct numbers recvcounts,
                  struct numbers rdispls, const struct handles *recvtypes, struct comm *comm,
                  enum form form, MPI_Request *request)
{
    return alltoall(&TYPED(sendbuf, sendcounts, sdispls, sendtypes),
                    &TYPED(recvbuf, recvcounts, rdispls, recvtypes), comm, form, request);
}

/* In an allgather, every neighbour is sent the same piece. */
static int neighbours(struct side *out, struct side *in, bool one_piece, struct comm *comm,
                      enum form form, MPI_Request *request)
{
    const struct topology *topology = comm->topology;
    if (!topology)
        return failure(MPI_ERR_TOPOLOGY, "comm has no topology, so there are no neighbours");
    TRY(check_side(out, topology->destinations.count));
    TRY(check_side(in, topology->sources.count));

    struct neighbourhood neighbourhood = {
        .sources = topology->sources.ranks,
        .destinations = topology->destinations.ranks,
        .source_count = topology->sources.count,
        .destination_count = topology->destinations.count,
        .cartesian = topology->kind == MPI_CART,
    };
    struct schedule blocking;
    struct schedule *schedule = collective_begin(&blocking, comm, form);
    struct pieces outgoing =
        one_piece ? (struct pieces){.first = out->first} : pieces_of(schedule, out);
    struct pieces incoming = pieces_of(schedule, in);
    schedule_neighbours(schedule, &neighbourhood, &outgoing, &incoming);
    return collective_end(schedule, comm, form, request);
}

int api_neighbor_allgather(const void *sendbuf, int64_t sendcount, MPI_Datatype sendtype,
                           void *recvbuf, int64_t recvcount, MPI_Datatype recvtype,
                           struct comm *comm, enum form form, MPI_Request *request)
{
    return neighbours(&SENT(), &RECEIVED(), true, comm, form, request);
}

int api_neighbor_allgatherv(const void *sendbuf, int64_t sendcount, MPI_Datatype sendtype,
                            void *recvbuf, struct numbers recvcounts, struct numbers displs,
                            MPI_Datatype recvtype, struct comm *comm, enum form form,
                            MPI_Request *request)
{
    return neighbours(&SENT(), &VARIED(recvbuf, recvcounts, displs, recvtype), true, comm, form,
                      request);
}

int api_neighbor_alltoall(const void *sendbuf, int64_t sendcount, MPI_Datatype sendtype,
                          void *recvbuf, int64_t recvcount, MPI_Datatype recvtype,
                          struct comm *comm, enum form form, MPI_Request *request)
{
    return neighbours(&SENT(), &RECEIVED(), false, comm, form, request);
}

int api_neighbor_alltoallv(const void *sendbuf, struct numbers sendcounts, struct numbers sdispls,
                           MPI_Datatype sendtype, void *recvbuf, struct numbers recvcounts,
                           struct numbers rdispls, MPI_Datatype recvtype, struct comm *comm,
                           enum form form, MPI_Request *request)
{
    return neighbours(&VARIED(sendbuf, sendcounts, sdispls, sendtype),
                      &VARIED(recvbuf, recvcounts, rdispls, recvtype), false, comm, form, request);
}

int api_neighbor_alltoallw(const void *sendbuf, struct numbers sendcounts, struct numbers sdispls,
                           const struct handles *sendtypes, void *recvbuf,
                           struct numbers recvcounts, struct numbers rdispls,
                           const struct handles *recvtypes, struct comm *comm, enum form form,
                           MPI_Request *request)
{
    return neighbours(&TYPED(sendbuf, sendcounts, sdispls, sendtypes),
                      &TYPED(recvbuf, recvcounts, rdispls, recvtypes), false, comm, form, request);
}
