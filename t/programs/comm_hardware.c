/* usage: comm_hardware MASKS WHAT...
 *
 * MASKS is "real", or a hexadecimal affinity mask for each rank, with commas between: the test's
 * machine need not have those CPUs. WHAT is "info", "unguided", "pset=NAME" or a type of resource.
 * For each, rank 0 prints a line with what every rank got. A communicator is its members' ranks. */
#include <mpi.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RESOURCE_KEY "mpi_hw_resource_type"

enum {
    RANKS_MAX = 10,
    TEXT_SIZE = 200,
};

static unsigned long given_mask;
static int rank;
static char text[TEXT_SIZE];

static __attribute__((format(printf, 1, 2))) void append(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + strlen(text), sizeof text - strlen(text), format, arguments);
    va_end(arguments);
}

int sched_getaffinity(pid_t pid, size_t cpusetsize, cpu_set_t *cpuset)
{
    memset(cpuset, 0, cpusetsize);
    memcpy(cpuset, &given_mask, sizeof given_mask);
    return given_mask || syscall(SYS_sched_getaffinity, pid, cpusetsize, cpuset) >= 0 ? 0 : -1;
}

static void append_members(MPI_Comm comm)
{
    int size = 0;
    int members[RANKS_MAX];
    if (comm == MPI_COMM_NULL) {
        append("-");
        return;
    }
    MPI_Comm_size(comm, &size);
    MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, comm);
    for (int i = 0; i < size; i++)
        append("%d", members[i]);
}

/* A type that confines the rank has a plus sign, and any other a minus. */
static void describe_resources(void)
{
    MPI_Info info;
    int count = 0;
    MPI_Get_hw_resource_info(&info);
    MPI_Info_get_nkeys(info, &count);
    for (int i = 0; i < count; i++) {
        char key[MPI_MAX_INFO_KEY + 1];
        char value[8] = "";
        MPI_Info_get_nthkey(info, i, key);
        MPI_Info_get_string(info, key, &(int){sizeof value}, value, &(int){0});
        append("%c%s", strcmp(value, "true") == 0 ? '+' : '-', key + strlen("hwloc://"));
    }
    MPI_Info_free(&info);
}

static void descend(MPI_Comm comm, MPI_Info info)
{
    while (comm != MPI_COMM_NULL) {
        MPI_Comm part;
        char type[TEXT_SIZE] = "";
        MPI_Comm_split_type(comm, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &part);
        MPI_Info_get_string(info, RESOURCE_KEY, &(int){sizeof type}, type, &(int){0});
        if (part != MPI_COMM_NULL)
            append("%s:", type + strlen("hwloc://"));
        append_members(part);
        if (comm != MPI_COMM_WORLD)
            MPI_Comm_free(&comm);
        comm = part;
    }
}

/* Both guided types must give the same for hardware. Keys put the highest rank first. */
static void split_guided(const char *what, MPI_Info info)
{
    bool is_pset = strncmp(what, "pset=", strlen("pset=")) == 0;
    MPI_Comm parts[2];
    int result = MPI_CONGRUENT;
    MPI_Info_set(info, is_pset ? "mpi_pset_name" : RESOURCE_KEY, what + is_pset * strlen("pset="));
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_RESOURCE_GUIDED, -rank, info, &parts[0]);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, -rank, info, &parts[1]);
    append_members(parts[0]);
    if (parts[1] != MPI_COMM_NULL)
        MPI_Comm_compare(parts[0], parts[1], &result);
    if (result != MPI_CONGRUENT || (parts[1] == MPI_COMM_NULL) != (is_pset || text[0] == '-'))
        append("(differs)");
    for (int i = 0; i < 2; i++) {
        if (parts[i] != MPI_COMM_NULL)
            MPI_Comm_free(&parts[i]);
    }
}

int main(int argc, char **argv)
{
    int size = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc < 2 || size > RANKS_MAX)
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    char *masks = argv[1];
    for (int i = 0; i <= rank; i++, masks += *masks == ',')
        given_mask = strtoul(masks, &masks, 16);

    for (int i = 2; i < argc; i++) {
        MPI_Info info;
        MPI_Info_create(&info);
        text[0] = '\0';
        if (strcmp(argv[i], "info") == 0)
            describe_resources();
        else if (strcmp(argv[i], "unguided") == 0)
            descend(MPI_COMM_WORLD, info);
        else
            split_guided(argv[i], info);
        MPI_Info_free(&info);
        char texts[RANKS_MAX][TEXT_SIZE];
        MPI_Gather(text, TEXT_SIZE, MPI_CHAR, texts, TEXT_SIZE, MPI_CHAR, 0, MPI_COMM_WORLD);
        for (int other = 0; rank == 0 && other < size; other++)
            printf("%s%c", texts[other], other < size - 1 ? ' ' : '\n');
    }
    return MPI_Finalize();
}
