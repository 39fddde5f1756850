/* The conversation that picks a path and proves it.
 *
 *     follower  ADDRESSES  version, its addresses
 *     leader    TRY        version, which of them, the leader's address, the MTU, its endpoint
 *     follower  ACCEPT     its endpoint; or REFUSE and why
 *     leader    PROVEN     once two writes have completed; otherwise TRY again, or decline
 *
 * The adapter answers a write even while its process computes, so the proof alone has a deadline.
 * Bytes after a note's known fields are ignored. */
#include "base/alloc.h"
#include "base/host.h"
#include "mpi/btl/verbs/channel.h"
#include "mpi/btl/verbs/survey.h"

#include <string.h>
#include <unistd.h>

enum note_type {
    NOTE_ADDRESSES,
    NOTE_TRY,
    NOTE_ACCEPT,
    NOTE_REFUSE,
    NOTE_PROVEN,
};

enum {
    VERSION = 1,
    ATTEMPTS_MAX = 6,
    ETHERNET_MTU = IBV_MTU_1024, /* the most that fits a 1,500-byte frame */
    PROBE_SECONDS = 10,          /* for a device that does not give up by itself */
    DEAD_END_SECONDS = 60,
};

static const uint64_t second = 1000000000;

struct path {
    const struct verbs_address *local;
    const struct verbs_address *remote;
};

struct verbs_setup {
    struct verbs_address remotes[VERBS_ADDRESSES_MAX];
    size_t remote_count;
    struct path tried[ATTEMPTS_MAX];
    size_t attempts;
    uint64_t deadline;     /* 0 unless a probe is under way */
    struct buffer failure; /* why the best path failed */
};

/* A path that carried nothing is not probed again for each of the ranks at its other end. */
struct dead_end {
    uint64_t until;
    char reason[];
};

static struct map dead_ends;

static void tell(struct verbs_channel *channel, struct buffer *note)
{
    channel->base.events->tell(&channel->base, note, -1);
    buffer_free(note);
}

static void put_endpoint(struct buffer *note, const struct verbs_endpoint *endpoint)
{
    put_u32(note, endpoint->number);
    put_u32(note, endpoint->first_packet);
    put_u64(note, endpoint->scratch.address);
    put_u32(note, endpoint->scratch.key);
}

static struct verbs_endpoint get_endpoint(struct reader *note)
{
    struct verbs_endpoint endpoint = {0};
    endpoint.number = get_u32(note);
    endpoint.first_packet = get_u32(note);
    endpoint.scratch.address = get_u64(note);
    endpoint.scratch.key = get_u32(note);
    return endpoint;
}

static struct buffer dead_end_key(const struct verbs_channel *channel)
{
    struct buffer key = {0};
    verbs_pair_describe(channel, &key);
    return key;
}

static void remember_dead_end(const struct verbs_channel *channel, const char *reason)
{
    struct dead_end *dead_end = xmalloc(sizeof *dead_end + strlen(reason) + 1);
    dead_end->until = host_now() + DEAD_END_SECONDS * second;
    memcpy(dead_end->reason, reason, strlen(reason) + 1);
    struct buffer key = dead_end_key(channel);
    free(map_put(&dead_ends, key.data, key.size, dead_end));
    buffer_free(&key);
}

static bool is_dead_end(const struct verbs_channel *channel, struct buffer *reason)
{
    struct buffer key = dead_end_key(channel);
    const struct dead_end *dead_end = map_get(&dead_ends, key.data, key.size);
    buffer_free(&key);
    if (!dead_end || dead_end->until < host_now())
        return false;
    buffer_printf(reason, "%s", dead_end->reason);
    return true;
}

/* Finding that an address has no neighbour takes the kernel a second, in which nothing else runs.
 */
static bool connect_pair(struct verbs_channel *channel, const struct verbs_endpoint *theirs,
                         struct buffer *reason)
{
    if (verbs_pair_connect(channel, theirs, reason))
        return true;
    remember_dead_end(channel, buffer_text(reason));
    return false;
}

void verbs_setup_free(struct verbs_channel *channel)
{
    if (channel->setup)
        buffer_free(&channel->setup->failure);
    free(channel->setup);
    channel->setup = NULL;
}

static void become_ready(struct verbs_channel *channel)
{
    verbs_setup_free(channel);
    if (channel->stage == VERBS_SETTING_UP)
        channel->stage = VERBS_OPEN;
    else
        verbs_attend_later(channel); /* it has already failed */
    channel->base.events->ready(&channel->base);
}

