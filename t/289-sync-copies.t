#!/bin/bash
# Where --sync keeps its copies, and how they are cleared; over real ssh too.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
need /usr/sbin/sshd
in_lab cluster-lab -s 2
. "$ROOT/t/lib/sync.sh"

project far 'seq 10000 | split -l 1 -a 4'
run mpirun --agent ssh -H node1,node2 --sync . sh -c 'cat x* | wc -l >count'
is "10,000 files go out over ssh, and a result comes back" "$status $(cat count)" "0 10000"

unset SKIFF_SYNC_STORE
store=$USER_HOME/.local/share/skiff/sync
project kept 'echo input >in'
synced node1,node2 pwd
expect "hosts that share a home have a copy each, in the stated place" status 0 \
	out-like "^$store/kept-[0-9a-f]{16}/node1.1/copy$" out-like "/node2.1/copy$"
copy=$(grep node1 <<<"$out") || done_testing

user "echo later >$copy/late; echo damaged >$copy/../manifest"
synced node1 'cat in'
is "a copy whose manifest is damaged loses nothing" "$out $(contents)" "input in=input late=later"
user "printf '\17\0\0\0skiff-manifest\0\2\0\0\0' >$copy/../manifest"
synced node1 pwd
expect "one of a later release is left alone" status 0 out-like "/node1.2/copy$"
user "rm $copy/../manifest"

gate=$USER_HOME/gate
start "${SYNC[@]}" -H node2 sh -c "echo ready; until [ -e $gate ]; do sleep 0.02; done; cat in >out"
eventually has_lines 1
user "mkdir $copy/shut; echo last >$copy/shut/last; chmod 500 $copy/shut"
is "--sync-clear first brings back what is only there, and spares a copy in use" \
	"$(as-user mpirun -H node1,node2 --sync-clear . 2>&1 | tail -n 1) $(cat shut/last)" \
	"mpirun: removed 2 copies of ., but none that a job is using last"
touch "$gate" && finish
is "whose job goes on" "$status $(cat out)" "0 input"
run as-user mpirun --sync-clear . -H node1:4,node2
expect "then it goes too" status 0 err "mpirun: removed 1 copy of ."
is "and nothing of the folder's is left" "$(ls -A "$store")" ""

SKIFF_SYNC_STORE=relative synced node1 true
expect "a store must be an absolute path" status 1 err-has "SKIFF_SYNC_STORE"
SKIFF_SYNC_STORE=/proc/none synced node1 true
expect "and one that cannot be made is named" status 1 err-has "node1: cannot make /proc/none"

done_testing
