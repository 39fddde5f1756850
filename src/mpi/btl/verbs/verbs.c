/* The verbs BTL, as the link layer sees it. */
#include "base/alloc.h"
#include "mpi/btl/verbs/channel.h"
#include "mpi/btl/verbs/region.h"
#include "mpi/btl/verbs/survey.h"

#include <unistd.h>

enum {
    EAGER_MAX = 4 * VERBS_FRAME_MAX,
};

static struct channel *create(struct buffer *reason)
{
    if (!verbs_survey_open(reason))
        return NULL;
    for (struct verbs_adapter *adapter = verbs_survey.adapters; adapter; adapter = adapter->next) {
        if (!adapter->poller.operations)
            poller_init(&adapter->poller, &verbs_poller_operations);
    }
    struct verbs_channel *channel = xcalloc(1, sizeof *channel);
    channel->base =
        (struct channel){.btl = &btl_verbs, .frame_max = VERBS_FRAME_MAX, .eager_max = EAGER_MAX};
    verbs_pair_init(&channel->pair, &channel->base);
    verbs_send_init(&channel->sender, &channel->pair);
    verbs_bulk_init(&channel->transfers, &channel->sender);
    verbs_access_init(&channel->accesses, &channel->sender);
    channel->ring.sender = &channel->sender;
    return &channel->base;
}

static void begin(struct channel *base)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    channel->setup = verbs_setup_begin(&channel->sender);
}

static void hear(struct channel *base, struct reader note, int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
    struct verbs_channel *channel = verbs_channel_of(base);
    if (channel->setup)
        verbs_setup_hear(&channel->setup, note);
}

static bool send_frame(struct channel *base, const struct frame *frame, const void *payload)
{
    return verbs_send(&verbs_channel_of(base)->sender, frame, payload);
}

static void send_bulk(struct channel *base, struct bulk *bulk)
{
    verbs_bulk_send(&verbs_channel_of(base)->transfers, bulk);
}

static void receive_bulk(struct channel *base, struct bulk *bulk)
{
    verbs_bulk_receive(&verbs_channel_of(base)->transfers, bulk);
}

static void drain(struct channel *base)
{
    while (base->poller->operations->poll(base->poller))
        continue;
}

static bool flushed(struct channel *base)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    if (channel->heard_goodbye || channel->pair.stage == VERBS_FAILED)
        return true; /* nobody is left to receive it */
    return verbs_send_flushed(&channel->sender) && list_empty(&channel->transfers.outgoing);
}

static void describe(struct channel *base, struct buffer *text)
{
    const struct verbs_pair *pair = &verbs_channel_of(base)->pair;
    size_t megabits = min_size(pair->local->megabits, pair->remote.megabits);
    buffer_printf(text, "verbs device=%s port=%u gbps=%zu", pair->local->device, pair->local->port,
                  megabits / 1000);
    if (megabits % 1000) /* %g would follow the program's locale */
        buffer_printf(text, ".%zu", megabits % 1000 / 100);
    buffer_printf(text, " mtu=%u", verbs_mtu_bytes(pair->mtu));
    verbs_library_describe(text);
}

/* A channel may have tried several adapters, so all are looked at. */
static void rest_unused_adapters(void)
{
    bool any_in_use = false;
    for (struct verbs_adapter *adapter = verbs_survey.adapters; adapter; adapter = adapter->next) {
        if (adapter->pairs.count == 0)
            poller_stop(&adapter->poller);
        else
            any_in_use = true;
    }
    if (!any_in_use)
        verbs_region_forget_all(); /* nothing would let go of what the program frees from now on */
}

static void destroy(struct channel *base)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    if (channel->pair.qp) {
        verbs_channel_stop(channel);
        /* It may have received nothing yet, or everything. */
        verbs_pair_release(&channel->pair, channel->setup || channel->heard_goodbye);
    }
    verbs_setup_free(&channel->setup);
    free(channel);
    rest_unused_adapters();
}

static unsigned abilities(struct channel *base)
{
    return verbs_channel_of(base)->pair.abilities;
}

static struct rma_exposure *expose(struct channel *base, void *memory, size_t size,
                                   struct rma_key *key)
{
    return verbs_access_expose(verbs_channel_of(base)->pair.adapter, memory, size, key);
}

static bool start(struct channel *base, struct rma_operation *operation)
{
    return verbs_access_start(&verbs_channel_of(base)->accesses, operation);
}

static const struct rma rma = {
    .abilities = abilities, .expose = expose, .withdraw = verbs_access_withdraw, .start = start};

const struct btl btl_verbs = {
    .create = create,
    .begin = begin,
    .hear = hear,
    .send = send_frame,
    .send_bulk = send_bulk,
    .receive_bulk = receive_bulk,
    .take = verbs_channel_take,
    .stirred = btl_answer_socket,
    .drain = drain,
    .flushed = flushed,
    .describe = describe,
    .destroy = destroy,
    .rma = &rma,
};
