#!/bin/bash
# Choosing adapter, port and address on untidy fabrics, and saying why when there is none.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"

meet() { run_verbs "$1" "$2" verbs_trial bounce 65536 2; }
host=$(hostname)

sysfs ib0/ports/1/rate "100 Gb/sec (4X EDR)"
sysfs old/ports/1/rate "2.5 Gb/sec (1X SDR)"
meet ib0,lid=3 ib0,lid=4
expect "InfiniBand ports meet by LID" status 0 err "" \
	out-has "verbs device=ib0 port=1 gbps=100 mtu=4096 cache=on"
meet ib0,lid=3,grh ib0,lid=4
expect "and with a global route, if either needs one" status 0 err ""
meet ib0,lid=3 old,lid=4,mtu=1024
expect "a link has the lower rate and the smaller MTU" out-has "verbs device=ib0 port=1 gbps=2.5 mtu=1024 cache=on"
meet ib0,switch-mtu=1024 ib0,lid=2
expect "a switch with a smaller MTU is found out" status 0 out-has "mtu=1024" err ""
meet "ib0,down ib0,lid=5" ib0
expect "the second port serves if the first is down" status 0 out-has "port=2" err ""
meet "old,lid=2 ib0,lid=3" "old,lid=4 ib0,lid=5"
expect "the faster adapter is preferred" out-has "device=ib0"
meet "old,lid=2 ib0,lid=3,fabric=1" "old,lid=4 ib0,lid=5,fabric=2"
expect "unless its fabric does not reach the peer" status 0 out-has "device=old" err ""

SKIFF_VERBS_DEVICE=old meet "old,lid=2 ib0,lid=3" "old,lid=4 ib0,lid=5"
expect "a setting names the device" out-has "device=old"
SKIFF_VERBS_DEVICE=absent,ib0:2 meet "ib0,lid=2 ib0,lid=3" "ib0,lid=4 ib0,lid=5"
expect "and the port" out-has "port=2"

meet eth,gids=v1/fe80::1+v2/fe80::1+v1/10.0.0.1+v2/10.0.0.1 eth,gids=-+-+-+-+-+v2/10.0.0.2
expect "RoCE ports meet though their GID tables differ and have holes" status 0 err ""
meet eth,gids=v2/10.0.0.1+v1/fe80::1 eth,gids=v1/fe80::2
expect "RoCE v1 serves if one side has no v2" status 0 err ""
meet eth,gids=v2/10.0.0.1+v2/fd00::1 eth,gids=-+v2/fd00::2
expect "and IPv6 if one has no IPv4" status 0 err ""
meet "a,gids=v2/10.0.1.1 b,gids=v2/10.0.2.1" a,gids=v2/10.0.2.2
expect "the adapter in the peer's subnet is preferred" out-has "device=b"
SKIFF_VERBS_DEVICE=eth:1:1 meet eth,gids=v2/10.0.0.1+v2/fd00::1,fabric=1 eth,gids=v2/10.0.0.2+v2/fd00::2
expect "a setting names the GID" status failure err-has "eth port 1, fd00::1" err-lacks 10.0.0.1

SKIFF_VERBS_PKEY=0x12 SKIFF_VERBS_LEVEL=5 meet ib0,pkeys=0xffff+0x12+0x8012 ib0,lid=2,pkeys=0+0x12
expect "a partition is found wherever it is in the table" status 0 err ""
is "as a full member, and at the service level asked for" "$(most pkey) $(most service_level)" \
	"$((0x8012)) 5"
meet ib0,pkeys=0x7fff+0x800b ib0,lid=2,pkeys=0x7fff+0x800b
is "with no setting, tenants meet in the partition of which they are full members" \
	"$status $(most pkey)" "0 $((0x800b))"
meet ib0,pkeys=0xffff ib0,lid=2,pkeys=0x7fff+0x800b
expect "and still meet a full member of the default one" status 0 err ""
meet ib0,pkeys=0x12 ib0,lid=2,pkeys=0x12
expect "limited members do not meet" status failure err-has "no fabric, partition or kind of address"
SKIFF_VERBS_PKEY=0x13 meet ib0 ib0,lid=2
expect "a missing partition is named" status failure err-has "ib0 port 1 is not in the partition"

meet ib0,lid=3,fabric=1 ib1,lid=4,fabric=2
expect "fabrics that do not meet are an error under --btl verbs" status failure \
	err-has "no data passes between $host (ib0 port 1, LID 3) and $host (ib1 port 1, LID 4)"
BTL=verbs,tcp meet ib0,lid=3,fabric=1 ib1,lid=4,fabric=2
expect "and otherwise the job goes on over TCP" status 0 out-like "^tcp"
meet ib0 eth,gids=v2/10.0.0.2
expect "InfiniBand does not meet RoCE" status failure err-has "LID 1" err-has "10.0.0.2"
meet ib0 "ib0,down ib0,unmanaged"
expect "each port that cannot be used is explained" status failure \
	err-has "ib0 port 1 is down; ib0 port 2 is not active (is a subnet manager running?)"
meet ib0 ""
expect "so is having no adapter" status failure err-has "there is no RDMA adapter"

for setting in DEVICE=ib0:x DEVICE=ib0:1:2:3 "DEVICE=ib0," LEVEL=16 PKEY=0x10000 RING=yes CACHE=0; do
	run_verbs ib0 ib0,lid=2 "SKIFF_VERBS_$setting" verbs_trial bounce 8 1
	expect "$setting is refused" status failure err-has "SKIFF_VERBS_${setting%=*} is \"${setting#*=}\""
done
SKIFF_VERBS_DEVICE=mlx5_9 meet ib0 ib0,lid=2
expect "a device that is not there is named" status failure \
	err-has "no active port matches SKIFF_VERBS_DEVICE=mlx5_9"
SKIFF_VERBS_LIBRARY=/absent.so meet ib0 ib0,lid=2
expect "so is a library" status failure err-has "cannot load /absent.so"
SKIFF_VERBS_LIBRARY=libm.so.6 meet ib0 ib0,lid=2
expect "and what it lacks" status failure err-has "libm.so.6 lacks ibv_"

done_testing
