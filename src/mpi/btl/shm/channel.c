#include "mpi/btl/shm/channel.h"

#include "mpi/btl/shm/bulk.h"
#include "mpi/rte/rte.h"

enum {
    /* A rank's rings share this budget, so they shrink as its neighbours grow many. */
    RING_BUDGET = 4 << 20,
    /* The same for the part of them that light traffic keeps to. */
    STRIDE_BUDGET = 128 << 10,
    STRIDE_MIN = 2 << 10,
    RING_SIZE_MAX = 512 << 10,
    RING_SIZE_MIN = 16 << 10,
    PIECES_PER_RING = 8,
    PIECE_MIN = 4 << 10,
};

size_t shm_ring_size(size_t neighbours)
{
    size_t size = RING_SIZE_MAX;
    while (size > RING_SIZE_MIN && size > RING_BUDGET / neighbours)
        size /= 2;
    return size;
}

uint32_t shm_piece_size(size_t ring_size)
{
    return (uint32_t)max_size(ring_size / PIECES_PER_RING, PIECE_MIN);
}

/* Its control, its slots and its spare area. */
size_t shm_ring_footprint(size_t ring_size)
{
    return sizeof(struct ring_control) + ring_size + shm_piece_size(ring_size) + RING_APART;
}

struct ring shm_ring_at(void *memory, size_t ring_size, size_t neighbours, uint64_t position)
{
    return (struct ring){
        .control = memory,
        .slots = (char *)memory + sizeof(struct ring_control),
        .mask = ring_size - 1,
        .position = position,
        .stride = max_size(STRIDE_BUDGET / neighbours, STRIDE_MIN),
    };
}

/* The doorbell itself orders what came before it: a socket, or the bit of mailbox_signal. */
static void ring_doorbell(struct shm_channel *shm, atomic_uint *asleep)
{
    if (atomic_exchange_explicit(asleep, 0, memory_order_relaxed))
        shm->way->ring_doorbell(shm);
}

/* These two return what their callers will, so that those end with a jump and save no registers. */
static OUT_OF_LINE bool wake_reader(struct shm_channel *shm)
{
    ring_doorbell(shm, &shm->out.control->reader_asleep);
    return true;
}

static OUT_OF_LINE long wake_writer(struct shm_channel *shm, long taken)
{
    ring_doorbell(shm, &shm->in.control->writer_asleep);
    return taken;
}

/* No fence parts this load from the store before it, so a side that is just falling asleep can be
 * missed. It looks again after a nap, which is cheaper than a fence in every send. A nap outlasts
 * the processor's reordering, but not the compiler's. The load pairs with shm_arm's stores. */
static ALWAYS_INLINE bool is_set(atomic_uint *asleep)
{
    atomic_signal_fence(memory_order_seq_cst);
    return unlikely(atomic_load_explicit(asleep, memory_order_relaxed));
}

static ALWAYS_INLINE bool publish(struct shm_channel *shm, const struct frame *frame,
                                  const void *payload, uint32_t size)
{
    ring_write(&shm->out, frame, payload, size);
    return is_set(&shm->out.control->reader_asleep) ? wake_reader(shm) : true;
}

bool shm_refuse(struct shm_channel *shm)
{
    if (!shm->wants_room)
        poller_touch(&shm->poller);
    shm->wants_room = true;
    return false;
}

static OUT_OF_LINE bool send_any_frame(struct shm_channel *shm, const struct frame *frame,
                                       const void *payload)
{
    if (!ring_fits(&shm->out, frame->size) && !ring_make_room(&shm->out, frame->size) &&
        frame->kind != FRAME_GOODBYE)
        return shm_refuse(shm);
    shm->wants_room = false;
    return publish(shm, frame, payload, frame->size);
}

/* Here and in take, the code for one cache line is compiled apart, and so calls nothing. */
bool shm_send(struct channel *channel, const struct frame *frame, const void *payload)
{
    struct shm_channel *shm = shm_of(channel);
    uint32_t size = frame->size;
    if (unlikely(size > RING_FIRST_PAYLOAD || !ring_fits(&shm->out, size)))
        return send_any_frame(shm, frame, payload);
    return publish(shm, frame, payload, size);
}

ALWAYS_INLINE long shm_consume(struct shm_channel *shm, uint32_t size)
{
    struct ring_control *control = shm->in.control;
    ring_consume(&shm->in, size);
    return is_set(&control->writer_asleep) ? wake_writer(shm, size) : size;
}

