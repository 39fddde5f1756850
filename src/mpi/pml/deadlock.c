#include "mpi/pml/deadlock.h"

#include "base/alloc.h"
#include "base/host.h"
#include "base/map.h"
#include "mpi/pml/arrival.h"
#include "mpi/pml/departure.h"
#include "mpi/pml/frames.h"
#include "mpi/pml/wait.h"
#include "mpi/progress/lock.h"
#include "mpi/rte/rte.h"

/* The pause between searches doubles, since one may involve every rank. */
#define PAUSE_MIN_NS UINT64_C(10000000)
#define PAUSE_MAX_NS UINT64_C(8000000000)
#define NOTICE_NS UINT64_C(10000000000)

/* This rank's part in one search. */
struct search {
    struct peer *asker; /* held, and NULL if the search began here */
    int replies_due;
};

/* By their names. They hold only for the wait in which they were joined. */
static struct map searches;
static uint64_t searches_wait;

static struct buffer denied_name;

static void free_search(void *value)
{
    struct search *search = value;
    if (search->asker)
        peer_release(search->asker);
    free(search);
}

/* Returns what this rank waits for, if only another rank's next call can end the wait. */
static const struct request *blocker(void)
{
    if (searches_wait != waits_begun)
        map_clear(&searches, free_search);
    searches_wait = waits_begun;

    const struct request *request = wait_request();
    if (!request || lock_multiple || transfers_unfinished != flows_unanswered)
        return NULL;
    if (request->stage == STAGE_UNANSWERED)
        return request;
    bool unmatched = request->stage == STAGE_POSTED &&
                     !find_arrival(request->context, request->rank, request->tag);
    return unmatched && !request_is_unmatchable(request) ? request : NULL;
}

static void tell(struct peer *peer, uint8_t kind, uint64_t name)
{
    struct terms terms = {.length = name};
    frames_send(peer, &(struct frame){.size = sizeof terms, .kind = kind}, &terms);
}

static void join(uint64_t name, struct peer *asker, const struct request *request)
{
    struct search *search = xmalloc(sizeof *search);
    *search = (struct search){.asker = asker ? peer_hold(asker) : NULL};
    map_put(&searches, &name, sizeof name, search);

    struct roster *roster = request->context->roster;
    bool any = request->rank == MPI_ANY_SOURCE;
    int end = any ? roster->size : request->rank + 1;
    roster_hold(roster);
    for (int rank = any ? 0 : request->rank; rank < end; rank++) {
        struct peer *peer = roster_peer(roster, rank);
        search->replies_due += peer->state != PEER_GONE;
        tell(peer, FRAME_QUERY, name);
    }
    roster_release(roster);
}

/* A rank that may yet fetch the asker's message can end its wait with no call. */
static void hear_query(struct peer *peer, const struct frame *frame, const void *payload)
{
    uint64_t name = terms_of(frame, payload).length;
    const struct request *request = blocker();
    if (!request || rts_to_fetch(peer->flow, true))
        return;
    if (map_get(&searches, &name, sizeof name))
        tell(peer, FRAME_REPLY, name);
    else
        join(name, peer, request);
}

static char *describe_limit(void)
{
    struct buffer where = {0};
    wait_describe(&where);
    char *text = xasprintf(
        "%s cannot send more, since this rank (%s) holds the %zu KiB of unexpected messages that "
        "SKIFF_UNEXPECTED_MAX allows. Post receives sooner, or raise that limit",
        buffer_text(&denied_name), buffer_text(&where), arrivals_limit() >> 10);
    buffer_free(&where);
    return text;
}

static void hear_reply(struct peer *peer, const struct frame *frame, const void *payload)
{
    (void)peer;
    uint64_t name = terms_of(frame, payload).length;
    struct search *search = blocker() ? map_get(&searches, &name, sizeof name) : NULL;
    if (!search || --search->replies_due > 0)
        return;
    if (search->asker)
        tell(search->asker, FRAME_REPLY, name);
    else
        rte_abort(EXIT_FAILURE, xasprintf("deadlock: %s", describe_limit()));
}

void deadlock_check(const struct peer *denied)
{
    static uint64_t since; /* when this rank last got anywhere, or 0 if nobody is denied */
    static uint64_t finished;
    static uint64_t next_search;
    if (!denied) {
        since = 0;
        return;
    }
    uint64_t now = host_now();
    if (!since || finished != requests_finished) {
        since = now;
        finished = requests_finished;
        next_search = now + PAUSE_MIN_NS;
    }
    if (now < next_search)
        return;
    next_search = now + min_size(now - since, PAUSE_MAX_NS);

    denied_name.size = 0;
    peer_describe(denied, &denied_name);
    if (now - since >= NOTICE_NS) {
        char *text = describe_limit();
        rte_notice("unexpected", "rank %d may be in a deadlock: %s", (int)rte_self.name.rank, text);
        free(text);
    }
    const struct request *request = blocker();
    if (request)
        join(context_draw_id(), NULL, request);
}

void deadlock_open(void)
{
    frames_register(FRAME_QUERY, hear_query);
    frames_register(FRAME_REPLY, hear_reply);
}
