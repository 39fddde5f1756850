#!/bin/bash
# Several adapters on a host, on the strict fake: large messages are striped over them.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"
affords_rails || skip_all "locked memory is limited"

MIB=$((1 << 20))
TWO="a,lid=1 b,lid=2"
OTHER_TWO="a,lid=3 b,lid=4"

# swap PORTS OTHER-PORTS AWAITED: the link's description is awaited, and 20 rounds follow.
swap() { run_verbs "$1" "$2" verbs_rails "$3" "${SIZE:-$MIB}" "${ROUNDS:-20}"; }

# share DEVICE: its percentage of the bytes that the last job moved.
share() {
	grep -oE '\bbytes_[^ ]+' "$FAKE_VERBS_REPORT" |
		awk -F= -v key="bytes_$1" '{ all += $2 } $1 == key { own += $2 } END { print int(100 * own / all) }'
}

# carries DESCRIPTION DEVICE LEAST MOST
carries() { ok "$1" test "$(share "$2")" -ge "$3" -a "$(share "$2")" -le "$4"; }

for device in a b c d e f g h; do sysfs $device/ports/1/rate "200 Gb/sec (4X HDR)"; done
sysfs slow/ports/1/rate "100 Gb/sec (4X EDR)"

swap "$TWO" "$OTHER_TWO" rails=2
expect "two adapters make two rails" status 0 err "" out-like "device=a .* rails=2 others=b:1$"
carries "and each carries about half" b 40 50

SIZE=200000 swap "$TWO" "$OTHER_TWO" verbs
is "a pair that sends nothing large has one queue pair" "$status $(most pairs_peak) $(share a)" "0 1 100"

eight() { for device in a b c d e f g h; do printf '%s,lid=%d\n' $device $((++lid)); done | xargs; }
ROUNDS=8 SIZE=$((2 * MIB)) swap "$(lid=0 eight)" "$(lid=8 eight)" rails=8
expect "eight make eight" status 0 err "" out-has "others=b:1,c:1,d:1,e:1,f:1,g:1,h:1"
carries "and the last takes its part" h 5 13

swap "slow,lid=5 $TWO" "$OTHER_TWO slow,lid=6" rails=2
expect "a slower adapter is left out" status 0 err "" out-like "rails=2 others=b:1$"
is "and carries nothing" "$(most pairs_peak) $(share slow)" "2 0"
swap "$TWO" "a,lid=3 slow,lid=4" verbs
expect "so is a rail that is slower at one end" status 0 err "" out-lacks rails=

swap "$TWO" a,lid=3 verbs
expect "a rail that only the leader has is not used" status 0 err "" out-lacks rails=
swap a,lid=1 "$OTHER_TWO" verbs
expect "nor one that only the follower has" status 0 err "" out-lacks rails=
is "at the cost of no queue pair" "$(most pairs_peak)" 1
swap "$TWO c,lid=5" "b,lid=3 c,lid=4" rails=2
expect "three meet two by name" status 0 err "" out-like "device=b .* rails=2 others=c:1$"

SKIFF_VERBS_DEVICE=a,c swap "$TWO c,lid=5" "$OTHER_TWO c,lid=6" rails=2
expect "--verbs-device limits the rails" status 0 err "" out-like "rails=2 others=c:1$"
run_verbs "$TWO" "$OTHER_TWO" "${unexempt[@]}" prlimit --memlock=$((8 * MIB)) verbs_rails verbs $MIB 10
expect "so does too little locked memory for every adapter" status 0 out-lacks rails= out-has memlock_kib=8192

swap "a,gids=v2/10.0.1.1,fabric=1 b,gids=v2/10.0.2.1,fabric=2" \
	"a,gids=v2/10.0.2.2,fabric=2 b,gids=v2/10.0.1.2,fabric=1" rails=2
expect "RoCE rails are paired by subnet, whatever their names" status 0 err "" out-has rails=2
SIZE=300000 swap "$TWO,fabric=1 c,lid=5,fabric=2" "$OTHER_TWO,fabric=2 c,lid=6,fabric=1" rails=3
expect "crossed cables are found out" status 0 err "" out-has rails=3

{ eventually grep -qs "rail is left" "$SCRATCH/stderr"; touch enough; } &
SIZE=300000 swap "$TWO,fabric=1" "$OTHER_TWO,fabric=2" rails=2
wait
rm enough
expect "a rail that carries nothing is left out, with a notice" status 0 out-lacks rails= err-lines 1 \
	err-like "a rail is left unused: no data passes between .*b port 1, LID 2.*b port 1, LID 4"

ROUNDS=100000 swap "$TWO,cut-after=3000" "$OTHER_TWO" rails=2
expect "a rail that fails in use ends the job, and is named" status failure \
	err-has "b port 1, LID 2" err-has "b port 1, LID 4"

run_verbs "$TWO" "$OTHER_TWO" verbs_remap
expect "no rail keeps a registration of pages that have gone" status 0 out ok
run_verbs "$TWO" "$OTHER_TWO" env SKIFF_VERBS_CACHE=off verbs_rails rails=2 $MIB 5
expect "parts need no cache" status 0

export FAKE_VERBS_PORTS="a,lid=1,ordered b,lid=2,slow c,lid=3"
rm -f "$FAKE_VERBS_FABRIC"
run mpirun --btl verbs -n 4 traffic 1 4
expect "all kinds of traffic arrive while rails come up" status 0 err ""
unset FAKE_VERBS_PORTS

done_testing
