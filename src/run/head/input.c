#include "run/head/input.h"

#include "run/head/output.h"
#include "run/head/worker.h"
#include "run/tree/loop.h"
#include "run/tree/router.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 << 10,
    WINDOW = 256 << 10,
    BACKGROUND_RETRY_TIME = 200,
};

/* As with output, a thread does the blocking, so that the descriptor's flags stay as they are. */
static struct {
    uint32_t node;
    size_t unanswered;
    bool busy;
    bool ended;
    struct timer *retry;
    struct worker worker;
    ssize_t result; /* the thread's: a size, or a negative errno */
    char bytes[READ_SIZE];
} input;

static void read_more(void *context);

static void read_in_thread(struct worker *worker)
{
    (void)worker;
    while ((input.result = read(STDIN_FILENO, input.bytes, READ_SIZE)) < 0 &&
           (errno == EAGAIN || errno == EINTR))
        poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
    if (input.result < 0)
        input.result = -errno;
}

static void after_read(struct worker *worker)
{
    (void)worker;
    input.busy = false;
    /* In the background, the terminal refuses us. It may be ours again after "fg". */
    if (input.result == -EIO && isatty(STDIN_FILENO)) {
        timer_start(input.retry, BACKGROUND_RETRY_TIME);
        return;
    }
    /* nohup leaves stdin open for writing only. */
    if (input.result < 0 && input.result != -EBADF)
        say("cannot read stdin: %s", strerror((int)-input.result));
    size_t size = input.result > 0 ? (size_t)input.result : 0;
    if (!input.ended)
        put_blob(router_to_node(input.node, NODE_INPUT), input.bytes, size);
    input.unanswered += size;
    input.ended = input.ended || size == 0;
    read_more(NULL);
}

static void read_more(void *context)
{
    (void)context;
    if (input.busy || input.ended || input.unanswered >= WINDOW)
        return;
    input.busy = true;
    worker_run(&input.worker);
}

void input_start(uint32_t node)
{
    input.node = node;
    input.worker = (struct worker){.work = read_in_thread, .done = after_read};
    input.retry = timer_make(read_more, NULL);
    read_more(NULL);
}

void input_taken(uint32_t bytes)
{
    input.unanswered -= bytes;
    input.ended = input.ended || bytes == 0;
    read_more(NULL);
}
