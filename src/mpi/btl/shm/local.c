#include "mpi/btl/shm/local.h"

#include "base/alloc.h"
#include "base/host.h"
#include "mpi/btl/shm/bulk.h"
#include "mpi/btl/shm/channel.h"
#include "mpi/btl/shm/mailbox.h"
#include "mpi/btl/shm/pool.h"
#include "mpi/btl/shm/segment.h"

enum {
    FRAME_POOLED = FRAME_WAY_FIRST, /* struct pooled */
    /* The next frame is in the large ring that the tag names, or at home for AT_HOME; the context
     * is its position there. At home it may take the line kept for a goodbye, which a job never
     * says. */
    FRAME_MOVE,

    AT_HOME = -1,
    HOME_PAYLOAD_MAX = RING_FIRST_PAYLOAD + HOME_RING_SPARE,
    HOME_FRAMES_MAX = HOME_RING_SIZE / RING_LINE,

    /* So many frames in so little time make a sender busy. A lease unused for the last may end. */
    BUSY_FRAMES = 16,
    BUSY_NS = 2000000,
    IDLE_NS = 10000000,
};

_Static_assert((int)SHM_FRAME_MAX <= (int)POOL_CELL_SIZE, "any payload fits a cell");

struct pooled {
    struct frame frame;
    struct pool_place place;
};

struct local {
    struct shm_channel shm;
    struct lease *lease; /* NULL while it sends at home */
    void *borrowed;      /* the large ring that it reads, or NULL */
    int member;
    unsigned frames_sent;
    uint64_t counted_since;
    uint64_t home_position; /* of the ring that it sends in, while it is away */
    struct poller *mailbox_poller;
};

/* One of this rank's large rings. */
struct lease {
    struct ring_control *memory; /* NULL until it is first used */
    struct local *tenant;
    int reader;
    uint64_t position; /* where the last tenant left off, or where this one was seen at seen_at */
    uint64_t seen_at;
};

static struct local **locals;
static struct lease leases[LARGE_RINGS_MAX];

static struct local *local_of(struct channel *channel)
{
    return container_of(channel, struct local, shm.channel);
}

/* A stride of the whole ring means that the writer never jumps back. */
static struct ring home_ring(int sender, int receiver, uint64_t position)
{
    struct ring ring =
        shm_ring_at(shm_segment_home_ring(sender, receiver), HOME_RING_SIZE, 1, position);
    ring.stride = HOME_RING_SIZE;
    return ring;
}

static struct ring large_ring(void *memory, uint64_t position)
{
    return shm_ring_at(memory, shm_segment.large_ring_size,
                       (size_t)shm_segment.large_ring_count + 1, position);
}

/* The load pairs with the release in ring_consume_to. */
static bool is_read_up_to(struct ring_control *control, uint64_t position)
{
    return atomic_load_explicit(&control->consumed, memory_order_acquire) == position;
}

static void give_up_lease(struct local *local)
{
    local->lease->tenant = NULL;
    local->lease->position = local->shm.out.position;
    local->lease = NULL;
}

static void move_home(struct local *local)
{
    struct shm_channel *shm = &local->shm;
    struct frame move = {.kind = FRAME_MOVE, .context = local->home_position, .tag = AT_HOME};
    if (!shm_send(&shm->channel, &move, NULL))
        return;
    give_up_lease(local);
    shm->out = home_ring(shm_segment.self, local->member, local->home_position);
    shm->piece_size = SHM_FRAME_MAX;
    poller_touch(&shm->poller);
}

/* Looks at the next lease in turn, and ends it if it is idle. It is free once its reader has left.
 */
static void end_an_idle_lease(void)
{
    static int turn;
    struct lease *lease = &leases[turn++ % shm_segment.large_ring_count];
    turn %= shm_segment.large_ring_count;
    if (!lease->tenant)
        return;
    uint64_t now = host_now();
    if (lease->position != lease->tenant->shm.out.position) {
        lease->position = lease->tenant->shm.out.position;
        lease->seen_at = now;
    } else if (now - lease->seen_at > IDLE_NS && is_read_up_to(lease->memory, lease->position)) {
        move_home(lease->tenant);
    }
}

static struct lease *find_free_lease(void)
{
    for (int index = 0; index < shm_segment.large_ring_count; index++) {
        struct lease *lease = &leases[index];
        if (!lease->memory) {
            lease->memory = shm_segment_map_large_ring(shm_segment.self, index);
            return lease->memory ? lease : NULL;
        }
        if (!lease->tenant && (is_read_up_to(lease->memory, lease->position) ||
                               shm_segment_state(lease->reader) == MEMBER_EXITED))
            return lease;
    }
    end_an_idle_lease();
    return NULL;
}

static bool move_out(struct local *local)
{
    struct shm_channel *shm = &local->shm;
    struct lease *lease = find_free_lease();
    if (!lease)
        return false;
    lease->tenant = local;
    lease->reader = local->member;
    /* The move's stamp publishes these, to the acquire in ring_peek. */
    atomic_store(&lease->memory->consumed, lease->position);
    atomic_store(&lease->memory->reader_asleep, false);
    atomic_store(&lease->memory->writer_asleep, false);

    struct frame move = {.kind = FRAME_MOVE, .context = lease->position};
    move.tag = (int32_t)(lease - leases);
    ring_write(&shm->out, &move, NULL, 0);
    mailbox_signal(local->member);
    local->lease = lease;
    local->home_position = shm->out.position;
    shm->out = large_ring(lease->memory, lease->position);
    shm->piece_size = shm_piece_size(shm_segment.large_ring_size);
    poller_touch(&shm->poller);
    return true;
}