static void start_over(struct verbs_channel *channel)
{
    verbs_pair_release(channel);
    channel->stage = VERBS_SETTING_UP;
    channel->setup->deadline = 0;
}

/* Returns how many attempts were between the same two ports, or SIZE_MAX if one was this path. */
static size_t count_attempts(const struct verbs_setup *setup, struct path path)
{
    size_t count = 0;
    for (const struct path *old = setup->tried; old < setup->tried + setup->attempts; old++) {
        if (old->local == path.local && old->remote == path.remote)
            return SIZE_MAX;
        count += verbs_address_same_port(old->local, path.local) &&
                 verbs_address_same_port(old->remote, path.remote);
    }
    return count;
}

/* Other ports come before other GIDs of ports that have failed. */
static bool choose_path(const struct verbs_setup *setup, struct path *best)
{
    uint64_t best_merit = 0;
    size_t fewest = ATTEMPTS_MAX;
    for (size_t i = 0; i < verbs_survey.address_count * setup->remote_count; i++) {
        struct path path = {&verbs_survey.addresses[i / setup->remote_count],
                            &setup->remotes[i % setup->remote_count]};
        uint64_t merit = verbs_path_merit(path.local, path.remote);
        size_t attempts = count_attempts(setup, path);
        if (merit > 0 && (attempts < fewest || (attempts == fewest && merit > best_merit))) {
            *best = path;
            best_merit = merit;
            fewest = attempts;
        }
    }
    return best_merit > 0;
}

/* Makes a queue pair for the latest path, and asks the follower to do the same. */
static bool propose(struct verbs_channel *channel, struct buffer *reason)
{
    struct verbs_setup *setup = channel->setup;
    struct verbs_endpoint ours;
    start_over(channel);
    if (!verbs_pair_create(channel, &ours, reason))
        return false;
    struct buffer note = {0};
    put_u8(&note, NOTE_TRY);
    put_u8(&note, VERSION);
    put_u8(&note, (uint8_t)(setup->tried[setup->attempts - 1].remote - setup->remotes));
    verbs_address_put(&note, channel->local);
    put_u8(&note, channel->mtu);
    put_endpoint(&note, &ours);
    tell(channel, &note);
    return true;
}

static void give_up(struct verbs_channel *channel)
{
    struct buffer reason = channel->setup->failure;
    channel->setup->failure = (struct buffer){0};
    start_over(channel);
    if (reason.size == 0) {
        channel->local = &verbs_survey.addresses[0];
        channel->remote = channel->setup->remotes[0];
        buffer_printf(&reason, "no fabric, partition or kind of address is shared ");
        verbs_pair_describe(channel, &reason);
    }
    channel->base.events->decline(&channel->base, buffer_text(&reason));
    buffer_free(&reason);
}

/* Takes over the reason why the last path failed, which is empty at first. */
static void try_next_path(struct verbs_channel *channel, struct buffer reason)
{
    struct verbs_setup *setup = channel->setup;
    struct path path;
    do {
        if (setup->failure.size == 0)
            buffer_append(&setup->failure, reason.data, reason.size);
        buffer_free(&reason);
        if (setup->attempts == ATTEMPTS_MAX || !choose_path(setup, &path)) {
            give_up(channel);
            return;
        }
        setup->tried[setup->attempts++] = path;
        channel->local = path.local;
        channel->remote = *path.remote;
        channel->mtu = (uint8_t)min_size(path.local->mtu, path.remote->mtu);
    } while (is_dead_end(channel, &reason) || !propose(channel, &reason));
}

static void probe_failed(struct verbs_channel *channel, const char *cause)
{
    struct buffer reason = {0};
    if (channel->completed > 0 && channel->mtu > ETHERNET_MTU) {
        /* Only the large packet was lost: a switch has a smaller MTU than both ports. */
        channel->mtu = ETHERNET_MTU;
        if (propose(channel, &reason))
            return;
    } else {
        buffer_printf(&reason, "no data passes ");
        verbs_pair_describe(channel, &reason);
        buffer_printf(&reason, ": %s", cause);
        if (!verbs_pair_abandoned(channel))
            remember_dead_end(channel, buffer_text(&reason));
    }
    try_next_path(channel, reason);
}

