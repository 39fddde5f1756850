#!/bin/bash
# Windows in programs that were built for MPICH, whose handles, assertions and classes differ.
. "$(dirname "$0")/lib/tap.sh"
plain_build_only
need "$MPICH5/include/mpi.h"

for command in "rma_model 20 100000" rma_errors rma_objects; do
	read -ra words <<<"$command"
	gcc -w -D_GNU_SOURCE -I"$ROOT/t" -I"$MPICH5/include" "$ROOT/t/programs/${words[0]}.c" -o theirs \
		-L"$MPICH5/lib" -Wl,-rpath-link,"$MPICH5/lib" -lmpi -lm
	run mpirun --abi mpich -n 3 ./theirs "${words[@]:1}"
	expect "${words[0]} passes when built for MPICH" status 0 out ok err ""
done

done_testing
