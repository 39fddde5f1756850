#include "run/plan/mapping.h"

#include "base/alloc.h"

struct dealer {
    struct room *rooms;
    uint32_t room_count;
    uint32_t *places;
    uint32_t dealt;
    uint32_t count;
};

static uint32_t free_slots(const struct room *room)
{
    return room->slots > room->used ? room->slots - room->used : 0;
}

static bool is_at_limit(const struct room *room)
{
    return room->limit && room->used >= room->limit;
}

uint64_t map_capacity(const struct room *rooms, uint32_t room_count)
{
    uint64_t capacity = 0;
    for (uint32_t i = 0; i < room_count; i++)
        capacity += rooms[i].quota ? rooms[i].quota : free_slots(&rooms[i]);
    return capacity;
}

/* Goes round the rooms once, giving each as many ranks as share says. Returns whether any were. */
static bool deal_round(struct dealer *dealer, uint32_t (*share)(const struct room *room))
{
    uint32_t before = dealer->dealt;
    for (uint32_t i = 0; i < dealer->room_count && dealer->dealt < dealer->count; i++) {
        struct room *room = &dealer->rooms[i];
        for (uint32_t left = share(room);
             left > 0 && dealer->dealt < dealer->count && !is_at_limit(room); left--) {
            dealer->places[dealer->dealt++] = i;
            room->used++;
        }
    }
    return dealer->dealt > before;
}

static uint32_t one_if_free(const struct room *room)
{
    return free_slots(room) > 0;
}

static uint32_t one_for_each_part(const struct room *room)
{
    return (uint32_t)min_size(free_slots(room), max_size(room->map_parts, 1));
}

static uint32_t whole_quota(const struct room *room)
{
    return room->quota;
}

/* Gives one rank to each of the rooms that are least beyond their slots. */
static bool deal_excess(struct dealer *dealer)
{
    uint32_t least = UINT32_MAX;
    for (uint32_t i = 0; i < dealer->room_count; i++) {
        const struct room *room = &dealer->rooms[i];
        if (!is_at_limit(room))
            least = (uint32_t)min_size(least, room->used - room->slots);
    }
    for (uint32_t i = 0; i < dealer->room_count && dealer->dealt < dealer->count; i++) {
        struct room *room = &dealer->rooms[i];
        if (!is_at_limit(room) && room->used - room->slots == least) {
            dealer->places[dealer->dealt++] = i;
            room->used++;
        }
    }
    return least != UINT32_MAX;
}

static int compare_places(const void *one, const void *other)
{
    uint32_t first = *(const uint32_t *)one;
    uint32_t second = *(const uint32_t *)other;
    return (first > second) - (first < second);
}

static void deal_by_slots(struct dealer *dealer, enum map_order order)
{
    bool all_stated = true;
    for (uint32_t i = 0; i < dealer->room_count; i++)
        all_stated = all_stated && dealer->rooms[i].stated;
    bool fill = order == MAP_BY_SLOT || (order == MAP_DEFAULT && all_stated);

    while (deal_round(dealer, fill                ? free_slots
                              : order == MAP_SPAN ? one_for_each_part
                                                  : one_if_free))
        continue;
    while (dealer->dealt < dealer->count && deal_excess(dealer))
        continue;
    if (order != MAP_BY_NODE)
        qsort(dealer->places, dealer->dealt, sizeof *dealer->places, compare_places);
}

/* By node, each pass over the quotas is dealt a rank at a time. */
static bool deal_quotas_in_turn(struct dealer *dealer)
{
    uint32_t before = dealer->dealt;
    bool wanted = true;
    for (uint32_t turn = 0; wanted; turn++) {
        wanted = false;
        for (uint32_t i = 0; i < dealer->room_count && dealer->dealt < dealer->count; i++) {
            struct room *room = &dealer->rooms[i];
            if (turn < room->quota && !is_at_limit(room)) {
                dealer->places[dealer->dealt++] = i;
                room->used++;
                wanted = true;
            }
        }
    }
    return dealer->dealt > before;
}

/* Hydra tops each host up to its quota or slots, then to twice that, and so on. */
static void deal_in_rounds(struct dealer *dealer)
{
    bool open = true;
    for (uint64_t round = 1; open && dealer->dealt < dealer->count; round++) {
        open = false;
        for (uint32_t i = 0; i < dealer->room_count; i++) {
            struct room *room = &dealer->rooms[i];
            uint64_t due = round * (room->quota ? room->quota : room->slots);
            for (; room->used < due && dealer->dealt < dealer->count && !is_at_limit(room);
                 room->used++)
                dealer->places[dealer->dealt++] = i;
            open = open || !is_at_limit(room);
        }
    }
}

/* Bare names have no count by which to go round, and are filled evenly. */
static bool goes_in_rounds(const struct map_policy *policy, const struct dealer *dealer)
{
    bool all_stated = true;
    bool all_implied = true;
    for (uint32_t i = 0; i < dealer->room_count; i++) {
        all_stated = all_stated && dealer->rooms[i].stated;
        all_implied = all_implied && dealer->rooms[i].implied;
    }
    return policy->in_rounds && policy->order <= MAP_BY_SLOT &&
           (policy->quota || (all_stated && !all_implied));
}

/* Numbers the ranks afresh, going round the hosts. Each keeps as many as it has. */
static void renumber(struct dealer *dealer, enum ranking ranking)
{
    uint32_t *left = xcalloc(dealer->room_count, sizeof *left);
    for (uint32_t rank = 0; rank < dealer->dealt; rank++)
        left[dealer->places[rank]]++;
    for (uint32_t rank = 0; rank < dealer->dealt;) {
        for (uint32_t i = 0; i < dealer->room_count; i++) {
            size_t share = ranking == RANKING_BY_SLOT   ? left[i]
                           : ranking == RANKING_BY_NODE ? 1
                                                        : max_size(dealer->rooms[i].rank_parts, 1);
            for (; share > 0 && left[i] > 0; share--, left[i]--)
                dealer->places[rank++] = i;
        }
    }
    free(left);
}

bool map_ranks(const struct map_policy *policy, struct room *rooms, uint32_t room_count,
               uint32_t count, uint32_t *places)
{
    struct dealer dealer = {rooms, room_count, NULL, 0, count};
    dealer.places = places;
    if (goes_in_rounds(policy, &dealer)) {
        deal_in_rounds(&dealer);
    } else if (room_count > 0 && rooms[0].quota) {
        while (policy->order == MAP_BY_NODE ? deal_quotas_in_turn(&dealer)
                                            : deal_round(&dealer, whole_quota))
            continue;
    } else {
        deal_by_slots(&dealer, policy->order);
    }
    if (policy->ranking != RANKING_DEFAULT)
        renumber(&dealer, policy->ranking);
    return dealer.dealt == count;
}
