#include "run/node/daemon.h"

#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"
#include "run/node/keeper.h"
#include "run/node/node.h"
#include "run/sync/mirror.h"
#include "run/tree/files.h"
#include "run/tree/process.h"
#include "run/tree/router.h"
#include "run/tree/standby.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct node this_node = {.jobs = LIST_INIT(this_node.jobs)};

static int adopted_socket = -1;
static int exit_status;
static uint32_t grace;

void node_say(const char *topic, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    struct buffer *out = router_to_head(HEAD_SAY);
    put_string(out, topic);
    put_string(out, text);
    free(text);
}

static void leave(void)
{
    keeper_clear_up();
    _exit(exit_status);
}

static void quit(void)
{
    list_each(job, &this_node.jobs, struct local_job, link)
        job_signal(job, SIGKILL, true);
    router_close(leave);
}

static void on_grace_over(void *context)
{
    (void)context;
    quit();
}

/* At its time limit, a batch system sends SIGTERM to all of a job's processes at once. The ranks
 * have then got it too, or are about to get it from the head, and may have work to save. */
static void on_signal(int signal, bool typed)
{
    (void)typed;
    if (signal != SIGTERM && signal != SIGHUP && signal != SIGINT) {
        if (this_node.host)
            put_u8(router_to_head(HEAD_WARNING), (uint8_t)signal);
        return;
    }
    bool is_first = !exit_status;
    exit_status = 128 + signal;
    if (signal != SIGTERM || list_empty(&this_node.jobs) || !keeper_is_alive())
        quit();
    else if (is_first)
        timer_start(timer_make(on_grace_over, NULL), grace);
}

static uint64_t kernel_identity(void)
{
    char boot[64] = "";
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    ssize_t got = read(file, boot, sizeof boot);
    close(file);
    return hash_bytes(boot, got > 0 ? (size_t)got : 0);
}

static void on_ready(const char *host, bool survey, const struct tree_settings *settings)
{
    this_node.host = xstrdup(host);
    log_set_prefix("mpirun: %s", host);
    streams_add_credit(settings->credit);
    grace = settings->grace;

    struct node_facts facts = {.identity = host_identity(), .kernel = kernel_identity()};
    cpus_count(survey, settings->count_caches, &facts);
    put_node_facts(router_to_head(HEAD_READY), &facts);
    if (adopted_socket >= 0)
        service_adopt(adopted_socket);
}

static void for_node(uint8_t type, struct reader *body)
{
    if (type == NODE_CREDIT) {
        streams_add_credit(get_u64(body));
    } else if (type == NODE_FAVOUR) {
        streams_favour(job_find_rank(get_name(body)));
    } else if (type == NODE_INPUT) {
        streams_feed(get_blob(body));
    } else if (type == NODE_INQUIRE) {
        service_answer_inquiry(body);
    } else if (type == NODE_STATE) {
        service_tell_state(body);
    } else if (type == NODE_SYNC) {
        mirror_receive(body, keeper_remove_files);
    } else if (type == NODE_TELL) {
        struct name name = get_name(body);
        uint8_t message = get_u8(body);
        service_tell(name, message, get_blob(body));
    }
}

static void ask_where(struct local_rank *rank)
{
    if (rank->connection || !rank->in_mpi || !rank->pmi) {
        service_tell(rank->name, DAEMON_WHERE, reader_of("", 0));
        return;
    }
    struct buffer answer = {0};
    put_string(&answer, "unknown, as its MPI library is not Skiff's");
    rank_relay(rank, RANK_WAITING, reader_of(answer.data, answer.size));
    buffer_free(&answer);
}

static void for_job(uint64_t id, uint8_t type, struct reader *body)
{
    struct local_job *job = job_find(id);
    if (!job) {
        if (type == JOB_ORDER)
            job_accept(id, body);
    } else if (type == JOB_SIGNAL) {
        int signal = get_u8(body);
        job_signal(job, signal, get_u8(body));
    } else if (type == JOB_WHERE) {
        for (uint32_t i = 0; i < job->rank_count; i++)
            ask_where(&job->ranks[i]);
    } else if (type == JOB_TELL) {
        uint8_t message = get_u8(body);
        for (uint32_t i = 0; i < job->rank_count; i++)
            service_tell(job->ranks[i].name, message, *body);
    } else if (type == JOB_FENCE) {
        pmi_server_release(job, body);
    } else if (type == JOB_FORGET) {
        job_forget(job);
    }
}

static _Noreturn void serve(struct channel_ends parent)
{
    static const struct router_listener listener = {
        .ready = on_ready, .for_node = for_node, .for_job = for_job, .orphaned = quit};
    static const struct files_listener files_listener = {.folder = keeper_folder,
                                                         .begun = keeper_remove_draft,
                                                         .finished = keeper_remove_file,
                                                         .changed = job_advance_all};
    sigset_t signals = process_warnings();
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    loop_take_signals(&signals, on_signal);

    int error = service_listen();
    if (error) {
        log_say("cannot listen for ranks: %s", strerror(-error));
        _exit(EXIT_FAILURE);
    }
    files_init(&files_listener);
    router_init_daemon(parent, &listener);
    loop_run();
}

void daemon_main(char *const *arguments)
{
    process_init();
    struct channel_ends parent = standby_meet_parent(arguments);
    keeper_start(-1);
    standby_drain_tether();
    serve(parent);
}

pid_t daemon_fork(int adopted, int *link)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    pid_t pid = fork();
    if (pid != 0) {
        *link = pair[0];
        close(pair[1]);
        return pid;
    }
    /* The terminal's signals are for the head alone, which passes them on. */
    setsid();
    close(pair[0]);
    dup2(pair[1], STDIN_FILENO);
    dup2(pair[1], STDOUT_FILENO);
    adopted_socket = adopted;
    keeper_start(adopted);
    serve((struct channel_ends){.in = pair[1], .out = pair[1]});
}
