#include "mpi/btl/verbs/setup.h"

#include "base/alloc.h"
#include "mpi/btl/verbs/proof.h"
#include "mpi/btl/verbs/survey.h"
#include "mpi/rte/rte.h"

enum note_type {
    NOTE_ADDRESSES,
    NOTE_TRY,
    NOTE_ACCEPT,
    NOTE_REFUSE,
    NOTE_PROVEN,
};

enum {
    VERSION = 1,
};

struct verbs_setup {
    struct verbs_pair *pair;
    struct verbs_sender *sender;
    struct verbs_search search;
    struct verbs_proof proof;
    struct buffer failure; /* why the best path failed */
    bool is_over;
};

static void tell(struct verbs_setup *setup, struct buffer *note)
{
    struct channel *channel = setup->pair->channel;
    channel->events->tell(channel, note, -1);
    buffer_free(note);
}

static void decline(struct verbs_setup *setup, const char *reason)
{
    struct channel *channel = setup->pair->channel;
    channel->events->decline(channel, reason);
}

static void put_endpoint(struct buffer *note, const struct verbs_endpoint *endpoint)
{
    put_u32(note, endpoint->number);
    put_u32(note, endpoint->first_packet);
    put_u64(note, endpoint->scratch.address);
    put_u32(note, endpoint->scratch.key);
    put_u8(note, endpoint->serves);
    put_u8(note, endpoint->read_depth);
    put_u8(note, endpoint->revision);
}

static struct verbs_endpoint get_endpoint(struct reader *note)
{
    struct verbs_endpoint endpoint = {0};
    endpoint.number = get_u32(note);
    endpoint.first_packet = get_u32(note);
    endpoint.scratch.address = get_u64(note);
    endpoint.scratch.key = get_u32(note);
    struct reader added = *note; /* since the first release */
    endpoint.serves = get_u8(&added);
    endpoint.read_depth = get_u8(&added);
    endpoint.revision = get_u8(&added);
    return endpoint;
}

/* Finding that an address has no neighbour takes the kernel a second, in which nothing else runs.
 */
static bool connect_pair(struct verbs_setup *setup, const struct verbs_endpoint *theirs,
                         struct buffer *reason)
{
    if (!verbs_pair_connect(setup->pair, theirs, reason)) {
        verbs_path_mark_dead(setup->pair, buffer_text(reason));
        return false;
    }
    verbs_send_route(setup->sender, (struct verbs_target){0});
    return true;
}

static void become_ready(struct verbs_setup *setup)
{
    struct verbs_pair *pair = setup->pair;
    setup->is_over = true;
    verbs_path_mark_proven(pair);
    if (pair->stage == VERBS_SETTING_UP)
        pair->stage = VERBS_OPEN;
    else
        verbs_attend_later(pair); /* it has already failed */
    pair->channel->events->ready(pair->channel);
}

static void start_over(struct verbs_setup *setup)
{
    if (setup->pair->qp) {
        verbs_pair_stop(setup->pair);
        verbs_send_reset(setup->sender);
        verbs_pair_release(setup->pair, true);
    }
    setup->pair->stage = VERBS_SETTING_UP;
    setup->proof.deadline = 0;
}

/* Makes a queue pair for the latest path, and asks the follower to do the same. */
static bool propose(struct verbs_setup *setup, struct buffer *reason)
{
    start_over(setup);
    if (!verbs_pair_create(setup->pair, reason))
        return false;
    const struct verbs_search *search = &setup->search;
    struct buffer note = {0};
    put_u8(&note, NOTE_TRY);
    put_u8(&note, VERSION);
    put_u8(&note, (uint8_t)(search->tried[search->attempts - 1].remote - search->remotes));
    verbs_address_put(&note, setup->pair->local);
    put_u8(&note, setup->pair->mtu);
    put_endpoint(&note, &setup->pair->ours);
    tell(setup, &note);
    return true;
}

static void give_up(struct verbs_setup *setup)
{
    struct buffer reason = setup->failure;
    setup->failure = (struct buffer){0};
    start_over(setup);
    if (reason.size == 0 && setup->search.rail_count == 0) {
        setup->pair->local = &verbs_survey.addresses[0];
        setup->pair->remote = setup->search.remotes[0];
        buffer_printf(&reason, "no fabric, partition or kind of address is shared ");
        verbs_pair_describe(setup->pair, &reason);
    }
    decline(setup, buffer_text(&reason));
    buffer_free(&reason);
}

/* Takes over the reason why the last path failed, which is empty at first. */
static void try_next_path(struct verbs_setup *setup, struct buffer reason)
{
    do {
        if (setup->failure.size == 0)
            buffer_append(&setup->failure, reason.data, reason.size);
        buffer_free(&reason);
        const struct verbs_path *path = verbs_search_next(&setup->search);
        if (!path) {
            give_up(setup);
            return;
        }
        setup->pair->local = path->local;
        setup->pair->remote = *path->remote;
        setup->pair->mtu = verbs_path_mtu(setup->pair);
    } while (verbs_path_is_dead(setup->pair, &reason) || !propose(setup, &reason));
}

void verbs_setup_free(struct verbs_setup **place)
{
    if (*place)
        buffer_free(&(*place)->failure);
    free(*place);
    *place = NULL;
}

