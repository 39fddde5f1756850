/* Shared memory: a ring each way, in a memfd that the leading side passes over the socket. */
#include "mpi/btl/shm/shm.h"

#include "base/alloc.h"
#include "mpi/rte/rte.h"

#include <linux/memfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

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
    SHM_FRAME_MAX = 16 << 10,
};

static size_t channel_count;
static const struct poller_operations operations;

static struct channel *shm_create(struct buffer *reason)
{
    (void)reason;
    struct shm_channel *shm = xcalloc(1, sizeof *shm);
    shm->channel.btl = &btl_shm;
    /* Ranks that share CPUs would pay for a rendezvous with two changes of process. */
    shm->channel.eager_max = rte_self.crowded ? SHM_EAGER_MAX_IN_PIECES : SHM_EAGER_MAX;
    shm->channel.poller = &shm->poller;
    poller_init(&shm->poller, &operations);
    list_init(&shm->sends.queue);
    list_init(&shm->receives.queue);
    shm->sends.sending = true;
    channel_count++;
    return &shm->channel;
}

static void shm_destroy(struct channel *channel)
{
    struct shm_channel *shm = shm_of(channel);
    poller_stop(&shm->poller);
    if (shm->memory)
        munmap(shm->memory, shm->memory_size);
    channel_count--;
    free(shm);
}

size_t shm_piece_size(size_t ring_size)
{
    return max_size(ring_size / PIECES_PER_RING, PIECE_MIN);
}

/* The memory has two halves, each a ring's control, its slots and its spare area. */
static size_t half_size(size_t ring_size)
{
    return sizeof(struct ring_control) + ring_size + shm_piece_size(ring_size) + RING_APART;
}

static size_t count_neighbours(void)
{
    return max_size((size_t)rte_self.local_size, channel_count);
}

static struct ring ring_at(char *half, size_t ring_size)
{
    return (struct ring){
        .control = (struct ring_control *)half,
        .slots = half + sizeof(struct ring_control),
        .mask = ring_size - 1,
        .stride = max_size(STRIDE_BUDGET / count_neighbours(), STRIDE_MIN),
    };
}

static bool map_rings(struct shm_channel *shm, int file, size_t ring_size)
{
    size_t half = half_size(ring_size);
    char *memory = mmap(NULL, 2 * half, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED)
        return false;
    shm->channel.frame_max = (uint32_t)min_size(shm_piece_size(ring_size), SHM_FRAME_MAX);
    shm->memory = memory;
    shm->memory_size = 2 * half;
    shm->out = ring_at(shm->channel.leads ? memory : memory + half, ring_size);
    shm->in = ring_at(shm->channel.leads ? memory + half : memory, ring_size);
    return true;
}

static void decline_with_errno(struct channel *channel)
{
    char *reason = xasprintf("cannot map shared memory: %m");
    channel->events->decline(channel, reason);
    free(reason);
}

static void shm_begin(struct channel *channel)
{
    if (!channel->leads)
        return;
    size_t ring_size = RING_SIZE_MAX;
    while (ring_size > RING_SIZE_MIN && ring_size * count_neighbours() > RING_BUDGET)
        ring_size /= 2;

    int file = (int)syscall(SYS_memfd_create, "skiff", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, (off_t)(2 * half_size(ring_size))) < 0 ||
        !map_rings(shm_of(channel), file, ring_size)) {
        decline_with_errno(channel);
    } else {
        struct buffer note = {0};
        put_u32(&note, (uint32_t)ring_size);
        channel->events->tell(channel, &note, file);
        channel->events->ready(channel);
        buffer_free(&note);
    }
    if (file >= 0)
        close(file);
}

static void shm_hear(struct channel *channel, struct reader note, int descriptor)
{
    size_t ring_size = get_u32(&note);
    if (descriptor < 0) {
        channel->events->decline(channel, "the shared memory did not arrive (see ulimit -n)");
        return;
    }
    if (ring_size < RING_SIZE_MIN || (ring_size & (ring_size - 1)) || shm_of(channel)->memory)
        channel->events->decline(channel, "the offer of shared memory makes no sense");
    else if (!map_rings(shm_of(channel), descriptor, ring_size))
        decline_with_errno(channel);
    else
        channel->events->ready(channel);
    close(descriptor);
}

