/* The verbs BTL, as the link layer sees it. */
#include "mpi/btl/verbs/rails.h"
#include "mpi/btl/verbs/region.h"
#include "mpi/btl/verbs/survey.h"

#include <unistd.h>

static struct channel *create(struct buffer *reason)
{
    return verbs_survey_open(reason) ? &verbs_channel_create(&verbs_rail_events)->base : NULL;
}

static void begin(struct channel *base)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    channel->setup = verbs_setup_begin(&channel->sender, NULL, 0);
}

static void hear(struct channel *base, struct reader note, int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
    struct verbs_channel *channel = verbs_channel_of(base);
    if (channel->setup)
        verbs_setup_hear(&channel->setup, note);
}

/* Goodbye must not overtake the parts of a message on other rails. */
static bool send_frame(struct channel *base, const struct frame *frame, const void *payload)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    if (unlikely(frame->kind == FRAME_GOODBYE) && !verbs_rails_flushed(channel))
        return false;
    return verbs_send(&channel->sender, frame, payload);
}

static void send_bulk(struct channel *base, struct bulk *bulk)
{
    verbs_rails_send_bulk(verbs_channel_of(base), bulk);
}

static void receive_bulk(struct channel *base, struct bulk *bulk)
{
    verbs_rails_receive_bulk(verbs_channel_of(base), bulk);
}

/* An offer has the key of one adapter, so what can be striped is not offered. */
static bool offer(struct channel *base, struct bulk *bulk)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    return !verbs_rails_consider(channel, bulk->size) &&
           verbs_pull_offer(&channel->transfers.pulls, bulk);
}

static bool pull(struct channel *base, struct bulk *bulk)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    return !verbs_rails_consider(channel, bulk->size) &&
           verbs_pull_start(&channel->transfers.pulls, bulk);
}

static void drain(struct channel *base)
{
    verbs_rails_drain(verbs_channel_of(base));
}

static bool flushed(struct channel *base)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    bool others_are = verbs_rails_flushed(channel);
    return verbs_channel_flushed(channel) && others_are;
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
    verbs_region_describe(pair->adapter, text);
    verbs_library_describe(text);
    buffer_printf(text, " ring=%s", pair->may_have_ring ? "on" : "off");
    if (verbs_survey.locked_max != SIZE_MAX)
        buffer_printf(text, " memlock_kib=%zu", verbs_survey.locked_max >> 10);
    verbs_rails_describe(verbs_channel_of(base), text);
}

static void destroy(struct channel *base)
{
    verbs_rails_destroy(verbs_channel_of(base));
    verbs_channel_destroy(verbs_channel_of(base));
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
    .name = "verbs",
    .create = create,
    .begin = begin,
    .hear = hear,
    .send = send_frame,
    .send_bulk = send_bulk,
    .receive_bulk = receive_bulk,
    .offer = offer,
    .withdraw = verbs_pull_withdraw,
    .pull = pull,
    .take = verbs_channel_take,
    .stirred = btl_answer_socket,
    .drain = drain,
    .flushed = flushed,
    .describe = describe,
    .destroy = destroy,
    .rma = &rma,
};
