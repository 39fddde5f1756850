#include "mpi/btl/shm/bulk.h"

#include "base/host.h"
#include "mpi/rte/rte.h"

#include <stdlib.h>
#include <sys/uio.h>

enum {
    /* Of every so many transfers of a size, the first few go in pieces, and the next few directly.
     * Each way needs a run, for the caches to settle to it. */
    CONTEST_PERIOD = 1024,
    CONTEST_LENGTH = 12,
    SIZE_CLASSES = 64,
    /* Far less than the kernel takes to go round all process ids. */
    ALIVE_FOR_NS = 1000000,
};

/* The best time is what counts, since a sender that is late makes either way look slow. */
static struct contest {
    unsigned transfers;
    double best_pace[2]; /* nanoseconds a byte, in pieces and directly; 0 until known */
} contests[SIZE_CLASSES];

static struct contest *contest_of(size_t size)
{
    return &contests[__builtin_clzll(size)];
}

/* Valgrind cannot see another process's writes, and would call the data uninitialised. */
static bool is_under_valgrind(void)
{
    static int answer = -1;
    if (answer < 0) {
        const char *preloaded = getenv("LD_PRELOAD");
        answer = preloaded && strstr(preloaded, "vgpreload");
    }
    return answer;
}

static struct bulk *first_of(const struct transfers *transfers)
{
    return list_empty(&transfers->queue) ? NULL : list_first(&transfers->queue, struct bulk, link);
}

static bool may_go_direct(const struct shm_channel *shm)
{
    return !shm->direct_refused && !is_under_valgrind();
}

/* Ranks that share CPUs would only be timing the scheduler, so they go by the room in the ring. */
static bool pieces_have_won(const struct shm_channel *shm, size_t size)
{
    const struct contest *contest = contest_of(size);
    if (!may_go_direct(shm))
        return true;
    if (rte_self.crowded)
        return !shm->is_cramped || size <= SHM_EAGER_MAX_IN_PIECES;
    return contest->transfers >= CONTEST_LENGTH &&
           contest->best_pace[false] <= contest->best_pace[true];
}

static bool pieces_are_on_trial(size_t size)
{
    return !rte_self.crowded && contest_of(size)->transfers < CONTEST_LENGTH / 2;
}

static void score(const struct transfers *receives, size_t size)
{
    struct contest *contest = contest_of(size);
    double pace = (double)(host_now() - receives->began) / (double)size;
    double *best = &contest->best_pace[receives->step != STEP_PIECES];
    if (contest->transfers < CONTEST_LENGTH && (*best == 0 || pace < *best))
        *best = pace;
    if (++contest->transfers == CONTEST_PERIOD)
        *contest = (struct contest){0};
}

static void finish(struct transfers *transfers)
{
    struct bulk *bulk = container_of(list_shift(&transfers->queue), struct bulk, link);
    if (!transfers->sending)
        score(transfers, bulk->size);
    transfers->step = STEP_IDLE;
    transfers->their_address = 0;
    transfers->heard_outcome = false;
    bulk->done(bulk);
}

/* Once a process has exited, its id may become another's, which must not be written to. */
static bool other_is_alive(struct shm_channel *shm)
{
    uint64_t now = host_now();
    if (!shm->other_pid || now - shm->other_found_at >= ALIVE_FOR_NS) {
        shm->other_pid = shm->way->find_process(shm);
        shm->other_found_at = now;
    }
    return shm->other_pid > 0;
}

static bool copy_half(struct shm_channel *shm, const struct transfers *transfers)
{
    const struct bulk *bulk = first_of(transfers);
    size_t at = transfers->sending ? bulk->size / 2 : 0;
    size_t end = transfers->sending ? bulk->size : bulk->size / 2;
    if (!other_is_alive(shm))
        return false;
    while (at < end) {
        struct iovec ours = {bulk->data + at, end - at};
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is not an address of this process */
        struct iovec theirs = {(void *)(transfers->their_address + at), end - at};
        ssize_t size = (transfers->sending ? process_vm_writev : process_vm_readv)(
            shm->other_pid, &ours, 1, &theirs, 1, 0);
        if (size <= 0)
            return false;
        at += (size_t)size;
    }
    return true;
}

static bool say(struct shm_channel *shm, const struct transfers *transfers, enum shm_frame kind,
                uint64_t value)
{
    struct frame frame = {.kind = (uint8_t)kind, .context = value, .tag = transfers->sending};
    return shm->channel.btl->send(&shm->channel, &frame, NULL);
}

