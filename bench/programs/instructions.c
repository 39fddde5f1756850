/* An 8-byte exchange for callgrind: instructions ROUNDS PAUSE_MICROSECONDS FILE
 *
 * With --toggle-collect='counted_*', a rank's total is that of ROUNDS sends and ROUNDS receives,
 * including what is done only now and then, such as returning credit. So that no waiting is
 * counted, a rank receives only once the other has marked its send in the file, which both map,
 * and the message has had the pause in which to arrive. */
#include "measures.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    WARM_ROUNDS = 512 /* enough for a busy pair's ring, and for the lock's bias */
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

static atomic_long *map_marks(const char *path)
{
    size_t size = 2 * sizeof(atomic_long);
    int file = open(path, O_RDWR | O_CREAT, S_IRUSR | S_IWUSR);
    require(file >= 0 && ftruncate(file, (off_t)size) == 0, "cannot make the file");
    atomic_long *marks = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(marks != MAP_FAILED, "cannot map the file");
    close(file);
    marks[world_rank()] = 0;
    return marks;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    require(argc == 4 && world_size() == 2, "usage: mpirun -n 2 instructions ROUNDS PAUSE FILE");
    long rounds = strtol(argv[1], NULL, 10);
    useconds_t pause = (useconds_t)strtol(argv[2], NULL, 10);
    atomic_long *marks = map_marks(argv[3]);
    struct pair pair = world_pair();

    for (int round = 0; round < WARM_ROUNDS; round++)
        pair_agree(&pair, 1);
    for (long round = 1; round <= rounds; round++) {
        counted_send(pair.peer);
        marks[!pair.peer] = round;
        do
            usleep(pause);
        while (marks[pair.peer] < round);
        usleep(pause);
        counted_receive(pair.peer);
    }
    MPI_Finalize();
    return EXIT_SUCCESS;
}
