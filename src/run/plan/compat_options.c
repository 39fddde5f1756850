/* The options of other launchers that are not Skiff's own. */
#include "run/plan/option_table.h"

static const struct option rows[] = {
    {.help = "Open MPI's options"},
    MEANS("-bynode", NULL, "--map-by node"),
    MEANS("-byslot", NULL, "--map-by slot"),
    MEANS("-bycore", NULL, "--map-by core"),
    IGNORED("--allow-run-as-root", NULL, "root may always run"),
    IGNORED("-q --quiet", NULL, "mpirun says only what is wrong"),
    IGNORED("--prefix", "FOLDER", "mpirun brings itself and its library"),

    {.help = "Hydra's and Intel MPI's options"},
    IGNORED("-genvall -envall", NULL, "that is the default"),

    {.help = "Other launchers' options for output, signals and failures"},
};

const struct option_list compat_options = {rows, COUNT_OF(rows)};
