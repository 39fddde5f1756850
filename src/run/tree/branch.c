#include "run/tree/branch.h"

#include "base/alloc.h"
#include "base/host.h"
#include "base/list.h"
#include "base/map.h"
#include "run/tree/agent.h"
#include "run/tree/listing.h"
#include "run/tree/loop.h"
#include "run/tree/process.h"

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
    /* In milliseconds: from one sign of an agent's end to the other, and for a daemon to exit. */
    SETTLE_TIME = 1000,
    CLOSE_TIME = 5000,
};

enum stage {
    STAGE_REACHING,
    STAGE_LISTING,  /* between the script's "list" and "judge" */
    STAGE_STARTING, /* the script has said "run" */
    STAGE_UP,
};

struct branch {
    struct branch_target target;
    char *host;
    char *user;
    char mark[24];
    enum stage stage;
    bool forked;
    bool distrust_cache; /* the copy there has failed to start */
    bool closing;
    bool copying;
    uint64_t copied;
    unsigned silence;
    pid_t pid; /* 0 once it is reaped */
    int status;
    struct channel *channel; /* NULL once it has closed */
    struct watch *errors;
    struct buffer listing;
    struct buffer complaint; /* the end of what the agent has printed */
    char *reason;            /* overrides the complaint */
    bool permanent;
    struct timer *timer;
    struct list link;
};

static const struct tree_settings *tree;
static const struct branch_listener *owner;
static struct list branches = LIST_INIT(branches);
static struct map by_node;
static int binary = -1;
static uint64_t binary_size;

static void launch(struct branch *branch);

static struct branch *find(uint32_t child)
{
    return map_get(&by_node, &child, sizeof child);
}

static void keep_complaint(struct branch *branch, const char *bytes, size_t size)
{
    struct buffer *text = &branch->complaint;
    size_t kept = min_size(size, COMPLAINT_MAX);
    buffer_append(text, bytes + size - kept, kept);
    buffer_drop_front(text, text->size - min_size(text->size, COMPLAINT_MAX));
}

static void read_complaint(void *context, int events)
{
    (void)events;
    struct branch *branch = context;
    char bytes[64 << 10];
    ssize_t got = read(watch_descriptor(branch->errors), bytes, sizeof bytes);
    if (got > 0) {
        keep_complaint(branch, bytes, (size_t)got);
    } else if (got == 0 || errno != EAGAIN) {
        watch_destroy(branch->errors);
        branch->errors = NULL;
    }
}

/* Appends the agent's last words, if it had any. Banners come before them. */
static void add_complaint(struct branch *branch, struct buffer *reason)
{
    if (branch->errors)
        read_complaint(branch, 0);
    struct words lines = {0};
    words_split(&lines, buffer_text(&branch->complaint), "\r\n");
    for (size_t i = lines.count - min_size(lines.count, COMPLAINT_LINES); i < lines.count; i++)
        buffer_printf(reason, "%s%s", reason->size ? "; " : "", lines.items[i]);
    words_free(&lines);
}

static char *explain(struct branch *branch)
{
    struct buffer reason = {0};
    if (branch->reason)
        buffer_printf(&reason, "%s", branch->reason);
    if (!branch->permanent)
        add_complaint(branch, &reason);
    if (reason.size)
        return buffer_text(&reason);

    const char *who = branch->stage == STAGE_UP ? "its daemon"
                      : branch->target.by_srun  ? "srun"
                                                : tree->agent.items[0];
    buffer_free(&reason);
    if (branch->pid)
        return xasprintf("%s closed the connection", who);
    if (WIFSIGNALED(branch->status))
        return xasprintf("%s was killed by %s", who, process_signal_name(WTERMSIG(branch->status)));
    int status = WEXITSTATUS(branch->status);
    /* That is how the keeper, or a shell, passes a signal on. */
    if (status > 128 && status < 128 + NSIG)
        return xasprintf("%s was killed by %s", who, process_signal_name(status - 128));
    return xasprintf("%s exited with status %d", who, status);
}

/* Lets go of the agent. On SIGTERM, ssh drops its connection and srun cancels its step. */
static void release(struct branch *branch)
{
    if (branch->pid) {
        kill(-branch->pid, SIGTERM);
        kill(-branch->pid, SIGCONT);
        process_unwatch(branch->pid, branch);
    }
    channel_destroy(branch->channel);
    watch_destroy(branch->errors);
    buffer_free(&branch->listing);
    buffer_free(&branch->complaint);
    timer_stop(branch->timer);
    branch->pid = 0;
    branch->channel = NULL;
    branch->errors = NULL;
}

