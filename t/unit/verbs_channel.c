/* Both ends of verbs channels in one process, with this file as the link layer. It runs on the fake
 * libibverbs; or, given the argument "real", on this host's adapters. */
#include "base/alloc.h"
#include "base/host.h"
#include "lab/fake-verbs/fake.h"
#include "lib/tap.h"
#include "mpi/btl/rma.h"
#include "mpi/rte/rte.h"

#include <dlfcn.h>
#include <libgen.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CONTEXT = 7,
    FRAME_MAX = 8192,
    MIB = 1 << 20,
    PATIENCE_SECONDS = 60,
    NOTE_ACCEPT = 2,
    FIRST_ACCEPT_SIZE = 21,
    PUT_AND_GET = RMA_CAN_PUT | RMA_CAN_GET,
    STOPPED = 1600, /* more than the completion queue first has a signal for */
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
static pid_t child;
static int wire; /* for notes between this process and the child */

static void tell(struct channel *channel, const struct buffer *bytes, int descriptor)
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

static void ready(struct channel *channel)
{
    ((struct end *)channel->owner)->ready = true;
}

static void decline(struct channel *channel, const char *reason)
{
    ((struct end *)channel->owner)->declined = true;
    if (!damaging)
        printf("# %s\n", reason);
}

static void broken(struct channel *channel, const char *reason)
{
    printf("# %s\n", reason ? reason : "a channel ended");
    ((struct end *)channel->owner)->broken = true;
}

static char byte_at(int seed, size_t place)
{
    return (char)((size_t)seed * 31 + place + place / 251);
}

static void fill(char *data, size_t size, int seed)
{
    for (size_t i = 0; i < size; i++)
        data[i] = byte_at(seed, i);
}

static bool is_filled(const char *data, size_t size, int seed)
{
    size_t i = 0;
    while (i < size && data[i] == byte_at(seed, i))
        i++;
    return i == size;
}

static void deliver(struct channel *channel, const struct frame *frame, const void *payload)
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

static void turn(void)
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

static int arm(const struct end *end)
{
    return end->channel->poller->operations->arm(end->channel->poller);
}

#define TURN_UNTIL(condition)                                                                      \
    for (time_t limit = time(NULL) + PATIENCE_SECONDS; !(condition) && CHECK(time(NULL) < limit);) \
    turn()

static void open_end(struct end *end, struct end *other, bool leads)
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

/* The other process makes the same call. Each side hears two notes. */
static void open_across(struct end *end, bool leads)
{
    open_end(end, NULL, leads);
    for (int i = 0; i < 2; i++) {
        char note[4096];
        ssize_t size = read(wire, note, sizeof note);
        if (size <= 0)
            _exit(EXIT_FAILURE);
        btl_verbs.hear(end->channel, reader_of(note, (size_t)size), -1);
    }
    TURN_UNTIL(end->ready);
}

/* It stands for many receivers, and is made before this process opens anything. */
static void start_child(void)
{
    int sockets[2];
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0);
    child = fork();
    wire = sockets[child == 0];
    close(sockets[child != 0]);
    if (child != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    rte_loop = uv_default_loop();
    setenv("FAKE_VERBS_PORTS", "fake0,reads=6,atomics=0", true);
    static struct end ends[STOPPED];
    for (int i = 0; i < STOPPED; i++)
        open_across(&ends[i], false);
    static char exposed[FRAME_MAX];
    struct rma_key key;
    if (rma_abilities(ends[0].channel) == PUT_AND_GET &&
        btl_verbs.rma->expose(ends[0].channel, exposed, sizeof exposed, &key) &&
        write(wire, &key, sizeof key) > 0)
        raise(SIGSTOP);
    _exit(EXIT_FAILURE);
}

static void open_pair(struct end ends[2])
{
    open_end(&ends[0], &ends[1], true);
    open_end(&ends[1], &ends[0], false);
    TURN_UNTIL((ends[0].ready && ends[1].ready) || ends[0].declined || ends[1].declined);
    CHECK(damaging || ends[1].ready);
}

