#include "mpi/pml/lane.h"

#include "base/alloc.h"

enum {
    /* A context of up to so many ranks has a slot for each. A larger one grows its table by need.
     */
    LANE_SLOTS_AT_FIRST = 256
};

/* It ends each slot's chain, so that a look-up need not test for an empty slot. */
static struct lane end = {.rank = INT32_MIN};

struct lane *no_lanes[1] = {&end};

struct lane *lane_next(const struct context *context, const struct lane *lane)
{
    if (lane && lane->next != &end)
        return lane->next;
    unsigned slot = lane ? ((unsigned)lane->rank & context->lane_mask) + 1 : 0;
    while (slot <= context->lane_mask && context->lanes[slot] == &end)
        slot++;
    return slot <= context->lane_mask ? context->lanes[slot] : NULL;
}

static void place_lane(struct context *context, struct lane *lane)
{
    struct lane **slot = &context->lanes[(unsigned)lane->rank & context->lane_mask];
    lane->next = *slot;
    *slot = lane;
}

static void make_slots(struct context *context, unsigned count)
{
    const struct context old = *context;
    context->lanes = xreallocarray(NULL, count, sizeof(struct lane *));
    for (unsigned slot = 0; slot < count; slot++)
        context->lanes[slot] = &end;
    context->lane_mask = count - 1;
    for (struct lane *lane = lane_next(&old, NULL), *next; lane; lane = next) {
        next = lane_next(&old, lane);
        place_lane(context, lane);
    }
    if (old.lanes != no_lanes)
        free(old.lanes);
}

struct lane *lane_create(struct context *context, int rank)
{
    struct lane *lane = xmalloc(sizeof *lane);
    lane->flow = flow_of(roster_peer(context->roster, rank));
    lane->rank = rank;
    lane->context = context;
    list_init(&lane->posted);
    list_init(&lane->arrivals);
    list_append(&lane->flow->lanes, &lane->in_flow);
    if (context->lane_count++ > context->lane_mask)
        make_slots(context, 2 * (context->lane_mask + 1));
    place_lane(context, lane);
    return lane;
}

void lanes_create(struct context *context)
{
    unsigned slots = 1;
    while (slots < (unsigned)context->roster->size && slots < LANE_SLOTS_AT_FIRST)
        slots *= 2;
    make_slots(context, slots);
}

void lanes_destroy(struct context *context)
{
    for (struct lane *lane = lane_next(context, NULL), *next; lane; lane = next) {
        next = lane_next(context, lane);
        list_remove(&lane->in_flow);
        free(lane);
    }
    free(context->lanes);
}
