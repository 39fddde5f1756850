/* Hearing the stack of a rank that is crashing. Reading a program's symbols may take seconds and
 * gigabytes, so of a job's ranks here only the first to call, the teller, is asked. The others wait
 * until it has ended, which makes its death the job's first. */
#include "base/alloc.h"
#include "run/node/node.h"
#include "run/tree/process.h"

enum {
    LINE_SIZE_MAX = 2 << 10,
    STACK_SIZE_MAX = 64 << 10,
    /* In milliseconds, for a wrapper to follow its program. */
    WRAPPER_TIME = 1000,
};

struct caller {
    struct local_rank *rank;
    struct channel *channel;
    struct timer *timer; /* only the teller has one */
    struct list link;
};

static struct list callers = LIST_INIT(callers);

static struct caller *teller_of(const struct local_job *job)
{
    list_each(caller, &callers, struct caller, link) {
        if (caller->rank->job == job && caller->timer)
            return caller;
    }
    return NULL;
}

/* Hangs up on the rank, and on all of its job if it is the teller. */
static void dismiss(void *argument)
{
    const struct local_rank *rank = argument;
    const struct caller *teller = teller_of(rank->job);
    bool all = teller && teller->rank == rank;
    list_each_safe(caller, &callers, struct caller, link) {
        if (all ? caller->rank->job != rank->job : caller->rank != rank)
            continue;
        list_remove(&caller->link);
        channel_destroy(caller->channel);
        timer_destroy(caller->timer);
        free(caller);
    }
}

static void on_message(void *context, uint8_t type, struct reader *body)
{
    const struct caller *caller = context;
    struct buffer *stack = &caller->rank->stack;
    if (type == RANK_STACK && caller->timer && stack->size < STACK_SIZE_MAX)
        buffer_printf(stack, "\n    %s", get_string(body));
}

static void on_closed(void *context, int error)
{
    (void)error;
    const struct caller *caller = context;
    if (caller->timer)
        timer_start(caller->timer, WRAPPER_TIME);
}

void crash_on_call(struct channel *channel, pid_t pid, int signal)
{
    static const struct channel_callbacks callbacks = {
        .message = on_message, .closed = on_closed, .size_max = LINE_SIZE_MAX};
    struct local_rank *rank = job_find_rank_above(pid);
    if (!rank || rank->doomed || (rank->connection && rank->mpi_pid != pid)) {
        channel_destroy(channel);
        return;
    }
    struct caller *caller = xmalloc(sizeof *caller);
    *caller = (struct caller){.rank = rank, .channel = channel};
    channel_rebind(channel, &callbacks, caller);
    list_append(&callers, &caller->link);
    if (teller_of(rank->job))
        return;
    caller->timer = timer_make(dismiss, rank);
    channel_message(channel, DAEMON_EXPLAIN);
    buffer_free(&rank->stack);
    if (pid != rank->pid)
        buffer_printf(&rank->stack, "\n    its program, process %d, was killed by %s", pid,
                      process_signal_name(signal));
}

void crash_on_end(struct local_rank *rank)
{
    const struct caller *teller = teller_of(rank->job);
    if (teller && teller->rank == rank)
        channel_read_now(teller->channel);
    dismiss(rank);
}
