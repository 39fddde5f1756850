/* A rank as a process: starting it, signalling it, and reporting its end. */
#include "base/alloc.h"
#include "run/node/node.h"
#include "run/tree/process.h"
#include "run/tree/router.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* In milliseconds: for a rank's children, such as tee, to write their last, and for a wrapper
     * to follow its MPI program and give the status. */
    LINGER_TIME = 500,
    WRAPPER_TIME = 3000,
};

void rank_relay(struct local_rank *rank, uint8_t type, struct reader body)
{
    rank->began = rank->began || type == RANK_BEGIN || type == RANK_ADOPT;
    rank->in_mpi = (rank->in_mpi || type == RANK_BEGIN || type == RANK_ADOPT) && type != RANK_END;
    rank->aborted = rank->aborted || type == RANK_ABORT;

    struct buffer *out = router_to_head(HEAD_RANK);
    put_name(out, rank->name);
    put_u32(out, (uint32_t)(rank->mpi_pid ? rank->mpi_pid : rank->pid));
    put_u8(out, type);
    put_blob(out, body.data, body.size);
}

void rank_abort(struct local_rank *rank, int status, const char *cause)
{
    struct buffer body = {0};
    put_u32(&body, (uint32_t)status);
    put_string(&body, cause);
    rank_relay(rank, RANK_ABORT, reader_of(body.data, body.size));
    buffer_free(&body);
}

void rank_signal(struct local_rank *rank, int signal)
{
    if (!rank->pid || rank->phase == PHASE_DRAINED)
        return;
    if (!rank->job->adopted)
        kill(-rank->pid, signal);
    /* A debugger, or timeout(1), puts the program in a group of its own. */
    if (rank->connection && rank->mpi_pid &&
        (rank->job->adopted || getpgid(rank->mpi_pid) != rank->pid))
        kill(rank->mpi_pid, signal);
}

static void close_sockets(struct local_rank *rank)
{
    service_close(rank);
    channel_destroy(rank->pmi);
    rank->pmi = NULL;
}

void rank_check_drained(struct local_rank *rank)
{
    if (rank->phase != PHASE_ENDED || rank->outlets[STREAM_OUT].watch ||
        rank->outlets[STREAM_ERROR].watch)
        return;
    rank_signal(rank, SIGKILL);
    rank->phase = PHASE_DRAINED;
    close_sockets(rank);
    streams_close(rank);
    put_name(router_to_head(HEAD_DRAINED), rank->name);
}

static void on_timer(void *context)
{
    struct local_rank *rank = context;
    bool in_grace = rank->job->ending && !rank->job->killed;
    if (rank->phase == PHASE_RUNNING && !rank->connection && rank->in_mpi && !rank->doomed) {
        rank_end(rank, EXIT_VANISHED, 0, "");
    } else if (rank->phase == PHASE_ENDED && (streams_were_delayed(rank) || in_grace)) {
        timer_start(rank->timer, LINGER_TIME);
    } else if (rank->phase == PHASE_ENDED) {
        streams_finish(rank);
    }
}

static void start_timer(struct local_rank *rank, uint64_t milliseconds)
{
    if (!rank->timer)
        rank->timer = timer_make(on_timer, rank);
    timer_start(rank->timer, milliseconds);
}

void rank_end(struct local_rank *rank, enum exit_kind kind, int status, const char *detail)
{
    if (rank->phase >= PHASE_ENDED)
        return;
    rank->phase = PHASE_ENDED;
    segments_on_end(rank);
    service_end_cards(rank);
    crash_on_end(rank);

    struct buffer *out = router_to_head(HEAD_EXIT);
    put_name(out, rank->name);
    put_u32(out, (uint32_t)(kind == EXIT_VANISHED ? rank->mpi_pid : rank->pid));
    put_u8(out, (uint8_t)(rank->doomed ? EXIT_ORDERED : kind));
    put_u8(out, (uint8_t)(rank->doomed && kind == EXIT_SIGNAL ? 128 + status : status));
    put_string(out, detail);
    put_string(out, buffer_text(&rank->stack));

    rank_check_drained(rank);
    if (rank->phase == PHASE_ENDED)
        start_timer(rank, LINGER_TIME);
}

void rank_lost_program(struct local_rank *rank)
{
    if (rank->job->adopted)
        rank_end(rank, rank->in_mpi ? EXIT_VANISHED : EXIT_STATUS, 0, "");
    else if (rank->in_mpi && rank->phase == PHASE_RUNNING)
        start_timer(rank, WRAPPER_TIME);
}

static void on_exit_of_rank(void *context, int status)
{
    struct local_rank *rank = context;
    /* What it said last, such as that it has finalized, decides what its exit means. */
    service_read_now(rank);
    channel_read_now(rank->pmi);
    if (WIFSIGNALED(status)) {
        rank_end(rank, EXIT_SIGNAL, WTERMSIG(status), WCOREDUMP(status) ? " and dumped core" : "");
        return;
    }
    if (WEXITSTATUS(status) == STATUS_NOT_FOUND)
        streams_read_errors(rank);
    rank_end(rank, EXIT_STATUS, WEXITSTATUS(status),
             rank->missing_library ? rank->missing_library : "");
}

