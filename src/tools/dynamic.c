/* The tools as one dynamically linked program, which takes mpirun's own arguments for them. */
#include "run/kit/builtin.h"

#include <stdlib.h>
#include <string.h>

/* With no argument it only shows that this host can run it. */
int main(int argc, char **argv)
{
    if (argc < 2)
        return EXIT_SUCCESS;
    return (strcmp(argv[1], "--check-rank") == 0 ? check_main : pingpong_main)(argc - 1, argv + 1);
}