/* Returns that nothing has been taken yet. */
static OUT_OF_LINE long follow_jump(struct shm_channel *shm, const struct slot *slot)
{
    ring_consume_to(&shm->in, slot->frame.context);
    if (is_set(&shm->in.control->writer_asleep))
        wake_writer(shm, 0);
    return BTL_TAKE_EMPTY;
}

static OUT_OF_LINE long take_long_frame(struct shm_channel *shm, const struct slot *slot,
                                        void *buffer)
{
    memcpy(buffer, slot->payload, slot->frame.size);
    return shm_consume(shm, slot->frame.size);
}

long shm_take(struct channel *channel, uint64_t context, uint64_t label, void *buffer, size_t room)
{
    struct shm_channel *shm = shm_of(channel);
    const struct slot *slot;
    if (!ring_peek(&shm->in, &slot))
        return shm->has_work ? BTL_TAKE_OTHER : BTL_TAKE_EMPTY;
    uint32_t size = slot->frame.size;
    if (unlikely(slot->frame.kind != FRAME_EAGER || slot->frame.context != context ||
                 slot->frame.label != label || size > room))
        return slot->frame.kind == FRAME_JUMP ? follow_jump(shm, slot) : BTL_TAKE_OTHER;
    if (unlikely(size > RING_FIRST_PAYLOAD))
        return take_long_frame(shm, slot, buffer);
    copy_few_bytes(buffer, slot->payload, size);
    return shm_consume(shm, size);
}

void shm_hear(struct shm_channel *shm, const struct frame *frame, const void *payload)
{
    if (likely(frame->kind < FRAME_BTL_FIRST))
        shm->channel.events->deliver(&shm->channel, frame, payload);
    else
        shm_hear_bulk(shm, frame, payload);
}

/* Takes one frame, so that a stream is not drained ahead of the receives that it is meant for. */
bool shm_poll(struct poller *poller)
{
    struct shm_channel *shm = container_of(poller, struct shm_channel, poller);
    const struct slot *slot;
    bool arrived = ring_peek(&shm->in, &slot);
    if (arrived && unlikely(slot->frame.kind == FRAME_JUMP)) {
        follow_jump(shm, slot);
    } else if (arrived && unlikely(slot->frame.kind >= FRAME_WAY_FIRST)) {
        shm->way->hear(shm, slot);
    } else if (arrived) {
        shm_hear(shm, &slot->frame, slot->payload);
        shm_consume(shm, slot->frame.size);
    }
    if (unlikely(shm->has_work))
        return shm_advance_bulk(shm) || arrived;
    return arrived;
}

/* The stores pair with the load in is_set. */
static int shm_arm(struct poller *poller)
{
    struct shm_channel *shm = container_of(poller, struct shm_channel, poller);
    atomic_store(&shm->in.control->reader_asleep, 1);
    if (shm->wants_room || shm->has_work)
        atomic_store(&shm->out.control->writer_asleep, 1);
    return POLL_WHEN_TOUCHED;
}

static void shm_disarm(struct poller *poller)
{
    struct shm_channel *shm = container_of(poller, struct shm_channel, poller);
    atomic_store_explicit(&shm->in.control->reader_asleep, 0, memory_order_relaxed);
    atomic_store_explicit(&shm->out.control->writer_asleep, 0, memory_order_relaxed);
}

void shm_init(struct shm_channel *shm, const struct btl *btl, const struct shm_way *way)
{
    static const struct poller_operations operations = {
        .poll = shm_poll, .arm = shm_arm, .disarm = shm_disarm};
    shm->channel.btl = btl;
    shm->channel.poller = &shm->poller;
    /* Ranks that share CPUs would pay for a rendezvous with two changes of process. */
    shm->channel.eager_max = rte_self.crowded ? SHM_EAGER_MAX_IN_PIECES : SHM_EAGER_MAX;
    shm->way = way;
    poller_init(&shm->poller, &operations);
    list_init(&shm->sends.queue);
    list_init(&shm->receives.queue);
    shm->sends.sending = true;
}

void shm_drain(struct channel *channel)
{
    while (shm_poll(&shm_of(channel)->poller))
        continue;
}

/* The other side's mapping keeps the rings alive. */
bool shm_flushed(struct channel *channel)
{
    return !shm_of(channel)->has_work;
}

void shm_describe(struct channel *channel, struct buffer *text)
{
    (void)channel;
    buffer_printf(text, "shm");
}
