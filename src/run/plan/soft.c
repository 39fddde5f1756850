#include "run/plan/soft.h"

#include "base/alloc.h"

#include <limits.h>
#include <string.h>

/* "a", "a:b" or "a:b:c", made ascending. */
struct triplet {
    long first;
    long last;
    long step;
};

/* Returns what follows the triplet and its comma, or NULL. */
static const char *parse_triplet(const char *text, struct triplet *triplet)
{
    long numbers[3] = {0, 0, 1};
    size_t count = 0;
    do {
        char *end = NULL;
        text += count > 0;
        numbers[count] = strtol(text, &end, 10);
        if (end == text || numbers[count] < -INT_MAX || numbers[count] > INT_MAX)
            return NULL;
        text = end + strspn(end, " ");
    } while (++count < 3 && *text == ':');

    *triplet = (struct triplet){numbers[0], count > 1 ? numbers[1] : numbers[0], numbers[2]};
    if (triplet->step == 0 || (*text && *text != ','))
        return NULL;
    if (triplet->step < 0) {
        long steps = (triplet->first - triplet->last) / -triplet->step;
        *triplet = (struct triplet){numbers[0] + steps * numbers[2], numbers[0], -numbers[2]};
    }
    return text + (*text == ',');
}

uint32_t soft_count(const char *soft, uint32_t most, uint32_t limit)
{
    long below = 0;
    long above = (long)limit + 1;
    while (*soft) {
        struct triplet range;
        if (!(soft = parse_triplet(soft, &range)))
            return 0;
        long top = range.last < most ? range.last : most;
        long next = range.first;
        if (range.first <= top) {
            long fit = top - (top - range.first) % range.step;
            below = fit > below ? fit : below;
            next = fit + range.step;
        }
        if (next > 0 && next <= range.last && next < above)
            above = next;
    }
    return (uint32_t)(below > 0 ? below : above <= limit ? above : 0);
}

/* Cores are only a guess at what the user wants. Slots and a universe size are the user's word. */
uint64_t soft_capacity(const struct pool *pool, const struct map_policy *policy,
                       uint32_t universe_size, const struct room *rooms, uint32_t room_count)
{
    uint64_t free_slots = map_capacity(rooms, room_count);
    if (policy->oversubscription == OVERSUBSCRIBE_REFUSE || policy->quota)
        return free_slots;

    uint64_t allowed = 0;
    bool stated = false;
    for (const struct room *room = rooms; room < rooms + room_count; room++) {
        allowed += room->limit ? room->limit - min_size(room->used, room->limit) : JOB_RANKS_MAX;
        stated = stated || (room->stated && !room->implied);
    }
    uint64_t running = 0;
    for (uint32_t node = 0; node < pool->hosts.count; node++)
        running += pool->nodes[node].used;

    uint64_t wanted = JOB_RANKS_MAX;
    if (universe_size)
        wanted = max_size(universe_size - min_size(running, universe_size), free_slots);
    else if (stated && policy->oversubscription != OVERSUBSCRIBE_ALLOW)
        wanted = free_slots;
    return min_size(wanted, allowed);
}
