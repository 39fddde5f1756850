/* Shared memory between processes that met by handshake: the leading side passes a memfd with both
 * rings over the socket, which then serves as the doorbell. */
#include "base/alloc.h"
#include "control/segment.h"
#include "mpi/btl/shm/bulk.h"
#include "mpi/btl/shm/channel.h"
#include "mpi/rte/rte.h"

#include <errno.h>
#include <linux/memfd.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct pair {
    struct shm_channel shm;
    void *memory;
    size_t memory_size;
};

static size_t pair_count;

static struct pair *pair_of(struct channel *channel)
{
    return container_of(channel, struct pair, shm.channel);
}

/* If the socket is full, the bell is ringing already. */
static void ring_doorbell(struct shm_channel *shm)
{
    send(shm->channel.socket, "", 1, MSG_NOSIGNAL);
}

static pid_t find_process(struct shm_channel *shm)
{
    struct ucred other = {0};
    struct pollfd hang_up = {.fd = shm->channel.socket, .events = POLLRDHUP};
    getsockopt(hang_up.fd, SOL_SOCKET, SO_PEERCRED, &other, &(socklen_t){sizeof other});
    poll(&hang_up, 1, 0);
    return hang_up.revents ? 0 : other.pid;
}

/* A pair has no kinds of its own, so this is a later release's. */
static void skip(struct shm_channel *shm, const struct slot *slot)
{
    shm_consume(shm, slot->frame.size);
}

static struct channel *create(struct buffer *reason)
{
    static const struct shm_way way = {
        .ring_doorbell = ring_doorbell, .find_process = find_process, .hear = skip};
    (void)reason;
    struct pair *pair = xcalloc(1, sizeof *pair);
    shm_init(&pair->shm, &btl_shm, &way);
    pair_count++;
    return &pair->shm.channel;
}

static void destroy(struct channel *channel)
{
    struct pair *pair = pair_of(channel);
    poller_stop(&pair->shm.poller);
    if (pair->memory)
        munmap(pair->memory, pair->memory_size);
    pair_count--;
    free(pair);
}

static size_t count_neighbours(void)
{
    return max_size((size_t)rte_self.local_size, pair_count);
}

/* Returns 0 or a negative errno. */
static int map_rings(struct pair *pair, int file, size_t ring_size)
{
    struct shm_channel *shm = &pair->shm;
    size_t half = shm_ring_footprint(ring_size);
    char *memory = mmap(NULL, 2 * half, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED)
        return -errno;
    pair->memory = memory;
    pair->memory_size = 2 * half;
    shm->is_cramped = ring_size < SHM_ROOMY_RING;
    shm->piece_size = shm_piece_size(ring_size);
    shm->channel.frame_max = (uint32_t)min_size(shm->piece_size, SHM_FRAME_MAX);
    bool leads = shm->channel.leads;
    shm->out = shm_ring_at(leads ? memory : memory + half, ring_size, count_neighbours(), 0);
    shm->in = shm_ring_at(leads ? memory + half : memory, ring_size, count_neighbours(), 0);
    return 0;
}

static void conclude(struct channel *channel, int error)
{
    if (!error) {
        channel->events->ready(channel);
        return;
    }
    char *reason = xasprintf("cannot map shared memory: %s", strerror(-error));
    channel->events->decline(channel, reason);
    free(reason);
}

static void begin(struct channel *channel)
{
    if (!channel->leads)
        return;
    size_t ring_size = shm_ring_size(count_neighbours());
    int file = (int)syscall(SYS_memfd_create, "skiff", MFD_CLOEXEC);
    int error = file < 0 ? -errno : segment_lengthen(file, 2 * shm_ring_footprint(ring_size));
    if (!error)
        error = map_rings(pair_of(channel), file, ring_size);
    if (!error) {
        struct buffer note = {0};
        put_u32(&note, (uint32_t)ring_size);
        channel->events->tell(channel, &note, file);
        buffer_free(&note);
    }
    conclude(channel, error);
    if (file >= 0)
        close(file);
}

static void hear(struct channel *channel, struct reader note, int descriptor)
{
    size_t ring_size = get_u32(&note);
    if (descriptor < 0) {
        channel->events->decline(channel, "the shared memory did not arrive (see ulimit -n)");
        return;
    }
    if (ring_size < shm_ring_size(SIZE_MAX) || (ring_size & (ring_size - 1)) ||
        pair_of(channel)->memory)
        channel->events->decline(channel, "the offer of shared memory makes no sense");
    else
        conclude(channel, map_rings(pair_of(channel), descriptor, ring_size));
    close(descriptor);
}

const struct btl btl_shm = {
    .name = "shm",
    .create = create,
    .begin = begin,
    .hear = hear,
    .send = shm_send,
    .send_bulk = shm_send_bulk,
    .receive_bulk = shm_receive_bulk,
    .take = shm_take,
    .stirred = btl_answer_socket,
    .drain = shm_drain,
    .flushed = shm_flushed,
    .describe = shm_describe,
    .destroy = destroy,
};