static void add_number(struct words *variables, const char *key, uint64_t number)
{
    words_take(variables, xasprintf("%s=%" PRIu64, key, number));
}

static void describe_rank(const struct local_rank *rank, struct words *variables)
{
    const struct local_job *job = rank->job;
    words_take(variables, xasprintf(RANK_DAEMON_VARIABLE "=%s", this_node.socket_name));
    words_take(variables, xasprintf(RANK_NAME_VARIABLE "=%" PRIx64 ".%" PRIu64, rank->name.job,
                                    rank->name.rank));
    add_number(variables, "OMPI_COMM_WORLD_RANK", rank->name.rank);
    add_number(variables, "OMPI_COMM_WORLD_SIZE", job->order.size);
    add_number(variables, "OMPI_COMM_WORLD_LOCAL_RANK", rank->machine_rank);
    add_number(variables, "OMPI_COMM_WORLD_LOCAL_SIZE", job->machine_size);
    add_number(variables, "OMPI_COMM_WORLD_NODE_RANK", job->first_node_rank + rank->machine_rank);
    add_number(variables, "OMPI_WORLD_SIZE", job->order.size);
    add_number(variables, "OMPI_WORLD_LOCAL_SIZE", job->machine_size);
    add_number(variables, "OMPI_MCA_orte_app_num", rank->program);
    add_number(variables, "OMPI_UNIVERSE_SIZE", job->order.universe_size);
    add_number(variables, "PMI_RANK", rank->name.rank);
    add_number(variables, "PMI_SIZE", job->order.size);
    add_number(variables, "PMI_FD", PROCESS_EXTRA_DESCRIPTOR);
    add_number(variables, "MPI_LOCALRANKID", rank->machine_rank);
    add_number(variables, "MPI_LOCALNRANKS", job->machine_size);
}

static pid_t start_process(const struct local_rank *rank, struct process_spec *spec)
{
    const struct program *program = &rank->job->programs[rank->program];
    struct words own = {0};
    describe_rank(rank, &own);
    char **environment = xcalloc(program->environment.count + own.count + 1, sizeof(char *));
    memcpy(environment, program->environment.items, program->environment.count * sizeof(char *));
    memcpy(environment + program->environment.count, own.items, own.count * sizeof(char *));
    cpu_set_t *cpus = cpus_mask(rank, &spec->cpus_size);

    spec->path = program->path;
    spec->arguments = program->arguments.items;
    spec->environment = environment;
    spec->folder = program->folder;
    spec->cpus = cpus;
    spec->death_signal = SIGKILL;
    pid_t pid = process_start(spec);
    free(cpus);
    free(environment);
    words_free(&own);
    return pid;
}

static void fail_to_start(struct local_rank *rank, int error)
{
    const char *advice = error == ENOENT   ? " (its interpreter or loader is missing)"
                         : error == EMFILE ? " (each rank takes 3 descriptors: raise ulimit -Hn)"
                         : error == EAGAIN ? " (raise ulimit -u)"
                                           : "";
    char *detail = xasprintf("cannot run %s: %s%s",
                             rank->job->order.programs[rank->program].arguments.items[0],
                             strerror(error), advice);
    streams_close(rank);
    rank_end(rank, EXIT_UNSTARTED, error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN, detail);
    free(detail);
}

void rank_start(struct local_rank *rank)
{
    const struct program *program = &rank->job->programs[rank->program];
    if (program->error) {
        rank_end(rank, EXIT_UNSTARTED, program->error_status, program->error);
        return;
    }
    struct process_spec spec = {.streams = {-1, -1, -1}, .extra = -1};
    int result = streams_open(rank, spec.streams);
    if (result == 0)
        result = spec.extra = pmi_server_open(rank);
    if (result >= 0)
        result = start_process(rank, &spec);
    for (size_t i = 0; i < COUNT_OF(spec.streams); i++) {
        if (spec.streams[i] >= 0)
            close(spec.streams[i]);
    }
    if (spec.extra >= 0)
        close(spec.extra);

    if (result < 0) {
        fail_to_start(rank, -result);
        return;
    }
    rank->pid = result;
    rank->phase = PHASE_RUNNING;
    process_watch(rank->pid, on_exit_of_rank, rank);
    if (rank->job->order.report_starts) {
        struct buffer *out = router_to_head(HEAD_STARTED);
        put_name(out, rank->name);
        put_u32(out, (uint32_t)rank->pid);
    }
}

void rank_free(struct local_rank *rank)
{
    process_unwatch(rank->pid, rank);
    crash_on_end(rank);
    buffer_free(&rank->stack);
    close_sockets(rank);
    streams_close(rank);
    timer_destroy(rank->timer);
    hwloc_bitmap_free(rank->cpus);
    free(rank->missing_library);
}
