#include "mpi/rte/rte.h"

#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"
#include "base/map.h"
#include "base/settings.h"
#include "mpi/rte/source.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    LOSS_PAUSE_NS = 1000000000
};

struct rte_self rte_self;
struct rte_listener rte_listener;
uv_loop_t *rte_loop;

static enum {
    SOURCE_NONE,
    SOURCE_DAEMON,
    SOURCE_PMI,
    SOURCE_ALONE
} source;
static bool is_open;
static pid_t opener;
static uint64_t last_loss;
static struct map topics_noticed;
static int segment = -1;

/* Each run's count is replaced by the rank that follows the run, for a binary search. */
static struct node_run *node_runs;
static uint32_t node_run_count;

void rte_set_nodes(const struct node_run *runs, uint32_t run_count)
{
    node_runs = xmemdup(runs, run_count * sizeof *runs);
    node_run_count = run_count;
    for (uint32_t i = 1; i < run_count; i++)
        node_runs[i].count += node_runs[i - 1].count;

    uint32_t here = rte_node_of((int)rte_self.name.rank);
    for (uint32_t i = 0; i < run_count; i++)
        rte_self.local_size += runs[i].node == here ? (int)runs[i].count : 0;
    rte_self.spans_hosts = rte_self.local_size < rte_self.size;
}

uint32_t rte_node_of(int rank)
{
    uint32_t low = 0;
    uint32_t high = node_run_count - 1;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if ((uint32_t)rank < node_runs[middle].count)
            high = middle;
        else
            low = middle + 1;
    }
    return node_runs[low].node;
}

void rte_set_segment(int file)
{
    segment = file;
}

int rte_take_segment(void)
{
    int file = segment;
    segment = -1;
    return file;
}

/* Running alone under a launcher that started several of us would make each one rank 0. */
static int refuse_foreign_launcher(void)
{
    static const struct {
        const char *size_variable;
        const char *launcher;
        const char *remedy;
    } launchers[] = {
        {"OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun", "start it with Skiff's mpirun"},
        {"PMI_SIZE", "a launcher that gave it no PMI_FD", "start it with Skiff's mpirun"},
        {"SLURM_STEP_NUM_TASKS", "srun without PMI-1", "use srun --mpi=pmi2, or Skiff's mpirun"},
    };
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        const char *size = getenv(launchers[i].size_variable);
        if (size && strtol(size, NULL, 10) > 1)
            return failure(MPI_ERR_OTHER,
                           "this Skiff program is one of %s started by %s, through which it "
                           "cannot find the others (%s; to run alone, unset %s)",
                           size, launchers[i].launcher, launchers[i].remedy,
                           launchers[i].size_variable);
    }
    const char *rank = getenv("PMIX_RANK");
    if (rank && strtol(rank, NULL, 10) > 0)
        return failure(MPI_ERR_OTHER, "this Skiff program was started by a launcher that speaks "
                                      "only PMIx (start it with Skiff's mpirun)");
    return MPI_SUCCESS;
}

static int open_alone(void)
{
    int error = refuse_foreign_launcher();
    if (error)
        return error;
    host_random(&rte_self.name.job, sizeof rte_self.name.job);
    host_random(rte_self.key, sizeof rte_self.key);
    rte_self.size = 1;
    rte_self.universe_size = (int)uv_available_parallelism();
    rte_set_nodes(&(struct node_run){.count = 1}, 1);
    return MPI_SUCCESS;
}

/* PMI-1 cannot be reopened, and a new session may follow any close, so it lasts until exit. */
static void finalize_pmi(void)
{
    if (getpid() == opener)
        pmi_client_exit(!is_open);
}

static int open_source(void)
{
    const char *daemon_name = getenv(RANK_DAEMON_VARIABLE);
    const char *pmi = getenv("PMI_FD");
    int error = daemon_name ? daemon_open(daemon_name) : pmi ? pmi_client_open() : open_alone();
    if (error)
        return error;
    source = daemon_name ? SOURCE_DAEMON : pmi ? SOURCE_PMI : SOURCE_ALONE;
    opener = getpid();
    if (source == SOURCE_PMI)
        atexit(finalize_pmi);

    rte_self.crowded = setting_is_on(SETTING_CROWDED, rte_self.crowded);
    rte_self.host_id = host_identity();
    if (!rte_self.host) {
        char host[HOST_NAME_MAX + 1] = "";
        gethostname(host, sizeof host);
        rte_self.host = xstrdup(host);
    }
    log_set_prefix("skiff: rank %d on %s", (int)rte_self.name.rank, rte_self.host);
    return MPI_SUCCESS;
}

