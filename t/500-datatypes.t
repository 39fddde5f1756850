#!/bin/bash
# Datatypes, packing and operators.
. "$(dirname "$0")/lib/tap.sh"

mpirun -n 1 type_calls