static void finish(void *context)
{
    struct branch *branch = context;
    char *reason = explain(branch);
    release(branch);
    if (branch->stage == STAGE_STARTING && !branch->distrust_cache && !branch->reason &&
        !branch->closing) {
        /* The cached copy has the right size, yet does not run. */
        branch->distrust_cache = true;
        launch(branch);
    } else {
        list_remove(&branch->link);
        map_remove(&by_node, &branch->target.node, sizeof branch->target.node);
        owner->ended(branch->target.node, branch->permanent, reason);
        timer_destroy(branch->timer);
        free(branch->reason);
        free(branch->host);
        free(branch->user);
        free(branch);
    }
    free(reason);
}

static void give_up(struct branch *branch, char *reason)
{
    free(branch->reason);
    branch->reason = reason;
    finish(branch);
}

static void settle(struct branch *branch)
{
    if (!branch->pid && !branch->channel)
        finish(branch);
    else
        timer_start(branch->timer, SETTLE_TIME);
}

static void on_exit_of_agent(void *context, int status)
{
    struct branch *branch = context;
    branch->pid = 0;
    branch->status = status;
    settle(branch);
}

static void on_closed(void *context, int error)
{
    struct branch *branch = context;
    if (error == -EMSGSIZE && !branch->reason)
        branch->reason = xstrdup("something there wrote into the daemon's output");
    channel_destroy(branch->channel);
    branch->channel = NULL;
    settle(branch);
}

static void on_message(void *context, uint8_t type, struct reader *body)
{
    struct branch *branch = context;
    branch->silence = 0;
    owner->message(branch->target.node, type, body);
}

static void come_up(struct branch *branch)
{
    static const struct channel_callbacks callbacks = {
        .message = on_message, .closed = on_closed, .size_max = MESSAGE_BODY_MAX};
    branch->stage = STAGE_UP;
    if (branch->errors)
        read_complaint(branch, 0);
    buffer_free(&branch->complaint);
    channel_rebind(branch->channel, &callbacks, branch);

    struct buffer *out = channel_message(branch->channel, LINK_SETUP);
    put_u32(out, branch->target.node);
    put_string(out, branch->host);
    put_u8(out, branch->target.survey);
    put_tree_settings(out, tree);
}

static void copy_more(void *context)
{
    struct branch *branch = context;
    if (!branch->copying)
        return;
    struct buffer *out = channel_bytes(branch->channel);
    ssize_t got = pread(binary, buffer_reserve(out, COPY_CHUNK), COPY_CHUNK, (off_t)branch->copied);
    branch->copying = got > 0;
    branch->copied += branch->copying ? (size_t)got : 0;
    out->size += branch->copying ? (size_t)got : 0;
}

static void judge_cache(struct branch *branch, size_t folder_count)
{
    static const char *const answers[] = {
        [LISTING_UNSAFE] = "unsafe", [LISTING_VACANT] = "vacant", [LISTING_WHOLE] = "whole"};
    enum listing_verdict verdict = listing_judge(&branch->listing, folder_count, binary_size);
    if (verdict == LISTING_WHOLE && branch->distrust_cache)
        verdict = LISTING_VACANT;
    buffer_printf(channel_bytes(branch->channel), "%s\n", answers[verdict]);
    buffer_free(&branch->listing);
    branch->stage = STAGE_REACHING;
}

static void on_line(void *context, char *line)
{
    struct branch *branch = context;
    size_t mark_size = strlen(branch->mark);
    const char *order = strncmp(line, branch->mark, mark_size) == 0 ? line + mark_size : "";
    if (strcmp(order, " list") == 0) {
        branch->stage = STAGE_LISTING;
    } else if (strncmp(order, " judge ", strlen(" judge ")) == 0) {
        judge_cache(branch, strtoul(order + strlen(" judge "), NULL, 10));
    } else if (strcmp(order, " send") == 0) {
        branch->copying = true;
        branch->copied = 0;
        copy_more(branch);
    } else if (strcmp(order, " run") == 0) {
        branch->stage = STAGE_STARTING;
    } else if (strncmp(order, " fail ", strlen(" fail ")) == 0) {
        branch->permanent = true;
        give_up(branch, xstrdup(order + strlen(" fail ")));
    } else if (branch->stage == STAGE_STARTING && strcmp(line, AGENT_GREETING) == 0) {
        come_up(branch);
    } else if (branch->stage == STAGE_LISTING) {
        listing_add(&branch->listing, line);
    } else {
        /* A login that is refused, as by nologin, says so here. */
        keep_complaint(branch, line, strlen(line));
        keep_complaint(branch, "\n", 1);
    }
}

static const struct channel_callbacks script_callbacks = {
    .line = on_line, .drained = copy_more, .closed = on_closed, .size_max = LINE_MAX_SIZE};