static void close_pair(struct end ends[2])
{
    btl_verbs.destroy(ends[0].channel);
    btl_verbs.destroy(ends[1].channel);
}

static bool send_frame(struct end *end, uint32_t size)
{
    char payload[FRAME_MAX];
    fill(payload, size, end->sent);
    struct frame frame = {.size = size, .kind = FRAME_EAGER, .context = CONTEXT, .tag = end->sent};
    bool taken = btl_verbs.send(end->channel, &frame, payload);
    end->sent += taken;
    end->bytes_sent += taken ? size : 0;
    return taken;
}

static void send_many(struct end *end, int count)
{
    for (int i = 0; i < count; i++)
        TURN_UNTIL(send_frame(end, 8));
    TURN_UNTIL(end->other->received == end->sent);
}

static void count_bulk(struct bulk *bulk)
{
    (void)bulk;
    bulks_done++;
}

static void transfer(struct end ends[2], void *from, void *to, size_t size)
{
    struct bulk incoming = {.data = to, .size = size, .done = count_bulk};
    struct bulk outgoing = {.data = from, .size = size, .done = count_bulk};
    bulks_done = 0;
    btl_verbs.receive_bulk(ends[1].channel, &incoming);
    btl_verbs.send_bulk(ends[0].channel, &outgoing);
    TURN_UNTIL(bulks_done == 2);
    CHECK(memcmp(from, to, size) == 0);
}

static char *map(void *address, size_t size, int kind)
{
    return mmap(address, size, PROT_READ | PROT_WRITE, kind | MAP_ANONYMOUS, -1, 0);
}

static size_t locked_bytes(void)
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

/* Asks for the next frame by the short cut, with a wrong guess now and then. */
static void take_frame(struct end *end)
{
    char payload[FRAME_MAX];
    struct frame wish = {.tag = end->received + (tap_random(8) == 0)};
    size_t room = tap_random(8) ? FRAME_MAX : 100;
    long size = btl_verbs.take(end->channel, CONTEXT, wish.label, payload, room);
    if (size < 0)
        return;
    CHECK_EQUAL(wish.tag, end->received++);
    CHECK((size_t)size <= room && is_filled(payload, (size_t)size, wish.tag));
    end->taken++;
    end->bytes_received += (size_t)size;
}

static void frames_keep_their_order_as_rings_come_and_go(void)
{
    struct end ends[2];
    open_pair(ends);
    for (int step = 0; step < (counts ? 40000 : 3000); step++) {
        uint64_t size = tap_random(4) ? tap_random(260) : tap_random(FRAME_MAX + 1);
        send_frame(&ends[tap_random(2)], (uint32_t)size);
        if (tap_random(step % 1000 < 500 ? 2 : 150) == 0)
            turn();
        for (uint64_t i = tap_random(3); i > 0; i--)
            take_frame(&ends[tap_random(2)]);
        if (tap_random(1000) == 0)
            arm(&ends[0]);
    }
    TURN_UNTIL(ends[0].received == ends[1].sent && ends[1].received == ends[0].sent);
    CHECK_EQUAL(ends[0].bytes_received, ends[1].bytes_sent);
    CHECK(ends[0].taken > 10 && (!counts || counts->ring_writes > 1000));
    close_pair(ends);
}

static void goodbye_fits_into_a_full_channel(void)
{
    struct end ends[2];
    open_pair(ends);
    while (send_frame(&ends[0], 8))
        continue;
    CHECK(!btl_verbs.flushed(ends[0].channel));
    CHECK(btl_verbs.send(ends[0].channel, &(struct frame){.kind = FRAME_GOODBYE}, NULL));
    TURN_UNTIL(btl_verbs.flushed(ends[0].channel));
    btl_verbs.destroy(ends[0].channel);
    TURN_UNTIL(ends[1].left);
    CHECK_EQUAL(ends[1].received, ends[0].sent);
    btl_verbs.destroy(ends[1].channel);
}

