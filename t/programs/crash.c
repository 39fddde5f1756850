/* usage: crash WAY [RANK]
 *
 * One rank, or every rank, prints a word without flushing it and crashes in that way, while the
 * others wait for it. A line that a stack must name has a comment that the test looks for. */
#include <malloc.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static const char *way = "";
static int *volatile nowhere = (int *)16;
static void (*volatile nothing)(void);
static volatile int zero;

static bool is(const char *name)
{
    return strcmp(way, name) == 0;
}

static APART void *store(void *unused)
{
    *nowhere = 1; /* the store */
    return unused;
}

static APART int pong(int depth);

static APART int ping(int depth)
{
    volatile char room[100] = {0};
    return zero ? 0 : (is("overflow") ? ping : pong)(depth + 1) + room[depth % 100];
}

static APART int pong(int depth)
{
    return ping(depth) + zero;
}

/* malloc finds the damage, and aborts, with its lock held. */
static APART void damage_heap(void)
{
    char *volatile block = malloc(100000);
    memset(block, 0xff, malloc_usable_size(block) + sizeof(size_t));
    for (int i = 0; i < 1000; i++)
        block = malloc(100000); /* the allocation */
} /* NOLINT(clang-analyzer-unix.Malloc) */

static APART void damage_stack(void)
{
    memset((char *volatile){__builtin_frame_address(0)}, 1, 512 + (size_t)zero);
    store(NULL);
    zero = 0;
}

static void *hold_stdout(void *held)
{
    flockfile(stdout);
    pthread_barrier_wait(held);
    pause();
    return NULL;
}

static void store_while_stdout_is_held(void)
{
    pthread_t thread;
    pthread_barrier_t held;
    pthread_barrier_init(&held, NULL, 2);
    pthread_create(&thread, NULL, hold_stdout, &held);
    pthread_barrier_wait(&held);
    store(NULL);
}

static void store_in_threads(void)
{
    pthread_t threads[8];
    for (size_t i = 0; i < 8; i++)
        pthread_create(&threads[i], NULL, store, NULL);
    pause();
}

static void own_handler(int signal)
{
    _exit(signal + 50);
}

static APART void crash(void)
{
    printf("last words");
    if (is("overflow") || is("mutual"))
        zero = ping(0);
    else if (is("heap"))
        damage_heap();
    else if (is("smash"))
        damage_stack();
    else if (is("held"))
        store_while_stdout_is_held();
    else if (is("threads"))
        store_in_threads();
    else if (is("call"))
        nothing(); /* the call */
    else if (is("divide"))
        zero = getpid() / zero;
    else if (is("send"))
        MPI_Allreduce(nowhere, &(int){0}, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
    else if (is("kill") && puts("") > 0)
        raise(SIGKILL);
    else if (is("full"))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
    store(NULL); /* the caller */
    zero = 0;
}

int main(int argc, char **argv)
{
    int rank = 0;
    way = argv[1];
    if (is("early"))
        crash();
    if (is("handled"))
        signal(SIGSEGV, own_handler);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (is("child") && fork() == 0)
        store(NULL);
    if (is("child"))
        wait(NULL);
    else if (argc < 3 || rank == strtol(argv[2], NULL, 10))
        crash();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
