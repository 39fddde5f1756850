/* The verbs BTL, as the link layer sees it. channel.h is the map of its parts. */
#include "base/alloc.h"
#include "mpi/btl/verbs/channel.h"
#include "mpi/btl/verbs/region.h"
#include "mpi/btl/verbs/survey.h"

enum {
    EAGER_MAX = 4 * VERBS_FRAME_MAX,
};

static bool poll_all(struct poller *unused)
{
    (void)unused;
    return verbs_poll();
}

static int arm_all(struct poller *unused)
{
    (void)unused;
    return verbs_arm();
}

/* Channels share their queues, so there is nothing to do for one that is not done for all. */
static const struct poller_operations operations = {.poll = poll_all, .arm = arm_all};
static struct poller poller = {.operations = &operations, .link = LIST_INIT(poller.link)};
static size_t channel_count;

static struct channel *create(struct buffer *reason)
{
    if (!verbs_survey_open(reason))
        return NULL;
    struct verbs_channel *channel = xcalloc(1, sizeof *channel);
    channel->base =
        (struct channel){.btl = &btl_verbs, .frame_max = VERBS_FRAME_MAX, .eager_max = EAGER_MAX};
    channel->base.poller = &poller;
    if (channel_count++ == 0)
        poller_pin(&poller);
    list_init(&channel->send_buffers);
    list_init(&channel->transfers.incoming);
    list_init(&channel->transfers.outgoing);
    list_init(&channel->chore_link);
    return &channel->base;
}

static void drain(struct channel *base)
{
    (void)base;
    while (verbs_poll())
        continue;
}

static void describe(struct channel *base, struct buffer *text)
{
    const struct verbs_channel *channel = verbs_channel_of(base);
    size_t megabits = min_size(channel->local->megabits, channel->remote.megabits);
    buffer_printf(text, "verbs device=%s port=%u gbps=%zu", channel->local->device,
                  channel->local->port, megabits / 1000);
    if (megabits % 1000) /* %g would follow the program's locale */
        buffer_printf(text, ".%zu", megabits % 1000 / 100);
    buffer_printf(text, " mtu=%u", verbs_mtu_bytes(channel->mtu));
}

static void destroy(struct channel *base)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    verbs_pair_release(channel);
    verbs_setup_free(channel);
    list_remove(&channel->chore_link);
    free(channel);
    if (--channel_count > 0)
        return;
    poller_stop(&poller);
    verbs_region_forget_all(); /* nothing would let go of what the program frees from now on */
}

const struct btl btl_verbs = {
    .create = create,
    .begin = verbs_setup_begin,
    .hear = verbs_setup_hear,
    .send = verbs_send,
    .send_bulk = verbs_bulk_send,
    .receive_bulk = verbs_bulk_receive,
    .take = verbs_take,
    .stirred = btl_answer_socket,
    .drain = drain,
    .flushed = verbs_flushed,
    .describe = describe,
    .destroy = destroy,
};
