/* usage: late RANK MILLISECONDS HOW
 *
 * That rank computes for so long, and the others wait for it in the way named. */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    THREADS = 4,
    MESSAGES = 1000,
    LARGE = 1 << 20,
};

static int rank;
static int size;
static int late;

static void broadcast(void)
{
    MPI_Bcast(&(int){0}, 1, MPI_INT, late, MPI_COMM_WORLD);
}

static void reduce(void)
{
    MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

/* Each waits for the one before it, and only the first for the late rank. */
static void chain(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank != late)
        MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    if ((rank + 1) % size != late)
        MPI_Send(NULL, 0, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
}

static void *exchange(void *tag)
{
    for (int i = 0; i < MESSAGES; i++)
        MPI_Sendrecv_replace(&(double){0}, 1, MPI_DOUBLE, (rank + 1) % size, *(int *)tag,
                             (rank + size - 1) % size, *(int *)tag, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
    return NULL;
}

static void threads(void)
{
    pthread_t all[THREADS];
    int tags[THREADS];
    for (int i = 0; i < THREADS; i++) {
        tags[i] = i;
        pthread_create(&all[i], NULL, exchange, &tags[i]);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(all[i], NULL);
}

/* Two rounds are counted, and the one between is not. */
static void ring(void)
{
    static char large[LARGE];
    for (int round = 1; round <= 3; round++) {
        MPI_Pcontrol(round % 2);
        exchange(&(int){0});
        MPI_Sendrecv_replace(large, LARGE, MPI_BYTE, (rank + 1) % size, 0, (rank + size - 1) % size,
                             0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void forever(void)
{
    for (;;) {
        reduce();
        usleep(1000);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"broadcast", broadcast}, {"reduce", reduce}, {"chain", chain},
                {"threads", threads},     {"ring", ring},     {"forever", forever}};
    if (argc != 4)
        return 2;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    late = (int)strtol(argv[1], NULL, 10);
    if (rank == late)
        usleep(1000 * (unsigned)strtol(argv[2], NULL, 10));
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(argv[3], ways[i].name) == 0)
            ways[i].run();
    }
    return MPI_Finalize();
}
