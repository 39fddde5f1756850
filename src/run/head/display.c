#include "run/head/display.h"

#include "base/alloc.h"
#include "base/log.h"
#include "run/head/output.h"
#include "run/head/run.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct pool *const pool = &this_run.pool;

void display_map(const struct job *job)
{
    struct buffer *ranks = xcalloc(pool->hosts.count, sizeof *ranks);
    for (uint32_t rank = 0; rank < job->size; rank++)
        put_u32(&ranks[job->ranks[rank].node], rank);
    for (uint32_t i = 0; i < pool->offer_count; i++) {
        uint32_t node = pool->offer[i];
        uint32_t slots = pool_slots(pool, node, &job->plan.policy);
        struct buffer text = {0};
        format_ranks(&text, (uint32_t *)ranks[node].data, ranks[node].size / sizeof(uint32_t));
        if (ranks[node].size)
            say("job %u: %s (%u slot%s): %s", job->number, pool->nodes[node].name, slots,
                slots == 1 ? "" : "s", buffer_text(&text));
        buffer_free(&text);
        buffer_free(&ranks[node]);
    }
    free(ranks);
}

void display_allocation(const struct map_policy *policy)
{
    for (uint32_t i = 0; i < pool->offer_count; i++) {
        const struct pool_node *node = &pool->nodes[pool->offer[i]];
        uint32_t slots = pool_slots(pool, pool->offer[i], policy);
        if (node->slots || node->facts.cores)
            say("%s has %u slot%s", node->name, slots, slots == 1 ? "" : "s");
        else
            say("%s has a slot for each core", node->name);
    }
}

static int wait_status(const struct job_rank *rank)
{
    if (rank->ending == EXIT_SIGNAL)
        return rank->status;
    if (rank->ending == EXIT_ORDERED && rank->status > 128)
        return rank->status - 128;
    return W_EXITCODE(rank->status, 0);
}

void display_exit_codes(const struct job *job)
{
    struct buffer line = {0};
    buffer_printf(&line, "[mpiexec@%s] Exit codes:", pool->nodes[LOCAL_NODE].name);
    for (const struct job_rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        if (rank == job->ranks || rank->node != rank[-1].node)
            buffer_printf(&line, " [%s] ", pool->nodes[rank->node].name);
        else
            put_u8(&line, ',');
        buffer_printf(&line, "%d", wait_status(rank));
    }
    put_u8(&line, '\n');
    output_print(buffer_text(&line));
    buffer_free(&line);
}

char *display_pid(const char *file)
{
    FILE *own = strcmp(file, "-") == 0 ? stdout : strcmp(file, "+") == 0 ? stderr : NULL;
    FILE *out = own ? own : fopen(file, "we");
    if (out)
        fprintf(out, "%d\n", getpid());
    if (!out || (own ? fflush(out) : fclose(out)) != 0)
        return xasprintf("--report-pid: cannot write %s: %m", file);
    return NULL;
}
