#!/bin/bash
# Adapters that are not mlx5, as the strict fake plays them, and settings for the fabric.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"

meet() { run_verbs "$1" "$2" verbs_trial bounce 65536 2; }

while read -r -u 3 provider release options; do
	library=$PWD/libibverbs.so.1.14.$release.0
	cp "$SKIFF_VERBS_LIBRARY" "$library"
	SKIFF_VERBS_LIBRARY=$library RANKS=3 on ",$options" traffic 7 4
	expect "all pairs' traffic arrives on $provider $release" status 0 err "" out "verified: verbs verbs"
done 3<<-PROVIDERS
	bnxt_re 44 vendor=0x14e4,inline=96
	bnxt_re 54 vendor=0x14e4,inline=96,true-inline=0
	hns 44 vendor=0x19e5,true-inline=32,ordered
	vmw_pvrdma 44 vendor=0x15ad,true-inline=0
	irdma 44 no-srq,inline=101
PROVIDERS

run_verbs ib0,no-srq ib0,lid=2 traffic 8 4
expect "an adapter with no shared receive queue meets one that has" status 0 err ""
AWAY=1 RANKS=6 on ,no-srq verbs_trial flood 64 500
ok "its senders wait when it runs out of receives" test "$status" = 0 -a "$(most not_ready)" -gt 0
RANKS=14 on ,no-srq "${unexempt[@]}" prlimit --memlock=$((4 << 20)) verbs_trial flood 9000 20
ok "under the least limit, 13 peers divide the pool's" test "$status" = 0 -a "$(most receives_peak)" -lt 32
rm "$FAKE_VERBS_FABRIC" "$FAKE_VERBS_REPORT"
FAKE_VERBS_PORTS=ib0,no-srq run mpirun --oversubscribe --btl verbs -n 1 \
	"${unexempt[@]}" prlimit --memlock=$((4 << 20)) spawn_loop 30 disconnect
expect "and children that come and go give theirs back" status 0 err ""

sysfs rdmap0s6/device/vendor 0x1d0f
meet ib0 rdmap0s6,transport=4
expect "EFA is named" status failure err-has "rdmap0s6 is an EFA adapter"
meet ib0 irdma0,transport=1
expect "and so is iWARP" status failure err-has "irdma0 is an iWARP adapter"

meet ib0,invalid=1 ib0,lid=2
expect "a proof that is called invalid is repeated" status 0 err "" out-has mtu=4096
meet ib0,invalid=2 ib0,lid=2
expect "but only once" status failure err-has "no data passes" err-has "remote invalid request"

roce=("eth,gids=v2/10.0.0.1+v2/fd00::1" "eth,gids=v2/10.0.0.2+v2/fd00::2")
fabric() { echo "$status $(most traffic_class) $(most service_level) $(most timeout) $(most retries)"; }
UCX_IB_TRAFFIC_CLASS=auto UCX_IB_SL=auto UCX_IB_GID_INDEX=auto UCX_NET_DEVICES=all meet "${roce[@]}"
is "UCX's words for a default leave ours" "$(fabric)" "0 0 0 17 6"
UCX_IB_TRAFFIC_CLASS=106 UCX_IB_SL=3 meet "${roce[@]}"
is "its traffic class and service level are honoured" "$(fabric)" "0 106 3 17 6"
UCX_IB_TRAFFIC_CLASS=106 UCX_IB_SL=3 SKIFF_VERBS_TRAFFIC_CLASS=162 SKIFF_VERBS_LEVEL=0 \
	SKIFF_VERBS_TIMEOUT=20 SKIFF_VERBS_RETRIES=7 meet "${roce[@]}"
is "unless ours are set" "$(fabric)" "0 162 0 20 7"
rm "$FAKE_VERBS_FABRIC" "$FAKE_VERBS_REPORT"
FAKE_VERBS_PORTS=${roce[0]} run mpirun --btl verbs --verbs-traffic-class 26 --verbs-timeout 14 \
	--verbs-retries 3 -n 2 verbs_trial bounce 8 1
is "which have options too" "$(fabric)" "0 26 0 14 3"

UCX_IB_GID_INDEX=1 meet "${roce[0]},fabric=1" "${roce[1]}"
expect "its GID index is honoured" status failure err-has "eth port 1, fd00::1" err-lacks 10.0.0.1
UCX_IB_GID_INDEX=5 meet "${roce[@]}"
expect "and named if there is no such GID" status failure err-has "no such GID (see UCX_IB_GID_INDEX)"
UCX_IB_GID_INDEX=5 SKIFF_VERBS_DEVICE=eth:1:0 meet "${roce[@]}"
expect "ours comes first" status 0 err ""
UCX_IB_GID_INDEX=5 meet ib0 ib0,lid=2
expect "and InfiniBand needs none" status 0 err ""

three=("a0,lid=1 b0,lid=2 b0,lid=3" "a0,lid=4 b0,lid=5 b0,lid=6")
while read -r -u 3 devices chosen; do
	UCX_NET_DEVICES=$devices meet "${three[@]}"
	expect "UCX_NET_DEVICES=$devices is honoured" status 0 out-has "$chosen"
done 3<<-DEVICES
	eth0,b0:2 device=b0 port=2
	b*:1 device=b0 port=1
	^a0,b0:1 device=b0 port=2
DEVICES
UCX_NET_DEVICES=b0:2 SKIFF_VERBS_DEVICE=a0 meet "${three[@]}"
expect "unless ours is set" status 0 out-has device=a0
UCX_NET_DEVICES=eth0 meet "${three[@]}"
expect "it is named if it leaves nothing" status failure err-has "no active port matches UCX_NET_DEVICES=eth0"

for setting in SKIFF_VERBS_{TRAFFIC_CLASS=256,TIMEOUT=0,RETRIES=8} UCX_IB_{SL=16,GID_INDEX=x}; do
	run_verbs ib0 ib0,lid=2 "$setting" verbs_trial bounce 8 1
	expect "$setting is refused" status failure err-has "${setting%=*} is \"${setting#*=}\""
done
SKIFF_VERBS_TIMEOUT=32 run mpirun true
expect "and mpirun refuses its own before the launch" status failure err-has "SKIFF_VERBS_TIMEOUT" err-has 1-31

done_testing
