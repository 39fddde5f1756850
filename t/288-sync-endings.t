#!/bin/bash
# --sync when a run ends badly: failure, time limits, signals, lost hosts and full disks.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
in_lab cluster-lab 2
. "$ROOT/t/lib/sync.sh"

writing=(-H 'node1,node2' sh -c 'trap "echo last >>$PMI_RANK; exit" INT; echo first >$PMI_RANK; echo written
	while :; do sleep 0.02; done')

project failed
synced node1 'echo partial >out; exit 3'
is "results come back from a job that failed" "$status $(contents)" "3 out=partial"

project late
for limit in 0.5 3 20; do # a busy machine may not start the rank in time
	synced node1 'echo partial >out; echo written; exec sleep 100' --timeout $limit
	[ -z "$out" ] || break
done
is "from one whose time ran out" "$status $(contents)" "110 out=partial"

project interrupted
start env --default-signal "${SYNC[@]}" "${writing[@]}"
eventually has_lines 2
kill -INT "$job" && finish
is "and after Ctrl-C, with what the ranks wrote last" "$status $(contents)" "130 0=first 0=last 1=first 1=last"

project lost
start "${SYNC[@]}" "${writing[@]}"
eventually has_lines 2
kill -KILL "$(daemon_on node2)" && finish
expect "a lost host's results are said to be there" status 1 \
	err-like "results are still in node2:$SKIFF_SYNC_STORE/lost-.*/copy \(the host was lost\)"
copy=$(grep -o "$SKIFF_SYNC_STORE.*/copy" <<<"$err")
is "as they are, while the others' come back" "$(lab-rsh node2 cat "$copy/1") $(contents)" "first 0=first"
synced node2 'cat 1'
expect "the next run fetches them before it starts" status 0 out first \
	err-has "1 file (6 B) that an earlier run had left came back into .: 1"

project killed 'echo old >0'
start "${SYNC[@]}" "${writing[@]}"
eventually has_lines 2
{ kill -KILL "$job" && finish; } 2>/dev/null
eventually nothing_is_left
synced node1,node2 true
is "so it does after kill -9 of mpirun, replacing nothing" "$(contents)" "0.node1=first 0=old 1=first"

# This agent passes on only the first megabytes of what a host says. The daemon makes its stdin
# non-blocking, so that must not be the socket that head writes to.
cat >"$USER_HOME/bin/stalling-rsh" <<-'END'
	#!/bin/bash
	exec user-rsh "$@" < <(cat) > >(stdbuf -o0 head -c 2M; cat >/dev/null)
END
chmod +x "$USER_HOME/bin/stalling-rsh"
large='head -c 20M /dev/zero >large'
stalling=(env --default-signal "${SYNC[@]}" --agent stalling-rsh -H node1 sh -c "$large")
# The launch's probe for a shared folder is named like a draft too, but is empty.
has_draft() { [ -n "$(find . -name '.skiff-draft-*' -size +100k 2>/dev/null)" ]; }

project cut 'echo old >large'
start "${stalling[@]}"
eventually has_draft
kill -KILL "$(daemon_on node1)" && finish
expect "a host that is lost while it sends fails the run" status 1 err-has "results are still in node1:"
is "and leaves no half file" "$(contents)" large=old

project stalled
start "${stalling[@]}"
ok "a long copy shows progress" eventually grep -q "bringing results into .: .* of 21 MB" "$SCRATCH/stderr"
kill -INT "$job" && finish
expect "Ctrl-C ends it" status 130 err-like "results are still in node1:.* \(interrupted\)"
is "and leaves no half file" "$(ls -A)" ""

mkdir "$TMPDIR/small" && mount -t tmpfs -o size=1m,mode=777 none "$TMPDIR/small" && cd "$TMPDIR/small" || exit
user 'echo old >large'
synced node1 "$large; echo fits >small"
expect "a full disk here fails the run" status 1 \
	err-like "results are still in node1:.*/copy \(cannot write ./large: No space left on device\)"
is "and leaves the old file, and what fits" "$(contents)" "large=old small=fits"
synced node1 'echo ran'
expect "no run takes their place there" status 1 out "" err-like "what an earlier run left in node1:.* cannot come back"
run as-user mpirun -H node1 --sync-clear .
expect "nor does --sync-clear" status 1 err-has "cannot come back"
mount -o remount,size=30m .
synced node1 true
is "until there is room for them" "$status $(wc -c <large.node1)" "0 $((20 << 20))"

project crowded 'head -c 3M /dev/zero >large'
lab-rsh node2 "mkdir $TMPDIR/tight && mount -t tmpfs -o size=1m,mode=777 none $TMPDIR/tight"
SKIFF_SYNC_STORE=$TMPDIR/tight synced node1,node2 'echo ran'
expect "a full disk there stops the launch" status 1 out "" err-like "node2: cannot write .*/large: No space left"
user 'echo small >large'
SKIFF_SYNC_STORE=$TMPDIR/tight synced node1,node2 'cat large'
expect "and the half-made copy is not taken for results" status 0 out $'small\nsmall' err-has "nothing new"
ok "no process is left" eventually nothing_is_left

done_testing
