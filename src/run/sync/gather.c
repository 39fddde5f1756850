#include "run/sync/gather.h"

#include "base/alloc.h"
#include "base/map.h"
#include "run/sync/landing.h"
#include "run/sync/pieces.h"
#include "run/sync/protocol.h"
#include "run/sync/remotes.h"

#include <sodium.h>
#include <string.h>
#include <unistd.h>

enum {
    SENDERS_MAX = 8, /* at once */
    NOTICES_MAX = 5,
    NAMES_MAX = 4, /* in a line */
};

/* The same thing under the same name, from one host or more. */
struct version {
    struct offer **offers;
    size_t offer_count;
    size_t tried;   /* of those */
    bool has_rival; /* some host has other bytes under that name */
    bool is_new;
    bool is_aside;
    uint64_t origin;
    char *path; /* where it is at home, or NULL if it is not */
    const char *host;
};

struct offer {
    const struct entry *entry;
    const uint8_t *digest;
    struct source *source;
    struct version *version;
    bool is_asked;
};

struct source {
    crypto_generichash_state hash; /* of what has come of the file that is arriving */
    struct remote *remote;
    struct offer *offers;
    struct buffer asks; /* u32 indices */
    struct offer *arriving;
    struct landing landing;
    int error;
};

static struct {
    struct map sources; /* by node */
    struct offer **offers;
    size_t offer_count;
    struct version *versions;
    size_t version_count;
    bool of_earlier_run;
    uint64_t total;
    uint64_t received;
} gathering;

static int compare_contents(const struct offer *one, const struct offer *other)
{
    int order = strcmp(one->entry->path, other->entry->path);
    /* A folder comes first, and so keeps its name. */
    if (!order)
        order = (other->entry->kind == ENTRY_FOLDER) - (one->entry->kind == ENTRY_FOLDER);
    if (!order)
        order = strcmp(one->entry->target ? one->entry->target : "",
                       other->entry->target ? other->entry->target : "");
    return order ? order : memcmp(one->digest, other->digest, DIGEST_SIZE);
}

static int compare_offers(const void *first, const void *second)
{
    const struct offer *one = *(struct offer *const *)first;
    const struct offer *other = *(struct offer *const *)second;
    int order = compare_contents(one, other);
    return order ? order : one->source->remote->node < other->source->remote->node ? -1 : 1;
}

static void enlist(struct remote *remote)
{
    struct source *source = aligned_alloc(_Alignof(struct source), sizeof *source);
    *source = (struct source){.remote = remote,
                              .offers = xcalloc(remote->offers.count, sizeof(struct offer))};
    map_put(&gathering.sources, &remote->node, sizeof remote->node, source);
    gathering.offers = xreallocarray(gathering.offers, gathering.offer_count + remote->offers.count,
                                     sizeof *gathering.offers);
    for (size_t i = 0; i < remote->offers.count; i++) {
        source->offers[i] =
            (struct offer){.entry = &remote->offers.entries[i],
                           .digest = (uint8_t *)remote->digests.data + i * DIGEST_SIZE,
                           .source = source};
        gathering.offers[gathering.offer_count++] = &source->offers[i];
    }
}

static const struct entry *entry_of(const struct version *version)
{
    return version->offers[0]->entry;
}

static void find_versions(void)
{
    if (gathering.offer_count)
        qsort(gathering.offers, gathering.offer_count, sizeof *gathering.offers, compare_offers);
    gathering.versions = xcalloc(gathering.offer_count, sizeof *gathering.versions);
    struct version *last = NULL;
    for (size_t i = 0; i < gathering.offer_count; i++) {
        struct offer *offer = gathering.offers[i];
        if (!last || compare_contents(last->offers[0], offer) != 0) {
            struct version *next = &gathering.versions[gathering.version_count++];
            next->offers = &gathering.offers[i];
            if (last && strcmp(entry_of(last)->path, offer->entry->path) == 0)
                last->has_rival = next->has_rival = true;
            gathering.total += offer->entry->size;
            last = next;
        }
        offer->version = last;
        last->offer_count++;
    }
}

static void begin_landing(struct offer *offer)
{
    struct source *source = offer->source;
    source->arriving = offer;
    source->landing = (struct landing){.entry = offer->entry,
                                       .digest = offer->digest,
                                       .host = source->remote->name,
                                       .claim = offer->version->has_rival  ? NAME_NEVER
                                                : gathering.of_earlier_run ? NAME_IF_FREE
                                                                           : NAME_IF_UNCHANGED};
    source->error = landing_open(&source->landing, home.folder);
    crypto_generichash_init(&source->hash, NULL, 0, DIGEST_SIZE);
}

