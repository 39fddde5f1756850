#include "mpi/pml/stall.h"

#include "mpi/pml/arrival.h"
#include "mpi/pml/contexts.h"
#include "mpi/pml/deadlock.h"
#include "mpi/pml/frames.h"
#include "mpi/pml/wait.h"
#include "mpi/rte/rte.h"

enum {
    /* The pause between checks, which grows while they change nothing. */
    PAUSE_MIN_MS = 1,
    PAUSE_MAX_MS = 128,

    /* What one check earns a sender, if this rank is stuck and if it only may be. Within one wait,
     * each millisecond counts as a check, since on a crowded host they come late. */
    EARNED_STUCK = 512 << 10,
    EARNED_PERHAPS = 16 << 10,

    /* An extension of credit is this part of what is held, so that few are needed. */
    EXTENSION_DIVISOR = 4,
};

/* What this process has done since the last check. */
struct activity {
    uint64_t waited_ms; /* 0 unless it has stayed in one wait */
    bool sent;
    bool received;
    bool has_wildcard; /* a receive from any source is posted, or a probe has found nothing */
};

enum outcome {
    OUTCOME_DONE, /* there is no need for another check */
    OUTCOME_STILL,
    OUTCOME_MOVING, /* the next check should come soon */
    OUTCOME_AT_LIMIT,
};

static struct list watched = LIST_INIT(watched);
static uv_timer_t timer;
static uint64_t pause_ms; /* 0 unless a check is to come */
static bool probed;

static void check_all(struct task *task);

/* A check runs only when the program waits or tests. So one that computes is never taken to be
 * stuck, and has no timer running. */
static void on_timer(uv_timer_t *handle)
{
    static struct task check = {.link = LIST_INIT(check.link), .run = check_all};
    (void)handle;
    progress_defer_to_program(&check);
}

static void check_in(uint64_t milliseconds)
{
    if (!timer.loop)
        uv_timer_init(rte_loop, &timer);
    pause_ms = milliseconds;
    uv_update_time(rte_loop);
    uv_timer_start(&timer, on_timer, pause_ms, 0);
}

void stall_watch(struct rendezvous *rendezvous)
{
    if (list_empty(&rendezvous->watched))
        list_append(&watched, &rendezvous->watched);
    if (pause_ms != PAUSE_MIN_MS)
        check_in(PAUSE_MIN_MS);
}

void stall_note_probe(void)
{
    probed = true;
}

/* The sender's side */

static uint8_t lack_of(const struct rendezvous *rendezvous)
{
    if (rendezvous->out_of_room)
        return LACKS_RTS_ROOM;
    return rendezvous->bufferable_count ? LACKS_CREDIT : 0;
}

void stall_hear_answer(struct rendezvous *rendezvous)
{
    rendezvous->we_lack = 0;
    if (lack_of(rendezvous))
        stall_watch(rendezvous);
}

/* Nothing is said while a backlog waits for the channel, since the receiver may be waiting for a
 * message that is in it. */
static enum outcome check_sender(struct rendezvous *rendezvous)
{
    uint8_t lack = lack_of(rendezvous);
    bool waited = rendezvous->waited;
    rendezvous->waited = lack != 0;
    if (!lack || lack == rendezvous->we_lack)
        return OUTCOME_DONE;
    if (!waited)
        return OUTCOME_MOVING;
    if (flow_next_message(rendezvous->flow))
        return OUTCOME_STILL;
    rendezvous->we_lack = lack;
    flow_send_terms(rendezvous->flow, FRAME_STALLED, (struct terms){.flags = lack});
    return OUTCOME_DONE;
}

/* The receiver's side */

/* Answers the sender if that is enough. */
static void fetch_allowance(struct rendezvous *rendezvous)
{
    struct flow *flow = rendezvous->flow;
    for (struct rts *rts; (rts = rts_to_fetch(flow, false));)
        rts_fetch(rts);
    bool is_credit = rendezvous->they_lack == LACKS_CREDIT;
    if (list_empty(is_credit ? &rendezvous->fetchable : &rendezvous->announced))
        flow_return_credit(flow, 0, 0);
}

static void hear_stalled(struct peer *peer, const struct frame *frame, const void *payload)
{
    struct rendezvous *rendezvous = flow_rendezvous(peer->flow);
    rendezvous->they_lack = (uint8_t)terms_of(frame, payload).flags;
    fetch_allowance(rendezvous);
    if (rendezvous->they_lack)
        stall_watch(rendezvous);
}