static void tell_daemon(enum rank_message type)
{
    daemon_begin(type);
    daemon_send();
}

int rte_open(void)
{
    static uv_loop_t loop;
    if (!rte_loop) {
        int error = uv_loop_init(&loop);
        if (error)
            return failure(MPI_ERR_OTHER, "cannot make an event loop: %s", uv_strerror(error));
        rte_loop = &loop;
    }
    int error = source == SOURCE_NONE ? open_source() : MPI_SUCCESS;
    if (error)
        return error;
    is_open = true;
    tell_daemon(RANK_BEGIN);
    return MPI_SUCCESS;
}

void rte_close(void)
{
    is_open = false;
    tell_daemon(RANK_END);
}

void rte_note_loss(void)
{
    last_loss = host_now();
}

void rte_abort(int status, const char *cause)
{
    fflush(NULL);
    uint64_t since_loss = host_now() - last_loss;
    if (last_loss && since_loss < LOSS_PAUSE_NS && source != SOURCE_ALONE)
        uv_sleep((unsigned)((LOSS_PAUSE_NS - since_loss) / 1000000));

    if (source == SOURCE_DAEMON) {
        struct buffer *out = daemon_begin(RANK_ABORT);
        put_u32(out, (uint32_t)status);
        put_string(out, cause);
        daemon_send();
        daemon_await_end();
    } else {
        log_say("%s", cause);
        if (source == SOURCE_PMI)
            pmi_client_abort(status);
    }
    /* A status such as 256 must not pass for success. */
    _exit(status && !(status & UINT8_MAX) ? EXIT_FAILURE : status);
}

void rte_notice(const char *topic, const char *format, ...)
{
    if (map_put(&topics_noticed, topic, strlen(topic), &topics_noticed))
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);

    if (source == SOURCE_DAEMON) {
        struct buffer *out = daemon_begin(RANK_NOTICE);
        put_string(out, topic);
        put_string(out, text);
        daemon_send();
    } else if (rte_self.name.rank == 0) {
        /* With no head to drop repeats, one rank speaks for the job. */
        log_say("%s", text);
    }
    free(text);
}

void rte_publish(const struct buffer *card, uint16_t tcp_port)
{
    if (segment >= 0)
        close(rte_take_segment());
    if (source == SOURCE_PMI) {
        pmi_client_publish(card);
    } else if (source == SOURCE_DAEMON) {
        struct buffer *out = daemon_begin(RANK_CARD);
        put_blob(out, card->data, card->size);
        put_u16(out, tcp_port);
        daemon_send();
    }
}

void rte_lookup(struct name name)
{
    if (source == SOURCE_DAEMON) {
        put_name(daemon_begin(RANK_LOOKUP), name);
        daemon_send();
        return;
    }
    struct buffer card = {0};
    pmi_client_lookup((int)name.rank, &card);
    rte_listener.card(name, reader_of(card.data, card.size));
    buffer_free(&card);
}

void rte_inquire(struct name name)
{
    if (source == SOURCE_DAEMON) {
        put_name(daemon_begin(RANK_INQUIRE), name);
        daemon_send();
    } else {

        rte_listener.state(name, RANK_STATE_UNKNOWN);
    }
}

int rte_spawn(const struct spawn_request *request)
{
    int error = daemon_connected() ? MPI_SUCCESS : daemon_adopt();
    if (error)
        return error;
    put_spawn_request(daemon_begin(RANK_SPAWN), request);
    daemon_send();
    return MPI_SUCCESS;
}

void rte_detached(void)
{
    tell_daemon(RANK_DETACHED);
}

void rte_tolerate(uint64_t child_job, bool tolerate)
{
    struct buffer *out = daemon_begin(RANK_TOLERATE);
    put_u64(out, child_job);
    put_u8(out, tolerate);
    daemon_send();
}
