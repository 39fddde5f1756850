/* no_userfaultfd COMMAND...: runs the command with that system call refused. */
#include "refuse.h"

int main(int argc, char **argv)
{
    (void)argc;
    refuse(SYS_userfaultfd);
    become(argv + 1);
}
