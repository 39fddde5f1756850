/* PMI-1 for programs that are linked with a system MPICH. Each daemon has the whole key-value
 * space: a barrier gathers the new pairs at the head, and hands them to every node. */
#include "base/alloc.h"
#include "control/pmi.h"
#include "run/node/node.h"
#include "run/tree/router.h"

#include <inttypes.h>
#include <string.h>

enum {
    LINE_SIZE_MAX = 64 << 10
};

#define REPLY(rank, ...) buffer_printf(channel_bytes((rank)->pmi), __VA_ARGS__)

static void store(struct local_job *job, const char *key, const char *value)
{
    free(map_put(&job->pmi_values, key, strlen(key), xstrdup(value)));
}

static void store_mapping(struct local_job *job)
{
    uint32_t count = 0;
    struct node_run *runs = order_machine_runs(&job->order, &count);
    struct buffer text = {0};
    pmi_format_mapping(&text, runs, count);
    if (text.size < PMI_VALUE_MAX)
        store(job, PMI_MAPPING_KEY, buffer_text(&text));
    buffer_free(&text);
    free(runs);
}

static void on_init(struct local_rank *rank, const struct pmi_line *line)
{
    bool known = pmi_number(line, "pmi_version", 1) == 1;
    REPLY(rank, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=%d\n", known ? 0 : -1);
    if (known)
        rank_relay(rank, RANK_BEGIN, reader_of(RELAYED_FROM_PMI, strlen(RELAYED_FROM_PMI)));
    if (rank->job->pmi_values.count == 0)
        store_mapping(rank->job);
}

static void on_put(struct local_rank *rank, const struct pmi_line *line)
{
    const char *key = pmi_field(line, "key");
    const char *value = pmi_field(line, "value");
    if (!key || !value || strlen(key) > PMI_KEY_MAX || strlen(value) > PMI_VALUE_MAX) {
        REPLY(rank, "cmd=put_result rc=-1 msg=bad_key_or_value\n");
        return;
    }
    store(rank->job, key, value);
    put_string(&rank->job->pmi_news, key);
    put_string(&rank->job->pmi_news, value);
    REPLY(rank, "cmd=put_result rc=0 msg=success\n");
}

static void on_get(struct local_rank *rank, const struct pmi_line *line)
{
    const char *key = pmi_field(line, "key");
    const char *value = key ? map_get(&rank->job->pmi_values, key, strlen(key)) : NULL;
    if (value)
        REPLY(rank, "cmd=get_result rc=0 msg=success value=%s\n", value);
    else
        REPLY(rank, "cmd=get_result rc=-1 msg=key_not_found value=unknown\n");
}

static void on_barrier(struct local_rank *rank, const struct pmi_line *line)
{
    (void)line;
    struct local_job *job = rank->job;
    job->pmi_waiting += !rank->in_barrier;
    rank->in_barrier = true;
    if (job->pmi_waiting < job->rank_count)
        return;
    struct buffer *out = router_to_head(HEAD_FENCE);
    put_u64(out, job->order.job);
    buffer_append(out, job->pmi_news.data, job->pmi_news.size);
    buffer_free(&job->pmi_news);
    job->pmi_waiting = 0;
}

void pmi_server_release(struct local_job *job, struct reader *pairs)
{
    while (pairs->size && !pairs->failed) {
        const char *key = get_string(pairs);
        store(job, key, get_string(pairs));
    }
    for (uint32_t i = 0; i < job->rank_count; i++) {
        job->ranks[i].in_barrier = false;
        REPLY(&job->ranks[i], "cmd=barrier_out\n");
    }
}

static void on_abort(struct local_rank *rank, const struct pmi_line *line)
{
    struct buffer body = {0};
    put_u32(&body, (uint32_t)pmi_number(line, "exitcode", EXIT_FAILURE));
    put_string(&body, "called MPI_Abort");
    rank_relay(rank, RANK_ABORT, reader_of(body.data, body.size));
    buffer_free(&body);
}

static void on_finalize(struct local_rank *rank, const struct pmi_line *line)
{
    (void)line;
    rank_relay(rank, RANK_END, reader_of("", 0));
    REPLY(rank, "cmd=finalize_ack\n");
}

static void refuse(struct local_rank *rank, const char *result)
{
    node_say("pmi", "a program that runs on its own MPICH cannot spawn or publish names (--abi "
                    "mpich runs it on Skiff's library)");
    REPLY(rank, "cmd=%s_result rc=1 msg=unsupported\n", result);
}

/* A spawn is a block of lines for each program, and has one answer after the last. */
static void on_spawn_line(struct local_rank *rank, const char *text, const struct pmi_line *line)
{
    if (rank->spawns_left <= 0)
        rank->spawns_left = pmi_number(line, "totspawns", 0);
    if (strcmp(text, "endcmd") == 0 && rank->spawns_left > 0 && --rank->spawns_left == 0)
        refuse(rank, "spawn");
}

static void answer_question(struct local_rank *rank, const struct pmi_line *line)
{
    const struct order *order = &rank->job->order;
    if (pmi_is(line, "get_maxes"))
        REPLY(rank, "cmd=maxes kvsname_max=%d keylen_max=%d vallen_max=%d\n", PMI_KVSNAME_MAX,
              PMI_KEY_MAX, PMI_VALUE_MAX);
    else if (pmi_is(line, "get_appnum"))
        REPLY(rank, "cmd=appnum appnum=%u\n", rank->program);
    else if (pmi_is(line, "get_universe_size"))
        REPLY(rank, "cmd=universe_size size=%u\n", order->universe_size);
    /* MPICH shows this name in /dev/shm, so it is not the job's own. */
    else if (pmi_is(line, "get_my_kvsname"))
        REPLY(rank, "cmd=my_kvsname kvsname=kvs_%x\n",
              (uint32_t)hash_bytes(&order->job, sizeof order->job));
    else if (pmi_is(line, "publish_name"))
        refuse(rank, "publish");
    else if (pmi_is(line, "unpublish_name"))
        refuse(rank, "unpublish");
    else if (pmi_is(line, "lookup_name"))
        refuse(rank, "lookup");
    else
        REPLY(rank, "cmd=error rc=-1 msg=unknown_command\n");
}

static void on_line(void *context, char *text)
{
    static const struct {
        const char *command;
        void (*handle)(struct local_rank *rank, const struct pmi_line *line);
    } handlers[] = {
        {"init", on_init},          {"put", on_put},     {"get", on_get},
        {"barrier_in", on_barrier}, {"abort", on_abort}, {"finalize", on_finalize},
    };
    struct local_rank *rank = context;
    struct pmi_line line;
    pmi_parse(text, &line);
    if (!pmi_field(&line, "cmd")) {
        on_spawn_line(rank, text, &line);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(handlers); i++) {
        if (pmi_is(&line, handlers[i].command)) {
            handlers[i].handle(rank, &line);
            return;
        }
    }
    answer_question(rank, &line);
}

static void on_closed(void *context, int error)
{
    (void)error;
    struct local_rank *rank = context;
    channel_destroy(rank->pmi);
    rank->pmi = NULL;
}

int pmi_server_open(struct local_rank *rank)
{
    static const struct channel_callbacks callbacks = {
        .line = on_line, .closed = on_closed, .size_max = LINE_SIZE_MAX};
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;
    rank->pmi = channel_create(pair[0], pair[0], &callbacks, rank);
    return pair[1];
}
