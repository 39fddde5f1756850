#!/bin/bash
# Which receive gets which message, against a model.
. "$(dirname "$0")/lib/tap.sh"

run matching "${TEST_SEED:-1}" 2000
expect "a program run alone matches as the model does" status 0 out ok

run mpirun -n 3 matching "${TEST_SEED:-1}" 2000
expect "so do three sources, with wildcards of both kinds, probes and cancels" status 0 out ok

done_testing
