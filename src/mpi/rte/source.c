#include "mpi/rte/source.h"

#include "base/alloc.h"
#include "base/log.h"

struct rte_self rte_self;
struct rte_listener rte_listener;
uv_loop_t *rte_loop;

static int segment = -1;

/* Each run's count is replaced by the rank that follows the run, for a binary search. */
static struct node_run *node_runs;
static uint32_t node_run_count;

void source_set_nodes(const struct node_run *runs, uint32_t run_count)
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

void source_set_segment(int file)
{
    segment = file;
}

int rte_take_segment(void)
{
    int file = segment;
    segment = -1;
    return file;
}

void source_inquire_nobody(struct name name)
{
    rte_listener.state(name, RANK_STATE_UNKNOWN);
}

/* With no head to drop repeats, one rank speaks for the job. */
void source_notice_by_log(const char *topic, const char *text)
{
    (void)topic;
    if (rte_self.name.rank == 0)
        log_say("%s", text);
}
