#include "run/sync/fill.h"

#include "base/alloc.h"
#include "run/kit/payload.h"
#include "run/sync/clerk.h"
#include "run/sync/pieces.h"
#include "run/sync/protocol.h"
#include "run/sync/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct filling {
    struct copy *copy;
    struct manifest list;
    bool *missing; /* for each entry of the list: the copy must be given it */
    int file;      /* the one that is arriving, or -1 */
};

static char *explain(const struct filling *filling, const struct entry *entry, int error)
{
    bool is_full = error == -ENOSPC || error == -EDQUOT;
    return xasprintf("cannot write %s/%s: %s%s", filling->copy->path, entry->path, strerror(-error),
                     is_full ? " (see --sync-exclude and SKIFF_SYNC_STORE in skiff-sync(7))" : "");
}

static void acknowledge(uint8_t ticket)
{
    struct buffer body = {0};
    put_u8(&body, ticket);
    clerk_send(SYNC_TAKEN, &body);
}

static char *receive_list(struct manifest *list)
{
    for (struct reader body; clerk_take(NULL, &body) == SYNC_LIST;) {
        acknowledge(get_u8(&body));
        while (body.size && !body.failed)
            get_entry(&body, list);
        if (body.failed)
            return xstrdup("the list of files is malformed");
    }
    return NULL;
}

/* The copy's owner must be able to read what root, or a group, could read at home. */
static mode_t mode_in_copy(const struct entry *listed)
{
    return listed->kind == ENTRY_FOLDER ? listed->mode | S_IRUSR | S_IXUSR
                                        : (listed->mode & ACCESSPERMS) | S_IRUSR;
}

static bool is_current(const struct entry *held, const struct entry *listed)
{
    if (!held || !listed)
        return false;
    if (held->kind == ENTRY_FOLDER || listed->kind == ENTRY_FOLDER)
        return held->kind == listed->kind;
    return held->origin == listed->stamp && held->mode == mode_in_copy(listed) && !held->is_result;
}

/* Notes what is missing, and returns whether the copy needs any change at all. */
static bool compare(struct filling *filling)
{
    const struct manifest *manifest = &filling->copy->manifest;
    size_t accounted = 0;
    bool differs = false;
    for (size_t i = 0; i < filling->list.count; i++) {
        const struct entry *listed = &filling->list.entries[i];
        const struct entry *held = manifest_find(manifest, listed->path);
        filling->missing[i] = !is_current(held, listed);
        differs = differs || filling->missing[i] || held->mode != mode_in_copy(listed);
        accounted += !filling->missing[i];
    }
    return differs || accounted < manifest->count;
}

static void send_wants(const struct filling *filling)
{
    size_t size = filling->list.count / 8 + 1;
    struct buffer bits = {.data = xcalloc(size, 1), .size = size, .capacity = size};
    for (size_t i = 0; i < filling->list.count; i++) {
        if (filling->missing[i] && filling->list.entries[i].kind == ENTRY_FILE)
            bits.data[i / 8] = (char)(bits.data[i / 8] | 1 << i % 8);
    }
    clerk_send(SYNC_WANT, &bits);
}

static char *remove_outdated(const struct filling *filling)
{
    const struct copy *copy = filling->copy;
    manifest_each(held, &copy->manifest)
    {
        if (held->kind == ENTRY_FOLDER && !(held->mode & S_IWUSR))
            fchmodat(copy->folder, held->path, held->mode | S_IWUSR, 0);
    }
    for (size_t i = copy->manifest.count; i-- > 0;) {
        const struct entry *held = &copy->manifest.entries[i];
        if (held->is_result || is_current(held, manifest_find(&filling->list, held->path)))
            continue;
        /* A folder stays while it has excluded results. */
        if (unlinkat(copy->folder, held->path, held->kind == ENTRY_FOLDER ? AT_REMOVEDIR : 0) < 0 &&
            errno != ENOTEMPTY && errno != ENOENT)
            return explain(filling, held, -errno);
    }
    return NULL;
}

static int make_symlink(const struct copy *copy, const struct entry *listed)
{
    char *target = relocate_text(&copy->inward, listed->target);
    int error = symlinkat(target, copy->folder, listed->path) < 0 ? -errno : 0;
    free(target);
    return error;
}

static int make_hard_link(const struct filling *filling, struct entry *listed)
{
    int folder = filling->copy->folder;
    listed->relocation = manifest_find(&filling->list, listed->target)->relocation;
    /* Its target may have left home since the list was made. */
    bool made = linkat(folder, listed->target, folder, listed->path, 0) == 0 || errno == ENOENT;
    return made ? 0 : -errno;
}

static char *make_missing(const struct filling *filling, enum entry_kind kind)
{
    for (size_t i = 0; i < filling->list.count; i++) {
        struct entry *listed = &filling->list.entries[i];
        int error = 0;
        if (!filling->missing[i] || listed->kind != kind)
            continue;
        if (kind == ENTRY_FOLDER)
            error = mkdirat(filling->copy->folder, listed->path, S_IRWXU) < 0 ? -errno : 0;
        else if (kind == ENTRY_SYMLINK)
            error = make_symlink(filling->copy, listed);
        else
            error = make_hard_link(filling, listed);
        if (error)
            return explain(filling, listed, error);
    }
    return NULL;
}

