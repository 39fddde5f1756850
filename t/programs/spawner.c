/* usage: spawner COUNT [KEY=VALUE]... [+ COUNT [KEY=VALUE]...]...
 *
 * Spawns copies of itself with each set of info keys in turn, and prints what came of it. Each
 * child prints its host, its folder and $GREETING. The key "program" names another program,
 * and "fatal" has errors end the job. */
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void be_child(MPI_Comm parent)
{
    char host[HOST_NAME_MAX + 1] = "";
    char folder[PATH_MAX] = "";
    const char *greeting = getenv("GREETING");
    gethostname(host, sizeof host - 1);
    printf("child on %s in %s: %s\n", host, getcwd(folder, sizeof folder) ? basename(folder) : "?",
           greeting ? greeting : "-");
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
    if (handler == MPI_ERRORS_RETURN)
        puts("errors return");
    MPI_Errhandler_free(&handler);
    fflush(stdout);
    MPI_Barrier(parent);
    MPI_Comm_disconnect(&parent);
}

/* Returns the words that follow this spawn's. */
static char **spawn(const char *program, char **words)
{
    int count = (int)strtol(*words++, NULL, 10);
    MPI_Info info;
    MPI_Info_create(&info);
    for (; *words && strcmp(*words, "+") != 0; words++) {
        const char *key = strsep(words, "=");
        const char *value = *words ? *words : "";
        if (strcmp(key, "program") == 0)
            program = value;
        if (strcmp(key, "fatal") == 0)
            MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
        MPI_Info_set(info, key, value);
    }

    MPI_Comm children;
    int error = MPI_Comm_spawn(program, MPI_ARGV_NULL, count, info, 0, MPI_COMM_SELF, &children,
                               MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    if (error == MPI_SUCCESS && children == MPI_COMM_NULL) {
        printf("spawned strangers\n");
    } else if (error == MPI_SUCCESS) {
        MPI_Comm_remote_size(children, &count);
        printf("spawned %d\n", count);
        MPI_Barrier(children);
        MPI_Comm_disconnect(&children);
    } else {
        char text[MPI_MAX_ERROR_STRING];
        MPI_Error_string(error, text, &count);
        printf("failed: %s\n", text);
    }
    return *words ? words + 1 : words;
}

int main(int argc, char **argv)
{
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (parent != MPI_COMM_NULL)
        be_child(parent);
    for (char **words = argv + 1; *words;)
        words = spawn(argv[0], words);
    MPI_Finalize();
    return 0;
}
