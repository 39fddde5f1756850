#!/bin/bash
# TCP between hosts whose networks are untidy. Nothing is told to mpirun but the hosts.
. "$(dirname "$0")/lib/tap.sh"
in_lab cluster-lab 3
need nft ss

mpirun=(mpirun --agent lab-rsh)
on() { lab-rsh "$@"; }
on_both() { on node1 "${1//@/1}" && on node2 "${1//@/2}"; }

# cable NAME1 NAME2 ADDRESS: joins node1 and node2 directly. An @ in the address is the node's number.
cable() {
	on node1 "ip link add $1 type veth peer name $2 netns $(<"$LAB/node2.pid")"
	on node1 "ip address add ${3//@/1} dev $1 $4 && ip link set $1 up"
	on node2 "ip address add ${3//@/2} dev $2 $4 && ip link set $2 up"
	eventually on node1 "ip link show $1 | grep -q 'state UP'"
	eventually on node2 "ip link show $2 | grep -q 'state UP'"
}

# block RULE: from now on, both nodes apply it to what comes in. No rule lets all in again.
block() {
	on_both "nft flush ruleset"
	[ -z "${1:-}" ] || on_both "nft 'add table inet lab;
		add chain inet lab in { type filter hook input priority 0; }; add rule inet lab in $1'"
}

link_of_pair() {
	run "${mpirun[@]}" -H node1,node2 "$@" --pingpong --max-size 0
}

run "${mpirun[@]}" -H node1:2,node2,node3 traffic "${TEST_SEED:-1}"
expect "shared memory within a host, and TCP between" status 0 out "verified: shm tcp tcp" err ""

on node1 mount -o remount,size=4k /dev/shm
run "${mpirun[@]}" -H node1:4 traffic 1 4
expect "shared memory needs no room in /dev/shm" status 0 out "verified: shm shm shm"

run "${mpirun[@]}" -H node1,node2 --btl shm strain late 0
expect "a pair with no transport names both hosts" status failure \
	err-has node1 err-has node2 err-has "shm: they are on different hosts"

run "${mpirun[@]}" -H node1,node2 strain unattended
expect "a burst arrives with no more calls by its sender" status 0 out ok

"${mpirun[@]}" -H node1:2 strain linger &
eventually test -e lingering
is "a job on one host listens on no TCP port" "$(on node1 ss -Hltn)" ""
touch enough
wait $!

# This takes longer than a dial may, so it runs beside what follows.
"${mpirun[@]}" -H head,node3 strain late 13 >late.out 2>&1 &
late=$!

on_both "ip link add docker0 type veth peer name docker1 && ip address add 172.17.0.1/16 dev docker0 &&
	ip link set docker0 up && ip link set docker1 up"
run "${mpirun[@]}" -H node1:2,node2:2 traffic 1 2
expect "the same docker0 address on every node" status 0 out "verified: shm tcp tcp"

cable ib0 enp5s0 10.1.0.@/24 ""
cable eno2 bond7 10.2.0.@/24 ""
block 'ip daddr { 10.77.0.0/16, 10.1.0.0/24 } drop'
link_of_pair
expect "of three networks, two drop all packets" status 0 out-has 10.2.0.
block

# A veth has a fixed speed, so sysfs is made to show another.
echo 100000 >speed
on node1 "mount --bind $PWD/speed /sys/class/net/ib0/speed"
on node2 "mount --bind $PWD/speed /sys/class/net/enp5s0/speed"
link_of_pair
expect "the fastest link is preferred" status 0 out-has 10.1.0.
link_of_pair --mca btl_tcp_if_include 10.2.0.0/24
expect "a network can be chosen" status 0 out-has 10.2.0.
link_of_pair --mca btl_tcp_if_exclude ib0,enp5s0,eno2,bond7
expect "interfaces can be left out" status 0 out-has 10.77.0.

block 'tcp flags == syn tcp dport != { 22, 7000-7009 } drop'
run "${mpirun[@]}" -H node1,node2 hostname
expect "behind a firewall, other programs run" status 0 sorted $'node1\nnode2'
LIMIT=15 run "${mpirun[@]}" -H node1,node2 strain late 0
expect "and an MPI job fails, with hosts, addresses and the way out" status failure \
	err-has node1 err-has node2 err-has 10.77.0. err-has 10.2.0. err-has --tcp-ports
run "${mpirun[@]}" -H node1:2,node2:2 --tcp-ports 7000-7009 traffic 1 2
expect "which works" status 0 out-has verified
block 'tcp flags == syn reject with tcp reset'
LIMIT=15 run "${mpirun[@]}" -H node1,node2 strain late 0
expect "a firewall that refuses is not taken for a rank that exited" status failure \
	err-has "Connection refused" err-has --tcp-ports
block

# The ranks start behind a firewall that says "no route", as a link that is down does.
block 'tcp flags == syn tcp dport != 22 reject with icmpx type host-unreachable'
(sleep 5 && block) &
run "${mpirun[@]}" -H node1,node2 strain late 0
expect "a link that is down for 5 s at first contact is tried again" status 0 out ok
wait $!

(eventually test -e flowing && on node1 ss -Htin state established >sockets &&
	block 'meta l4proto tcp tcp flags != rst reject with tcp reset') &
run "${mpirun[@]}" -H node1,node2 strain endless
expect "a reset in mid-message ends the job, and no damaged message is seen" status 1 \
	err-has "lost its link" err-has node1 err-has node2 err-lacks has_stamp
wait $!
run cat sockets
expect "its link was not paced by BBR" out-has bytes_acked out-lacks bbr
block

on_both "ip -4 address flush scope global && echo 0 >/proc/sys/net/ipv6/conf/default/disable_ipv6"
cable six0 six1 fd00::@/64 nodad
link_of_pair
expect "only IPv6" status 0 out-has fd00::

wait $late
is "a rank that computes before its first call is not taken for dead" "$?:$(<late.out)" 0:ok

printf '127.0.1.1 node1 node2 node3 head\n' >"$LAB/hosts"
run "${mpirun[@]}" -H node1,node2 traffic 1 2
expect "every name maps to 127.0.1.1, and there is no DNS" status 0 out "verified: tcp"

done_testing
