#!/bin/bash
# The seeded random datatypes that the tests of windows and files are made with.
. "$(dirname "$0")/lib/tap.sh"

mpirun -n 1 type_random
