/* The verbs BTL, as the link layer sees it. */
#include "mpi/btl/verbs/channel.h"
#include "mpi/btl/verbs/region.h"
#include "mpi/btl/verbs/survey.h"

#include <unistd.h>

static struct channel *create(struct buffer *reason)
{
    return verbs_survey_open(reason) ? &verbs_channel_create()->base : NULL;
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

static bool offer(struct channel *base, struct bulk *bulk)
{
    return verbs_pull_offer(&verbs_channel_of(base)->transfers.pulls, bulk);
}

static bool pull(struct channel *base, struct bulk *bulk)
{
    return verbs_pull_start(&verbs_channel_of(base)->transfers.pulls, bulk);
}

static void drain(struct channel *base)
{
    while (base->poller->operations->poll(base->poller))
        continue;
}

static bool flushed(struct channel *base)
{
    return verbs_channel_flushed(verbs_channel_of(base));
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
}

static void destroy(struct channel *base)
{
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
