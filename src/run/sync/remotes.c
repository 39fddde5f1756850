#include "run/sync/remotes.h"

#include "base/alloc.h"
#include "base/map.h"
#include "run/sync/clerk.h"
#include "run/sync/protocol.h"
#include "run/sync/scan.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    TICKET_COUNT = 8 /* messages on their way to one host */
};

struct home home = {.remotes = LIST_INIT(home.remotes), .folder = -1};

static _Atomic enum urge urgency;
static enum urge stopping_urge = URGE_FINISH;
static struct map by_node;
static uint32_t holders[TICKET_COUNT];
static uint8_t next_ticket;

void remotes_urge(enum urge urge)
{
    urgency = urge;
    clerk_give(NOTE_WAKE, 0, reader_of("", 0));
}

bool remotes_are_stopped(void)
{
    return urgency >= stopping_urge;
}

void remotes_begin_finishing(void)
{
    stopping_urge = URGE_ABANDON;
}

static void return_ticket(struct remote *remote, uint8_t ticket)
{
    if (ticket >= TICKET_COUNT || !(remote->tickets & 1U << ticket))
        return;
    remote->tickets &= ~(1U << ticket);
    holders[ticket]--;
}

void remote_note_trouble(struct remote *remote, char *text)
{
    if (remote->trouble)
        free(text);
    else
        remote->trouble = text;
}

void remote_fail(struct remote *remote, char *reason)
{
    remote_note_trouble(remote, reason);
    remote->state = REMOTE_FAILED;
    for (int ticket = 0; ticket < TICKET_COUNT; ticket++)
        return_ticket(remote, (uint8_t)ticket);
}

static void report_failure(struct remote *remote, const char *reason)
{
    remote_fail(remote, xstrdup(reason));
    char *text = remote->copy && !remote->has_run
                     ? xasprintf("what an earlier run left in %s:%s cannot come back: %s",
                                 remote->name, remote->copy, remote->trouble)
                     : xasprintf("%s: %s", remote->name, remote->trouble);
    clerk_send_text(NOTE_FAILED, remote->node, text);
    free(text);
}

static void set_copy(struct remote *remote, const char *path)
{
    free(remote->copy);
    remote->copy = path ? xstrdup(path) : NULL;
}

static void take_offers(struct remote *remote, struct reader *body)
{
    while (body->size && !body->failed) {
        uint8_t digest[DIGEST_SIZE];
        get_entry(body, &remote->offers);
        get_bytes(body, sizeof digest, digest);
        buffer_append(&remote->digests, digest, sizeof digest);
    }
}

static void from_remote(struct remote *remote, uint8_t type, struct reader *body)
{
    if (type == SYNC_TAKEN) {
        return_ticket(remote, get_u8(body));
    } else if (type == SYNC_FAILED) {
        report_failure(remote, get_string(body));
    } else if (remote->state != REMOTE_BUSY) {
        return;
    } else if (type == SYNC_PIECES && home.on_pieces) {
        struct letter taken = {.type = SYNC_TAKEN};
        put_u32(&taken.audience, remote->node);
        put_u8(&taken.body, get_u8(body));
        clerk_post(taken);
        struct reader pieces = *body;
        home.on_pieces(remote, &pieces);
    } else if (type == SYNC_OFFER) {
        take_offers(remote, body);
    } else if (type == SYNC_OFFERED) {
        set_copy(remote, get_string(body));
        remote->excluded = get_u32(body);
        remote->state = REMOTE_OFFERING;
    } else if (type == SYNC_SENT) {
        remote->state = REMOTE_OFFERING;
    } else if (type == SYNC_OPENED) {
        set_copy(remote, NULL);
        remote->state = REMOTE_OPEN;
    } else if (type == SYNC_WANT) {
        buffer_append(&remote->wants, body->data, body->size);
        remote->state = REMOTE_WANTING;
    } else if (type == SYNC_READY) {
        set_copy(remote, get_string(body));
        remote->state = REMOTE_READY;
        remote->has_run = true;
        clerk_send_text(NOTE_READY, remote->node, remote->copy);
    } else if (type == SYNC_CLOSED) {
        clerk_send_text(NOTE_READY, remote->node, get_string(body));
        home.removed += get_u32(body);
        home.busy += get_u32(body);
        remote->state = REMOTE_CLOSED;
    }
    if (body->failed)
        report_failure(remote, "it sent a malformed message, or a path outside the folder");
}

