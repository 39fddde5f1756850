#!/bin/bash
# What the ping-pong says of a link's rate, on the fake, with a sysfs laid out as mlx5 has it.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"

# shellcheck disable=SC2086 # it is several flags
run mpirun --cc $SANITIZE "$ROOT/src/tools/pingpong.c" -lm -o pingpong
pingpong() { run_verbs "$1" "$2" "${under[@]}" ./pingpong --time 1ms "${@:3}"; }
under=(env)
host=$(hostname)

sysfs a/ports/1/rate "0.1 Gb/sec"
pingpong a,lid=1,ordered,mtu=1024 a,lid=2 --max-size 8
expect "the header says what each rank got" status 0 err "" \
	out-like "rank 0: .* gbps=0.1 mtu=1024 .*ring=on" out-like "rank 1: .*ring=off" \
	out-like "rank 0: .*library=chosen" out-like "rank 0: .*cache=o"

pingpong a,lid=1,mtu=1024 a,lid=2 --max-size 64K --json
json "the share is the best figure over the rate" 'it["link_gbps"] == 0.1 and
	abs(it["share_of_link"] - max(row["mb_per_s"] for row in it["results"]) / 12.5) < 0.001'
json "causes are given only for a low one" '(it["share_of_link"] < 0.8) == bool(it["likely_causes"])'

# No copy between processes is this fast. The two devices are functions of one card.
function=0
for device in a b; do
	sysfs $device/ports/1/rate "800 Gb/sec (4X XDR)"
	mkdir -p "$SYSFS_PATH/devices/pci"
	ln -s "../../../devices/pci/0000:41:00.$((function++))" "$SYSFS_PATH/class/infiniband/$device/device"
	mkdir "$SYSFS_PATH/devices/pci/0000:41:00.$((function - 1))"
	sysfs $device/device/current_link_width 16
	sysfs $device/device/max_link_width 16
	sysfs $device/device/current_link_speed "64.0 GT/s PCIe"
	sysfs $device/device/max_link_speed "64.0 GT/s PCIe"
done
pingpong a,lid=1 a,lid=2 --max-size 4K
expect "a low share is explained by what is amiss alone" status 0 \
	out-like "^The best, [0-9.]+ MB/s, is [0-9]+% of the link's 800 Gbit/s. Likely causes:$" \
	out-has "messages of 4096 bytes are too short" out-lacks PCIe out-lacks NUMA out-lacks "MTU is" \
	out-lacks governor

if affords_rails; then
	pingpong "a,lid=1 b,lid=2" "a,lid=3 b,lid=4" --max-size 4M
	expect "rails add up, and may be too much for the slot that they share" status 0 \
		out-has "Rails on $host: a:1,b:1" out-has "of the link's 1600 Gbit/s over 2 rails" \
		out-has "$host: a is on PCIe x16 at 64 GT/s, which carries about 907 of its 1600 Gbit/s"
else
	skip "rails add up" "locked memory is limited"
fi

sysfs a/device/current_link_width 8
sysfs a/device/current_link_speed "8.0 GT/s PCIe"
sysfs a/device/numa_node 3
sysfs a/device/local_cpus "1$(printf ',00000000%.0s' {1..31})"
for cpu in /sys/devices/system/cpu/cpu[0-9]*; do
	mkdir -p "$SYSFS_PATH/${cpu#/sys}/cpufreq"
	echo powersave >"$SYSFS_PATH/${cpu#/sys}/cpufreq/scaling_governor"
done
under=("${unexempt[@]}" prlimit --memlock=$((8 << 20)) env SKIFF_VERBS_CACHE=off)
pingpong a,lid=1,mtu=1024 a,lid=2 --max-size 8
expect "each cause that can be seen is named" status 0 \
	out-has "$host: a is on PCIe x8 at 8 GT/s, which carries about 57 of its 800 Gbit/s (the card can do x16 at 64 GT/s)" \
	out-has "a is on NUMA node 3, and the rank may use no CPU there" out-has "the MTU is 1024" \
	out-has "cache is off (SKIFF_VERBS_CACHE says so)" out-has "locked memory is limited to 8192 KiB" \
	out-has "governor is powersave"

allowed=$(grep -oP 'Cpus_allowed_list:\s*\K.*' /proc/self/status)
last=${allowed##*[-,]}
mask=$(printf %x $((1 << last % 32)))
for ((word = 0; word < last / 32; word++)); do mask+=,00000000; done
sysfs a/device/local_cpus "$mask"
sysfs a/ports/1/state "4: ACTIVE"
under=(taskset -c "$allowed")
pingpong a,lid=1 a,lid=2 --max-size 0 --json
json "each rank is bound near its adapter" "it['cpus'] == ['$last'] * 2 and 'NUMA' not in str(it)"
BTL=shm pingpong a,lid=1 a,lid=2 --max-size 0 --json
json "but not near one that it does not use" "it['cpus'] == ['$allowed'] * 2"

done_testing
