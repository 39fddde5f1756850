/* no_attach read|write|both COMMAND...: runs the command with cross-memory attach refused. */
#include "refuse.h"

#include <string.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: no_attach read|write|both COMMAND...");
    if (strcmp(argv[1], "write") != 0)
        refuse(SYS_process_vm_readv);
    if (strcmp(argv[1], "read") != 0)
        refuse(SYS_process_vm_writev);
    become(argv + 2);
}