static void only_a_call_that_waits_beside_a_ring_sleeps_briefly(void)
{
    struct end ends[2];
    open_pair(ends);
    TURN_UNTIL(arm(&ends[0]) == POLL_WHEN_TOUCHED);
    send_many(&ends[0], 100);
    CHECK(arm(&ends[0]) < 10);
    engine_set_background(true);
    CHECK_EQUAL(arm(&ends[0]), POLL_WHEN_TOUCHED);
    engine_set_background(false);
    TURN_UNTIL(arm(&ends[0]) == POLL_WHEN_TOUCHED);

    /* Only a long burst earns another. */
    for (int i = 0; i < 5; i++) {
        send_many(&ends[0], 100);
        CHECK_EQUAL(arm(&ends[0]), POLL_WHEN_TOUCHED);
    }
    send_many(&ends[0], 400);
    CHECK(arm(&ends[0]) < 10);
    close_pair(ends);
}

static void bulk_of_any_size_and_alignment_arrives(void)
{
    struct end ends[2];
    open_pair(ends);
    size_t most = counts ? 12 * MIB : MIB;
    char *from = xmalloc(most + 4096);
    char *to = xcalloc(most + 4096, 1);
    fill(from, most + 4096, 1);
    for (size_t size = 1; size < most; size = 2 * size + tap_random(size))
        transfer(ends, from + tap_random(4096), to + tap_random(4096), size);
    free(from);
    free(to);
    close_pair(ends);
}

static void read_only_memory_is_sent(void)
{
    struct end ends[2];
    open_pair(ends);
    char *from = map(NULL, MIB, MAP_PRIVATE);
    char *to = xcalloc(MIB, 1);
    fill(from, MIB, 2);
    mprotect(from, MIB, PROT_READ);
    transfer(ends, from, to, MIB);
    munmap(from, MIB);
    free(to);
    close_pair(ends);
}

static void count_operation(struct rma_operation *operation)
{
    (void)operation;
    operations_under_way--;
}

static bool start(struct end *end, struct rma_operation *operation)
{
    operation->done = count_operation;
    bool started = btl_verbs.rma->start(end->channel, operation);
    operations_under_way += started;
    return started;
}

/* Puts or gets all the bytes, with as many parts under way as the channel takes. */
static void move(struct end *end, struct rma_operation whole)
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

static void puts_and_gets_touch_their_bytes_and_no_others(void)
{
    struct end ends[2];
    open_pair(ends);
    CHECK_EQUAL(rma_abilities(ends[0].channel) & PUT_AND_GET, PUT_AND_GET);
    size_t total = counts ? MIB : MIB / 8;
    char *exposed = xcalloc(total + 1, 1);
    char *model = xcalloc(total, 1);
    char *local = xmalloc(total + 1);
    struct rma_key key;
    struct rma_exposure *exposure =
        btl_verbs.rma->expose(ends[1].channel, exposed + 1, total, &key);
    for (int round = 0; round < 100; round++) {
        size_t size = 1 + tap_random(total >> tap_random(17));
        size_t offset = round % 10 ? tap_random(total - size + 1) : total - size;
        enum rma_kind kind = tap_random(2) ? RMA_PUT : RMA_GET;
        fill(local, size + 1, round);
        if (kind == RMA_PUT)
            memcpy(model + offset, local, size);
        send_frame(&ends[0], (uint32_t)tap_random(400));
        move(&ends[0],
             (struct rma_operation){
                 .kind = kind, .key = key, .offset = offset, .data = local, .size = size});
        CHECK(memcmp(local, model + offset, size) == 0 && local[size] == byte_at(round, size));
        CHECK(memcmp(exposed + 1, model, total) == 0);
    }
    TURN_UNTIL(ends[1].received == ends[0].sent);
    close_pair(ends);
    btl_verbs.rma->withdraw(exposure);
    free(local);
    free(model);
    free(exposed);
}

