#include "mpi/btl/verbs/path.h"

#include <string.h>

/* What a path is judged by, from the weightiest down. More is better. */
enum criterion {
    BY_FRESH_PORTS, /* other ports come before other GIDs of ports that have failed */
    BY_RATE,
    BY_CAUTION, /* a failure suggests a fabric for each rail, and then nearness misleads */
    BY_MERIT,
    BY_KINSHIP,
    CRITERIA,
};

/* Addresses do not say where cables lead, but hosts are mostly built and cabled alike. */
enum kinship {
    UNRELATED,
    SAME_PLACE, /* among the equally good ports of their hosts */
    SAME_NAME,
};

struct standing {
    uint64_t by[CRITERIA];
};

/* The best paths so far, one for each local port. */
struct shortlist {
    struct standing standing;
    struct verbs_path paths[VERBS_ADDRESSES_MAX];
    unsigned count;
};

static int compare_ports(const struct verbs_address *a, const struct verbs_address *b)
{
    int order = strverscmp(a->device, b->device);
    return order ? order : a->port - b->port;
}

static void find_places(const struct verbs_address *addresses, size_t count, uint8_t *places)
{
    uint64_t merits[VERBS_ADDRESSES_MAX];
    for (size_t i = 0; i < count; i++)
        merits[i] = verbs_path_merit(&addresses[i], &addresses[i]);
    for (size_t i = 0; i < count; i++) {
        places[i] = 0;
        for (size_t j = 0; j < count; j++)
            places[i] += merits[j] == merits[i] && compare_ports(&addresses[j], &addresses[i]) < 0;
    }
}

static bool suits_rails(const struct verbs_search *search, struct verbs_path path, uint64_t merit)
{
    for (size_t i = 0; i < search->rail_count; i++) {
        const struct verbs_path *rail = &search->rails[i];
        if (verbs_address_same_port(rail->local, path.local) ||
            verbs_address_same_port(rail->remote, path.remote) ||
            verbs_path_merit(rail->local, rail->remote) != merit)
            return false;
    }
    return true;
}

/* Returns false if the path is not to be tried. */
static bool judge(const struct verbs_search *search, struct verbs_path path, bool same_place,
                  struct standing *standing)
{
    uint64_t merit = verbs_path_merit(path.local, path.remote);
    if (merit == 0 || !suits_rails(search, path, merit))
        return false;
    unsigned freshness = VERBS_ATTEMPTS_MAX;
    for (size_t i = 0; i < search->attempts; i++) {
        const struct verbs_path *old = &search->tried[i];
        if (old->local == path.local && old->remote == path.remote)
            return false;
        freshness -= verbs_address_same_port(old->local, path.local) &&
                     verbs_address_same_port(old->remote, path.remote);
    }
    bool same_name = verbs_address_same_port(path.local, path.remote);
    enum kinship by_place = same_place ? SAME_PLACE : UNRELATED;
    *standing = (struct standing){{
        [BY_FRESH_PORTS] = freshness,
        [BY_RATE] = min_size(path.local->megabits, path.remote->megabits),
        [BY_CAUTION] = same_name && search->attempts > 0,
        [BY_MERIT] = merit,
        [BY_KINSHIP] = same_name ? SAME_NAME : by_place,
    }};
    return true;
}

static void consider(struct shortlist *list, struct verbs_path path,
                     const struct standing *standing)
{
    size_t first = 0;
    while (first < CRITERIA && standing->by[first] == list->standing.by[first])
        first++;
    if (first < CRITERIA) {
        if (standing->by[first] < list->standing.by[first])
            return;
        list->standing = *standing;
        list->count = 0;
    }
    for (unsigned i = 0; i < list->count; i++) {
        if (verbs_address_same_port(list->paths[i].local, path.local))
            return;
    }
    list->paths[list->count++] = path;
}

/* The ranks that share a socket may be a block, or every second or fourth. A remainder would give
 * all of those the same choice, and the sum of the digits spreads either kind. */
static unsigned take_turn(unsigned local_rank, unsigned choices)
{
    unsigned sum = 0;
    for (; choices > 1 && local_rank > 0; local_rank /= choices)
        sum += local_rank % choices;
    return sum % choices;
}

const struct verbs_path *verbs_search_next(struct verbs_search *search)
{
    if (search->attempts == VERBS_ATTEMPTS_MAX)
        return NULL;
    uint8_t local_places[VERBS_ADDRESSES_MAX];
    uint8_t remote_places[VERBS_ADDRESSES_MAX];
    find_places(search->locals, search->local_count, local_places);
    find_places(search->remotes, search->remote_count, remote_places);

    struct shortlist list = {0};
    for (size_t i = 0; i < search->local_count; i++) {
        for (size_t j = 0; j < search->remote_count; j++) {
            struct verbs_path path = {&search->locals[i], &search->remotes[j]};
            struct standing standing;
            if (judge(search, path, local_places[i] == remote_places[j], &standing))
                consider(&list, path, &standing);
        }
    }
    if (list.count == 0)
        return NULL;
    struct verbs_path *next = &search->tried[search->attempts++];
    *next = list.paths[take_turn(search->local_rank, list.count)];
    return next;
}
