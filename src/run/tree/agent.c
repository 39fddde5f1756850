#include "run/tree/agent.h"

#include "base/alloc.h"
#include "base/host.h"
#include "run/tree/loop.h"
#include "run/tree/process.h"
#include "run/tree/starter.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COPY_CHUNK = 64 << 10,
    LINE_MAX_SIZE = 4 << 10,
    COMPLAINT_MAX = 2 << 10,
    COMPLAINT_LINES = 2,
    TASKS_MAX = 1 << 16,
    SETTLE_TIME = 1000, /* milliseconds, from one sign of its end to the other */
};

struct agent {
    char *name;
    struct script script;
    pid_t pid; /* 0 once it is reaped */
    int status;
    struct channel *channel;
    struct watch *errors;
    struct buffer complaint; /* the end of what it has printed */
    struct buffer asked;     /* a byte for each task: how often it has asked for the binary */
    unsigned copies_asked;
    unsigned copies_sent;
    uint64_t copied; /* of the next one */
    struct timer *timer;
    const struct agent_listener *listener;
    void *context;
};

static int binary = -1;

static void keep_complaint(struct agent *agent, const char *bytes, size_t size)
{
    struct buffer *text = &agent->complaint;
    size_t kept = min_size(size, COMPLAINT_MAX);
    buffer_append(text, bytes + size - kept, kept);
    buffer_drop_front(text, text->size - min_size(text->size, COMPLAINT_MAX));
}

static void read_complaint(void *context, int events)
{
    (void)events;
    struct agent *agent = context;
    if (!agent->errors)
        return;
    char bytes[64 << 10];
    ssize_t got = read(watch_descriptor(agent->errors), bytes, sizeof bytes);
    if (got > 0) {
        keep_complaint(agent, bytes, (size_t)got);
    } else if (got == 0 || errno != EAGAIN) {
        watch_destroy(agent->errors);
        agent->errors = NULL;
    }
}

void agent_explain(struct agent *agent, const char *name, struct buffer *reason)
{
    /* Banners come before the last words. */
    read_complaint(agent, 0);
    struct words lines = {0};
    words_split(&lines, buffer_text(&agent->complaint), "\r\n");
    for (size_t i = lines.count - min_size(lines.count, COMPLAINT_LINES); i < lines.count; i++)
        buffer_printf(reason, "%s%s", reason->size ? "; " : "", lines.items[i]);
    words_free(&lines);
    if (reason->size)
        return;

    /* Above 128 is how the keeper, or a shell, passes a signal on. */
    int status =
        WIFSIGNALED(agent->status) ? 128 + WTERMSIG(agent->status) : WEXITSTATUS(agent->status);
    name = name ? name : agent->name;
    if (agent->pid)
        buffer_printf(reason, "%s closed the connection", name);
    else if (status > 128 && status < 128 + NSIG)
        buffer_printf(reason, "%s was killed by %s", name, process_signal_name(status - 128));
    else
        buffer_printf(reason, "%s exited with status %d", name, status);
}

static void end(void *context)
{
    struct agent *agent = context;
    timer_stop(agent->timer);
    agent->listener->ended(agent->context);
}

static void settle(struct agent *agent)
{
    if (!agent->pid && !agent->channel)
        end(agent);
    else
        timer_start(agent->timer, SETTLE_TIME);
}

static void on_exit_of_process(void *context, int status)
{
    struct agent *agent = context;
    agent->pid = 0;
    agent->status = status;
    settle(agent);
}

static void on_closed(void *context, int error)
{
    (void)error;
    struct agent *agent = context;
    channel_destroy(agent->channel);
    agent->channel = NULL;
    settle(agent);
}

static void copy_more(void *context)
{
    struct agent *agent = context;
    if (agent->copies_sent == agent->copies_asked)
        return;
    struct buffer *out = channel_bytes(agent->channel);
    if (agent->copied == 0)
        put_u8(out, '\n');
    ssize_t got = pread(binary, buffer_reserve(out, COPY_CHUNK), COPY_CHUNK, (off_t)agent->copied);
    out->size += got > 0 ? (size_t)got : 0;
    agent->copied += got > 0 ? (size_t)got : 0;
    if (got <= 0 || agent->copied == agent->script.binary_size) {
        agent->copies_sent++;
        agent->copied = 0;
    }
}

/* All tasks read the same stdin, so the first copy serves each that asks once, and so on. */
static void note_request(struct agent *agent, uint32_t task)
{
    while (agent->asked.size <= task)
        put_u8(&agent->asked, 0);
    unsigned asked = (unsigned)++agent->asked.data[task];
    if (asked > agent->copies_asked) {
        agent->copies_asked = asked;
        copy_more(agent);
    }
}

