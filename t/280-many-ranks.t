#!/bin/bash
# Many ranks and many jobs on one host.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
plain_build_only

run bash -c 'ulimit -Sn 1024; exec mpirun -n 512 fate'
expect "512 ranks run under a soft limit of 1,024 descriptors" status 0 lines 512 out-has "sum 130816" err ""
run bash -c 'ulimit -Sn 1024; exec mpirun -n 1 bash -c "ulimit -Sn"'
expect "and keep that limit" out 1024
run bash -c 'ulimit -n 256; exec mpirun -n 70 fate alone'
expect "ranks that can be started can also be served" status 0 lines 70
run bash -c 'ulimit -n 64; exec mpirun -n 100 sleep 100'
expect "a hard limit that is too low is named" status failure err-lines 1 err-has "ulimit -Hn"

report=("$BUILD/t/unit/inquiry" crowded)
run mpirun -n 1 -env SKIFF_CROWDED off "${report[@]}" : -n "$(nproc)" --oversubscribe "${report[@]}"
is "SKIFF_CROWDED holds for all programs of a job" "$status $(sort -u <<<"$out")" "0 off"
SKIFF_CROWDED=on run mpirun -n 1 env SKIFF_CROWDED=off "${report[@]}"
expect "and no rank has its own" status 0 out on

pids=()
for i in {1..100}; do
	mpirun -n 2 fate >"job.$i" 2>&1 </dev/null &
	pids+=($!)
done
failures=0
for pid in "${pids[@]}"; do wait "$pid" || ((++failures)); done
is "100 jobs at once do not disturb each other" "$failures $(cat job.* | grep -c 'of 2 .*sum 1$') $(cat job.* | wc -l)" "0 200 200"

done_testing
