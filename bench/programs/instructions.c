/* An 8-byte ping-pong for callgrind: instructions ROUNDS PAUSE_MICROSECONDS
 *
 * Each rank pauses before it receives, so the message is already there and no waiting is counted.
 * With --toggle-collect='counted_*', a rank's total is that of ROUNDS sends and ROUNDS receives,
 * including what is done only now and then, such as returning credit. */
#include "measures.h"

#include <time.h>

enum {
    WARM_ROUNDS = 64
};

static double message;

__attribute__((noinline)) static int counted_send(int peer)
{
    return MPI_Send(&message, 1, MPI_DOUBLE, peer, TAG_DATA, MPI_COMM_WORLD);
}

__attribute__((noinline)) static int counted_receive(int peer)
{
    return MPI_Recv(&message, 1, MPI_DOUBLE, peer, TAG_DATA, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    require(argc == 3 && world_size() == 2, "usage: mpirun -n 2 instructions ROUNDS PAUSE");
    long rounds = strtol(argv[1], NULL, 10);
    struct timespec pause = {.tv_nsec = strtol(argv[2], NULL, 10) * 1000};
    struct timespec half = {.tv_nsec = pause.tv_nsec / 2};
    struct pair pair = {.comm = MPI_COMM_WORLD, .peer = !world_rank(), .leads = !world_rank()};

    /* Every path is taken once before the count, since valgrind is slow to translate new code. */
    for (int round = 0; round < WARM_ROUNDS; round++)
        pair_agree(&pair, 1);
    nanosleep(&half, NULL);
    for (long round = 0; round < rounds; round++) {
        counted_send(pair.peer);
        nanosleep(&pause, NULL);
        counted_receive(pair.peer);
    }
    MPI_Finalize();
    return EXIT_SUCCESS;
}