/* Where there is a large ring for every neighbour, none need be earned. */
static bool deserves_lease(struct local *local)
{
    if (!local->shm.is_cramped)
        return true;
    if (local->frames_sent % BUSY_FRAMES != BUSY_FRAMES - 1)
        return false;
    uint64_t since = local->counted_since;
    local->counted_since = host_now();
    local->frames_sent++;
    return local->counted_since - since < BUSY_NS;
}

static bool write_at_home(struct ring *ring, const struct frame *frame, const void *payload)
{
    bool fits = frame->size <= HOME_PAYLOAD_MAX;
    struct pooled pooled = {.frame = *frame};
    uint32_t size = fits ? frame->size : sizeof pooled;
    if (!ring_fits(ring, size) && !ring_make_room(ring, size))
        return false;
    if (fits) {
        ring_write(ring, frame, payload, size);
        return true;
    }
    if (!pool_put(payload, frame->size, !is_read_up_to(ring->control, ring->position),
                  &pooled.place))
        return false;
    ring_write(ring, &(struct frame){.kind = FRAME_POOLED, .size = size}, &pooled, sizeof pooled);
    return true;
}

static OUT_OF_LINE bool send_from_home(struct local *local, const struct frame *frame,
                                       const void *payload)
{
    struct shm_channel *shm = &local->shm;
    if (deserves_lease(local) && move_out(local))
        return shm_send(&shm->channel, frame, payload);
    if (write_at_home(&shm->out, frame, payload)) {
        mailbox_signal(local->member);
        local->frames_sent++;
        shm->wants_room = false;
        return true;
    }
    if (!shm->wants_room && move_out(local))
        return shm_send(&shm->channel, frame, payload);
    return shm_refuse(shm);
}

static FLATTEN bool send_frame(struct channel *channel, const struct frame *frame,
                               const void *payload)
{
    struct local *local = local_of(channel);
    return likely(local->lease) ? shm_send(channel, frame, payload)
                                : send_from_home(local, frame, payload);
}

/* A large ring may be another's as soon as the move is consumed, so its flags are left alone. */
static void follow_move(struct local *local, struct frame move)
{
    struct shm_channel *shm = &local->shm;
    ring_consume(&shm->in, 0);
    if (move.tag == AT_HOME) {
        shm_segment_unmap_large_ring(local->borrowed);
        local->borrowed = NULL;
        shm->in = home_ring(local->member, shm_segment.self, move.context);
        shm->channel.poller = local->mailbox_poller;
    } else {
        local->borrowed = shm_segment_map_large_ring(local->member, move.tag);
        if (!local->borrowed)
            shm_segment_fail();
        shm->in = large_ring(local->borrowed, move.context);
        shm->channel.poller = &shm->poller;
    }
    poller_touch(&shm->poller);
}

static void hear(struct shm_channel *shm, const struct slot *slot)
{
    struct local *local = local_of(&shm->channel);
    if (slot->frame.kind == FRAME_MOVE) {
        follow_move(local, slot->frame);
        return;
    }
    const struct pooled *pooled = (const struct pooled *)slot->payload;
    shm_hear(shm, &pooled->frame, pool_get(local->member, pooled->place));
    pool_give_back(local->member, pooled->place);
    shm_consume(shm, sizeof *pooled);
}

void local_attend(struct channel *channel)
{
    struct local *local = local_of(channel);
    struct shm_channel *shm = &local->shm;
    int polls = 0;
    while (!local->borrowed && polls < HOME_FRAMES_MAX && shm_poll(&shm->poller))
        polls++;
    if (local->borrowed || polls == HOME_FRAMES_MAX || shm->has_work || shm->wants_room)
        poller_touch(&shm->poller);
}

static void ring_doorbell(struct shm_channel *shm)
{
    mailbox_signal(local_of(&shm->channel)->member);
}

static pid_t find_process(struct shm_channel *shm)
{
    return mailbox_find_owner(local_of(&shm->channel)->member);
}

static void destroy(struct channel *channel)
{
    struct local *local = local_of(channel);
    poller_stop(&local->shm.poller);
    if (local->lease)
        give_up_lease(local);
    if (local->borrowed)
        shm_segment_unmap_large_ring(local->borrowed);
    locals[local->member] = NULL;
    free(local);
}

struct channel *local_create(int member, struct poller *mailbox_poller)
{
    static const struct shm_way way = {
        .ring_doorbell = ring_doorbell, .find_process = find_process, .hear = hear};
    static const struct btl btl = {
        .name = "shm",
        .send = send_frame,
        .send_bulk = shm_send_bulk,
        .receive_bulk = shm_receive_bulk,
        .take = shm_take,
        .drain = shm_drain,
        .flushed = shm_flushed,
        .describe = shm_describe,
        .destroy = destroy,
    };
    if (!locals)
        locals = xcalloc((size_t)shm_segment.count, sizeof(struct local *));
    struct local *local = xcalloc(1, sizeof *local);
    struct shm_channel *shm = &local->shm;
    shm_init(shm, &btl, &way);
    shm->channel.frame_max = SHM_FRAME_MAX;
    shm->channel.poller = mailbox_poller;
    shm->piece_size = SHM_FRAME_MAX;
    shm->is_cramped = shm_segment.large_ring_count < shm_segment.count - 1;
    shm->out = home_ring(shm_segment.self, member, 0);
    shm->in = home_ring(member, shm_segment.self, 0);
    /* A first touch that read would have the kernel map other senders' pages around this one. */
    atomic_store_explicit(&shm->out.control->writer_asleep, false, memory_order_relaxed);
    local->member = member;
    local->mailbox_poller = mailbox_poller;
    locals[member] = local;
    return &shm->channel;
}

struct channel *local_find(int member)
{
    return locals && locals[member] ? &locals[member]->shm.channel : NULL;
}
