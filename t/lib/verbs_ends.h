/* Both ends of verbs channels in one process, with this file as the link layer. A test runs on the
 * fake libibverbs; or, given the argument "real", on this host's adapters. */
#pragma once

#include "base/alloc.h"
#include "base/host.h"
#include "lab/fake-verbs/fake.h"
#include "lib/tap.h"
#include "mpi/btl/rma.h"
#include "mpi/rte/rte.h"

#include <dlfcn.h>
#include <libgen.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CONTEXT = 7,
    FRAME_MAX = 8192,
    MIB = 1 << 20,
    PATIENCE_SECONDS = 60,
    NOTE_ACCEPT = 2,
    FIRST_ACCEPT_SIZE = 21,
    PUT_AND_GET = RMA_CAN_PUT | RMA_CAN_GET,
};

struct end {
    struct channel *channel;
    struct end *other; /* NULL if it is in another process */
    bool ready, declined, broken, left;
    int sent, received, taken;
    size_t bytes_sent, bytes_received;
};

struct note {
    struct list link;
    struct end *to;
    struct buffer bytes;
};

struct rte_self rte_self = {.host = (char[]){"here"}};
uv_loop_t *rte_loop;

static struct list notes = LIST_INIT(notes);
static const struct counts *counts; /* NULL on real adapters */
static bool *refuses_memory;
static bool damaging;
static bool as_first_release; /* the follower's notes lose what has been added to them */
static int bulks_done;
static int operations_under_way;
static int wire; /* for notes between this process and another */

void rte_notice(const char *topic, const char *format, ...)
{
    (void)format;
    printf("# a notice of %s\n", topic);
}

static inline void tell(struct channel *channel, const struct buffer *bytes, int descriptor)
{
    CHECK(bytes->size <= 4096 && descriptor == -1);
    if (!((struct end *)channel->owner)->other) {
        CHECK_EQUAL(write(wire, bytes->data, bytes->size), bytes->size);
        return;
    }
    struct note *note = xcalloc(1, sizeof *note);
    note->to = ((struct end *)channel->owner)->other;
    buffer_append(&note->bytes, bytes->data, bytes->size);
    if (damaging && tap_random(2))
        note->bytes.size = tap_random(bytes->size);
    if (as_first_release && !channel->leads && bytes->data[0] == NOTE_ACCEPT)
        note->bytes.size = FIRST_ACCEPT_SIZE;
    list_append(&notes, &note->link);
}

static inline void ready(struct channel *channel)
{
    ((struct end *)channel->owner)->ready = true;
}

static inline void decline(struct channel *channel, const char *reason)
{
    ((struct end *)channel->owner)->declined = true;
    if (!damaging)
        printf("# %s\n", reason);
}

static inline void broken(struct channel *channel, const char *reason)
{
    printf("# %s\n", reason ? reason : "a channel ended");
    ((struct end *)channel->owner)->broken = true;
}

static inline char byte_at(int seed, size_t place)
{
    return (char)((size_t)seed * 31 + place + place / 251);
}

static inline void fill(char *data, size_t size, int seed)
{
    for (size_t i = 0; i < size; i++)
        data[i] = byte_at(seed, i);
}

static inline bool is_filled(const char *data, size_t size, int seed)
{
    size_t i = 0;
    while (i < size && data[i] == byte_at(seed, i))
        i++;
    return i == size;
}

static inline void deliver(struct channel *channel, const struct frame *frame, const void *payload)
{
    struct end *end = channel->owner;
    CHECK(!end->left);
    end->left = frame->kind == FRAME_GOODBYE;
    if (end->left)
        return;
    CHECK_EQUAL(frame->tag, end->received++);
    end->bytes_received += frame->size;
    CHECK(frame->context == CONTEXT && is_filled(payload, frame->size, frame->tag));
}

static const struct channel_events events = {tell, ready, decline, deliver, broken, NULL};

static inline void turn(void)
{
    for (struct list *link = list_shift(&notes); link; link = list_shift(&notes)) {
        struct note *note = container_of(link, struct note, link);
        btl_verbs.hear(note->to->channel, reader_of(note->bytes.data, note->bytes.size), -1);
        buffer_free(&note->bytes);
        free(note);
    }
    if (!engine_turn())
        engine_wake();
}

static inline int arm(const struct end *end)
{
    return end->channel->poller->operations->arm(end->channel->poller);
}

#define TURN_UNTIL(condition)                                                                      \
    for (time_t limit = time(NULL) + PATIENCE_SECONDS; !(condition) && CHECK(time(NULL) < limit);) \
    turn()

