#!/bin/bash
# Crashes, and the limits that bear on them, on other hosts.
. "$(dirname "$0")/lib/tap.sh"
plain_build_only
in_lab cluster-lab 3
ulimit -Sc 0

# agent LIMITS: makes one whose logins have those limits.
agent() {
	printf '#!/bin/sh\nexec lab-rsh "$''1" "%s; $''2"\n' "$1" | install /dev/stdin agent
	export SKIFF_AGENT=$SCRATCH/agent
}
# limits_under STACK CORE: what a rank on another host has, when mpirun has those.
limits_under() { run sh -c "ulimit -Ss $1; ulimit -Sc $2; mpirun -H node1,node2 --fanout 1 sh -c 'echo \$(ulimit -s; ulimit -c)'"; }

agent 'ulimit -Ss 16000; ulimit -Sc 0'
limits_under unlimited 1000
expect "the caller's limits reach other hosts" out $'unlimited 1000\nunlimited 1000' err ""
limits_under 2000 0
expect "lower ones too" out $'2000 0\n2000 0'
limits_under 8192 0
expect "but the usual stack does not shrink a host's larger one" out $'16000 0\n16000 0'
agent 'ulimit -Ss 4000; ulimit -Hs 9000'
limits_under unlimited 0
expect "a hard limit gives what it can, with one notice" status 0 out $'9000 0\n9000 0' \
	err-lines 1 err-has "less than your ulimit -s, since the hard limit there is 9000 KiB"

mkdir "$TMPDIR/private"
cp "$BUILD/t/crash" "$TMPDIR/private"
run mpirun --agent lab-rsh -H 'node[1-3]:3' "$TMPDIR/private/crash" store
expect "a program that was sent has its stack" status 139 err-like "in store at .*crash.c:[0-9]+"
is "once for all hosts" "$(grep -c 'in main at' stderr)" 1

done_testing
