/* Runs a command that may not choose its CPUs. */
#include "refuse.h"

int main(int argc, char **argv)
{
    (void)argc;
    refuse(SYS_sched_setaffinity);
    become(argv + 1);
}