static void advance_direct(struct shm_channel *shm, struct transfers *transfers)
{
    if (transfers->step == STEP_SAY_ADDRESS &&
        say(shm, transfers, FRAME_ADDRESS, (uintptr_t)first_of(transfers)->data))
        transfers->step = STEP_COPY;
    if (transfers->step == STEP_COPY && transfers->their_address) {
        transfers->ours_copied = copy_half(shm, transfers);
        transfers->step = STEP_SAY_OUTCOME;
    }
    if (transfers->step == STEP_SAY_OUTCOME &&
        say(shm, transfers, FRAME_OUTCOME, transfers->ours_copied))
        transfers->step = STEP_AWAIT_OUTCOME;
    if (transfers->step != STEP_AWAIT_OUTCOME || !transfers->heard_outcome)
        return;

    if (transfers->ours_copied && transfers->theirs_copied) {
        finish(transfers);
    } else {
        shm->direct_refused = true;
        transfers->step = STEP_PIECES;
    }
}

/* Each of these two returns whether it got any further. */
static bool advance_receive(struct shm_channel *shm)
{
    struct transfers *receives = &shm->receives;
    const struct bulk *bulk = first_of(receives);
    enum transfer_step step = receives->step;
    if (!bulk)
        return false;
    bool won = pieces_have_won(shm, bulk->size);
    if (step == STEP_IDLE) {
        bool in_pieces = won || pieces_are_on_trial(bulk->size);
        receives->step = in_pieces ? STEP_ASK_FOR_PIECES : STEP_SAY_ADDRESS;
        receives->began = host_now();
    }
    if (receives->step == STEP_ASK_FOR_PIECES &&
        say(shm, receives, FRAME_PIECES, won && bulk->size <= SHM_EAGER_MAX_IN_PIECES))
        receives->step = STEP_PIECES;
    advance_direct(shm, receives);
    return receives->step != step;
}

/* It sends one piece at a time, so that a transfer in the other direction keeps moving too. */
static bool advance_send(struct shm_channel *shm)
{
    struct transfers *sends = &shm->sends;
    struct bulk *bulk = first_of(sends);
    enum transfer_step step = sends->step;
    if (!bulk)
        return false;
    if (step != STEP_PIECES) {
        advance_direct(shm, sends);
        return sends->step != step;
    }
    size_t size = min_size(bulk->size - bulk->moved, shm->piece_size);
    struct frame frame = {.kind = FRAME_PIECE, .size = (uint32_t)size};
    if (!shm->channel.btl->send(&shm->channel, &frame, bulk->data + bulk->moved))
        return false;
    bulk->moved += size;
    if (bulk->moved == bulk->size)
        finish(sends);
    return true;
}

bool shm_advance_bulk(struct shm_channel *shm)
{
    bool moved = advance_send(shm);
    moved |= advance_receive(shm);
    shm->has_work = first_of(&shm->sends) || first_of(&shm->receives);
    return moved;
}

void shm_send_bulk(struct channel *channel, struct bulk *bulk)
{
    struct shm_channel *shm = shm_of(channel);
    bulk->moved = 0;
    list_append(&shm->sends.queue, &bulk->link);
    shm->has_work = true;
    poller_touch(&shm->poller);
}

/* Speaking at once puts the receiver's word ahead of the PML's grant, which saves a trip. */
void shm_receive_bulk(struct channel *channel, struct bulk *bulk)
{
    struct shm_channel *shm = shm_of(channel);
    bulk->moved = 0;
    list_append(&shm->receives.queue, &bulk->link);
    shm->has_work = true;
    poller_touch(&shm->poller);
    if (first_of(&shm->receives) == bulk)
        advance_receive(shm);
}

static void hear_piece(struct shm_channel *shm, const struct frame *frame, const void *payload)
{
    struct bulk *bulk = first_of(&shm->receives);
    if (!bulk || frame->size > bulk->size - bulk->moved) {
        shm->channel.events->broken(&shm->channel, "data came that nothing had asked for");
        return;
    }
    memcpy(bulk->data + bulk->moved, payload, frame->size);
    bulk->moved += frame->size;
    if (bulk->moved == bulk->size)
        finish(&shm->receives);
}

void shm_hear_bulk(struct shm_channel *shm, const struct frame *frame, const void *payload)
{
    struct transfers *transfers = frame->tag ? &shm->receives : &shm->sends;
    if (frame->kind == FRAME_PIECE) {
        hear_piece(shm, frame, payload);
    } else if (frame->kind == FRAME_PIECES) {
        transfers->step = STEP_PIECES;
        if (frame->context)
            shm->channel.eager_max = SHM_EAGER_MAX_IN_PIECES;
    } else if (frame->kind == FRAME_ADDRESS) {
        transfers->their_address = frame->context;
        if (transfers->sending)
            transfers->step = STEP_SAY_ADDRESS;
    } else if (frame->kind == FRAME_OUTCOME) {
        transfers->heard_outcome = true;
        transfers->theirs_copied = frame->context;
    }
}
