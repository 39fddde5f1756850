/* no_membarrier COMMAND...: runs the command with that system call refused. */
#include "refuse.h"

int main(int argc, char **argv)
{
    (void)argc;
    refuse(SYS_membarrier);
    become(argv + 1);
}