static int relocate_file(const struct filling *filling, enum relocation where)
{
    struct buffer bytes = {0};
    int error = scan_load(filling->file, SIZE_MAX, &bytes);
    if (!error && relocate_bytes(&filling->copy->inward, where, &bytes))
        error = ftruncate(filling->file, 0) < 0 || lseek(filling->file, 0, SEEK_SET) < 0
                    ? -errno
                    : file_write(filling->file, bytes.data, bytes.size);
    buffer_free(&bytes);
    return error;
}

static int complete_file(const struct filling *filling, const struct entry *listed)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, listed->modified};
    int error = listed->relocation ? relocate_file(filling, listed->relocation) : 0;
    if (!error &&
        (fchmod(filling->file, mode_in_copy(listed)) < 0 || futimens(filling->file, times) < 0))
        error = -errno;
    return error;
}

static char *take_piece(struct filling *filling, const struct piece *piece)
{
    int folder = filling->copy->folder;
    struct entry *listed = &filling->list.entries[piece->index];
    listed->relocation = piece->relocation;
    if (filling->file < 0)
        filling->file =
            openat(folder, listed->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (filling->file < 0)
        return explain(filling, listed, -errno);

    int error = file_write(filling->file, piece->bytes.data, piece->bytes.size);
    if (!error && piece->mark == PIECE_MORE)
        return NULL;
    if (!error && piece->mark == PIECE_LAST)
        error = complete_file(filling, listed);
    if (close(filling->file) < 0 && !error)
        error = -errno;
    filling->file = -1;
    if (error || piece->mark == PIECE_VOID)
        unlinkat(folder, listed->path, 0);
    return error ? explain(filling, listed, error) : NULL;
}

static char *receive_files(struct filling *filling)
{
    char *error = NULL;
    for (struct reader body; !error && clerk_take(NULL, &body) == SYNC_PIECES;) {
        uint8_t ticket = get_u8(&body);
        for (struct piece piece; !error && pieces_next(&body, &piece);)
            error = piece.index < filling->list.count ? take_piece(filling, &piece) : NULL;
        acknowledge(ticket);
    }
    return error;
}

static void complete_folders(const struct filling *filling)
{
    manifest_each(listed, &filling->list)
    {
        const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, listed->modified};
        if (listed->kind != ENTRY_FOLDER)
            continue;
        fchmodat(filling->copy->folder, listed->path, mode_in_copy(listed), 0);
        utimensat(filling->copy->folder, listed->path, times, 0);
    }
}

/* Stamps are taken last, since making a hard link changes that of its target. */
static char *record(const struct filling *filling)
{
    struct copy *copy = filling->copy;
    struct manifest found = {0};
    char *error = copy_scan(copy, &found);
    manifest_each(entry, &found)
    {
        const struct entry *listed = manifest_find(&filling->list, entry->path);
        const struct entry *held = manifest_find(&copy->manifest, entry->path);
        if (listed) {
            entry->origin = listed->stamp;
            entry->relocation = listed->relocation;
        } else if (held && held->is_result) {
            entry->origin = held->origin;
            entry->relocation = held->relocation;
            entry->is_result = true;
        }
    }
    manifest_free(&copy->manifest);
    copy->manifest = found;
    return error ? error : copy_save(copy);
}

static char *update(struct filling *filling)
{
    struct copy *copy = filling->copy;
    bool has_results = false;
    manifest_each(held, &copy->manifest)
    {
        struct entry *listed = manifest_find(&filling->list, held->path);
        if (is_current(held, listed))
            listed->relocation = held->relocation;
        has_results = has_results || held->is_result;
    }
    /* Excluded results must be known as such even if the filling is cut short. */
    char *error = has_results ? copy_save(copy) : NULL;
    if (error || (error = copy_set_state(copy, COPY_FILLING)) ||
        (error = remove_outdated(filling)) || (error = make_missing(filling, ENTRY_FOLDER)) ||
        (error = receive_files(filling)) || (error = make_missing(filling, ENTRY_HARD_LINK)) ||
        (error = make_missing(filling, ENTRY_SYMLINK)))
        return error;
    complete_folders(filling);
    return record(filling);
}

char *fill_copy(struct copy *copy)
{
    struct filling filling = {.copy = copy, .file = -1};
    char *error = receive_list(&filling.list);
    if (!error) {
        filling.missing = xcalloc(filling.list.count, sizeof *filling.missing);
        bool differs = compare(&filling) || copy->state == COPY_FILLING;
        send_wants(&filling);
        error = differs ? update(&filling) : receive_files(&filling);
    }
    free(filling.missing);
    manifest_free(&filling.list);
    return error ? error : copy_set_state(copy, COPY_RUNNING);
}