static uint64_t update(struct end *end, struct rma_operation operation)
{
    uint64_t old = 0;
    operation.data = &old;
    operation.size = sizeof old;
    move(end, operation);
    return old;
}

static void updates_from_two_peers_lose_nothing(void)
{
    enum {
        ADDS = 300
    };
    const uint64_t first = 0x01020304ffffff00;
    struct end ends[2][2];
    struct rma_exposure *exposures[2];
    struct rma_key keys[2];
    uint64_t words[] = {0, first};
    size_t locked[2];
    for (int i = 0; i < 2; i++) {
        open_pair(ends[i]);
        CHECK(rma_abilities(ends[i][0].channel) & RMA_CAN_UPDATE);
        exposures[i] = btl_verbs.rma->expose(ends[i][1].channel, words, sizeof words, &keys[i]);
        locked[i] = locked_bytes();
    }
    CHECK_EQUAL(locked[1], locked[0]);

    static struct rma_operation adds[ADDS];
    uint64_t olds[ADDS];
    int refusals = 0;
    for (int i = 0; i < ADDS; i++) {
        adds[i] = (struct rma_operation){RMA_FETCH_ADD, keys[i % 2], 8, &olds[i], 8, .operand = 3};
        TURN_UNTIL(start(&ends[i % 2][0], &adds[i]) || !++refusals);
    }
    TURN_UNTIL(operations_under_way == 0);
    bool seen[ADDS] = {0};
    for (int i = 0; i < ADDS; i++) {
        uint64_t place = (olds[i] - first) / 3;
        if (CHECK(place < ADDS && !seen[place]))
            seen[place] = true;
    }
    CHECK(refusals > 0);

    btl_verbs.rma->withdraw(exposures[0]);
    uint64_t sum = first + (uint64_t)3 * ADDS;
    struct rma_operation swap = {RMA_COMPARE_SWAP, keys[1], 8, .operand = 77, .expected = first};
    CHECK_EQUAL(update(&ends[1][0], swap), sum);
    swap.expected = sum;
    CHECK_EQUAL(update(&ends[1][0], swap), sum);
    CHECK(words[0] == 0 && words[1] == 77);
    btl_verbs.rma->withdraw(exposures[1]);
    close_pair(ends[0]);
    close_pair(ends[1]);
}

static void a_peer_of_the_first_release_serves_no_operation(void)
{
    struct end ends[2];
    as_first_release = true;
    open_pair(ends);
    as_first_release = false;
    CHECK_EQUAL(rma_abilities(ends[0].channel), 0);
    send_many(&ends[0], 10);
    close_pair(ends);
}

static void with_no_room_to_register_operations_go_through_buffers(void)
{
    struct end ends[2];
    open_pair(ends);
    char *memory = map(NULL, (size_t)3 * MIB, MAP_SHARED);
    char *sent = memory + MIB;
    char *fetched = sent + MIB;
    struct rma_key key;
    struct rma_exposure *exposure = btl_verbs.rma->expose(ends[1].channel, memory, MIB, &key);
    *refuses_memory = true;
    CHECK(!btl_verbs.rma->expose(ends[1].channel, sent, MIB, &(struct rma_key){0}));
    fill(sent, MIB, 3);
    move(&ends[0], (struct rma_operation){RMA_PUT, key, .data = sent, .size = MIB});
    move(&ends[0], (struct rma_operation){RMA_GET, key, .data = fetched, .size = MIB});
    CHECK(is_filled(memory, MIB, 3) && is_filled(fetched, MIB, 3));
    *refuses_memory = false;
    btl_verbs.rma->withdraw(exposure);
    munmap(memory, (size_t)3 * MIB);
    close_pair(ends);
}

