#include "run/sync/home.h"

#include "base/alloc.h"
#include "run/sync/clerk.h"
#include "run/sync/gather.h"
#include "run/sync/landing.h"
#include "run/sync/protocol.h"
#include "run/sync/remotes.h"
#include "run/sync/send.h"
#include "run/tree/router.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    STRANDED_LINES_MAX = 8
};

static const struct home_listener *owner;

/* In the clerk. */

/* Only a file that is new can prove that a host sees this folder, and not one that is like it. If
 * none can be made, every host gets a copy. */
static bool open_new_remotes(void)
{
    char probe[sizeof DRAFT_PREFIX + 16];
    landing_name_draft(probe);
    int file = openat(home.folder, probe, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    if (file >= 0)
        close(file);
    struct sync_request request = home.request;
    request.probe = probe;
    struct buffer body = {0};
    put_sync_request(&body, &request);
    remotes_ask(REMOTE_NEW, SYNC_OPEN, &body);
    bool going = remotes_wait("looking at the copies");
    unlinkat(home.folder, probe, 0);

    while (going && remotes_count(REMOTE_OFFERING)) {
        gather_results(true);
        going = remotes_wait("looking at the copies");
    }
    return going;
}

static void serve_new_remotes(void)
{
    home.has_new = false;
    char *error = open_new_remotes() && remotes_count(REMOTE_OPEN) ? send_folder() : NULL;
    list_each(remote, &home.remotes, struct remote, link) {
        if (!error || (remote->state != REMOTE_OPEN && remote->state != REMOTE_WANTING))
            continue;
        remote_fail(remote, xstrdup(error));
        clerk_send_text(NOTE_FAILED, remote->node, error);
    }
    free(error);
    home_show("%s", "");
}

/* Returns the number of hosts whose results are not all here. */
static uint32_t tell_of_stranded(void)
{
    uint32_t count = 0;
    list_each(remote, &home.remotes, struct remote, link) {
        if (remote->has_run && remote->state != REMOTE_CLOSED && count++ < STRANDED_LINES_MAX)
            home_say("results are still in %s:%s (%s)", remote->name, remote->copy,
                     remote->trouble ? remote->trouble : "interrupted");
    }
    if (count > STRANDED_LINES_MAX)
        home_say("the same goes for %u more host%s", count - STRANDED_LINES_MAX,
                 plural(count - STRANDED_LINES_MAX));
    if (count)
        home_say("the next run there with --sync %s, or --sync-clear, brings them back", home.name);
    return count;
}

static void tell_of_excluded(void)
{
    const struct remote *first = NULL;
    uint64_t files = 0;
    uint32_t others = 0;
    remotes_each(remote, REMOTE_CLOSED)
    {
        if (!remote->has_run || !remote->excluded)
            continue;
        files += remote->excluded;
        others += first != NULL;
        first = first ? first : remote;
    }
    if (first)
        home_say("--sync-exclude left %ju file%s in %s:%s%s", (uintmax_t)files, plural(files),
                 first->name, first->copy, others ? " and on other hosts" : "");
}

static void finish(void)
{
    /* Those that were being opened or filled are left as they are. */
    list_each(remote, &home.remotes, struct remote, link) {
        if (remote->state < REMOTE_READY)
            remote_fail(remote, xstrdup("interrupted"));
    }
    remotes_begin_finishing();
    uint32_t copies = remotes_count(REMOTE_READY);
    remotes_ask(REMOTE_READY, SYNC_COLLECT, NULL);
    size_t came = remotes_wait("looking for results") ? gather_results(false) : 0;
    remotes_wait("closing the copies");
    home_show("%s", "");

    uint32_t stranded = tell_of_stranded();
    if (copies && !came && !stranded)
        home_say("nothing new came back into %s", home.name);
    tell_of_excluded();
    if (home.request.clear)
        home_say("removed %u cop%s of %s%s", home.removed, home.removed == 1 ? "y" : "ies",
                 home.name, home.busy ? ", but none that a job is using" : "");
    struct buffer body = {0};
    put_u8(&body, stranded == 0);
    clerk_send(NOTE_DONE, &body);
}

static void work(void)
{
    while (remotes_hear()) {
        while (home.has_new && !remotes_are_stopped())
            serve_new_remotes();
    }
    finish();
}

/* In the loop. */

static void from_clerk(const struct letter *letter)
{
    struct reader body = reader_of(letter->body.data, letter->body.size);
    if (letter->type == NOTE_READY) {
        owner->ready(letter->node, get_string(&body));
    } else if (letter->type == NOTE_FAILED) {
        owner->failed(letter->node, get_string(&body));
    } else if (letter->type == NOTE_SAY) {
        owner->say(get_string(&body));
    } else if (letter->type == NOTE_STATUS) {
        owner->status(get_string(&body));
    } else if (letter->type == NOTE_DONE) {
        owner->done(get_u8(&body));
    } else {
        struct buffer message = {0};
        put_u8(&message, letter->type);
        buffer_append(&message, body.data, body.size);
        router_to_nodes(reader_of(letter->audience.data, letter->audience.size), NODE_SYNC,
                        reader_of(message.data, message.size));
        buffer_free(&message);
    }
}

/* The path as a shell would have it, with the links that the user came through. */
static char *logical_path(const char *folder)
{
    char *here = *folder == '/' ? NULL : get_current_dir_name();
    struct words names = {0};
    words_split(&names, here ? here : "", "/");
    words_split(&names, folder, "/");
    struct buffer path = {0};
    for (size_t i = 0; i < names.count; i++) {
        if (strcmp(names.items[i], "..") == 0 && path.size)
            path.size = (size_t)(strrchr(buffer_text(&path), '/') - path.data);
        else if (path_stays_inside(names.items[i]))
            buffer_printf(&path, "/%s", names.items[i]);
    }
    words_free(&names);
    free(here);
    return buffer_text(&path);
}

static void find_paths(char *real, struct words *paths)
{
    words_take(paths, real);
    char *logical = logical_path(home.name);
    char *resolved = realpath(logical, NULL);
    if (resolved && strcmp(resolved, real) == 0 && strcmp(logical, real) != 0)
        words_add(paths, logical);
    free(resolved);
    free(logical);
}

char *home_init(const struct home_settings *settings, const struct home_listener *listener)
{
    owner = listener;
    home.name = settings->folder;
    home.folder = open(home.name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char *real = home.folder < 0 ? NULL : realpath(home.name, NULL);
    if (!real)
        return xasprintf("--sync: %s: %m", home.name);
    find_paths(real, &home.request.paths);
    if (strcmp(real, "/") == 0)
        return xstrdup("--sync: the root of the file system cannot be mirrored");

    const char *store = getenv("SKIFF_SYNC_STORE");
    if (store && *store && *store != '/')
        return xasprintf("SKIFF_SYNC_STORE: \"%s\" is not an absolute path", store);
    struct utsname system;
    uname(&system);
    home.request.head = xstrdup(system.nodename);
    home.request.store = xstrdup(store ? store : "");
    home.request.clear = settings->clear;
    words_add_all(&home.request.excludes, settings->excludes);
    return NULL;
}

char *home_start(void)
{
    return clerk_start(work, from_clerk);
}

const struct words *home_paths(void)
{
    return &home.request.paths;
}

static void give_text(uint8_t type, uint32_t node, const char *text)
{
    struct buffer body = {0};
    put_string(&body, text);
    clerk_give(type, node, reader_of(body.data, body.size));
    buffer_free(&body);
}

void home_want(uint32_t node, const char *name)
{
    give_text(NOTE_WANTED, node, name);
}

void home_begin(void)
{
    clerk_give(NOTE_BEGIN, 0, reader_of("", 0));
}

void home_receive(uint32_t node, struct reader *body)
{
    uint8_t type = get_u8(body);
    if (type < NOTE_WANTED)
        clerk_give(type, node, *body);
}

void home_lose(uint32_t node, const char *reason)
{
    give_text(NOTE_LOST, node, reason);
}

void home_finish(void)
{
    remotes_urge(URGE_FINISH);
}

void home_abandon(void)
{
    remotes_urge(URGE_ABANDON);
}
