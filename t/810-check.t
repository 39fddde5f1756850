#!/bin/bash
# --check on eight lab hosts: healthy, and with one fault after another.
# Runs alone, since the check judges links by their speed.
. "$(dirname "$0")/lib/tap.sh"

plain_build_only
in_lab cluster-lab 8
check=(mpirun --agent lab-rsh --hostfile "$LAB/hostfile" --check)
LIMIT=120

# A link's speed must be its own. Left open, it is that of wherever the two CPUs are just then.
throttle() { tc qdisc replace dev "v$1" root tbf rate "$2" burst 256kb limit 8mb; }
for host in $(seq 8); do throttle "$host" 4gbit; done

run "${check[@]}"
expect "a healthy cluster passes" status 0 err "" out-like '^Cluster check of 8 hosts, 20.*Z, by Skiff [0-9]' \
	out-has "node[1-8]" out-has "memlock limit" out-has "eth0: MTU 1500, 10 Gb/s" out-has "all pairs" \
	out-has "28 over tcp" out-has "% of link's rate" out-like '^ +3 node3( +[0-9]+){2} +\.( +[0-9]+){5}$' \
	out-has "PASSED"

throttle 3 1200mbit
run "${check[@]}" --json
expect "a throttled host fails it" status 1 err ""
json "and is singled out" '[(f["kind"], f["hosts"]) for f in it["faults"]] == [("slow host", ["node3"])]'
json "after its links were tested again" \
	'all(link["tests"] == 4 for link in it["links"] if "node3" in link["hosts"])'
throttle 3 4gbit

# Without offloads, the filters see each packet as a wire would. They are at the receivers, since
# TCP is told of a drop on its own host, and does not count that as a loss.
lab-rsh node5 ip link set eth0 gso_max_size 1500
for host in node{1..8}; do
	lab-rsh "$host" "nft 'add table ip lossy; add chain ip lossy in { type filter hook input priority 0; };
		add rule ip lossy in ip saddr $(getent hosts node5 | cut -d' ' -f1) meta length > 1000 \
			numgen random mod 100 < 2 drop'"
done
run "${check[@]}"
expect "a lossy host is singled out" status 1 out-like '^(slow|lossy) host: node5 ' out-has "FAILED: 1 fault"
for host in node{1..8}; do lab-rsh "$host" nft delete table ip lossy; done
lab-rsh node5 ip link set eth0 gso_max_size 65536

lab-rsh node2 ip route add prohibit 10.77.0.4
lab-rsh node3 ip route add prohibit 10.77.0.3
run mpirun --agent lab-rsh -H node1,node2,node3,node99 --check
expect "a dead host and a dead link are named, and the rest is tested" status 1 \
	out-like '^unreachable host: node99 ' out-like '^dead link: node2 - node3 .*10\.77\.0\.' \
	out-has "2 over tcp" out-has "FAILED: 2 faults"

few=(mpirun --agent lab-rsh -H "node4,node5,node6" --check)
run "${few[@]}" --min-bandwidth 9000Gb/s
expect "a bound catches a cluster that is slow everywhere" status 1 \
	out-like '^slow everywhere: 3 of 3 links.*--min-bandwidth'
run mpirun --agent lab-rsh -H node4,node5 --check --max-latency 0.01
expect "so does a bound on latency" status 1 out-like '^slow link: node4 - node5 .*--max-latency'

run script -qec "mpirun --agent lab-rsh -H node4,node5 --check --duration 2" /dev/null
expect "--duration repeats the tests, and a terminal gets progress and colour" status 0 \
	out-has "times over" out-has "testing links [" out-has $'\e[30;48;5;'

is_testing() { lab-rsh node6 ss -Htn state established | grep -qF "$(getent hosts node5 | cut -d' ' -f1):"; }
{ eventually is_testing && silence node6; } &
run mpirun --agent lab-rsh -H node4,node5,node6 --dead-after 1 --check --duration 1
wait $!
expect "a host that dies meanwhile is named, and the rest is tested" status 1 err-has "lost node6" \
	out-like '^unreachable host: node6 .*lost' out-has "1 over tcp" out-has "FAILED: 1 fault"

run "${few[@]}" --duration soon
expect "a bad value is refused" status 2 err-has "check: --duration needs a time"

done_testing
