#include "mpi/btl/verbs/rails.h"

#include "base/alloc.h"
#include "mpi/btl/verbs/survey.h"
#include "mpi/rte/rte.h"

#include <string.h>

enum direction {
    INCOMING,
    OUTGOING,
    DIRECTIONS,
};

/* The large transfers of one direction, which both ends number alike. */
struct traffic {
    uint64_t count;
    unsigned joined;                  /* so many rails have a start */
    uint64_t starts[VERBS_RAILS_MAX]; /* the first transfer in which each takes part */
};

struct verbs_rails {
    struct verbs_channel *channels[VERBS_RAILS_MAX]; /* those that are ready, from the first on */
    struct verbs_path paths[VERBS_RAILS_MAX];
    unsigned count;
    struct traffic traffic[DIRECTIONS];
    struct list stripes;

    struct verbs_channel *next; /* the one that is being set up, or NULL */
    bool is_complete;           /* no more are to be made */
    struct buffer heard;        /* notes, as blobs */
    struct buffer unsent;
    struct task settling; /* a poll must not make or destroy queue pairs of other channels */
};

struct part {
    struct bulk bulk;
    struct stripe *stripe;
};

struct stripe {
    struct list link;
    struct bulk *whole;
    unsigned unfinished;
    struct part parts[];
};

static bool leads(const struct verbs_rails *rails)
{
    return rails->channels[0]->base.leads;
}

static void add_rail(struct verbs_rails *rails, struct verbs_channel *channel)
{
    rails->paths[rails->count] = (struct verbs_path){channel->pair.local, &channel->pair.remote};
    rails->channels[rails->count++] = channel;
}

/* Setting up. */

static bool send_own(struct verbs_rails *rails, struct frame frame, const void *payload)
{
    struct verbs_channel *first = rails->channels[0];
    bool sent = verbs_send(&first->sender, &frame, payload);
    if (!sent && first->pair.stage == VERBS_OPEN)
        verbs_attend_later(&first->pair);
    return sent;
}

/* The follower is the last to be ready, so the leader joins a rail only after it. */
static bool join(struct verbs_rails *rails)
{
    struct traffic *incoming = &rails->traffic[INCOMING];
    unsigned usable = leads(rails) ? rails->traffic[OUTGOING].joined : rails->count;
    while (incoming->joined < usable) {
        if (!send_own(rails, (struct frame){.kind = VERBS_RAIL_JOIN, .context = incoming->count},
                      ""))
            return false;
        incoming->starts[incoming->joined++] = incoming->count;
    }
    return true;
}

static void speak(struct verbs_rails *rails)
{
    while (join(rails) && rails->unsent.size > 0) {
        struct reader rest = reader_of(rails->unsent.data, rails->unsent.size);
        struct reader note = get_blob(&rest);
        struct frame frame = {.size = (uint32_t)note.size, .kind = VERBS_RAIL_NOTE};
        if (!send_own(rails, frame, note.data))
            return;
        buffer_drop_front(&rails->unsent, rails->unsent.size - rest.size);
    }
    if (rails->unsent.size == 0)
        buffer_free(&rails->unsent);
}

static void on_tell(struct channel *rail, const struct buffer *note, int descriptor)
{
    (void)descriptor;
    struct verbs_rails *rails = rail->owner;
    put_blob(&rails->unsent, note->data, note->size);
    progress_defer(&rails->settling);
}

static void on_ready(struct channel *rail)
{
    struct verbs_rails *rails = rail->owner;
    rails->next->pair.may_have_ring = false; /* no message would come through it */
    add_rail(rails, rails->next);
    rails->next = NULL;
    progress_defer(&rails->settling);
}

/* An empty note says that there are no more rails. */
static void finish(struct verbs_rails *rails)
{
    put_blob(&rails->unsent, "", 0);
    rails->is_complete = true;
    progress_defer(&rails->settling);
}

static void on_decline(struct channel *rail, const char *reason)
{
    if (*reason && !verbs_pair_abandoned(&verbs_channel_of(rail)->pair))
        rte_notice("rail-unused", "a rail is left unused: %s (--verbs-device chooses rails)",
                   reason);
    finish(rail->owner);
}