static bool has_receive_for(const struct flow *flow)
{
    list_each(lane, &flow->lanes, struct lane, in_flow) {
        if (!list_empty(&lane->posted))
            return true;
    }
    return false;
}

/* A rank that only tests may be stuck, or may be computing between the tests. One that is busy may
 * still be waiting for a message that lies behind this sender's others. */
static size_t earnings(const struct rendezvous *rendezvous, const struct activity *activity)
{
    bool idle = !activity->sent && !activity->received;
    bool expecting = activity->has_wildcard || has_receive_for(rendezvous->flow);
    if (idle && (progress_is_waiting() || transfers_unfinished))
        return EARNED_STUCK * max_size(activity->waited_ms, 1);
    if (expecting && rendezvous->they_lack == LACKS_RTS_ROOM)
        return EARNED_STUCK;
    return idle || expecting ? EARNED_PERHAPS : 0;
}

static void extend_credit(struct flow *flow)
{
    size_t wanted = max_size(CREDIT_ALLOWANCE, flow->held_bytes / EXTENSION_DIVISOR);
    int64_t left = (int64_t)min_size(wanted, max_size(arrivals_room(), CREDIT_BATCH));
    for (struct rts *rts; left > 0 && (rts = rts_to_fetch(flow, true));) {
        left -= credit_cost(rts->arrival.length);
        rts_fetch(rts);
    }
    flow_return_credit(flow, left > 0 ? left : 0, 0);
}

/* arrival_free also resets what a sender has earned. */
static enum outcome check_receiver(struct rendezvous *rendezvous, const struct activity *activity)
{
    struct flow *flow = rendezvous->flow;
    if (rendezvous->they_lack)
        fetch_allowance(rendezvous);
    if (!rendezvous->they_lack)
        return OUTCOME_DONE;
    if (rendezvous->they_lack == LACKS_CREDIT && !arrivals_room())
        return OUTCOME_AT_LIMIT;

    size_t earned = earnings(rendezvous, activity);
    if (!earned && activity->received) {
        rendezvous->earned = 0;
        return OUTCOME_STILL;
    }
    rendezvous->earned += earned;
    if (rendezvous->earned <= flow->held_bytes)
        return OUTCOME_MOVING;
    if (rendezvous->they_lack == LACKS_CREDIT)
        extend_credit(flow);
    else
        flow_return_credit(flow, 0, (uint32_t)(flow->held_bytes / sizeof(struct rts)));
    return OUTCOME_MOVING;
}

static void note_wildcard(struct context *context, void *activity)
{
    if (!list_empty(&context->wildcards))
        ((struct activity *)activity)->has_wildcard = true;
}

static struct activity take_activity(void)
{
    static struct counts {
        uint64_t sends;
        uint64_t others;
        uint64_t waits;
        uint64_t ms;
    } last;
    struct counts now = {sends_finished, requests_finished - sends_finished, waits_begun,
                         uv_now(rte_loop)};
    struct activity activity = {
        .waited_ms = wait_request() && now.waits == last.waits
                         ? min_size(now.ms - last.ms, PAUSE_MAX_MS)
                         : 0,
        .sent = now.sends != last.sends,
        .received = now.others != last.others,
        .has_wildcard = probed,
    };
    last = now;
    probed = false;
    list_each(rendezvous, &watched, struct rendezvous, watched) {
        if (rendezvous->they_lack) {
            context_for_each(note_wildcard, &activity);
            break;
        }
    }
    return activity;
}

static void check_all(struct task *task)
{
    (void)task;
    struct activity activity = take_activity();
    bool moving = false;
    const struct peer *denied = NULL;
    list_each_safe(rendezvous, &watched, struct rendezvous, watched) {
        enum outcome sending = check_sender(rendezvous);
        enum outcome receiving = check_receiver(rendezvous, &activity);
        moving |= sending == OUTCOME_MOVING || receiving == OUTCOME_MOVING;
        if (receiving == OUTCOME_AT_LIMIT)
            denied = rendezvous->flow->peer;
        if (sending == OUTCOME_DONE && receiving == OUTCOME_DONE)
            list_remove(&rendezvous->watched);
    }
    if (list_empty(&watched))
        pause_ms = 0;
    else
        check_in(moving ? PAUSE_MIN_MS : min_size(2 * pause_ms + 1, PAUSE_MAX_MS));
    deadlock_check(denied);
}

void stall_open(void)
{
    frames_register(FRAME_STALLED, hear_stalled);
}
