#include "run/head/display.h"

#include "base/alloc.h"
#include "base/log.h"
#include "run/head/output.h"
#include "run/head/run.h"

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
