#!/bin/bash
# Verbs on a real kernel's Soft-RoCE. The lab is slow to boot, so this one test has every case.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/dynamic.sh"
plain_build_only
[ "$(uname -m)" = x86_64 ] || skip_all "the lab boots an x86-64 kernel on the machine's own programs"
need "$RDMA_CORE"
in_lab verbs-lab -n 4 -a 2 -t 590

LIMIT=150
MIB=$((1 << 20))
LINK="verbs device=rxe1 port=1 gbps=10 mtu=4096 cache=on"
MPIRUN=(mpirun --agent lab-ssh)

verbs() { run "${MPIRUN[@]}" --btl verbs -H "${HOSTS:-host1,host2}" "$@"; }

# limited KIB COMMAND...: root's exemption from the limit is dropped too.
limited() { verbs setpriv --bounding-set -ipc_lock prlimit --memlock=$(($1 << 10)) "${@:2}"; }

packets() { rdma stat show link "$1/1" | grep -oP 'sent_pkts \K\d+'; }

for unit in channel bulk access crowd; do
	SKIFF_VERBS_DEVICE=rxe1 run "$BUILD/t/unit/verbs_$unit" real
	expect "the unit test verbs_$unit passes" status 0 out-lacks "not ok"
done

before=$(packets rxe1)
verbs --pingpong --max-size 65536
expect "the ping-pong names device, port, rate and MTU" status 0 out-like "rxe1.*10.*4096" err ""
ok "and the adapter carried it" test $(($(packets rxe1) - before)) -gt 100
expect "the built-in library serves where the host's is no newer" out-has "library=built-in"
LD_LIBRARY_PATH=$RDMA_CORE/lib verbs --pingpong --max-size 65536 --time 10ms
expect "a newer one is preferred, by the ping-pong" status 0 out-has "library=host rdma_core=65" err ""
LD_LIBRARY_PATH=$RDMA_CORE/lib verbs verbs_trial bounce $MIB 2
expect "as by programs" status 0 out-has "library=host rdma_core=65" err ""

