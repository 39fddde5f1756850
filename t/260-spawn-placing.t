#!/bin/bash
# Where spawned jobs go: slots, info keys and new hosts.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
in_lab cluster-lab 4
export SKIFF_AGENT=lab-rsh
hosts_of_children() { sed -n 's/^child on \([^ ]*\).*/\1/p' <<<"$out" | sort | xargs; }

run mpirun -n 1 -H node1:2,node2:2 spawner 3
is "children take the free slots" "$(hosts_of_children)" "node1 node2 node2"
run mpirun -n 1 -H node1:2 --nooversubscribe spawner 1 + 1 + 1 + 1 + 1 + 1
is "which are free again at once" "$(grep -c 'spawned 1' <<<"$out")" 6
run mpirun -n 1 -H node1:2 --nooversubscribe spawner 2 + 1
expect "a spawn that does not fit fails, and the parent goes on" \
	status 0 out-like "failed: .*not enough slots" out-has "spawned 1"
run mpirun -n 1 -H node1:6 spawner 100 soft=2:100:2
expect "soft takes as many as fit" status 0 out-has "spawned 4"

echo node4:2 >added
run mpirun -v -n 1 -H node1 spawner 1 host=node2 + 1 host=node2 + 1 add-host=node3 + 2 add-hostfile=added + 1 hostfile=added
is "info keys name hosts" "$(hosts_of_children)" "node2 node2 node3 node4 node4 node4"
is "a new one gets a daemon, and a known one no second" "$(grep -c 'is starting a daemon' <<<"$err")" 4
run mpirun -n 1 spawner 1 host=absent + 1 'host=-oProxyCommand=id' + 1 host=node1
expect "a dead or malformed host fails only that spawn" status 0 err "" \
	out-like "failed: .*absent: " out-like "failed: .*is not a host name" out-has "child on node1"

mkdir sub
cp "$BUILD/t/spawner" sub/hidden
run mpirun -n 1 -x GREETING=inherited spawner 1 + 1 wdir=sub $'env=A=b\nGREETING=given' + 1 program=hidden path=sub
expect "wdir, env and path" status 0 lines 6 out-has "in ${SCRATCH##*/}: inherited" out-has "in sub: given" out-lacks failed
cp "$BUILD/t/spawner" "$TMPDIR"
run "$TMPDIR/spawner" 2 host=node3
expect "a lone program spawns on another host, where it is sent" status 0 lines 3 out-has "child on node3" err ""

run python3 -c 'import os, socket
own, other = socket.socketpair()
os.dup2(other.fileno(), 9)
os.dup2(9, 3)
os.execvp("mpirun", ["mpirun", "--adopt"])'
expect "and its mpirun does not outlive one that dies at once" status 0

HWLOC_SYNTHETIC='core:4 pu:1' run mpirun -n 1 --report-bindings spawner 1
expect "children are unbound" err-has "spawned rank 0 is not bound"
HWLOC_SYNTHETIC='core:4 pu:1' run mpirun -n 1 --bind-to core --report-bindings spawner 2
expect "unless cores are free" err-has "spawned rank 0 is bound to core 1" err-has "spawned rank 1 is bound to core 2"

ok "nothing is left" eventually nothing_is_left
done_testing
