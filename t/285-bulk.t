#!/bin/bash
# A gibibyte each way, to readers that start late, and the memory that it takes.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
need /usr/bin/time
plain_build_only
in_lab cluster-lab 8
export SKIFF_AGENT=lab-rsh
measured() { /usr/bin/time -f %M -o peak timeout 100 mpirun "$@"; }
small() { (($(<peak) < 32 * 1024)) || { note "peak: $(<peak) KiB" && false; }; }

is "1 GiB of stdin reaches a slow remote rank" \
	"$(head -c 1G /dev/zero | measured -H node1 sh -c 'sleep 0.5; wc -c')" $((1 << 30))
ok "with mpirun under 32 MB" small
is "1 GiB of output reaches a slow reader" \
	"$(measured -H node1 head -c 1G /dev/zero </dev/null | { sleep 0.5 && wc -c; })" $((1 << 30))
ok "with mpirun under 32 MB" small
is "so do tagged lines from many hosts" \
	"$(measured --fanout 2 -H 'node[1-8]' --tag-output sh -c 'yes | head -n 500000' </dev/null | { sleep 0.5 && wc -l; })" 4000000
ok "with mpirun under 32 MB" small

start mpirun -H node1,node2,node3 --fanout 1 fate hang
eventually has_lines 3
private=$(for pid in $(on_host node1 'skiff-.*'); do cat "/proc/$pid/smaps_rollup"; done |
	awk '/^Anonymous/ { sum += $2 } END { print sum }')
ok "an idle daemon and its keeper have under 4 MB of their own" test "$private" -gt 0 -a "$private" -lt 4000
kill "$job"
finish

done_testing