# host2's adapter passes for a Broadcom that is too new for the built-in provider.
mv /run/class2/rxe2 /run/rxe2
mkdir -p /run/class2/rxe2/device
for entry in /sys/class/infiniband/rxe2/*; do ln -s "$(realpath "$entry")" /run/class2/rxe2; done
echo 0x14e4 >/run/class2/rxe2/device/vendor
echo 0x1760 >/run/class2/rxe2/device/device
HOSTS=host2,host1 verbs verbs_trial bounce 8 1
expect "an adapter that the built-in one cannot drive is left to the host's" status 0 out-has library=host
rm -r /run/class2/rxe2 && mv /run/rxe2 /run/class2

HOSTS=host1:2,host2:2 verbs traffic 1 2 200000
expect "all pairs' traffic arrives" status 0 err ""
SKIFF_VERBS_RING=on verbs traffic 2 10 100000
expect "with the ring too" status 0 err ""
verbs verbs_remap
expect "a buffer with new pages never sends or receives stale bytes" status 0 out ok
for case in cancels misfits; do
	SKIFF_PROGRESS=off verbs verbs_pulls $case
	expect "a receiver reads from a sender that is outside MPI, after $case" status 0 out ok err ""
done
verbs no_userfaultfd verbs_trial bounce $MIB 1
expect "without userfaultfd, messages still arrive" status 0 out-like "cache=(odp|off)"
verbs verbs_trial fork $((2 * MIB)) 4
expect "data survives fork and system" status 0 out-has "$LINK"
AWAY=6 HOSTS=host1,host2:5 verbs verbs_trial flood 64 100
expect "and a receiver that is away for longer than the retries last" status 0 err ""
HOSTS=host1:3,host2:5 verbs verbs_stalls stopped
expect "ranks talk while five receivers are stopped" status 0 out ok err ""
SKIFF_VERBS_RING=on verbs verbs_stalls churn
expect "a progress thread moves messages while its rank forks and unmaps" status 0 out ok err ""
verbs rma_model 10 100000
expect "windows agree with their model" status 0 out ok err ""

limited 8192 verbs_trial once $((256 * MIB)) 1
expect "256 MiB arrive under a limit of 8 MiB" status 0 out-has "$LINK"
limited 64 verbs_trial bounce 8 1
expect "under 64 KiB the error gives host, limit and need" status failure \
	err-like "host[12] cannot register memory on rxe.*limited to 64 KiB there, and a rank needs 4096"

for n in 1 2; do tc qdisc add dev "port$n" root netem loss 1% delay 200us reorder 95% duplicate 1%; done
SKIFF_VERBS_RING=on verbs verbs_trial flood 4096 300
expect "frames survive loss, reordering and duplicates" status 0 out-has "$LINK"
verbs verbs_trial bounce $((MIB / 2)) 2
expect "so do large messages" status 0 out-has "$LINK"
for n in 1 2; do tc qdisc delete dev "port$n" root; done

mpirun=("${MPIRUN[@]}" --btl verbs --oversubscribe -H "host1,host2")
other=("${mpirun[@]}")
for mode in disconnect keep; do
	run "${mpirun[@]}" -n 2 spawn_loop 10 $mode
	expect "parents spawn and merge, and $mode" status 0 out-has "nothing grew" err ""
done
three_jobs_join 1 2 1 verbs
for leavers in children parents; do
	run "${mpirun[@]}" -n 2 family leave $leavers keep
	expect "the $leavers leave first" status 0 out ok err ""
done
run "${mpirun[@]}" -n 1 family grow 4
expect "one process grows to four" status 0 out "4 talked"
run "${mpirun[@]}" -n 2 family crash tolerated
expect "parents outlive a child that crashes" status 0 out outlived

run "${MPIRUN[@]}" -H host1,host2,host3,host4 verbs_trial bounce 8 1
expect "hosts with no adapter are reached by TCP, with one notice" status 0 \
	out-has "$LINK" out-like ^tcp err-lines 1 err-has "there is no RDMA adapter"

# host3 gets an adapter that is down, and one with a small MTU and a hole in its GID table.
lab-adapter 3 3
lab-adapter 13 3
ip -batch - <<-IP
	link set rdma3 down
	address add 10.7.0.13/24 dev rdma13
	address add 10.1.0.113/24 dev rdma13
	link set rdma13 mtu 1500
IP
echo 1 >/proc/sys/net/ipv4/conf/rdma13/promote_secondaries
ip address delete 10.1.0.13/24 dev rdma13
HOSTS=host3,host1 verbs verbs_trial bounce 65536 1
expect "a dead port, an untidy GID table and unequal MTUs do no harm" status 0 \
	out-has "verbs device=rxe13 port=1 gbps=10 mtu=1024 cache=on"

ip link set port2 mtu 1500
verbs verbs_trial bounce 65536 1
expect "nor does a switch with a smaller MTU than the ports" status 0 out-has "${LINK/4096/1024}"
ip link set port2 mtu 4200

ip link set port13 nomaster
run "${MPIRUN[@]}" -H host1,host3 verbs_trial bounce 8 1
expect "fabrics that do not meet give way to TCP, with the reason" status 0 out-like ^tcp \
	err-lines 1 err-has "host1 (rxe1 port 1, 10.1.0.1)" err-has "host3 (rxe13 port 1, 10.1.0.113)"

lab-adapter 11 1
lab-adapter 12 2
declare -A sent
for n in 1 2 11 12; do sent[$n]=$(packets rxe$n); done
verbs verbs_rails rails=2 $MIB 10
expect "a second adapter on each host makes a second rail" status 0 err "" out-has "rails=2 others=rxe11:1"
for n in 1 2 11 12; do sent[$n]=$(($(packets rxe$n) - sent[$n])); done
for n in 1 2; do
	share=$((100 * sent[1$n] / (sent[$n] + sent[1$n])))
	echo "# rxe$n sent ${sent[$n]} packets, and rxe1$n ${sent[1$n]}"
	ok "which carries about half of what host$n sends" test $share -ge 40 -a $share -le 55
	ip link set "rdma1$n" down
done

{ eventually test -e running && ip link set port2 down; } &
verbs verbs_trial endless 8 1
wait
expect "a link that goes down ends the job, naming both ends" status failure \
	err-has "host1 (rxe1 port 1, 10.1.0.1)" err-has "host2 (rxe2 port 1, 10.1.0.2)"
is "no queue pair is left" "$(rdma resource show qp | grep -c ' RC ')" 0

done_testing
