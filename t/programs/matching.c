/* usage: matching SEED ROUNDS
 *
 * Rank 0 posts, cancels and probes at random, the ranks send to it at random, and every outcome is
 * compared with a model that is two plain arrays. All ranks draw the same numbers, and one sends at
 * a time, so the order of arrival is known. The queues keep swelling and draining. */
#include "witness.h"

enum {
    BURST_MAX = 100,
    NONE = -1,
};

struct envelope {
    int source;
    int tag;
    int match; /* an index into the other array, or NONE */
    bool waiting;
    int value;
    MPI_Request request;
};

struct model {
    struct envelope *items;
    int count;
    int first_waiting;
};

static struct model receives;
static struct model messages;
static uint64_t state;
static int tags; /* how many are in use this round */
static MPI_Comm side;

static int draw(int bound)
{
    return (int)(mix(++state) % (uint64_t)bound);
}

static bool is_receiver(void)
{
    return rank_in(MPI_COMM_WORLD) == 0;
}

/* Returns the oldest item that waits and matches, or NONE. Either side may hold the wildcards. */
static int find(struct model *model, int source, int tag)
{
    while (model->first_waiting < model->count && !model->items[model->first_waiting].waiting)
        model->first_waiting++;
    for (int i = model->first_waiting; i < model->count; i++) {
        const struct envelope *item = &model->items[i];
        if (item->waiting &&
            (item->source == source || item->source == MPI_ANY_SOURCE ||
             source == MPI_ANY_SOURCE) &&
            (item->tag == tag || item->tag == MPI_ANY_TAG || tag == MPI_ANY_TAG))
            return i;
    }
    return NONE;
}

static struct envelope *add(struct model *own, struct model *other, int source, int tag)
{
    int match = find(other, source, tag);
    if (match != NONE) {
        other->items[match].match = own->count;
        other->items[match].waiting = false;
    }
    own->items[own->count] =
        (struct envelope){source, tag, match, match == NONE, NONE, MPI_REQUEST_NULL};
    return &own->items[own->count++];
}

static int draw_source(void)
{
    return draw(4) ? draw(size_of(MPI_COMM_WORLD)) : MPI_ANY_SOURCE;
}

static int draw_tag(void)
{
    return draw(16) ? draw(tags) : MPI_ANY_TAG;
}

static void post(int source, int tag)
{
    struct envelope *item = add(&receives, &messages, source, tag);
    if (is_receiver())
        MPI_Irecv(&item->value, 1, MPI_INT, source, tag, MPI_COMM_WORLD, &item->request);
}

static void post_any(void)
{
    int source = draw_source();
    post(source, draw_tag());
}

static void cancel(struct envelope *item)
{
    item->waiting = false;
    if (is_receiver())
        MPI_Cancel(&item->request);
}

static void cancel_any(void)
{
    if (receives.count)
        cancel(&receives.items[receives.count - 1 - draw(receives.count) / 8]);
}

static void probe_any(void)
{
    int source = draw_source();
    int tag = draw_tag();
    int expected = find(&messages, source, tag);
    struct envelope *taker =
        expected != NONE && draw(2) ? add(&receives, &messages, source, tag) : NULL;
    if (!is_receiver())
        return;
    int found = 0;
    MPI_Status status;
    MPI_Message message;
    if (taker)
        MPI_Improbe(source, tag, MPI_COMM_WORLD, &found, &message, &status);
    else
        MPI_Iprobe(source, tag, MPI_COMM_WORLD, &found, &status);
    REQUIRE(found == (expected != NONE));
    REQUIRE(!found || (status.MPI_SOURCE == messages.items[expected].source &&
                       status.MPI_TAG == messages.items[expected].tag));
    if (taker)
        MPI_Imrecv(&taker->value, 1, MPI_INT, &message, &taker->request);
}

/* A pair's messages share one channel, so the burst has arrived once the mark after it has. */
static void send_burst(int count)
{
    int source = draw(size_of(MPI_COMM_WORLD));
    bool sends = rank_in(MPI_COMM_WORLD) == source;
    if (is_receiver())
        MPI_Send(NULL, 0, MPI_INT, source, 0, side);
    if (sends)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, side, MPI_STATUS_IGNORE);
    while (count--) {
        struct envelope *item = add(&messages, &receives, source, draw(tags));
        item->value = messages.count - 1;
        bool synchronous = draw(2);
        if (sends)
            (synchronous ? MPI_Issend : MPI_Isend)(&item->value, 1, MPI_INT, 0, item->tag,
                                                   MPI_COMM_WORLD, &item->request);
    }
    if (sends)
        MPI_Send(NULL, 0, MPI_INT, 0, 1, side);
    if (is_receiver())
        MPI_Recv(NULL, 0, MPI_INT, source, 1, side, MPI_STATUS_IGNORE);
}

static void drain(void)
{
    for (int i; (i = find(&receives, MPI_ANY_SOURCE, MPI_ANY_TAG)) != NONE;)
        cancel(&receives.items[i]);
    while (find(&messages, MPI_ANY_SOURCE, MPI_ANY_TAG) != NONE)
        post(MPI_ANY_SOURCE, MPI_ANY_TAG);
}

static void check_all(void)
{
    for (int i = 0; i < receives.count && is_receiver(); i++) {
        struct envelope *item = &receives.items[i];
        MPI_Status status;
        int cancelled = 0;
        MPI_Wait(&item->request, &status);
        MPI_Test_cancelled(&status, &cancelled);
        REQUIRE(item->value == item->match && cancelled == (item->match == NONE));
        REQUIRE(cancelled || (status.MPI_SOURCE == messages.items[item->match].source &&
                              status.MPI_TAG == messages.items[item->match].tag));
    }
    for (int i = 0; i < messages.count; i++)
        MPI_Wait(&messages.items[i].request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    static void (*const steps[])(void) = {post_any, post_any, cancel_any, probe_any};
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_WORLD, &side);
    state = mix((uint64_t)number_or(argc, argv, 1, 1));
    size_t rounds = (size_t)number_or(argc, argv, 2, 1000);
    receives.items = allocate(2 * rounds * BURST_MAX * sizeof(struct envelope));
    messages.items = allocate(rounds * BURST_MAX * sizeof(struct envelope));
    for (size_t round = 0; round < rounds; round++) {
        if (round % 50 == 0) {
            drain();
            tags = 1 << draw(10);
        }
        int count = 1 + draw(BURST_MAX);
        int step = draw(7);
        if (step >= 4)
            send_burst(count);
        while (step < 4 && count--)
            steps[step]();
    }
    drain();
    check_all();
    if (is_receiver())
        puts("ok");
    free(receives.items);
    free(messages.items);
    MPI_Comm_free(&side);
    return MPI_Finalize();
}
