#!/bin/bash
# Strangers at the daemon's socket, and what other users can see of a job.
# shellcheck disable=SC2016 # the rank's shell expands the quoted variable
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"

run mpirun -n 3 gatecrasher fate
expect "noise, wrong names, other users and idle connections neither get in nor disturb" \
	status 0 lines 3 out-has "sum 3" err ""
run mpirun -n 1 sh -c 'fate hang >first & until [ -s first ]; do sleep 0.02; done; fate; echo "second: $?"; kill $!'
expect "a second process cannot be a rank that is running" out-like "second: [1-9]" err-has "another process is this rank already"

start mpirun -n 1 sh -c 'echo ${SKIFF_NAME%.*}; exec fate hang'
eventually has_lines 2
visible=$(marked '.*' | while read -r pid; do tr '\0' ' ' <"/proc/$pid/cmdline"; done)
ok "the job's id, which admits a rank, is in no command line" test "${visible/$(head -1 stdout)/}" = "$visible"
kill -TERM "$job"
finish

done_testing