static void on_line(void *context, char *line)
{
    struct agent *agent = context;
    char *rest = line;
    uint32_t task = 0;
    if (agent->script.link == SCRIPT_TETHERED) {
        task = strtoul(line, &rest, 10) % TASKS_MAX;
        rest += strspn(rest, ": ");
    }
    const char *text = rest;
    enum script_line kind = script_hear(&agent->script, &text);
    if (kind == SCRIPT_SEND) {
        note_request(agent, task);
    } else if (kind != SCRIPT_NOISE) {
        agent->listener->said(agent->context, task, kind, text);
    } else {
        /* A login that is refused, as by nologin, says so here. */
        keep_complaint(agent, rest, strlen(rest));
        keep_complaint(agent, "\n", 1);
    }
}

/* Returns 0 or a negative errno. */
static int run(struct agent *agent, const struct starter *starter)
{
    static const struct channel_callbacks callbacks = {
        .line = on_line, .drained = copy_more, .closed = on_closed, .size_max = LINE_MAX_SIZE};
    int link[2];
    int errors[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) < 0)
        return -errno;
    agent->channel = channel_create(link[0], link[0], &callbacks, agent);
    pid_t pid = pipe2(errors, O_CLOEXEC) < 0 ? -errno : 0;
    if (pid == 0) {
        agent->errors = watch_create(errors[0], read_complaint, agent);
        watch_set(agent->errors, UV_READABLE);
        /* With no terminal, the agent cannot ask for a password, and Ctrl-C does not reach it. */
        char *const none[] = {NULL};
        pid = process_start(&(struct process_spec){
            .path = starter->command.items[0],
            .arguments = starter->command.items,
            .environment = starter->environment.count ? starter->environment.items : none,
            .streams = {link[1], link[1], errors[1]},
            .extra = -1,
            .own_session = true,
            .ignores_warnings = true,
            .death_signal = starter->death_signal});
        close(errors[1]);
    }
    close(link[1]);
    if (pid < 0)
        return pid;
    agent->pid = pid;
    process_watch(pid, on_exit_of_process, agent);
    return 0;
}

struct agent *agent_adopt(pid_t pid, const struct agent_listener *listener, void *context)
{
    struct agent *agent = xmalloc(sizeof *agent);
    *agent = (struct agent){
        .pid = pid, .timer = timer_make(end, agent), .listener = listener, .context = context};
    if (pid)
        process_watch(pid, on_exit_of_process, agent);
    return agent;
}

struct agent *agent_start(const struct branch_target *target, const struct tree_settings *tree,
                          bool distrust_cache, const struct agent_listener *listener, void *context)
{
    struct agent *agent = agent_adopt(0, listener, context);
    struct stat status;
    if (binary < 0)
        binary = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (binary < 0 || fstat(binary, &status) < 0) {
        buffer_printf(&agent->complaint, "mpirun cannot read its own file: %s", strerror(errno));
        timer_start(agent->timer, 0);
        return agent;
    }
    agent->script = (struct script){.binary_size = (uint64_t)status.st_size,
                                    .patience = target->patience,
                                    .distrust_cache = distrust_cache};
    uint64_t random = 0;
    host_random(&random, sizeof random);
    snprintf(agent->script.mark, sizeof agent->script.mark, "new%016" PRIx64, random);

    struct starter starter;
    starter_init(&starter, target, tree, &agent->script);
    agent->name = xstrdup(starter.command.items[0]);
    int error = run(agent, &starter);
    if (error) {
        buffer_printf(&agent->complaint, "cannot run %s: %s", agent->name, strerror(-error));
        timer_start(agent->timer, 0);
    }
    starter_free(&starter);
    return agent;
}

/* On SIGTERM, ssh drops its connection and srun cancels its step. */
void agent_destroy(struct agent *agent)
{
    if (!agent)
        return;
    if (agent->pid) {
        kill(-agent->pid, SIGTERM);
        kill(-agent->pid, SIGCONT);
        process_unwatch(agent->pid, agent);
    }
    channel_destroy(agent->channel);
    watch_destroy(agent->errors);
    timer_destroy(agent->timer);
    buffer_free(&agent->complaint);
    buffer_free(&agent->asked);
    free(agent->name);
    free(agent);
}

struct channel *agent_channel(const struct agent *agent)
{
    return agent->channel;
}

void agent_come_up(struct agent *agent, bool takes_channel)
{
    read_complaint(agent, 0);
    buffer_free(&agent->complaint);
    if (takes_channel)
        agent->channel = NULL;
}

uint64_t agent_copied(const struct agent *agent)
{
    return agent->copies_sent * agent->script.binary_size + agent->copied;
}
