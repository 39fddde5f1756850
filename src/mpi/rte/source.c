#include "mpi/rte/source.h"

#include "base/log.h"
#include "base/ranges.h"

struct rte_self rte_self;
struct rte_listener rte_listener;
uv_loop_t *rte_loop;

static int segment = -1;
static struct ranges nodes; /* by rank */

void source_set_nodes(const struct node_run *runs, uint32_t run_count)
{
    for (uint32_t i = 0; i < run_count; i++) {
        for (uint32_t j = 0; j < runs[i].count; j++)
            ranges_append(&nodes, (int)(runs[i].node & INT32_MAX));
    }
    uint32_t here = rte_node_of((int)rte_self.name.rank);
    for (uint32_t i = 0, first = 0; i < run_count; first += runs[i++].count) {
        if ((runs[i].node & INT32_MAX) != here)
            continue;
        if (first <= rte_self.name.rank)
            rte_self.local_rank = rte_self.local_size + (int)(rte_self.name.rank - first);
        rte_self.local_size += (int)runs[i].count;
    }
    rte_self.spans_hosts = rte_self.local_size < rte_self.size;
}

uint32_t rte_node_of(int rank)
{
    return (uint32_t)ranges_at(&nodes, rank);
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
