/* usage: huge_job MAPPING
 *
 * Is one rank of a job of 100,000, under a PMI-1 server of its own whose other ranks do not exist.
 * MAPPING is the value of PMI_process_mapping. It uses groups and communicators, checks them, and
 * prints how many KB of private memory it has gained since it began. */
#include "api_cases.h"

#include <sys/socket.h>
#include <unistd.h>

enum {
    SIZE = 100000,
    RANK = 54321,
    SCATTERED = 1000,
    LINE_SIZE = 2048,
    VALUES_MAX = 16,
};

static _Noreturn void serve(int socket, const char *mapping)
{
    static struct {
        char key[LINE_SIZE];
        char value[LINE_SIZE];
    } values[VALUES_MAX] = {{.key = "PMI_process_mapping"}, {"skiff-job-0-0", "0123456789abcdef"}};
    snprintf(values[0].value, LINE_SIZE, "%s", mapping);
    int count = 2;
    FILE *in = fdopen(socket, "r");
    char line[LINE_SIZE];
    char key[LINE_SIZE];
    while (fgets(line, sizeof line, in)) {
        int found = 0;
        if (sscanf(line, "cmd=get kvsname=huge key=%s", key) != 1) {
            count += count < VALUES_MAX && sscanf(line, "cmd=put kvsname=huge key=%s value=%s",
                                                  values[count].key, values[count].value) == 2;
            dprintf(socket, "cmd=done rc=0 kvsname=huge vallen_max=1024\n");
            continue;
        }
        while (found < count && strcmp(values[found].key, key) != 0)
            found++;
        if (found < count)
            dprintf(socket, "cmd=get_result rc=0 value=%s\n", values[found].value);
        else
            dprintf(socket, "cmd=get_result rc=-1\n");
    }
    _exit(EXIT_SUCCESS);
}

static void set_number(const char *variable, int number)
{
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    setenv(variable, text, true);
}

static void start_server(const char *mapping)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) < 0)
        exit(EXIT_FAILURE);
    bool serves = fork() == 0;
    close(sockets[!serves]);
    if (serves)
        serve(sockets[1], mapping);
    set_number("PMI_FD", sockets[0]);
    set_number("PMI_RANK", RANK);
    set_number("PMI_SIZE", SIZE);
}

static long private_kilobytes(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[LINE_SIZE];
    long sum = 0;
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, "RssAnon:", 8) == 0 || strncmp(line, "RssShmem:", 9) == 0 ||
            strncmp(line, "VmPTE:", 6) == 0)
            sum += strtol(strchr(line, ':') + 1, NULL, 10);
    }
    fclose(status);
    return sum;
}

static MPI_Group world;

/* Checks a group's size, and which rank of the world one of its members is, both ways. */
static void check_group(MPI_Group group, int count, int member, int in_world)
{
    int got = 0;
    MPI_Group_size(group, &got);
    CHECK_EQUAL(got, count);
    MPI_Group_translate_ranks(group, 1, &member, world, &got);
    CHECK_EQUAL(got, in_world);
    MPI_Group_translate_ranks(world, 1, &in_world, group, &got);
    CHECK_EQUAL(got, member);
}

static void check_comparison(MPI_Group a, MPI_Group b, int expected)
{
    int result = 0;
    MPI_Group_compare(a, b, &result);
    CHECK_EQUAL(result, expected);
}

/* None is freed, so that all count. */
static void make_groups(void)
{
    MPI_Group odd;
    MPI_Group even;
    MPI_Group made;
    MPI_Group_range_incl(world, 1, (int[][3]){{1, SIZE - 1, 2}}, &odd);
    check_group(odd, SIZE / 2, 7, 15);
    MPI_Group_range_excl(world, 1, (int[][3]){{1, SIZE - 1, 2}}, &even);
    check_group(even, SIZE / 2, 7, 14);
    MPI_Group_union(odd, even, &made);
    check_group(made, SIZE, SIZE / 2 + 1, 2);
    check_comparison(made, world, MPI_SIMILAR);
    MPI_Group_difference(world, odd, &made);
    check_comparison(made, even, MPI_IDENT);
    check_comparison(made, odd, MPI_UNEQUAL);
    MPI_Group_range_incl(world, 1, (int[][3]){{SIZE - 1, 0, -3}}, &made);
    MPI_Group_intersection(made, even, &made);
    check_group(made, SIZE / 6 + 1, 1, SIZE - 10);

    int scattered[SCATTERED];
    for (int i = 0; i < SCATTERED; i++)
        scattered[i] = i * i % SCATTERED % 90 * SCATTERED + i;
    MPI_Group_incl(world, SCATTERED, scattered, &made);
    check_group(made, SCATTERED, 777, scattered[777]);
    MPI_Group_excl(world, SCATTERED, scattered, &made);
    check_group(made, SIZE - SCATTERED, SIZE - SCATTERED - 1, SIZE - 1);
    MPI_Comm comm;
    MPI_Comm_create(WORLD, odd, &comm);
    MPI_Comm_rank(comm, &rank);
    CHECK_EQUAL(rank, RANK / 2);
}

/* A persistent collective works out its teams, and talks to nobody until it is started. */
static void prepare_collectives(MPI_Comm comm)
{
    MPI_Request request;
    MPI_Barrier_init(comm, MPI_INFO_NULL, &request);
    MPI_Request_free(&request);
    MPI_Allreduce_init(&rank, &size, 1, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &request);
    MPI_Request_free(&request);
}

static void make_communicators(void)
{
    MPI_Comm comm;
    MPI_Comm row;
    for (int i = 0; i < 4; i++) {
        MPI_Comm_dup(WORLD, &comm);
        prepare_collectives(comm);
        if (i % 2 == 0)
            MPI_Comm_free(&comm);
    }
    MPI_Cart_create(WORLD, 2, (int[]){100, SIZE / 100}, (int[]){0, 0}, false, &comm);
    MPI_Cart_sub(comm, (int[]){1, 0}, &row);
    MPI_Group group;
    MPI_Comm_group(row, &group);
    check_group(group, 100, 3, 3321);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    start_server(argv[1]);
    long before = private_kilobytes();
    cases_begin(MPI_THREAD_SINGLE);
    CHECK(rank == RANK && size == SIZE);
    MPI_Comm_group(WORLD, &world);
    make_groups();
    make_communicators();
    printf("%ld\n", private_kilobytes() - before);
    MPI_Finalize();
    return tap.failed_checks ? EXIT_FAILURE : EXIT_SUCCESS;
}