static void end_landing(struct source *source, bool is_whole)
{
    if (!source->arriving)
        return;
    struct landing *landing = &source->landing;
    struct version *version = source->arriving->version;
    int error = source->error || !is_whole ? source->error : landing_commit(landing);
    if (error) {
        for (size_t i = 0; i < version->offer_count; i++)
            remote_note_trouble(version->offers[i]->source->remote,
                                xasprintf("cannot write %s/%s: %s", home.name, landing->entry->path,
                                          strerror(-error)));
        /* No other host's would fare better. */
        version->tried = version->offer_count;
    } else if (is_whole) {
        version->path = xstrdup(landing->path);
        version->host = landing->host;
        version->origin = landing->origin;
        version->is_new = landing->is_new;
        version->is_aside = landing->is_aside;
    }
    landing_close(landing);
    source->arriving = NULL;
}

static void take_piece(struct source *source, struct offer *offer, const struct piece *piece)
{
    if (source->arriving != offer) {
        end_landing(source, false);
        begin_landing(offer);
    }
    if (!source->error)
        source->error = landing_write(&source->landing, piece->bytes);
    crypto_generichash_update(&source->hash, (const uint8_t *)piece->bytes.data, piece->bytes.size);
    gathering.received = min_size(gathering.received + piece->bytes.size, gathering.total);
    if (piece->mark == PIECE_MORE && !source->error)
        return;

    uint8_t digest[DIGEST_SIZE];
    crypto_generichash_final(&source->hash, digest, sizeof digest);
    bool is_whole = piece->mark == PIECE_LAST && !memcmp(digest, offer->digest, sizeof digest);
    if (piece->mark == PIECE_LAST && !is_whole && !source->error)
        remote_note_trouble(source->remote,
                            xasprintf("%s was still being written", offer->entry->path));
    offer->is_asked = false;
    end_landing(source, is_whole);
}

static void on_pieces(struct remote *remote, struct reader *pieces)
{
    struct source *source = map_get(&gathering.sources, &remote->node, sizeof remote->node);
    for (struct piece piece; source && pieces_next(pieces, &piece);) {
        if (piece.index < remote->offers.count && source->offers[piece.index].is_asked)
            take_piece(source, &source->offers[piece.index], &piece);
    }
    home_show("bringing results into %s: %s of %s", home.name, size_text(gathering.received).text,
              size_text(gathering.total).text);
}

/* Lands what has no bytes to fetch, and asks for the rest. Returns whether it has asked. */
static bool try_next_offer(struct version *version)
{
    while (!version->path && version->tried < version->offer_count) {
        struct offer *offer = version->offers[version->tried++];
        struct source *source = offer->source;
        if (offer->entry->kind != ENTRY_FILE) {
            begin_landing(offer);
            end_landing(source, true);
        } else if (source->remote->state == REMOTE_OFFERING) {
            offer->is_asked = true;
            put_u32(&source->asks, (uint32_t)(offer - source->offers));
            return true;
        }
    }
    return false;
}

static void wait_for_senders(uint32_t most)
{
    while (remotes_count(REMOTE_BUSY) > most && remotes_hear())
        continue;
}

/* Returns whether a further round might bring more, from hosts that have not been tried. */
static bool fetch_round(void)
{
    bool has_asked = false;
    for (size_t i = 0; i < gathering.version_count && !remotes_are_stopped(); i++)
        has_asked = try_next_offer(&gathering.versions[i]) || has_asked;
    map_each(entry, &gathering.sources) {
        struct source *source = entry->value;
        wait_for_senders(SENDERS_MAX - 1);
        if (source->asks.size && source->remote->state == REMOTE_OFFERING && !remotes_are_stopped())
            remote_ask(source->remote, SYNC_FETCH, &source->asks);
        buffer_free(&source->asks);
    }
    wait_for_senders(0);
    map_each(entry, &gathering.sources)
        end_landing(entry->value, false);
    return has_asked && !remotes_are_stopped();
}

static void complete_folders(void)
{
    for (size_t i = gathering.version_count; i-- > 0;) {
        const struct version *version = &gathering.versions[i];
        if (version->is_new && entry_of(version)->kind == ENTRY_FOLDER)
            landing_set_mode(home.folder, version->path, entry_of(version)->mode);
    }
}

