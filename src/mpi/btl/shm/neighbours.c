#include "mpi/btl/shm/neighbours.h"

#include "base/alloc.h"
#include "base/host.h"
#include "mpi/btl/shm/local.h"
#include "mpi/btl/shm/mailbox.h"
#include "mpi/btl/shm/segment.h"
#include "mpi/rte/rte.h"

/* Nothing rings when a member exits or turns out not to attach, so a rank that is in MPI sweeps the
 * states. While it awaits a member it starts sooner. */
enum {
    NS_PER_MS = 1000000,
    SWEEP_NS = 250 * NS_PER_MS,
    FIRST_SWEEP_NS = 2 * NS_PER_MS,
    /* With no daemon to see a crash, a sweep also tries so many doorbells. */
    PROBES_PER_SWEEP = 4,
};

static neighbours_callback *on_stirred;
static struct poller poller;
static bool *awaited; /* by member */
static int awaited_count;
static uint64_t sweep_period = SWEEP_NS;
static uint64_t next_sweep;

static void stir(int member)
{
    awaited_count -= awaited[member];
    awaited[member] = false;
    on_stirred(shm_segment.head->members[member].rank);
}

static void attend(int member)
{
    if (unlikely(!local_find(member)))
        stir(member);
    struct channel *channel = local_find(member);
    if (channel)
        local_attend(channel);
}

static bool poll_mailbox(struct poller *unused)
{
    (void)unused;
    return mailbox_collect(attend);
}

static void probe_some(void)
{
    static int turn;
    for (int looks = 0, probes = 0; looks < shm_segment.count && probes < PROBES_PER_SWEEP;
         looks++) {
        turn = (turn + 1) % shm_segment.count;
        int member = (shm_segment.self + turn) % shm_segment.count;
        if (!local_find(member))
            continue;
        probes++;
        if (mailbox_is_abandoned(member))
            segment_change(shm_segment.head, member, MEMBER_ATTACHED, MEMBER_EXITED);
    }
}

static void sweep(struct poller *unused, uint64_t now)
{
    (void)unused;
    mailbox_set_asleep(false);
    if (now < next_sweep)
        return;
    sweep_period = min_size(2 * sweep_period, SWEEP_NS);
    next_sweep = now + sweep_period;
    if (!rte_self.has_daemon)
        probe_some();
    for (int member = 0; member < shm_segment.count; member++) {
        enum member_state state = shm_segment_state(member);
        if (state != MEMBER_UNKNOWN && awaited[member])
            stir(member);
        struct channel *channel = state == MEMBER_EXITED ? local_find(member) : NULL;
        if (channel)
            channel->events->broken(channel, NULL);
    }
}

/* An exit can wait for the program's next call, so it does not wake a rank that computes. */
static int arm_mailbox(struct poller *unused)
{
    (void)unused;
    mailbox_set_asleep(true);
    if (progress_in_background() && awaited_count == 0)
        return POLL_WHEN_TOUCHED;
    uint64_t now = host_now();
    return (int)((max_size(next_sweep, now) - now) / NS_PER_MS) + 1;
}

static void sweep_soon(void)
{
    if (sweep_period < SWEEP_NS)
        return;
    sweep_period = FIRST_SWEEP_NS;
    next_sweep = host_now() + FIRST_SWEEP_NS;
}

/* A rank that awaits this one sets its bit and then reads the state; this one sets the state and
 * then reads the bits. All four are sequentially consistent, so one of the two sees the other. */
void neighbours_attach(int file, neighbours_callback *stirred)
{
    static const struct poller_operations operations = {
        .poll = poll_mailbox, .arm = arm_mailbox, .tend = sweep};
    if (!shm_segment_open(file, (uint32_t)rte_self.name.rank))
        return;
    bool opened = shm_segment_state(shm_segment.self) == MEMBER_UNKNOWN && mailbox_open();
    if (!opened ||
        !segment_change(shm_segment.head, shm_segment.self, MEMBER_UNKNOWN, MEMBER_ATTACHED)) {
        if (opened)
            mailbox_close();
        shm_segment_close();
        return;
    }
    on_stirred = stirred;
    awaited = xcalloc((size_t)shm_segment.count, sizeof *awaited);
    next_sweep = host_now() + SWEEP_NS;
    poller_init(&poller, &operations);
    poller_pin(&poller);
    mailbox_peek(mailbox_signal);
}

enum meeting_way neighbours_find(uint32_t rank)
{
    int member = shm_segment.head ? segment_find(shm_segment.head, rank) : -1;
    if (member < 0)
        return MEET_BY_HANDSHAKE;
    if (shm_segment_state(member) == MEMBER_UNKNOWN)
        mailbox_signal(member);
    enum member_state state = shm_segment_state(member);
    if (state != MEMBER_UNKNOWN)
        return state == MEMBER_HANDSHAKE ? MEET_BY_HANDSHAKE : MEET_IN_SEGMENT;
    awaited_count += !awaited[member];
    awaited[member] = true;
    sweep_soon();
    return MEET_LATER;
}

struct channel *neighbours_meet(uint32_t rank)
{
    int member = segment_find(shm_segment.head, rank);
    awaited_count -= awaited[member];
    awaited[member] = false;
    if (shm_segment_state(member) == MEMBER_EXITED)
        next_sweep = 0;
    return local_create(member, &poller);
}