static inline void open_end(struct end *end, struct end *other, bool leads)
{
    struct buffer reason = {0};
    struct channel *channel = btl_verbs.create(&reason);
    if (!channel) {
        printf("Bail out! %s\n", buffer_text(&reason));
        exit(EXIT_FAILURE);
    }
    *end = (struct end){.channel = channel, .other = other};
    channel->events = &events;
    channel->owner = end;
    channel->socket = -1;
    channel->leads = leads;
    channel->peer_host = "there";
    btl_verbs.begin(channel);
}

static inline void open_pair(struct end ends[2])
{
    open_end(&ends[0], &ends[1], true);
    open_end(&ends[1], &ends[0], false);
    TURN_UNTIL((ends[0].ready && ends[1].ready) || ends[0].declined || ends[1].declined);
    CHECK(damaging || ends[1].ready);
}

static inline void close_pair(struct end ends[2])
{
    btl_verbs.destroy(ends[0].channel);
    btl_verbs.destroy(ends[1].channel);
}

static inline bool send_frame(struct end *end, uint32_t size)
{
    char payload[FRAME_MAX];
    fill(payload, size, end->sent);
    struct frame frame = {.size = size, .kind = FRAME_EAGER, .context = CONTEXT, .tag = end->sent};
    bool taken = btl_verbs.send(end->channel, &frame, payload);
    end->sent += taken;
    end->bytes_sent += taken ? size : 0;
    return taken;
}

static inline void send_many(struct end *end, int count)
{
    for (int i = 0; i < count; i++)
        TURN_UNTIL(send_frame(end, 8));
    TURN_UNTIL(end->other->received == end->sent);
}

static inline void count_bulk(struct bulk *bulk)
{
    (void)bulk;
    bulks_done++;
}

static inline void transfer(struct end ends[2], void *from, void *to, size_t size)
{
    struct bulk incoming = {.data = to, .size = size, .done = count_bulk};
    struct bulk outgoing = {.data = from, .size = size, .done = count_bulk};
    bulks_done = 0;
    btl_verbs.receive_bulk(ends[1].channel, &incoming);
    btl_verbs.send_bulk(ends[0].channel, &outgoing);
    TURN_UNTIL(bulks_done == 2);
    CHECK(memcmp(from, to, size) == 0);
}

static inline char *map(void *address, size_t size, int kind)
{
    return mmap(address, size, PROT_READ | PROT_WRITE, kind | MAP_ANONYMOUS, -1, 0);
}

static inline size_t locked_bytes(void)
{
    if (counts)
        return counts->locked;
    char line[256] = "";
    FILE *status = fopen("/proc/self/status", "re");
    while (fgets(line, sizeof line, status) && strncmp(line, "VmPin:", 6) != 0)
        continue;
    fclose(status);
    return strtoul(line + 6, NULL, 10) << 10;
}

static inline void count_operation(struct rma_operation *operation)
{
    (void)operation;
    operations_under_way--;
}

static inline bool start(struct end *end, struct rma_operation *operation)
{
    operation->done = count_operation;
    bool started = btl_verbs.rma->start(end->channel, operation);
    operations_under_way += started;
    return started;
}

/* Puts or gets all the bytes, with as many parts under way as the channel takes. */
static inline void move(struct end *end, struct rma_operation whole)
{
    struct rma_operation *parts = xcalloc(whole.size / 256 + 1, sizeof *parts);
    for (struct rma_operation *part = parts; whole.size > 0; part++) {
        *part = whole;
        TURN_UNTIL(start(end, part));
        whole.data = (char *)whole.data + part->size;
        whole.offset += part->size;
        whole.size -= part->size;
    }
    TURN_UNTIL(operations_under_way == 0);
    free(parts);
}

static inline void use_fake(char *program)
{
    char *library = xasprintf("%s/../libfake-verbs.so", dirname(program));
    char *file = xasprintf("/proc/self/fd/%d", memfd_create("fabric", MFD_CLOEXEC));
    setenv("SKIFF_VERBS_LIBRARY", library, true);
    setenv("FAKE_VERBS_FABRIC", file, true);
    setenv("FAKE_VERBS_PORTS", "fake0,atomics=2", false);
    counts = dlsym(dlopen(library, RTLD_NOW), "fake_verbs_counts");
    refuses_memory = dlsym(dlopen(library, RTLD_NOW), "fake_verbs_refuses_memory");
    free(library);
    free(file);
}

/* Comes first in main. The loop is left to the caller, which may want to fork before it. */
static inline void prepare(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0); /* so that a run that is cut short shows where it waited */
    setenv("SKIFF_VERBS_RING", "on", true);
    if (argc == 1)
        use_fake(argv[0]);
}