bool remotes_hear(void)
{
    if (remotes_are_stopped())
        return false;
    uint32_t node = 0;
    struct reader body;
    uint8_t type = clerk_take(&node, &body);
    struct remote *remote = map_get(&by_node, &node, sizeof node);
    if (type == NOTE_WANTED) {
        remote = xcalloc(1, sizeof *remote);
        remote->node = node;
        remote->name = xstrdup(get_string(&body));
        list_append(&home.remotes, &remote->link);
        map_put(&by_node, &node, sizeof node, remote);
    } else if (type == NOTE_BEGIN) {
        home.has_new = true;
    } else if (type == NOTE_WAKE || !remote || remote->state >= REMOTE_CLOSED) {
        return !remotes_are_stopped();
    } else if (type == NOTE_LOST) {
        remote_fail(remote, xstrdup(get_string(&body)));
    } else {
        from_remote(remote, type, &body);
    }
    return true;
}

uint32_t remotes_count(enum remote_state state)
{
    uint32_t count = 0;
    remotes_each(remote, state) count++;
    return count;
}

static void show_wait(const char *purpose, uint32_t busy)
{
    remotes_each(remote, REMOTE_BUSY)
    {
        if (busy == 1)
            home_show("%s: waiting for %s", purpose, remote->name);
        else
            home_show("%s: waiting for %s and %u more", purpose, remote->name, busy - 1);
        return;
    }
}

bool remotes_wait(const char *purpose)
{
    for (uint32_t busy = 0, shown = 0; (busy = remotes_count(REMOTE_BUSY)); shown = busy) {
        if (busy != shown)
            show_wait(purpose, busy);
        if (!remotes_hear())
            return false;
    }
    return !remotes_are_stopped();
}

static struct letter letter_of(uint8_t type, struct buffer *body)
{
    struct letter letter = {.type = type};
    if (body) {
        letter.body = *body;
        *body = (struct buffer){0};
    }
    return letter;
}

void remote_ask(struct remote *remote, uint8_t type, struct buffer *body)
{
    struct letter letter = letter_of(type, body);
    put_u32(&letter.audience, remote->node);
    remote->state = REMOTE_BUSY;
    clerk_post(letter);
}

void remotes_ask(enum remote_state state, uint8_t type, struct buffer *body)
{
    struct letter letter = letter_of(type, body);
    remotes_each(remote, state)
    {
        put_u32(&letter.audience, remote->node);
        remote->state = REMOTE_BUSY;
    }
    clerk_post(letter);
}

bool remotes_stream(struct remote *const *audience, size_t count, uint8_t type,
                    struct buffer *bytes)
{
    uint8_t ticket = next_ticket++ % TICKET_COUNT;
    while (holders[ticket] && remotes_hear())
        continue;
    if (remotes_are_stopped())
        return false;
    struct letter letter = {.type = type};
    for (size_t i = 0; i < count; i++) {
        if (audience[i]->state == REMOTE_FAILED)
            continue;
        put_u32(&letter.audience, audience[i]->node);
        audience[i]->tickets |= 1U << ticket;
        holders[ticket]++;
    }
    put_u8(&letter.body, ticket);
    buffer_append(&letter.body, bytes->data, bytes->size);
    bytes->size = 0;
    clerk_post(letter);
    return true;
}

PRINTF_LIKE(2, 0) static void post_line(uint8_t type, const char *format, va_list arguments)
{
    char *line = xvasprintf(format, arguments);
    for (char *byte = line; *byte; byte++)
        *byte = iscntrl((unsigned char)*byte) ? '?' : *byte;
    clerk_send_text(type, 0, line);
    free(line);
}

void home_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    post_line(NOTE_SAY, format, arguments);
    va_end(arguments);
}

void home_show(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    post_line(NOTE_STATUS, format, arguments);
    va_end(arguments);
}

struct size_text size_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    size_t unit = 0;
    double size = (double)bytes;
    for (; size >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1000;
    struct size_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit && size < 9.95, size, units[unit]);
    return result;
}
