#include "run/sync/mirror.h"

#include "base/alloc.h"
#include "run/sync/clerk.h"
#include "run/sync/fill.h"
#include "run/sync/offer.h"
#include "run/sync/protocol.h"
#include "run/tree/router.h"

#include <string.h>
#include <unistd.h>

/* The loop's. */
static struct move inward;
static bool started;

/* The clerk's, once it has started. */
static struct sync_request request;
static struct copy *own;
static uint32_t removed_count;
static uint32_t busy_count;

/* Returns the path at which this host sees home itself, or NULL. */
static const char *find_home(void)
{
    const char *found = NULL;
    for (size_t i = 0; i < request.paths.count && !found; i++) {
        char *probe = xasprintf("%s/%s", request.paths.items[i], request.probe);
        found = access(probe, F_OK) == 0 ? request.paths.items[i] : NULL;
        free(probe);
    }
    return found;
}

/* While excluded results are left, every run looks at the copy again. */
static void rest(struct copy *copy)
{
    manifest_each(entry, &copy->manifest)
    {
        if (entry->is_result)
            return;
    }
    free(copy_set_state(copy, COPY_IDLE));
}

/* Sends home what an earlier run has left in a copy. */
static char *recover(struct copy *copy)
{
    char *error = copy_survey(copy);
    if (!error && offer_has_any(copy))
        error = offer_results(copy);
    if (!error && copy->state == COPY_RUNNING)
        rest(copy);
    return error;
}

/* The first berth that is free becomes this run's. */
static char *visit(const char *berths, uint32_t number)
{
    struct copy *copy = NULL;
    bool busy = false;
    bool needs_one = !own && !request.clear;
    char *error = copy_open(&request, berths, number, needs_one, &copy, &busy);
    busy_count += busy;
    if (!copy)
        return error;
    if (needs_one || request.clear || copy->state == COPY_RUNNING)
        error = recover(copy);
    if (!error && request.clear) {
        removed_count++;
        return copy_remove(copy);
    }
    if (!error && needs_one)
        own = copy;
    else
        copy_close(copy);
    return error;
}

static char *visit_berths(void)
{
    char *berths = NULL;
    uint32_t limit = 0;
    char *error = copy_find_berths(&request, &berths, &limit);
    for (uint32_t number = 1; !error && (number < limit || !(own || request.clear)); number++)
        error = visit(berths, number);
    if (!error && request.clear)
        rmdir(berths);
    free(berths);
    return error;
}

static char *host_the_run(void)
{
    clerk_send(SYNC_OPENED, NULL);
    char *error = fill_copy(own);
    if (error)
        return error;
    clerk_send_text(SYNC_READY, 0, own->path);
    for (struct reader body; clerk_take(NULL, &body) != SYNC_COLLECT;)
        continue;
    if (!(error = copy_survey(own)) && !(error = offer_results(own)))
        rest(own);
    return error;
}

static void work(void)
{
    const char *seen = request.clear ? NULL : find_home();
    char *error = seen ? NULL : visit_berths();
    if (!error && own)
        error = host_the_run();
    /* The berth is free before mpirun exits, for the command that follows it. */
    if (own)
        copy_close(own);
    struct buffer body = {0};
    if (error) {
        put_string(&body, error);
    } else {
        put_string(&body, seen ? seen : "");
        put_u32(&body, removed_count);
        put_u32(&body, busy_count);
    }
    clerk_send(error ? SYNC_FAILED : SYNC_CLOSED, &body);
    free(error);
}

static struct buffer *to_home(uint8_t type)
{
    struct buffer *out = router_to_head(HEAD_SYNC);
    put_u8(out, type);
    return out;
}

static void from_clerk(const struct letter *letter)
{
    struct reader body = reader_of(letter->body.data, letter->body.size);
    buffer_append(to_home(letter->type), body.data, body.size);
    const char *path =
        letter->type == SYNC_READY || letter->type == SYNC_CLOSED ? get_string(&body) : "";
    if (*path)
        inward.to = xstrdup(path);
}

static void start(struct reader *body)
{
    get_sync_request(body, &request);
    words_add_all(&inward.from, &request.paths);
    char *error =
        body->failed ? xstrdup("the request is malformed") : clerk_start(work, from_clerk);
    started = !error;
    if (error)
        put_string(to_home(SYNC_FAILED), error);
    free(error);
}

void mirror_receive(struct reader *body, void (*tidy)(void))
{
    uint8_t type = get_u8(body);
    if (type == SYNC_COLLECT)
        tidy();
    if (started)
        clerk_give(type, 0, *body);
    else if (type == SYNC_OPEN)
        start(body);
}

void mirror_relocate(struct order *order)
{
    if (inward.to)
        relocate_order(&inward, order);
}

bool mirror_holds(const char *path)
{
    size_t size = inward.to ? strlen(inward.to) : 0;
    return size && strncmp(path, inward.to, size) == 0 && path[size] == '/';
}
