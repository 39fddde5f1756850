/* One file has many roles. The command line, or the name that it is called by, picks one. */
#include "base/log.h"
#include "base/settings.h"
#include "base/version.h"
#include "mpi/btl/btl.h"
#include "run/head/head.h"
#include "run/kit/builtin.h"
#include "run/kit/kit.h"
#include "run/node/daemon.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int finish_printing(void)
{
    if (fflush(stdout) == 0)
        return EXIT_SUCCESS;
    log_say("cannot write to stdout: %m");
    return EXIT_FAILURE;
}

/* Horovod and others look for the words "Open MPI" here before they use its options. */
static int print_version(void)
{
    printf("mpirun (Skiff) " SKIFF_VERSION ", build %s\n"
           "Skiff accepts Open MPI and Hydra options.\n",
           kit_build_id());
    return finish_printing();
}

static int launch_built_in(const struct options *options, int (*vet)(int argc, char **argv))
{
    /* A vet may permute its arguments. */
    struct words arguments = {0};
    words_add_all(&arguments, &options->action_arguments);
    int status = vet((int)arguments.count, arguments.items);
    words_free(&arguments);
    if (status < 0)
        head_main(options);
    return status;
}

/* Over verbs the tools must have the same choice of library as any program. */
static int run_built_in(int (*tool)(int argc, char **argv), int argc, char **argv)
{
    if (btl_verbs_present() || setting_get(SETTING_VERBS_LIBRARY))
        builtin_become_dynamic(argv);
    return tool(argc - 1, argv + 1);
}

static int install(const char *folder, const char *excess)
{
    if (!excess)
        return kit_install(folder);
    log_say("--install takes one folder, but %s follows it", excess);
    return EXIT_FAILURE;
}

static int act(const struct options *options)
{
    char **arguments = options->action_arguments.items;
    switch (options->action) {
    case ACTION_HELP:
        options_print_help(stdout, arguments[1]);
        return finish_printing();
    case ACTION_VERSION:
        return print_version();
    case ACTION_LICENSES:
        return kit_print_licenses();
    case ACTION_CC:
        return kit_compile(KIT_C, arguments + 1);
    case ACTION_CXX:
        return kit_compile(KIT_CXX, arguments + 1);
    case ACTION_FC:
        return kit_compile(KIT_FORTRAN, arguments + 1);
    case ACTION_INSTALL:
        return install(arguments[1], arguments[2]);
    case ACTION_PINGPONG:
        return launch_built_in(options, pingpong_vet);
    case ACTION_CHECK:
        return launch_built_in(options, check_vet);
    default:
        head_main(options);
    }
}

int main(int argc, char **argv)
{
    if (argc == 0)
        return EXIT_FAILURE;
    log_set_prefix("mpirun");

    /* These three are how mpirun runs itself. */
    const char *role = argc > 1 ? argv[1] : "";
    if (strcmp(role, "--daemon") == 0)
        daemon_main(argv + 2);
    if (strcmp(role, "--pingpong-rank") == 0)
        return run_built_in(pingpong_main, argc, argv);
    if (strcmp(role, "--check-rank") == 0)
        return run_built_in(check_main, argc, argv);

    kit_command *command = kit_command_named(argv[0]);
    if (command)
        return command(argv + 1);

    struct options options;
    char *error = options_parse(argv + 1, environ, &options);
    if (error)
        log_say("%s", error);
    int status = error ? EXIT_FAILURE : act(&options);
    free(error);
    options_free(&options);
    return status;
}
