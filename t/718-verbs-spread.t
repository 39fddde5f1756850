#!/bin/bash
# Several adapters on a host, on the strict fake: ranks spread over the nearest.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"
affords_rails || skip_all "locked memory is limited"

FOUR="a,lid=1 b,lid=2 c,lid=3 d,lid=4"

# spread DESCRIPTION PORTS DEVICES [COMMAND...]: four pairs meet, and have chosen those devices.
spread() {
	RANKS=8 run_verbs "$2" "$2" "${@:4}" verbs_rails verbs 1000 1
	out=$(grep -oP 'device=\K\w+' <<<"$out" | sort | xargs)
	expect "$1" status 0 err "" out "$3"
}

# numa NODE CPUS DISTANCES
numa() {
	mkdir -p "$SYSFS_PATH/devices/system/node/node$1"
	echo "$2" >"$SYSFS_PATH/devices/system/node/node$1/cpulist"
	echo "$3" >"$SYSFS_PATH/devices/system/node/node$1/distance"
}

for device in a b c d; do sysfs $device/ports/1/rate "200 Gb/sec (4X HDR)"; done
sysfs slow/ports/1/rate "100 Gb/sec (4X EDR)"

spread "four pairs spread over four adapters" "$FOUR" "a b c d"
SKIFF_VERBS_DEVICE=b,d spread "or over those that are named" "$FOUR" "b b d d"
spread "but keep to one if locked memory would not do for all" "$FOUR" "a a a a" \
	"${unexempt[@]}" prlimit --memlock=$((8 << 20))

# The ranks run on node 0. Node 2 shares its socket, and node 5 is on the other.
numa 0 0-8000 "10 12 32"
numa 2 8001 "12 10 32"
numa 5 8002 "32 32 10"
echo 0,2,5 >"$SYSFS_PATH/devices/system/node/online"
for device in a b; do sysfs $device/device/numa_node 5; done
for device in c d; do sysfs $device/device/numa_node 2; done
sysfs slow/device/numa_node 0
spread "the nearest of the fastest are taken" "$FOUR slow,lid=5" "c c d d"
run_verbs "$FOUR" "$FOUR" verbs_rails rails=2 300000 10
expect "and those alone are rails" status 0 err "" out-like "device=c .* rails=2 others=d:1$"

done_testing