static void ring_doorbell(struct shm_channel *shm, atomic_uint *asleep)
{
    /* If the socket is full, the bell is ringing already. */
    if (atomic_exchange_explicit(asleep, 0, memory_order_relaxed))
        send(shm->channel.socket, "", 1, MSG_NOSIGNAL);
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
 * missed. It looks again after a nap, which is cheaper than a fence in every send. */
static ALWAYS_INLINE bool is_set(atomic_uint *asleep)
{
    return unlikely(atomic_load_explicit(asleep, memory_order_relaxed));
}

static ALWAYS_INLINE bool publish(struct shm_channel *shm, const struct frame *frame,
                                  const void *payload, uint32_t size)
{
    ring_write(&shm->out, frame, payload, size);
    return is_set(&shm->out.control->reader_asleep) ? wake_reader(shm) : true;
}

static OUT_OF_LINE bool send_any_frame(struct shm_channel *shm, const struct frame *frame,
                                       const void *payload)
{
    if (!ring_fits(&shm->out, frame->size) && !ring_make_room(&shm->out, frame->size) &&
        frame->kind != FRAME_GOODBYE) {
        if (!shm->wants_room)
            poller_touch(&shm->poller);
        shm->wants_room = true;
        return false;
    }
    shm->wants_room = false;
    return publish(shm, frame, payload, frame->size);
}

/* Here and in take, the code for one cache line is compiled apart, and so calls nothing. */
static bool shm_send(struct channel *channel, const struct frame *frame, const void *payload)
{
    struct shm_channel *shm = shm_of(channel);
    uint32_t size = frame->size;
    if (unlikely(size > RING_FIRST_PAYLOAD || !ring_fits(&shm->out, size)))
        return send_any_frame(shm, frame, payload);
    return publish(shm, frame, payload, size);
}

static ALWAYS_INLINE long consume(struct shm_channel *shm, uint32_t size)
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
    return consume(shm, slot->frame.size);
}

static long shm_take(struct channel *channel, uint64_t context, uint64_t label, void *buffer,
                     size_t room)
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
    return consume(shm, size);
}

/* Takes one frame, so that a stream is not drained ahead of the receives that it is meant for. */
static bool shm_poll(struct poller *poller)
{
    struct shm_channel *shm = container_of(poller, struct shm_channel, poller);
    struct channel *channel = &shm->channel;
    const struct slot *slot;
    bool arrived = ring_peek(&shm->in, &slot);
    if (arrived && unlikely(slot->frame.kind == FRAME_JUMP)) {
        follow_jump(shm, slot);
    } else if (arrived) {
        if (likely(slot->frame.kind < FRAME_BTL_FIRST))
            channel->events->deliver(channel, &slot->frame, slot->payload);
        else
            shm_hear_bulk(shm, slot);
        consume(shm, slot->frame.size);
    }
    if (unlikely(shm->has_work))
        return shm_advance_bulk(shm) || arrived;
    return arrived;
}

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

static const struct poller_operations operations = {
    .poll = shm_poll, .arm = shm_arm, .disarm = shm_disarm};

static void shm_drain(struct channel *channel)
{
    while (shm_poll(channel->poller))
        continue;
}

/* The other side's mapping keeps the rings alive. */
static bool shm_flushed(struct channel *channel)
{
    return !shm_of(channel)->has_work;
}

static void shm_describe(struct channel *channel, struct buffer *text)
{
    (void)channel;
    buffer_printf(text, "shm");
}

const struct btl btl_shm = {
    .create = shm_create,
    .begin = shm_begin,
    .hear = shm_hear,
    .send = shm_send,
    .send_bulk = shm_send_bulk,
    .receive_bulk = shm_receive_bulk,
    .take = shm_take,
    .stirred = btl_answer_socket,
    .drain = shm_drain,
    .flushed = shm_flushed,
    .describe = shm_describe,
    .destroy = shm_destroy,
};