static void on_deliver(struct channel *rail, const struct frame *frame, const void *payload)
{
    (void)frame;
    (void)payload;
    verbs_fail(&verbs_channel_of(rail)->pair, "a frame arrived on the wrong rail");
}

static void on_broken(struct channel *rail, const char *reason)
{
    struct channel *first = &((struct verbs_rails *)rail->owner)->channels[0]->base;
    first->events->broken(first, reason);
}

static bool may_add_rail(const struct verbs_rails *rails)
{
    if (rails->count == VERBS_RAILS_MAX || !verbs_survey.affords_all_adapters ||
        rails->channels[0]->pair.theirs.revision < VERBS_REVISION_RAILS)
        return false;
    size_t megabits = min_size(rails->paths[0].local->megabits, rails->paths[0].remote->megabits);
    for (size_t i = 0; i < verbs_survey.address_count; i++) {
        const struct verbs_address *address = &verbs_survey.addresses[i];
        unsigned rail = 0;
        while (rail < rails->count && !verbs_address_same_port(address, rails->paths[rail].local))
            rail++;
        if (rail == rails->count && address->megabits >= megabits)
            return true;
    }
    return false;
}

static void begin_rail(struct verbs_rails *rails)
{
    static const struct channel_events events = {.tell = on_tell,
                                                 .ready = on_ready,
                                                 .decline = on_decline,
                                                 .deliver = on_deliver,
                                                 .broken = on_broken};
    const struct channel *first = &rails->channels[0]->base;
    struct verbs_channel *rail = rails->next = verbs_channel_create(NULL);
    rail->base.events = &events;
    rail->base.owner = rails;
    rail->base.socket = first->socket;
    rail->base.leads = first->leads;
    rail->base.peer_host = first->peer_host;
    rail->setup = verbs_setup_begin(&rail->sender, rails->paths, rails->count);
}

static void hear_note(struct verbs_rails *rails, struct reader note)
{
    if (rails->is_complete || note.size == 0) {
        rails->is_complete = true;
        return;
    }
    if (!rails->next && leads(rails) && may_add_rail(rails))
        begin_rail(rails);
    if (rails->next)
        verbs_setup_hear(&rails->next->setup, note);
    else
        finish(rails);
}

/* The follower speaks first in setting up, so it is the one to begin each rail. */
static void settle(struct task *task)
{
    struct verbs_rails *rails = container_of(task, struct verbs_rails, settling);
    if (rails->channels[0]->pair.stage != VERBS_OPEN)
        return;
    for (struct reader rest = reader_of(rails->heard.data, rails->heard.size); rest.size > 0;)
        hear_note(rails, get_blob(&rest));
    buffer_free(&rails->heard);

    if (rails->is_complete && rails->next) {
        verbs_channel_destroy(rails->next);
        rails->next = NULL;
    }
    if (!rails->is_complete && !rails->next && !leads(rails) && may_add_rail(rails))
        begin_rail(rails);
    speak(rails);
}

static struct verbs_rails *rails_of(struct verbs_channel *first)
{
    if (first->rails)
        return first->rails;
    struct verbs_rails *rails = first->rails = xcalloc(1, sizeof *rails);
    add_rail(rails, first);
    rails->traffic[INCOMING].joined = rails->traffic[OUTGOING].joined = 1;
    list_init(&rails->stripes);
    list_init(&rails->settling.link);
    rails->settling.run = settle;
    progress_defer(&rails->settling);
    return rails;
}

/* A join counts at once, since the frame that starts its first transfer may be the next. */
static void on_frame(struct verbs_channel *first, const struct verbs_packet *packet)
{
    struct verbs_rails *rails = rails_of(first);
    struct traffic *outgoing = &rails->traffic[OUTGOING];
    if (packet->frame.kind == VERBS_RAIL_NOTE)
        put_blob(&rails->heard, packet->payload, packet->frame.size);
    else if (outgoing->joined < rails->count && packet->frame.context >= outgoing->count)
        outgoing->starts[outgoing->joined++] = packet->frame.context;
    else
        verbs_fail(&first->pair, "a rail was joined out of turn");
    progress_defer(&rails->settling);
}

static void on_attend(struct verbs_channel *first)
{
    speak(first->rails);
}

const struct verbs_rail_events verbs_rail_events = {.frame = on_frame, .attend = on_attend};

/* Striping. */