bool verbs_setup_attend(struct verbs_setup **place, bool idle)
{
    struct verbs_setup *setup = *place;
    if (setup->proof.deadline == 0)
        return false;
    struct buffer reason = {0};
    enum verbs_verdict verdict = verbs_proof_attend(&setup->proof, setup->sender, idle, &reason);
    if (verdict == VERBS_PROVEN) {
        struct buffer note = {0};
        put_u8(&note, NOTE_PROVEN);
        tell(setup, &note);
        become_ready(setup);
        verbs_setup_free(place);
    } else if (verdict == VERBS_DISPROVEN ||
               (verdict == VERBS_TRY_AGAIN && !propose(setup, &reason))) {
        try_next_path(setup, reason);
    }
    return verdict != VERBS_UNDECIDED;
}

/* Those that hear a note return false if it makes no sense. */

static bool hear_addresses(struct verbs_setup *setup, struct reader *note)
{
    uint8_t version = get_u8(note);
    size_t count = min_size(get_u8(note), VERBS_ADDRESSES_MAX);
    if (version < VERSION || count == 0 || setup->search.remote_count > 0)
        return false;
    for (size_t i = 0; i < count; i++)
        verbs_address_get(note, &setup->search.remotes[i]);
    if (note->failed)
        return false;
    setup->search.remote_count = count;
    try_next_path(setup, (struct buffer){0});
    return true;
}

static bool hear_try(struct verbs_setup *setup, struct reader *note)
{
    start_over(setup);
    uint8_t version = get_u8(note);
    uint8_t index = get_u8(note);
    verbs_address_get(note, &setup->pair->remote);
    setup->pair->mtu = get_u8(note);
    struct verbs_endpoint theirs = get_endpoint(note);
    if (note->failed || version < VERSION || index >= verbs_survey.address_count ||
        setup->pair->mtu < IBV_MTU_256 || setup->pair->mtu > verbs_survey.addresses[index].mtu)
        return false;
    setup->pair->local = &verbs_survey.addresses[index];

    struct buffer reason = {0};
    struct buffer answer = {0};
    if (!verbs_path_is_dead(setup->pair, &reason) && verbs_pair_create(setup->pair, &reason) &&
        connect_pair(setup, &theirs, &reason)) {
        put_u8(&answer, NOTE_ACCEPT);
        put_endpoint(&answer, &setup->pair->ours);
    } else {
        start_over(setup);
        put_u8(&answer, NOTE_REFUSE);
        put_string(&answer, buffer_text(&reason));
    }
    buffer_free(&reason);
    tell(setup, &answer);
    return true;
}

static bool hear_accept(struct verbs_setup *setup, struct reader *note)
{
    struct verbs_endpoint theirs = get_endpoint(note);
    if (note->failed || !setup->pair->qp || setup->proof.deadline)
        return false;
    struct buffer reason = {0};
    if (!connect_pair(setup, &theirs, &reason)) {
        try_next_path(setup, reason);
        return true;
    }
    verbs_proof_post(&setup->proof, setup->sender);
    return true;
}

static bool hear_refuse(struct verbs_setup *setup, struct reader *note)
{
    const char *text = get_string(note);
    if (note->failed || !setup->pair->qp)
        return false;
    struct buffer reason = {0};
    buffer_printf(&reason, "%s", text);
    try_next_path(setup, reason);
    return true;
}

static bool hear(struct verbs_setup *setup, struct reader *note)
{
    bool leads = setup->pair->channel->leads;
    switch (get_u8(note)) {
    case NOTE_ADDRESSES:
        return leads && hear_addresses(setup, note);
    case NOTE_TRY:
        return !leads && hear_try(setup, note);
    case NOTE_ACCEPT:
        return leads && hear_accept(setup, note);
    case NOTE_REFUSE:
        return leads && hear_refuse(setup, note);
    case NOTE_PROVEN:
        if (leads || !setup->pair->qp)
            return false;
        become_ready(setup);
        return true;
    default:
        return false;
    }
}

void verbs_setup_hear(struct verbs_setup **place, struct reader note)
{
    struct verbs_setup *setup = *place;
    if (!hear(setup, &note))
        decline(setup, "the two processes do not speak the same verbs protocol");
    else if (setup->is_over)
        verbs_setup_free(place);
}

struct verbs_setup *verbs_setup_begin(struct verbs_sender *sender, const struct verbs_path *rails,
                                      size_t rail_count)
{
    struct verbs_setup *setup = xcalloc(1, sizeof *setup);
    setup->pair = sender->pair;
    setup->sender = sender;
    setup->search.locals = verbs_survey.addresses;
    setup->search.local_count = verbs_survey.address_count;
    setup->search.rails = rails;
    setup->search.rail_count = rail_count;
    if (verbs_survey.affords_all_adapters)
        setup->search.local_rank = (unsigned)rte_self.local_rank;
    if (setup->pair->channel->leads)
        return setup;
    struct buffer note = {0};
    put_u8(&note, NOTE_ADDRESSES);
    put_u8(&note, VERSION);
    put_u8(&note, (uint8_t)verbs_survey.address_count);
    for (size_t i = 0; i < verbs_survey.address_count; i++)
        verbs_address_put(&note, &verbs_survey.addresses[i]);
    tell(setup, &note);
    return setup;
}