/* A line's list of names, of which only the first few are shown. */
struct names {
    struct buffer text;
    size_t count;
};

static void names_add(struct names *names, const char *name)
{
    if (names->count++ < NAMES_MAX)
        buffer_printf(&names->text, "%s%s", names->text.size ? ", " : "", name);
}

static const char *names_text(struct names *names)
{
    if (names->count > NAMES_MAX)
        buffer_printf(&names->text, " and %zu more", names->count - NAMES_MAX);
    return buffer_text(&names->text);
}

/* The versions are all of one name. Returns whether there is something to tell. */
static bool tell_of_name(const struct version *versions, size_t count, bool aloud)
{
    struct names kept = {0};
    for (size_t i = 0; i < count; i++) {
        if (versions[i].is_aside)
            names_add(&kept, versions[i].path);
    }
    const char *path = entry_of(versions)->path;
    if (aloud && kept.count && count > 1)
        home_say("hosts wrote different versions of %s, which are kept as %s", path,
                 names_text(&kept));
    else if (aloud && kept.count)
        home_say("%s %s, so the version from %s is kept as %s", path,
                 gathering.of_earlier_run ? "is different here" : "has changed here too",
                 versions->host, names_text(&kept));
    buffer_free(&kept.text);
    return kept.count > 0;
}

static void tell_of_conflicts(void)
{
    size_t told = 0;
    for (size_t first = 0, end = 0; first < gathering.version_count; first = end) {
        const struct version *versions = gathering.versions;
        const char *path = entry_of(&versions[first])->path;
        while (end < gathering.version_count && !strcmp(entry_of(&versions[end])->path, path))
            end++;
        told += tell_of_name(&versions[first], end - first, told < NOTICES_MAX);
    }
    if (told > NOTICES_MAX)
        home_say("the same goes for %zu more name%s", told - NOTICES_MAX,
                 plural(told - NOTICES_MAX));
}

static void tell_what_came(void)
{
    struct names files = {0};
    struct names folders = {0};
    uint64_t size = 0;
    for (size_t i = 0; i < gathering.version_count; i++) {
        const struct version *version = &gathering.versions[i];
        if (!version->is_new)
            continue;
        names_add(entry_of(version)->kind == ENTRY_FOLDER ? &folders : &files, version->path);
        size += entry_of(version)->size;
    }
    const char *whose = gathering.of_earlier_run ? " that an earlier run had left" : "";
    if (files.count)
        home_say("%zu file%s (%s)%s came back into %s: %s", files.count, plural(files.count),
                 size_text(size).text, whose, home.name, names_text(&files));
    else if (folders.count)
        home_say("%zu folder%s%s came back into %s: %s", folders.count, plural(folders.count),
                 whose, home.name, names_text(&folders));
    buffer_free(&files.text);
    buffer_free(&folders.text);
}

static void dismiss(void *item)
{
    struct source *source = item;
    struct remote *remote = source->remote;
    struct buffer body = {0};
    for (size_t i = 0; i < remote->offers.count; i++) {
        put_u8(&body, source->offers[i].version->path != NULL);
        put_u64(&body, source->offers[i].version->origin);
    }
    if (remote->state == REMOTE_OFFERING)
        remote_ask(remote, SYNC_SETTLED, &body);
    buffer_free(&body);
    manifest_free(&remote->offers);
    buffer_free(&remote->digests);
    free(source->offers);
    free(source);
}

size_t gather_results(bool of_earlier_run)
{
    gathering.of_earlier_run = of_earlier_run;
    remotes_each(remote, REMOTE_OFFERING) enlist(remote);
    find_versions();
    home.on_pieces = on_pieces;
    while (fetch_round())
        continue;
    home.on_pieces = NULL;
    complete_folders();
    /* The copies are about to be removed. */
    if (home.request.clear)
        syncfs(home.folder);
    tell_of_conflicts();
    tell_what_came();

    map_clear(&gathering.sources, dismiss);
    size_t new_count = 0;
    for (size_t i = 0; i < gathering.version_count; i++) {
        new_count += gathering.versions[i].is_new;
        free(gathering.versions[i].path);
    }
    free(gathering.versions);
    free(gathering.offers);
    memset(&gathering, 0, sizeof gathering);
    return new_count;
}
