/* usage: verbs_rails AWAITED SIZE ROUNDS
 *
 * Each even rank and the next swap checked messages, several at a time in both directions. After
 * the first round they wait until their link's description has the awaited text, or the file
 * "enough" exists, and then go on for so many more. Each even rank prints the description. */
#include "witness.h"

enum {
    WINDOW = 3,
    DESCRIPTION_MAX = 256,
    PAUSE_US = 2000,
};

static int rank;
static size_t size;
static char *data;

/* No two messages have one size or alignment, so stripes are cut in many places. */
static void swap(uint64_t round)
{
    MPI_Request requests[2 * WINDOW];
    size_t sizes[WINDOW];
    for (size_t i = 0; i < WINDOW; i++) {
        uint64_t key = WINDOW * round + i;
        sizes[i] = size - mix(key) % (size / 16);
        char *in = data + (2 * i + 1) * size - sizes[i];
        char *out = data + (2 * i + 1) * size;
        stamp(out, sizes[i], 2 * key + rank % 2);
        MPI_Irecv(in, (int)sizes[i], MPI_BYTE, rank ^ 1, 0, MPI_COMM_WORLD, &requests[2 * i]);
        MPI_Isend(out, (int)sizes[i], MPI_BYTE, rank ^ 1, 0, MPI_COMM_WORLD, &requests[2 * i + 1]);
    }
    MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
    for (size_t i = 0; i < WINDOW; i++)
        REQUIRE(has_stamp(data + (2 * i + 1) * size - sizes[i], sizes[i],
                          2 * (WINDOW * round + i) + !(rank % 2)));
}

static void describe(char link[DESCRIPTION_MAX])
{
    char key[32];
    int length = DESCRIPTION_MAX;
    int found = 0;
    MPI_Info info = MPI_INFO_NULL;
    snprintf(key, sizeof key, "skiff_link_%d", rank ^ 1);
    MPI_Comm_get_info(MPI_COMM_WORLD, &info);
    MPI_Info_get_string(info, key, &length, link, &found);
    MPI_Info_free(&info);
    REQUIRE(found);
}

static bool both_agree(int ours)
{
    int theirs = 0;
    MPI_Sendrecv(&ours, 1, MPI_INT, rank ^ 1, 1, &theirs, 1, MPI_INT, rank ^ 1, 1, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    return ours && theirs;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    REQUIRE(argc == 4);
    rank = rank_in(MPI_COMM_WORLD);
    size = (size_t)number_or(argc, argv, 2, 0);
    data = allocate(size * 2 * WINDOW);
    char link[DESCRIPTION_MAX];
    uint64_t round = 0;
    swap(round++);
    do {
        usleep(PAUSE_US);
        describe(link);
    } while (!both_agree(strstr(link, argv[1]) || access("enough", F_OK) == 0));
    for (long left = number_or(argc, argv, 3, 0); left > 0; left--)
        swap(round++);
    describe(link);
    both_agree(true); /* a link is described only while its peer is there */
    if (rank % 2 == 0)
        puts(link);
    free(data);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