static void the_last_channel_takes_the_cache_with_it(void)
{
    struct end ends[2];
    open_pair(ends);
    size_t locked = locked_bytes();
    char *data = map(NULL, (size_t)2 * MIB, MAP_PRIVATE);
    transfer(ends, data, data + MIB, MIB);
    CHECK(locked_bytes() > locked);
    close_pair(ends);
    CHECK_EQUAL(locked_bytes(), locked);
    munmap(data, (size_t)2 * MIB);
}

static void a_thousand_peers_lock_no_more_memory_than_one(void)
{
    enum {
        PAIRS = 500
    };
    static struct end ends[PAIRS][2];
    open_pair(ends[0]);
    size_t for_one = locked_bytes();
    for (int i = 1; i < PAIRS; i++)
        open_pair(ends[i]);
    /* With nobody polling, they overfill the shared receive queue. */
    for (int i = 0; i < 2 * PAIRS; i++)
        CHECK(send_frame(&ends[i / 2][i % 2], 8));
    for (int i = 0; i < 2 * PAIRS; i++)
        TURN_UNTIL(ends[i / 2][i % 2].received == 1);
    CHECK(for_one > 0 && for_one < (size_t)3 * MIB);
    CHECK_EQUAL(locked_bytes(), for_one);
    for (int i = 0; i < PAIRS; i++)
        close_pair(ends[i]);
}

static void stopped_receivers_hold_up_nobody(void)
{
    enum {
        WITH_BUFFERS = 200
    };
    struct end ends[2];
    open_pair(ends);
    TURN_UNTIL(counts->pairs == 2);
    static struct end stuck[STOPPED];
    for (int i = 0; i < STOPPED; i++)
        open_across(&stuck[i], true);
    CHECK(waitpid(child, NULL, WUNTRACED) == child);
    size_t locked = locked_bytes();

    /* Their adapter has no atomics, and needs no help with the rest. */
    CHECK_EQUAL(rma_abilities(ends[0].channel),
                PUT_AND_GET | RMA_CAN_UPDATE | RMA_UPDATES_ARE_GLOBAL);
    CHECK_EQUAL(rma_abilities(stuck[0].channel), PUT_AND_GET);
    struct rma_key key;
    char text[] = "stopped";
    CHECK_EQUAL(read(wire, &key, sizeof key), sizeof key);
    move(&stuck[0], (struct rma_operation){RMA_PUT, key, 1, text, .size = 4});
    move(&stuck[0], (struct rma_operation){RMA_GET, key, 2, text, .size = 4});
    CHECK_TEXT(text, "top");

    /* Each takes a frame, and then as many more as it can. */
    for (int i = 0; i < STOPPED; i++) {
        uint32_t size = i >= 10 && i < 10 + WITH_BUFFERS ? FRAME_MAX : 8;
        TURN_UNTIL(send_frame(&stuck[i], size));
        while (send_frame(&stuck[i], size) || send_frame(&stuck[i], 8))
            continue;
    }
    send_many(&ends[0], 300);
    for (int i = 0; i < 30; i++)
        TURN_UNTIL(send_frame(&ends[1], FRAME_MAX));
    TURN_UNTIL(ends[0].received == 30);
    CHECK(locked_bytes() - locked < (size_t)(WITH_BUFFERS + 16) * FRAME_MAX);

    /* A frame of the BTL's own that waits for them needs no timer. */
    struct bulk bulk = {.data = map(NULL, 1, MAP_SHARED), .size = 1, .done = count_bulk};
    btl_verbs.receive_bulk(stuck[STOPPED - 1].channel, &bulk);
    TURN_UNTIL(arm(&ends[0]) == POLL_WHEN_TOUCHED);

    for (int i = 0; i < STOPPED; i++) {
        btl_verbs.drain(stuck[i].channel);
        btl_verbs.destroy(stuck[i].channel);
    }
    TURN_UNTIL(locked_bytes() == locked && counts->pairs == 2);
    munmap(bulk.data, 1);
    CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
    close_pair(ends);
}

