/* Rank 0 and each other rank exchange checked messages, and rank 0 then prints what carried them.
 *
 *     verbs_trial [bounce|lasting] SIZE ROUNDS   there and back, from malloc or MPI_Alloc_mem
 *     verbs_trial once SIZE 1                    one way, one time
 *     verbs_trial flood SIZE COUNT               all send, while rank 0 is away for $AWAY seconds
 *     verbs_trial fork SIZE ROUNDS               fork and system, with transfers under way
 *     verbs_trial idle SIZE ROUNDS               bounce, and then rank 0 must wait cheaply
 *     verbs_trial endless SIZE 1                 makes the file "running", and goes on for ever */
#include "verbs_trial.h"

#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int rank;
static int ranks;
static char *data;
static size_t size;
static int rounds;

static void bounce(void)
{
    for (int round = 0; round < rounds; round++) {
        for (int peer = 1; peer < ranks; peer++) {
            pass(data, size, 0, peer, 2 * (uint64_t)round);
            pass(data, size, peer, 0, 2 * (uint64_t)round + 1);
        }
    }
}

static void lasting(void)
{
    char *ordinary = data;
    MPI_Alloc_mem((MPI_Aint)size, MPI_INFO_NULL, &data);
    bounce();
    MPI_Free_mem(data);
    data = ordinary;
}

static void once(void)
{
    pass(data, size, 0, 1, 1);
}

static void flood(void)
{
    for (int peer = 1; peer < ranks; peer++)
        pass(data, size, peer, 0, 0);
    const char *away = getenv("AWAY");
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0 && away)
        sleep((unsigned)strtoul(away, NULL, 10));
    for (int peer = 1; peer < ranks; peer++) {
        for (int round = 0; round < rounds; round++)
            pass(data, size, peer, 0, (uint64_t)round);
    }
}

static void have_children(void)
{
    pid_t child = fork();
    if (child == 0) {
        memset(data, 0, size);
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    REQUIRE(system("exit 0") == 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void fork_meanwhile(void)
{
    for (int round = 0; round < rounds; round++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (rank == round % 2) {
            stamp(data, size, (uint64_t)round);
            MPI_Isend(data, (int)size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &request);
        } else {
            MPI_Irecv(data, (int)size, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &request);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        have_children();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        REQUIRE(has_stamp(data, size, (uint64_t)round));
    }
}

static void idle(void)
{
    bounce();
    clock_t before = clock();
    if (rank == 1)
        sleep(2);
    pass(data, size, 1, 0, 0);
    REQUIRE(clock() - before < 2 * CLOCKS_PER_SEC / 20);
}

static void endless(void)
{
    bounce();
    post_text("running", "");
    for (;;)
        bounce();
}

static void print_links(void)
{
    MPI_Info info = MPI_INFO_NULL;
    MPI_Comm_get_info(MPI_COMM_WORLD, &info);
    for (int peer = 1; peer < ranks; peer++) {
        char key[32];
        char link[256] = "none";
        int length = sizeof link;
        int found = 0;
        snprintf(key, sizeof key, "skiff_link_%d", peer);
        MPI_Info_get_string(info, key, &length, link, &found);
        puts(link);
    }
    MPI_Info_free(&info);
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*run)(void);
    } trials[] = {{"bounce", bounce},  {"lasting", lasting},     {"once", once},
                  {"flood", flood},    {"fork", fork_meanwhile}, {"idle", idle},
                  {"endless", endless}};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    REQUIRE(argc == 4);
    size = strtoul(argv[2], NULL, 0);
    rounds = (int)strtol(argv[3], NULL, 0);
    data = malloc(size);
    size_t trial = 0;
    while (strcmp(trials[trial].name, argv[1]) != 0)
        REQUIRE(++trial < sizeof trials / sizeof *trials);
    trials[trial].run();
    if (rank == 0)
        print_links();
    MPI_Barrier(MPI_COMM_WORLD); /* a link is described only while its peer is there */
    free(data);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