bool verbs_rails_consider(struct verbs_channel *first, size_t size)
{
    return size >= VERBS_STRIPED_MIN && rails_of(first)->count > 1;
}

/* Counts a transfer, and returns over how many rails it goes. */
static unsigned count_parts(struct verbs_channel *first, size_t size, enum direction direction)
{
    if (size < VERBS_STRIPED_MIN)
        return 1;
    struct traffic *traffic = &rails_of(first)->traffic[direction];
    unsigned parts = (unsigned)min_size(traffic->joined, size / VERBS_PART_MIN);
    while (traffic->starts[parts - 1] > traffic->count)
        parts--;
    traffic->count++;
    return parts;
}

static void on_part_done(struct bulk *bulk)
{
    struct stripe *stripe = container_of(bulk, struct part, bulk)->stripe;
    if (--stripe->unfinished > 0)
        return;
    struct bulk *whole = stripe->whole;
    list_remove(&stripe->link);
    free(stripe);
    whole->done(whole);
}

static void start(struct verbs_channel *rail, struct bulk *bulk, enum direction direction)
{
    (direction == INCOMING ? verbs_bulk_receive : verbs_bulk_send)(&rail->transfers, bulk);
}

/* A buffer is cut in the same places each time, so each adapter registers only its own part. */
static void transfer(struct verbs_channel *first, struct bulk *bulk, enum direction direction)
{
    unsigned count = count_parts(first, bulk->size, direction);
    if (count == 1) {
        start(first, bulk, direction);
        return;
    }
    struct stripe *stripe = xmalloc(sizeof *stripe + count * sizeof *stripe->parts);
    *stripe = (struct stripe){.whole = bulk, .unfinished = count};
    list_append(&first->rails->stripes, &stripe->link);
    size_t share = bulk->size / count / VERBS_PART_UNIT * VERBS_PART_UNIT;
    for (unsigned i = 0; i < count; i++) {
        size_t size = i + 1 < count ? share : bulk->size - i * share;
        stripe->parts[i] = (struct part){
            {.data = bulk->data + i * share, .size = size, .done = on_part_done}, stripe};
        start(first->rails->channels[i], &stripe->parts[i].bulk, direction);
    }
}

void verbs_rails_send_bulk(struct verbs_channel *first, struct bulk *bulk)
{
    transfer(first, bulk, OUTGOING);
}

void verbs_rails_receive_bulk(struct verbs_channel *first, struct bulk *bulk)
{
    transfer(first, bulk, INCOMING);
}

static unsigned count_rails(const struct verbs_channel *first)
{
    return first->rails ? first->rails->count : 1;
}

/* The first goes first, since its frames can start transfers on the others. */
void verbs_rails_drain(struct verbs_channel *first)
{
    for (unsigned i = 0; i < count_rails(first); i++) {
        struct poller *poller = (i ? first->rails->channels[i] : first)->base.poller;
        while (poller->operations->poll(poller))
            continue;
    }
}

/* Once goodbye has been said they have been flushed, and once it has been heard it is too late. */
bool verbs_rails_flushed(struct verbs_channel *first)
{
    bool flushed = true;
    for (unsigned i = 1; i < count_rails(first) && first->pair.stage == VERBS_OPEN; i++)
        flushed &= verbs_channel_flushed(first->rails->channels[i]);
    return flushed;
}

void verbs_rails_describe(const struct verbs_channel *first, struct buffer *text)
{
    if (count_rails(first) > 1)
        buffer_printf(text, " rails=%u others=", count_rails(first));
    for (unsigned i = 1; i < count_rails(first); i++) {
        const struct verbs_address *address = first->rails->paths[i].local;
        buffer_printf(text, "%s%s:%u", i > 1 ? "," : "", address->device, address->port);
    }
}

void verbs_rails_destroy(struct verbs_channel *first)
{
    struct verbs_rails *rails = first->rails;
    if (!rails)
        return;
    if (rails->next)
        verbs_channel_destroy(rails->next);
    for (unsigned i = 1; i < rails->count; i++)
        verbs_channel_destroy(rails->channels[i]);
    list_each_safe(stripe, &rails->stripes, struct stripe, link)
        free(stripe);
    list_remove(&rails->settling.link);
    buffer_free(&rails->heard);
    buffer_free(&rails->unsent);
    free(rails);
}