static void a_quiet_peer_gives_its_ring_to_a_busy_one(void)
{
    enum {
        PAIRS = 17
    };
    struct end ends[PAIRS][2];
    for (int i = 0; i < PAIRS; i++) {
        open_pair(ends[i]);
        send_many(&ends[i][0], 40);
    }
    size_t writes = counts->ring_writes;
    TURN_UNTIL((send_many(&ends[PAIRS - 1][0], 1), counts->ring_writes > writes));
    for (int i = 0; i < PAIRS; i++) {
        send_many(&ends[i][0], 40);
        close_pair(ends[i]);
    }
}

static void channels_destroyed_in_mid_traffic_leave_nothing_behind(void)
{
    struct end lasting[2];
    open_pair(lasting);
    size_t lost = counts->lost_receives;
    char *data = map(NULL, MIB, MAP_SHARED);
    size_t locked = locked_bytes();
    for (int round = 0; round < 2000; round++) {
        struct end ends[2];
        open_pair(ends);
        struct bulk bulk = {.data = data, .size = MIB, .done = count_bulk};
        btl_verbs.receive_bulk(ends[1].channel, &bulk);
        struct rma_key key;
        struct rma_exposure *exposure = btl_verbs.rma->expose(ends[1].channel, data, 40000, &key);
        struct rma_operation get = {RMA_GET, key, .data = data + MIB / 2,
                                    .size = 1 + tap_random(20000)};
        CHECK(btl_verbs.rma->start(ends[0].channel, &get));
        for (uint64_t i = tap_random(40); i > 0; i--)
            send_frame(&ends[tap_random(2)], (uint32_t)tap_random(400));
        close_pair(ends);
        btl_verbs.rma->withdraw(exposure);
    }
    TURN_UNTIL(counts->pairs == 2);
    CHECK_EQUAL(counts->lost_receives, lost);
    CHECK_EQUAL(locked_bytes(), locked);
    TURN_UNTIL(send_frame(&lasting[0], FRAME_MAX));
    send_many(&lasting[0], 1000);
    munmap(data, MIB);
    close_pair(lasting);
}

static void a_note_cut_short_is_declined(void)
{
    damaging = true;
    int declined = 0;
    for (int round = 0; round < 500; round++) {
        struct end ends[2];
        open_pair(ends);
        declined += ends[0].declined || ends[1].declined;
        close_pair(ends);
    }
    CHECK(declined > 400);
    damaging = false;
}

static void use_fake(char *program)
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

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0); /* so that a run that is cut short shows where it waited */
    setenv("SKIFF_VERBS_RING", "on", true);
    if (argc == 1) {
        use_fake(argv[0]);
        start_child();
    }
    rte_loop = uv_default_loop();
    TEST(frames_keep_their_order_as_rings_come_and_go);
    TEST(goodbye_fits_into_a_full_channel);
    TEST(only_a_call_that_waits_beside_a_ring_sleeps_briefly);
    TEST(bulk_of_any_size_and_alignment_arrives);
    TEST(read_only_memory_is_sent);
    TEST(puts_and_gets_touch_their_bytes_and_no_others);
    TEST(updates_from_two_peers_lose_nothing);
    TEST(a_peer_of_the_first_release_serves_no_operation);
    TEST(the_last_channel_takes_the_cache_with_it);
    TEST(a_thousand_peers_lock_no_more_memory_than_one);
    if (counts) {
        TEST(with_no_room_to_register_operations_go_through_buffers);
        TEST(stopped_receivers_hold_up_nobody);
        TEST(a_quiet_peer_gives_its_ring_to_a_busy_one);
        TEST(channels_destroyed_in_mid_traffic_leave_nothing_behind);
        TEST(a_note_cut_short_is_declined);
    }
    return tap_done();
}
