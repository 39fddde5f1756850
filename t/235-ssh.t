#!/bin/bash
# Launching through a real sshd, and hosts that cannot be reached.
# shellcheck disable=SC2016 # the agents expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
need /usr/sbin/sshd nft
in_lab cluster-lab -s 5
on() { nsenter -t "$(<"$LAB/$1.pid")" -n -m -u "${@:2}"; }

printf 'root@node1 port=22\nnode2 user=root\n10.77.0.4\n' >hosts
run mpirun -np 3 -bynode -hostfile hosts --fanout 1 --debug-daemons -mca oob_tcp_listen_mode listen_thread fate
expect "ssh starts daemons, which start daemons" status 0 lines 3 out-has "rank 2 of 3 on node3" \
	err-has "node1 is starting a daemon on node2" err-has "all daemons have exited"

on node1 mount --bind /dev/null "$LAB/ssh/user"
run mpirun --fanout 1 -H node1,node2,node3 "${WHERE[@]}"
expect "the head takes over from a node that has no key, with one notice" \
	status 0 lines 3 err-lines 1 err-like "node1 cannot reach node2 .*Permission denied"

on node4 nft 'add table inet wall; add chain inet wall in { type filter hook input priority 0; policy drop; }'
printf '%s\n' node2 'node3 port=23' stranger@node2 node4 unknown >hosts
run mpirun --hostfile hosts -pernode --launch-timeout 3 touch ran
expect "each dead host gets a line, with ssh's own reason" status 1 err-lines 5 \
	err-like "node3: .*Connection refused" err-like "node2: .*Permission denied" \
	err-like "node4: .*timed out" err-like "unknown: .*Could not resolve"
ok "and nothing runs" test ! -e ran
run mpirun -H unknown,node3,node2 -n 2 --skip-dead-hosts "${WHERE[@]}"
expect "--skip-dead-hosts runs on the rest" status 0 sorted $'0 node3\n1 node2' err-lines 1 err-has "skipping unknown"

run mpirun --agent 'ssh -o UserKnownHostsFile=/dev/null' -H node5 true
expect "an unknown host key is not accepted" status 1 err-has "node5: Host key verification failed"
run mpirun --agent no-such-agent -H node5 true
expect "a missing agent is named" status 1 err-has "cannot run no-such-agent"

printf '#!/bin/sh\n[ "$(hostname) $1" = "node2 node3" ] && exec sleep 100\nexec lab-rsh "$@"\n' >walled
chmod +x walled
run mpirun --agent ./walled --fanout 1 --launch-timeout 3 -H node2,node3 "${WHERE[@]}"
expect "the head also takes over where a node's attempt hangs" status 0 lines 2 err-lines 1
run mpirun --agent 'sh -c "exec sleep 100"' --fanout 1 --launch-timeout 0.4 -H 'n[1-9]' true
expect "an agent that never answers is given up" status 1 err-lines 10 err-has "n9: no answer in time"

ok "nothing is left" eventually nothing_is_left
is "not even an agent" "$(pgrep -xf 'sleep 100'; pgrep -x ssh)" ""
done_testing
