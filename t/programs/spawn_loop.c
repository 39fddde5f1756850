/* usage: spawn_loop ROUNDS disconnect|keep [timed]
 *
 * The parents spawn one child, merge with it and free the merged communicator, again and again.
 * With "keep", the intercommunicator is never freed. After a tenth of the rounds and after the
 * last, each parent counts what it, its daemon and the daemon's parent hold; none of that may have
 * grown. With "timed", the last tenth may not take much longer than the second. */
#include "witness.h"

enum {
    /* The last few children may not have been seen to leave. */
    COUNT_SLACK = 8,
    MEMORY_SLACK_KIB = 512,
    KEPT_HANDLE_KIB = 4,
    LINEAGE = 3,
};

struct holdings {
    long descriptors;
    long mappings;
    long children;
    long memory_kib;
};

static long count_in(long pid, const char *name, char separator)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/task/%ld/%s", pid, pid, name);
    FILE *file = fopen(path, "r");
    long count = 0;
    for (int next; file && (next = getc(file)) != EOF;)
        count += next == separator;
    if (file)
        fclose(file);
    return count;
}

static struct holdings holdings_of(long pid)
{
    struct holdings holdings = {
        .mappings = count_in(pid, "maps", '\n'),
        .children = count_in(pid, "children", ' '),
        .memory_kib = status_of(pid, "RssAnon"),
    };
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/fd", pid);
    DIR *folder = opendir(path);
    while (folder && readdir(folder))
        holdings.descriptors++;
    if (folder)
        closedir(folder);
    return holdings;
}

/* Gives the children time to go, inside MPI, where their going is seen. */
static void survey(struct holdings holdings[LINEAGE])
{
    for (double start = MPI_Wtime(); MPI_Wtime() - start < 0.2; usleep(1000)) {
        int found = 0;
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    long pid = getpid();
    for (int i = 0; i < LINEAGE && pid > 0; i++, pid = status_of(pid, "PPid"))
        holdings[i] = holdings_of(pid);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void compare(const struct holdings *early, const struct holdings *late, long kept)
{
    for (int i = 0; i < LINEAGE; i++) {
        if (getenv("VERBOSE"))
            printf("generation %d: descriptors %ld to %ld, mappings %ld to %ld, KiB %ld to %ld\n",
                   i, early[i].descriptors, late[i].descriptors, early[i].mappings,
                   late[i].mappings, early[i].memory_kib, late[i].memory_kib);
        REQUIRE(late[i].descriptors <= early[i].descriptors + COUNT_SLACK);
        REQUIRE(late[i].children <= early[i].children + COUNT_SLACK);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
        REQUIRE(late[i].mappings <= early[i].mappings + COUNT_SLACK);
        REQUIRE(late[i].memory_kib <=
                early[i].memory_kib + MEMORY_SLACK_KIB + (i ? 0 : kept * KEPT_HANDLE_KIB));
#else
        (void)kept;
#endif
    }
}

static void meet(MPI_Comm other, bool is_child, bool disconnect)
{
    MPI_Comm merged;
    MPI_Intercomm_merge(other, is_child, &merged);
    REQUIRE(rank_in(merged) == (is_child ? size_of(merged) - 1 : rank_in(MPI_COMM_WORLD)));
    MPI_Comm_free(&merged);
    if (disconnect)
        MPI_Comm_disconnect(&other);
}

static double spawn_some(char **argv, long rounds, bool disconnect)
{
    double start = MPI_Wtime();
    for (long round = 0; round < rounds; round++) {
        MPI_Comm child;
        MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &child,
                       MPI_ERRCODES_IGNORE);
        meet(child, false, disconnect);
    }
    return MPI_Wtime() - start;
}

static void be_parent(char **argv, long rounds, bool disconnect, bool timed)
{
    struct holdings early[LINEAGE] = {0};
    struct holdings late[LINEAGE] = {0};
    long tenth = rounds / 10;
    spawn_some(argv, tenth, disconnect);
    survey(early);
    double first = spawn_some(argv, tenth, disconnect);
    spawn_some(argv, rounds - 3 * tenth, disconnect);
    double last = spawn_some(argv, tenth, disconnect);
    survey(late);
    compare(early, late, disconnect ? 0 : rounds);
    if (rank_in(MPI_COMM_WORLD) != 0)
        return;
    printf("%ld rounds, nothing grew\n", rounds);
    if (timed) {
        printf("a round took %.2f ms at first, and %.2f ms at last\n", first / (double)tenth * 1e3,
               last / (double)tenth * 1e3);
        REQUIRE(last < 2 * first);
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 3);
    bool disconnect = strcmp(argv[2], "disconnect") == 0;
    MPI_Init(&argc, &argv);
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL)
        meet(parent, true, disconnect);
    else
        be_parent(argv, number_or(argc, argv, 1, 0), disconnect, argc > 3);
    MPI_Finalize();
    return 0;
}