bool verbs_setup_attend(struct verbs_channel *channel, bool idle)
{
    if (channel->setup->deadline == 0)
        return false;
    if (channel->failure) {
        probe_failed(channel, channel->failure);
    } else if (channel->completed == channel->posted) {
        struct buffer note = {0};
        put_u8(&note, NOTE_PROVEN);
        tell(channel, &note);
        become_ready(channel);
    } else if (idle && host_now() > channel->setup->deadline) {
        probe_failed(channel, "no answer came");
    } else {
        verbs_attend_later(channel);
        return false;
    }
    return true;
}

/* Those that hear a note return false if it makes no sense. */

static bool hear_addresses(struct verbs_channel *channel, struct reader *note)
{
    struct verbs_setup *setup = channel->setup;
    uint8_t version = get_u8(note);
    size_t count = min_size(get_u8(note), VERBS_ADDRESSES_MAX);
    if (version < VERSION || count == 0 || setup->remote_count > 0)
        return false;
    for (size_t i = 0; i < count; i++)
        verbs_address_get(note, &setup->remotes[i]);
    if (note->failed)
        return false;
    setup->remote_count = count;
    try_next_path(channel, (struct buffer){0});
    return true;
}

static bool hear_try(struct verbs_channel *channel, struct reader *note)
{
    start_over(channel);
    uint8_t version = get_u8(note);
    uint8_t index = get_u8(note);
    verbs_address_get(note, &channel->remote);
    channel->mtu = get_u8(note);
    struct verbs_endpoint theirs = get_endpoint(note);
    if (note->failed || version < VERSION || index >= verbs_survey.address_count ||
        channel->mtu < IBV_MTU_256 || channel->mtu > verbs_survey.addresses[index].mtu)
        return false;
    channel->local = &verbs_survey.addresses[index];

    struct buffer reason = {0};
    struct buffer answer = {0};
    struct verbs_endpoint ours;
    if (!is_dead_end(channel, &reason) && verbs_pair_create(channel, &ours, &reason) &&
        connect_pair(channel, &theirs, &reason)) {
        put_u8(&answer, NOTE_ACCEPT);
        put_endpoint(&answer, &ours);
    } else {
        start_over(channel);
        put_u8(&answer, NOTE_REFUSE);
        put_string(&answer, buffer_text(&reason));
    }
    buffer_free(&reason);
    tell(channel, &answer);
    return true;
}

static bool hear_accept(struct verbs_channel *channel, struct reader *note)
{
    struct verbs_endpoint theirs = get_endpoint(note);
    if (note->failed || !channel->qp || channel->setup->deadline)
        return false;
    struct buffer reason = {0};
    if (!connect_pair(channel, &theirs, &reason)) {
        try_next_path(channel, reason);
        return true;
    }
    verbs_write_scratch(channel, 1);
    verbs_write_scratch(channel, verbs_mtu_bytes(channel->mtu));
    channel->setup->deadline = host_now() + PROBE_SECONDS * second;
    verbs_attend_later(channel);
    return true;
}

static bool hear_refuse(struct verbs_channel *channel, struct reader *note)
{
    const char *text = get_string(note);
    if (note->failed || !channel->qp)
        return false;
    struct buffer reason = {0};
    buffer_printf(&reason, "%s", text);
    try_next_path(channel, reason);
    return true;
}

static bool hear(struct verbs_channel *channel, struct reader *note)
{
    bool leads = channel->base.leads;
    switch (get_u8(note)) {
    case NOTE_ADDRESSES:
        return leads && hear_addresses(channel, note);
    case NOTE_TRY:
        return !leads && hear_try(channel, note);
    case NOTE_ACCEPT:
        return leads && hear_accept(channel, note);
    case NOTE_REFUSE:
        return leads && hear_refuse(channel, note);
    case NOTE_PROVEN:
        if (leads || !channel->qp)
            return false;
        become_ready(channel);
        return true;
    default:
        return false;
    }
}

void verbs_setup_hear(struct channel *base, struct reader note, int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
    struct verbs_channel *channel = verbs_channel_of(base);
    if (channel->setup && !hear(channel, &note))
        base->events->decline(base, "the two processes do not speak the same verbs protocol");
}

void verbs_setup_begin(struct channel *base)
{
    struct verbs_channel *channel = verbs_channel_of(base);
    channel->setup = xcalloc(1, sizeof *channel->setup);
    if (base->leads)
        return;
    struct buffer note = {0};
    put_u8(&note, NOTE_ADDRESSES);
    put_u8(&note, VERSION);
    put_u8(&note, (uint8_t)verbs_survey.address_count);
    for (size_t i = 0; i < verbs_survey.address_count; i++)
        verbs_address_put(&note, &verbs_survey.addresses[i]);
    tell(channel, &note);
}
