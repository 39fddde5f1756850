/* The ranks' stdin, stdout and stderr. Output is read only while the node has credit, so a slow
 * reader at the head slows the ranks and nothing else. */
#include "base/alloc.h"
#include "run/node/node.h"
#include "run/tree/router.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 << 10,
    /* What a rank's children may still write once it has ended. It is above any pipe's capacity. */
    LATE_OUTPUT_MAX = 4 << 20,
};

static int64_t credit;
static struct list starved = LIST_INIT(starved);

/* Only one rank of a run reads stdin. Input may come before it has started. */
static struct {
    struct local_rank *rank;
    struct watch *watch;
    struct buffer bytes;
    bool ended;
} input;

static void close_outlet(struct outlet *outlet)
{
    watch_destroy(outlet->watch);
    outlet->watch = NULL;
    list_remove(&outlet->starved);
}

static void note_missing_library(struct local_rank *rank, const char *bytes, size_t size)
{
    static const char complaint[] = "error while loading shared libraries: ";
    const char *found = memmem(bytes, size, complaint, strlen(complaint));
    if (!found || rank->missing_library)
        return;
    const char *name = found + strlen(complaint);
    const char *end = memchr(name, ':', size - (size_t)(name - bytes));
    if (end)
        rank->missing_library = xstrndup(name, (size_t)(end - name));
}

/* Returns whether there may be more to read at once. */
static bool forward(struct outlet *outlet)
{
    static char bytes[READ_SIZE];
    struct local_rank *rank = outlet->rank;
    size_t blocks = credit > 0 ? ((size_t)credit + STREAM_BLOCK - 1) / STREAM_BLOCK : 1;
    size_t size = rank->output_favoured ? READ_SIZE : min_size(blocks * STREAM_BLOCK, READ_SIZE);
    ssize_t got = read(watch_descriptor(outlet->watch), bytes, size);
    if (got > 0) {
        struct buffer *out = router_to_head(HEAD_OUTPUT);
        put_name(out, rank->name);
        put_u8(out, (uint8_t)(outlet - rank->outlets));
        put_blob(out, bytes, (size_t)got);
        credit -= got;
        rank->output_favoured = false;
        rank->late_output += rank->phase == PHASE_ENDED ? (size_t)got : 0;
        if (!outlet->used)
            note_missing_library(rank, bytes, (size_t)got);
        outlet->used = true;
    }
    bool empty = got < 0 && errno == EAGAIN;
    /* A terminal's end of file is EIO. */
    if ((got <= 0 && (!empty || rank->output_final)) || rank->late_output > LATE_OUTPUT_MAX) {
        close_outlet(outlet);
        rank_check_drained(rank);
        return false;
    }
    return !empty;
}

static void on_readable(void *context, int events)
{
    (void)events;
    struct outlet *outlet = context;
    while (credit > 0 || outlet->rank->output_favoured) {
        if (!forward(outlet) || !outlet->rank->output_final)
            return;
    }
    outlet->rank->output_delayed = true;
    watch_set(outlet->watch, 0);
    if (list_empty(&outlet->starved))
        list_append(&starved, &outlet->starved);
}

void streams_add_credit(uint64_t bytes)
{
    credit += (int64_t)bytes;
    for (struct list *link = NULL; credit > 0 && (link = list_shift(&starved));) {
        struct outlet *outlet = container_of(link, struct outlet, starved);
        watch_set(outlet->watch, UV_READABLE);
        on_readable(outlet, UV_READABLE);
    }
}

void streams_favour(struct local_rank *rank)
{
    if (!rank)
        return;
    rank->output_favoured = true;
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        struct outlet *outlet = &rank->outlets[stream];
        list_remove(&outlet->starved);
        if (outlet->watch)
            watch_set(outlet->watch, UV_READABLE);
    }
}

void streams_read_errors(struct local_rank *rank)
{
    struct outlet *outlet =
        &rank->outlets[rank->job->order.merge_streams ? STREAM_OUT : STREAM_ERROR];
    if (outlet->watch && !outlet->used)
        forward(outlet);
}

bool streams_were_delayed(struct local_rank *rank)
{
    bool delayed = rank->output_delayed;
    rank->output_delayed = !list_empty(&rank->outlets[STREAM_OUT].starved) ||
                           !list_empty(&rank->outlets[STREAM_ERROR].starved);
    return delayed || rank->output_delayed;
}

void streams_finish(struct local_rank *rank)
{
    rank_signal(rank, SIGKILL);
    rank->output_final = true;
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        if (rank->outlets[stream].watch)
            on_readable(&rank->outlets[stream], UV_READABLE);
    }
}

static void close_input(void)
{
    watch_destroy(input.watch);
    input.watch = NULL;
    buffer_free(&input.bytes);
    put_u32(router_to_head(HEAD_TAKEN), 0);
}

static void write_input(void *context, int events)
{
    (void)context;
    (void)events;
    ssize_t written = input.bytes.size
                          ? write(watch_descriptor(input.watch), input.bytes.data, input.bytes.size)
                          : 0;
    if (written > 0) {
        buffer_drop_front(&input.bytes, (size_t)written);
        put_u32(router_to_head(HEAD_TAKEN), (uint32_t)written);
    }
    if ((written < 0 && errno != EAGAIN) || (input.ended && !input.bytes.size))
        close_input();
    else
        watch_set(input.watch, input.bytes.size ? UV_WRITABLE : 0);
}

void streams_feed(struct reader bytes)
{
    input.ended = bytes.size == 0;
    if (input.watch || !input.rank)
        buffer_append(&input.bytes, bytes.data, bytes.size);
    if (input.watch)
        write_input(NULL, UV_WRITABLE);
}

/* stdio writes a line at a time only to a terminal. This one changes no byte. */
static bool open_terminal(int ends[2])
{
    struct termios modes;
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (ends[0] < 0)
        return false;
    ends[1] = unlockpt(ends[0]) < 0 ? -1 : open(ptsname(ends[0]), O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (ends[1] < 0) {
        close(ends[0]);
        return false;
    }
    tcgetattr(ends[1], &modes);
    modes.c_oflag &= ~(tcflag_t)OPOST;
    tcsetattr(ends[1], TCSANOW, &modes);
    return true;
}

static int open_outlet(struct outlet *outlet, bool terminal, int *child)
{
    int ends[2];
    if (!(terminal && open_terminal(ends)) && pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    outlet->watch = watch_create(ends[0], on_readable, outlet);
    watch_set(outlet->watch, UV_READABLE);
    *child = ends[1];
    return 0;
}

static int open_input(struct local_rank *rank, int *child)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    input.rank = rank;
    input.watch = watch_create(ends[1], write_input, NULL);
    watch_set(input.watch, UV_WRITABLE);
    *child = ends[0];
    return 0;
}

int streams_open(struct local_rank *rank, int child[3])
{
    const struct order *order = &rank->job->order;
    int error = open_outlet(&rank->outlets[STREAM_OUT], order->terminal, &child[STDOUT_FILENO]);
    if (!error && !order->merge_streams)
        error = open_outlet(&rank->outlets[STREAM_ERROR], false, &child[STDERR_FILENO]);
    else if (!error && (child[STDERR_FILENO] = fcntl(child[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0)) < 0)
        error = -errno;
    if (!error && rank->name.rank == order->input_rank)
        error = open_input(rank, &child[STDIN_FILENO]);
    return error;
}

void streams_close(struct local_rank *rank)
{
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        close_outlet(&rank->outlets[stream]);
    if (input.rank == rank && input.watch)
        close_input();
}
