/* The MPI programs in tools/ that mpirun carries. Its ranks run mpirun itself, which calls a main.
 * A static program cannot load the host's libibverbs, so the kit has them as a dynamic one too, and
 * they may call nothing but MPI and what glibc 2.17 has.
 *
 * A vet reads the program's options before anything is launched. It returns -1 to go on, or else
 * the exit status, having printed the help or what is wrong. */
#pragma once

int pingpong_vet(int argc, char **argv);
int pingpong_main(int argc, char **argv);

int check_vet(int argc, char **argv);
int check_main(int argc, char **argv);

/* Becomes the dynamic program, with these arguments. Returns if this host cannot run that. */
void builtin_become_dynamic(char **argv);
