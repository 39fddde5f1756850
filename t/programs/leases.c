/* More ranks than one has large rings. Rank 0 floods each of the others in turn, several times
 * round, so its rings must change hands; a receiver sees in its own mappings when it has one. */
#include "witness.h"

enum {
    ROUNDS = 3,
    MESSAGES = 300,
    PAUSE_US = 1000,
    SIZE_MAX_SENT = 20000,
    LARGE_RING_MIN = 128 << 10,
    LARGE_RING_MAX = 256 << 10,
};

static size_t size_of_message(uint64_t key)
{
    return mix(key) % 8 ? mix(key + 1) % 200 : mix(key + 1) % SIZE_MAX_SENT;
}

static bool has_large_ring(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps);
    bool found = false;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        char *end = NULL;
        unsigned long start = strtoul(line, &end, 16);
        unsigned long size = strtoul(end + 1, NULL, 16) - start;
        found |= strstr(line, "memfd:skiff") && size > LARGE_RING_MIN && size < LARGE_RING_MAX;
    }
    fclose(maps);
    return found;
}

static void flood(int receiver, int round)
{
    static char bytes[SIZE_MAX_SENT];
    bool sending = rank_in(MPI_COMM_WORLD) == 0;
    for (int i = 0; i < MESSAGES; i++) {
        uint64_t key = (uint64_t)((round * 1000 + receiver) * MESSAGES + i) * 2;
        int size = (int)size_of_message(key);
        if (sending) {
            stamp(bytes, (size_t)size, key);
            MPI_Send(bytes, size, MPI_BYTE, receiver, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(bytes, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            REQUIRE(has_stamp(bytes, (size_t)size, key));
        }
    }
}

/* Floods the receiver until it has been given a ring. */
static void serve(int receiver, int round)
{
    for (int leased = false; !leased; usleep(PAUSE_US)) {
        flood(receiver, round);
        MPI_Recv(&leased, 1, MPI_INT, receiver, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void be_served(int rank, int round)
{
    for (int leased = false; !leased;) {
        flood(rank, round);
        leased = has_large_ring();
        MPI_Send(&leased, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank = rank_in(MPI_COMM_WORLD);
    for (int round = 0; round < ROUNDS; round++) {
        for (int receiver = 1; rank == 0 && receiver < size_of(MPI_COMM_WORLD); receiver++)
            serve(receiver, round);
        if (rank > 0)
            be_served(rank, round);
    }
    if (rank == 0)
        puts("ok");
    MPI_Finalize();
    return 0;
}
