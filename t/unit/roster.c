#include "mpi/link/roster.h"
#include "lib/tap.h"
#include "mpi/link/peer.h"
#include "mpi/rte/rte.h"

enum {
    JOB_SIZE = 500,
    JOBS = 2, /* the first is this process's */
    ROUNDS = 80,
};

struct rte_self rte_self = {.name = {1, 7}, .size = JOB_SIZE};

static struct peer peers[JOBS][JOB_SIZE];

struct peer *peer_find(struct name name)
{
    struct peer *peer = &peers[name.job - 1][name.rank];
    peer->name = name;
    return peer_hold(peer);
}

void peer_release(struct peer *peer)
{
    peer->references--;
}

bool peer_is_foreign(const struct peer *peer)
{
    return peer->name.job != rte_self.name.job;
}

uint32_t rte_node_of(int rank)
{
    return (uint32_t)rank;
}

/* ranks gets one more than each process's rank in the roster, or 0. */
static struct roster *random_roster(int ranks[JOBS][JOB_SIZE])
{
    struct roster *roster = roster_create();
    for (int tries = (int)tap_random(tap_random(2) ? 10 : JOB_SIZE); tries > 0; tries--) {
        struct name name = {tap_random(8) ? 1 : 2, tap_random(JOB_SIZE)};
        if (ranks[name.job - 1][name.rank])
            continue;
        if (name.job == rte_self.name.job) {
            roster_append_rank(roster, (int)name.rank);
        } else {
            struct peer *peer = peer_find(name);
            roster_append_peer(roster, peer);
            peer_release(peer);
        }
        ranks[name.job - 1][name.rank] = roster->size;
    }
    return roster;
}

static void check_roster(struct roster *roster, int ranks[JOBS][JOB_SIZE])
{
    int visits[JOB_SIZE] = {0};
    roster_each_known(rank, roster)
        visits[rank]++;
    for (uint64_t i = 0; i < (uint64_t)JOBS * JOB_SIZE; i++) {
        struct name name = {1 + i / JOB_SIZE, i % JOB_SIZE};
        int rank = ranks[name.job - 1][name.rank] - 1;
        CHECK_EQUAL(roster_rank_of(roster, name), rank < 0 ? MPI_UNDEFINED : rank);
        if (rank < 0)
            continue;
        struct peer *peer = &peers[name.job - 1][name.rank];
        CHECK(name_equal(roster_name(roster, rank), name));
        CHECK(roster_known_peer(roster, rank) == (peer->references ? peer : NULL));
        CHECK_EQUAL(visits[rank], peer->references > 0);
    }
    CHECK_EQUAL(roster->rank, roster_rank_of(roster, rte_self.name));
}

static void rosters_of_two_jobs_make_only_the_peers_that_are_asked_for(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        int ranks[JOBS][JOB_SIZE] = {0};
        struct roster *first = random_roster(ranks);
        struct roster *copy = roster_create();
        for (int rank = 0; rank < first->size; rank++)
            roster_append(copy, first, rank);
        roster_release(first);
        if (copy->size > 0)
            roster_peer(copy, (int)tap_random((uint64_t)copy->size));
        check_roster(copy, ranks);
        roster_release(copy);
    }
    int made = 0;
    for (int rank = 0; rank < JOB_SIZE; rank++) {
        made += peers[0][rank].references;
        CHECK_EQUAL(peers[1][rank].references, 0);
    }
    CHECK(made > 0 && made <= ROUNDS);
}

int main(void)
{
    TEST(rosters_of_two_jobs_make_only_the_peers_that_are_asked_for);
    return tap_done();
}
