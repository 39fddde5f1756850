/* A round-robin tournament. With an odd number of seats, two hosts meet in the round that is the
 * sum of their numbers; the one left over meets the last host, if the count is even. */
#include "check.h"

struct trial *rounds_plan(int host_count, bool all_pairs, int *count)
{
    int seats = host_count % 2 ? host_count : host_count - 1;
    int rounds = all_pairs || host_count <= ALL_PAIRS_HOSTS_MAX ? seats : SAMPLE_ROUNDS;
    struct trial *trials = allocate((size_t)rounds * (size_t)(host_count / 2) * sizeof *trials);
    *count = 0;
    for (int round = 0; round < rounds; round++) {
        int sum = (int)((long)round * seats / rounds);
        for (int first = 0; first < seats; first++) {
            int second = (sum - first + seats) % seats;
            if (second == first)
                second = seats;
            if (first < second && second < host_count)
                trials[(*count)++] = (struct trial){.hosts = {first, second}};
        }
    }
    return trials;
}

/* Whether the machine of this host has CPUs for its part in the trial, beside the chosen ones. */
static bool has_room(const struct host *host, const struct trial *trial, struct trial **chosen,
                     int count, const struct host *hosts)
{
    int others = 0;
    int own = 0;
    for (int end = 0; end < 2; end++) {
        own += strcmp(hosts[trial->hosts[end]].machine, host->machine) == 0;
        for (int i = 0; i < count; i++)
            others += strcmp(hosts[chosen[i]->hosts[end]].machine, host->machine) == 0;
    }
    return others == 0 || others + own <= host->threads;
}

int rounds_next(struct trial **waiting, int count, const struct host *hosts, int host_count)
{
    bool *busy = allocate((size_t)host_count * sizeof *busy);
    int chosen = 0;
    for (int i = 0; i < count; i++) {
        struct trial *trial = waiting[i];
        int first = trial->hosts[0];
        int second = trial->hosts[1];
        if (busy[first] || busy[second] ||
            !has_room(&hosts[first], trial, waiting, chosen, hosts) ||
            !has_room(&hosts[second], trial, waiting, chosen, hosts))
            continue;
        busy[first] = busy[second] = true;
        waiting[i] = waiting[chosen];
        waiting[chosen++] = trial;
    }
    free(busy);
    return chosen;
}
