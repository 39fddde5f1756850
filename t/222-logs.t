#!/bin/bash
# Lines reach a redirected log as they are printed.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
need python3
unset PYTHONUNBUFFERED

# shellcheck disable=SC2086 # it is several words
mpirun --cc $SANITIZE -xc - -o talker <<<'#include <mpi.h>
	#include <stdio.h>
	#include <unistd.h>
	int main(void) { puts("before"); MPI_Init(0, 0); printf("terminal: %d\n", isatty(1)); pause(); }'
start mpirun -n 2 ./talker : -n 1 python3 -c 'import signal; print("python"); signal.pause()'
ok "lines of C and of Python come while the ranks run" eventually has_lines 5
kill "$job"
finish
expect "and their stdout is still no terminal" sorted "$(printf '%s\n' {,}before {,}'terminal: 0' python)"

PYTHONUNBUFFERED='' run mpirun -n 1 python3 -c 'import sys; print(sys.stdout.write_through)'
expect "the user's own choice stands" out False

done_testing
