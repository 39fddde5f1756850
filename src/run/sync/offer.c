#include "run/sync/offer.h"

#include "base/alloc.h"
#include "run/kit/payload.h"
#include "run/sync/clerk.h"
#include "run/sync/pieces.h"
#include "run/sync/protocol.h"
#include "run/sync/scan.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MESSAGES_IN_FLIGHT = 8
};

struct offering {
    struct copy *copy;
    struct entry **offers;
    uint32_t count;
    struct packer packer;
    uint32_t in_flight;
    char *error; /* the first */
};

static bool is_offered(const struct entry *entry)
{
    return entry->is_result && !entry->excluded;
}

bool offer_has_any(const struct copy *copy)
{
    manifest_each(entry, &copy->manifest)
    {
        if (is_offered(entry))
            return true;
    }
    return false;
}

/* Opens the file as home should have it. Returns a descriptor or a negative errno. */
static int open_result(const struct copy *copy, const struct entry *entry)
{
    int file = scan_open(copy->folder, entry->path);
    if (file < 0 || entry->relocation == RELOCATE_NOWHERE)
        return file;
    struct buffer bytes = {0};
    int error = scan_load(file, SIZE_MAX, &bytes);
    close(file);
    relocate_bytes(&copy->outward, entry->relocation, &bytes);
    file = memfd_create("result", MFD_CLOEXEC);
    if (!error)
        error = file < 0 ? -errno : file_write(file, bytes.data, bytes.size);
    buffer_free(&bytes);
    if (error && file >= 0)
        close(file);
    return error ? error : file;
}

static void note_error(struct offering *offering, const struct entry *entry, int error)
{
    if (error && !offering->error)
        offering->error = xasprintf("cannot read %s: %s", entry->path, strerror(-error));
}

static void add_offer(struct offering *offering, struct entry *entry, struct buffer *body)
{
    struct entry offered = *entry;
    uint8_t digest[DIGEST_SIZE] = {0};
    if (entry->kind == ENTRY_FILE) {
        int file = open_result(offering->copy, entry);
        int error = file < 0 ? file : scan_digest(file, digest);
        if (file >= 0)
            close(file);
        note_error(offering, entry, error == -ENOENT ? 0 : error);
        if (error)
            return;
    }
    offered.target = entry->target ? relocate_text(&offering->copy->outward, entry->target) : NULL;
    put_entry(body, &offered);
    buffer_append(body, digest, sizeof digest);
    free(offered.target);
    offering->offers[offering->count++] = entry;
}

static void send_offers(struct offering *offering)
{
    struct buffer body = {0};
    uint32_t excluded = 0;
    manifest_each(entry, &offering->copy->manifest)
    {
        excluded += entry->is_result && entry->excluded && entry->kind != ENTRY_FOLDER;
        if (is_offered(entry))
            add_offer(offering, entry, &body);
        if (body.size >= SYNC_MESSAGE_SIZE)
            clerk_send(SYNC_OFFER, &body);
    }
    clerk_send(SYNC_OFFER, &body);
    put_string(&body, offering->copy->path);
    put_u32(&body, excluded);
    clerk_send(SYNC_OFFERED, &body);
}

/* Home says nothing else while it is being sent pieces. */
static void await_room(struct offering *offering, uint32_t most)
{
    for (struct reader taken; offering->in_flight > most; offering->in_flight--)
        clerk_take(NULL, &taken);
}

static bool flush(struct packer *packer)
{
    struct offering *offering = container_of(packer, struct offering, packer);
    struct buffer body = {0};
    put_u8(&body, 0);
    buffer_append(&body, packer->pieces.data, packer->pieces.size);
    packer->pieces.size = 0;
    clerk_send(SYNC_PIECES, &body);
    offering->in_flight++;
    await_room(offering, MESSAGES_IN_FLIGHT - 1);
    return true;
}

static void send_files(struct offering *offering, struct reader asked)
{
    char *kept = xmemdup(asked.data, asked.size);
    for (asked.data = kept; asked.size && !asked.failed;) {
        uint32_t index = get_u32(&asked);
        if (index >= offering->count)
            continue;
        const struct entry *entry = offering->offers[index];
        int file = open_result(offering->copy, entry);
        note_error(offering, entry, pieces_pack(&offering->packer, index, RELOCATE_NOWHERE, file));
    }
    free(kept);
    flush(&offering->packer);
    await_room(offering, 0);
    clerk_send(SYNC_SENT, NULL);
}

static void settle(struct offering *offering, struct reader *body)
{
    for (uint32_t i = 0; i < offering->count; i++) {
        struct entry *entry = offering->offers[i];
        entry->is_result = !get_u8(body);
        uint64_t origin = get_u64(body);
        entry->origin = entry->is_result ? entry->origin : origin;
        if (entry->is_result && !offering->error)
            offering->error = xasprintf("%s did not arrive", entry->path);
    }
    /* If the job has filled the disk, the next run offers all this again, and home has it. */
    if (offering->count)
        free(copy_save(offering->copy));
}

char *offer_results(struct copy *copy)
{
    struct offering offering = {.copy = copy,
                                .offers = xcalloc(copy->manifest.count, sizeof(struct entry *)),
                                .packer.flush = flush};
    send_offers(&offering);
    struct reader body;
    while (clerk_take(NULL, &body) == SYNC_FETCH)
        send_files(&offering, body);
    settle(&offering, &body);
    buffer_free(&offering.packer.pieces);
    free(offering.offers);
    return offering.error;
}