/* Returns 0 or a negative errno. */
static int run_agent(struct branch *branch, const struct words *command)
{
    int link[2];
    int errors[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) < 0)
        return -errno;
    branch->channel = channel_create(link[0], link[0], &script_callbacks, branch);
    pid_t pid = pipe2(errors, O_CLOEXEC) < 0 ? -errno : 0;
    if (pid == 0) {
        branch->errors = watch_create(errors[0], read_complaint, branch);
        watch_set(branch->errors, UV_READABLE);
        /* With no terminal, the agent cannot ask for a password, and Ctrl-C does not reach it. */
        pid = process_start(&(struct process_spec){.path = command->items[0],
                                                   .arguments = command->items,
                                                   .environment = environ,
                                                   .streams = {link[1], link[1], errors[1]},
                                                   .extra = -1,
                                                   .own_session = true,
                                                   .death_signal = SIGTERM});
        close(errors[1]);
    }
    close(link[1]);
    if (pid < 0)
        return pid;
    branch->pid = pid;
    process_watch(pid, on_exit_of_agent, branch);
    return 0;
}

static void launch(struct branch *branch)
{
    uint64_t random = 0;
    host_random(&random, sizeof random);
    snprintf(branch->mark, sizeof branch->mark, "new%016" PRIx64, random);
    branch->stage = STAGE_REACHING;
    branch->copying = false;

    struct stat status;
    struct words command = {0};
    if (binary < 0)
        binary = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (binary < 0 || fstat(binary, &status) < 0) {
        branch->reason = xasprintf("mpirun cannot read its own file: %m");
    } else {
        binary_size = (uint64_t)status.st_size;
        agent_command(
            &(struct agent_request){&branch->target, &tree->agent, branch->mark, binary_size},
            &command);
        int error = run_agent(branch, &command);
        if (error)
            branch->reason = xasprintf("cannot run %s: %s", command.items[0], strerror(-error));
    }
    words_free(&command);
    if (branch->reason) {
        release(branch);
        timer_start(branch->timer, 0);
    }
}

static struct branch *create(const struct branch_target *target)
{
    struct branch *branch = xcalloc(1, sizeof *branch);
    branch->target = *target;
    branch->target.host = branch->host = xstrdup(target->host);
    branch->target.user = branch->user = xstrdup(target->user);
    branch->timer = timer_make(finish, branch);
    list_append(&branches, &branch->link);
    map_put(&by_node, &target->node, sizeof target->node, branch);
    return branch;
}

void branch_init(const struct tree_settings *settings, const struct branch_listener *listener)
{
    tree = settings;
    owner = listener;
}

void branch_start(const struct branch_target *target)
{
    launch(create(target));
}

void branch_attach(uint32_t child, const char *host, int socket, pid_t pid)
{
    struct branch *branch =
        create(&(struct branch_target){.node = child, .host = host, .user = "", .survey = true});
    branch->forked = true;
    branch->pid = pid;
    branch->channel = channel_create(socket, socket, &script_callbacks, branch);
    process_watch(pid, on_exit_of_agent, branch);
    come_up(branch);
}

struct channel *branch_channel(uint32_t child)
{
    const struct branch *branch = find(child);
    return branch && branch->stage == STAGE_UP ? branch->channel : NULL;
}

void branch_cancel(uint32_t child)
{
    struct branch *branch = find(child);
    if (branch && branch->stage != STAGE_UP)
        give_up(branch, xstrdup(branch->copied ? "no answer after it asked for a copy of mpirun"
                                               : "no answer in time (see --launch-timeout)"));
}

void branch_beat(unsigned silence_max)
{
    /* Ending one branch may end others, so the silent ones are left to their timers. */
    list_each(branch, &branches, struct branch, link) {
        if (branch->stage != STAGE_UP || branch->forked)
            continue;
        channel_message(branch->channel, LINK_BEAT);
        if (++branch->silence > silence_max && !branch->reason) {
            branch->reason = xasprintf("it has been silent for %g s (see --dead-after)",
                                       tree->dead_after / 1000.0);
            timer_start(branch->timer, 0);
        }
    }
}

void branch_pause_all(void)
{
    list_each(branch, &branches, struct branch, link)
        channel_message(branch_channel(branch->target.node), LINK_PAUSE);
    channel_flush_all();
}

void branch_close_all(void)
{
    list_each(branch, &branches, struct branch, link) {
        bool alive = branch->stage == STAGE_UP && branch->channel && !branch->reason;
        branch->closing = true;
        if (alive)
            channel_shut(branch->channel);
        timer_start(branch->timer, alive ? CLOSE_TIME : 0);
    }
}

size_t branch_count(void)
{
    return by_node.count;
}
