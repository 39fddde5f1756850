#include "run/sync/send.h"

#include "base/alloc.h"
#include "run/sync/pieces.h"
#include "run/sync/protocol.h"
#include "run/sync/relocate.h"
#include "run/sync/remotes.h"
#include "run/sync/scan.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
    RELOCATED_SIZE_MAX = 128 << 20, /* such a file is held in memory */
};

struct sending {
    struct manifest list;
    struct words environments; /* their paths, each empty or with a slash at the end */
    struct remote **remotes;
    size_t remote_count;
    struct remote **audience; /* of the pieces that are being packed */
    size_t audience_count;
    struct packer packer;
    uint64_t total;
    uint64_t sent;
};

static bool send_list(struct sending *sending)
{
    struct buffer bytes = {0};
    bool going = true;
    for (size_t i = 0; i < sending->list.count && going; i++) {
        put_entry(&bytes, &sending->list.entries[i]);
        if (bytes.size >= SYNC_MESSAGE_SIZE || i + 1 == sending->list.count)
            going = remotes_stream(sending->remotes, sending->remote_count, SYNC_LIST, &bytes);
    }
    buffer_free(&bytes);
    if (going)
        remotes_ask(REMOTE_OPEN, SYNC_LISTED, NULL);
    return going && remotes_wait("comparing the copies");
}

/* conda marks an environment with the first of these, and venv with the second. */
static void find_environments(struct sending *sending)
{
    manifest_each(entry, &sending->list)
    {
        const char *name = basename(entry->path);
        if (strcmp(name, entry->kind == ENTRY_FOLDER ? "conda-meta" : "pyvenv.cfg") == 0)
            words_take(&sending->environments, xstrndup(entry->path, (size_t)(name - entry->path)));
    }
}

static bool is_in_environment(const struct sending *sending, const char *path)
{
    for (size_t i = 0; i < sending->environments.count; i++) {
        const char *prefix = sending->environments.items[i];
        if (strncmp(path, prefix, strlen(prefix)) == 0)
            return true;
    }
    return false;
}

/* Home looks for mentions of the folder, so that no host need search a file that has none. */
static enum relocation choose_relocation(const struct sending *sending, const struct entry *entry,
                                         int file)
{
    enum relocation where = is_in_environment(sending, entry->path) ? RELOCATE_EVERYWHERE
                            : entry->mode & S_IXUSR                 ? RELOCATE_FIRST_LINE
                                                                    : RELOCATE_NOWHERE;
    if (file < 0 || where == RELOCATE_NOWHERE || entry->size > RELOCATED_SIZE_MAX)
        return RELOCATE_NOWHERE;
    struct buffer bytes = {0};
    scan_load(file, where == RELOCATE_EVERYWHERE ? entry->size : PATH_MAX, &bytes);
    struct move move = {home.request.paths, home.request.paths.items[0]};
    bool has_mention = (where == RELOCATE_EVERYWHERE || !strncmp(buffer_text(&bytes), "#!", 2)) &&
                       relocate_bytes(&move, where, &bytes);
    buffer_free(&bytes);
    return has_mention ? where : RELOCATE_NOWHERE;
}

static bool flush(struct packer *packer)
{
    struct sending *sending = container_of(packer, struct sending, packer);
    sending->sent = min_size(sending->sent + packer->pieces.size, sending->total);
    home_show("sending %s to %zu host%s: %s of %s", home.name, sending->remote_count,
              plural(sending->remote_count), size_text(sending->sent).text,
              size_text(sending->total).text);
    return !packer->pieces.size ||
           remotes_stream(sending->audience, sending->audience_count, SYNC_PIECES, &packer->pieces);
}

static size_t find_audience(const struct sending *sending, size_t index, struct remote **audience)
{
    size_t count = 0;
    for (size_t i = 0; i < sending->remote_count; i++) {
        struct remote *remote = sending->remotes[i];
        if (remote->state == REMOTE_WANTING && index / 8 < remote->wants.size &&
            remote->wants.data[index / 8] & 1 << index % 8)
            audience[count++] = remote;
    }
    return count;
}

/* Files share a message while the same hosts want them. */
static bool address(struct sending *sending, struct remote *const *audience, size_t count)
{
    size_t size = count * sizeof *audience;
    if (count == sending->audience_count && memcmp(audience, sending->audience, size) == 0)
        return true;
    bool going = flush(&sending->packer);
    memcpy(sending->audience, audience, size);
    sending->audience_count = count;
    return going;
}

static char *send_files(struct sending *sending)
{
    struct remote **audience = xcalloc(sending->remote_count, sizeof *audience);
    for (size_t i = 0; i < sending->list.count; i++)
        sending->total += find_audience(sending, i, audience) ? sending->list.entries[i].size : 0;

    char *error = NULL;
    for (size_t i = 0; i < sending->list.count && !error && !remotes_are_stopped(); i++) {
        const struct entry *entry = &sending->list.entries[i];
        size_t count = find_audience(sending, i, audience);
        if (!count || !address(sending, audience, count))
            continue;
        int file = scan_open(home.folder, entry->path);
        int result = pieces_pack(&sending->packer, (uint32_t)i,
                                 choose_relocation(sending, entry, file), file);
        if (result && result != -ENOENT && result != -ECANCELED)
            error = xasprintf("cannot read %s/%s: %s (--sync-exclude leaves it out)", home.name,
                              entry->path, strerror(-result));
    }
    free(audience);
    if (!error && flush(&sending->packer) && !remotes_are_stopped()) {
        remotes_ask(REMOTE_WANTING, SYNC_SENT, NULL);
        remotes_wait("completing the copies");
    }
    return error;
}

char *send_folder(void)
{
    size_t most = remotes_count(REMOTE_OPEN);
    struct sending sending = {.remotes = xcalloc(most, sizeof(struct remote *)),
                              .audience = xcalloc(most, sizeof(struct remote *)),
                              .packer.flush = flush};
    remotes_each(remote, REMOTE_OPEN) sending.remotes[sending.remote_count++] = remote;

    home_show("listing %s", home.name);
    struct scan scan = {.folder = home.folder,
                        .name = home.name,
                        .excludes = &home.request.excludes,
                        .at_home = true,
                        .is_stopped = remotes_are_stopped};
    char *error = scan_folder(&scan, &sending.list);
    if (!error && send_list(&sending)) {
        find_environments(&sending);
        error = send_files(&sending);
    }
    for (size_t i = 0; i < sending.remote_count; i++)
        buffer_free(&sending.remotes[i]->wants);
    buffer_free(&sending.packer.pieces);
    words_free(&sending.environments);
    manifest_free(&sending.list);
    free(sending.audience);
    free(sending.remotes);
    return error;
}
