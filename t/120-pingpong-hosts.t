#!/bin/bash
# The built-in ping-pong, between hosts that have only sshd.
. "$(dirname "$0")/lib/tap.sh"

in_lab cluster-lab -s 2

run mpirun -H node1,node2 --pingpong --time 1ms --json
json "it runs between the hosts, over TCP" \
	'it["transport"] == "tcp" and it["hosts"] == ["node1", "node2"] and it["complete"]'
json "and names the interface at each end" '[end["interface"] for end in it["links"]] == ["eth0"] * 2'

tc qdisc add dev v2 root tbf rate 2mbit burst 4kb limit 1mb
LIMIT=30 run mpirun -H node1,node2 --pingpong --time 1ms
expect "on a slow link it stops early, and says so" status 0 out-has "32 KiB" out-lacks "1 MiB" \
	out-has "Larger messages were left out"

done_testing
