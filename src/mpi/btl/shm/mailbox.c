#include "mpi/btl/shm/mailbox.h"

#include "base/host.h"
#include "mpi/btl/shm/segment.h"
#include "mpi/rte/rte.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    WORD_BITS = 64
};

/* A sender sets its bit and then reads asleep; the owner sets asleep and then reads the bits. All
 * four are sequentially consistent, so one of the two sees the other. Setting a bit also publishes
 * the sender's frames, to the exchange in mailbox_collect; and setting asleep the doorbell's name,
 * to the load in mailbox_signal. */
struct mailbox {
    _Atomic uint32_t asleep;
    int32_t pid;
    uint64_t doorbell;       /* a random number, which names the socket */
    uint64_t doorbell_place; /* where the owner's own memory has that number too */
    uint64_t unused;
    _Atomic uint64_t bits[];
};

_Static_assert(sizeof(struct mailbox) == MAILBOX_HEADER_SIZE, "the segment's layout has its size");

static struct mailbox *own;
static uint64_t own_doorbell;
static int doorbell;
static uv_poll_t watcher;

static int make_socket(void)
{
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static socklen_t address_of(const struct mailbox *mailbox, struct sockaddr_un *address)
{
    char name[32];
    snprintf(name, sizeof name, "skiff-bell-%016" PRIx64, mailbox->doorbell);
    return host_socket_address(name, address);
}

static void on_rung(uv_poll_t *handle, int status, int events)
{
    (void)handle;
    (void)status;
    (void)events;
    recv(doorbell, &(char){0}, 1, 0);
}

bool mailbox_open(void)
{
    host_random(&own_doorbell, sizeof own_doorbell);
    own = shm_segment_mailbox(shm_segment.self);
    own->pid = getpid();
    own->doorbell = own_doorbell;
    own->doorbell_place = (uintptr_t)&own_doorbell;

    struct sockaddr_un address;
    socklen_t size = address_of(own, &address);
    doorbell = make_socket();
    if (doorbell < 0)
        return false;
    if (bind(doorbell, (struct sockaddr *)&address, size) < 0) {
        close(doorbell);
        return false;
    }
    uv_poll_init(rte_loop, &watcher, doorbell);
    uv_poll_start(&watcher, UV_READABLE, on_rung);
    return true;
}

void mailbox_close(void)
{
    uv_close((uv_handle_t *)&watcher, NULL);
    close(doorbell);
}

/* A socket is charged for its datagrams until they are read, so a few hundred sleepers that are
 * slow to wake can fill it. A fresh one has room. */
static SLOW_PATH void ring(const struct mailbox *mailbox)
{
    struct sockaddr_un address;
    socklen_t size = address_of(mailbox, &address);
    if (sendto(doorbell, "", 1, 0, (struct sockaddr *)&address, size) >= 0 || errno != EAGAIN)
        return;
    int fresh = make_socket();
    if (fresh < 0)
        return;
    sendto(fresh, "", 1, 0, (struct sockaddr *)&address, size);
    close(fresh);
}

void mailbox_signal(int member)
{
    struct mailbox *mailbox = shm_segment_mailbox(member);
    unsigned self = (unsigned)shm_segment.self;
    atomic_fetch_or(&mailbox->bits[self / WORD_BITS], (uint64_t)1 << self % WORD_BITS);
    if (atomic_load(&mailbox->asleep) && atomic_exchange(&mailbox->asleep, false))
        ring(mailbox);
}

static void visit_word(int first, uint64_t word, void (*visit)(int member))
{
    for (; word; word &= word - 1)
        visit(first + __builtin_ctzll(word));
}

bool mailbox_collect(void (*visit)(int member))
{
    bool any = false;
    for (int first = 0; first < shm_segment.count; first += WORD_BITS) {
        _Atomic uint64_t *word = &own->bits[first / WORD_BITS];
        if (atomic_load(word)) {
            visit_word(first, atomic_exchange(word, 0), visit);
            any = true;
        }
    }
    return any;
}

void mailbox_peek(void (*visit)(int member))
{
    for (int first = 0; first < shm_segment.count; first += WORD_BITS)
        visit_word(first, atomic_load(&own->bits[first / WORD_BITS]), visit);
}

void mailbox_set_asleep(bool asleep)
{
    if (asleep || atomic_load_explicit(&own->asleep, memory_order_relaxed))
        atomic_store(&own->asleep, asleep);
}

bool mailbox_is_abandoned(int member)
{
    struct sockaddr_un address;
    socklen_t size = address_of(shm_segment_mailbox(member), &address);
    int probe = make_socket();
    if (probe < 0)
        return false;
    bool refused = connect(probe, (struct sockaddr *)&address, size) < 0 && errno == ECONNREFUSED;
    close(probe);
    return refused;
}

pid_t mailbox_find_owner(int member)
{
    const struct mailbox *mailbox = shm_segment_mailbox(member);
    uint64_t found = 0;
    struct iovec ours = {&found, sizeof found};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is not an address of this process */
    struct iovec theirs = {(void *)mailbox->doorbell_place, sizeof found};
    process_vm_readv(mailbox->pid, &ours, 1, &theirs, 1, 0);
    return found == mailbox->doorbell ? mailbox->pid : 0;
}
