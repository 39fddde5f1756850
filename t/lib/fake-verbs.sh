# shellcheck shell=bash
#
# Jobs on one host whose ranks have the adapters of t/lab/fake-verbs, where fake.h explains PORTS.

export SKIFF_VERBS_LIBRARY=$BUILD/t/libfake-verbs.so SYSFS_PATH=$SCRATCH/sys
export FAKE_VERBS_FABRIC=$SCRATCH/fabric FAKE_VERBS_REPORT=$SCRATCH/report

# run_verbs PORTS OTHER-PORTS COMMAND...: rank 0 has the first, and the rest of $RANKS (2) the other.
run_verbs() {
	rm -f "$FAKE_VERBS_FABRIC" "$FAKE_VERBS_REPORT"
	run mpirun --btl "${BTL:-verbs}" -n 1 env FAKE_VERBS_PORTS="$1" "${@:3}" \
		: -n $((${RANKS:-2} - 1)) env FAKE_VERBS_PORTS="$2" "${@:3}"
}

# on OPTIONS COMMAND...: every rank's port has these options.
on() { run_verbs "ib0,lid=1$1" "ib0,lid=2$1" "${@:2}"; }

unexempt=()
((EUID != 0)) || unexempt=(setpriv --bounding-set -ipc_lock)

# limited KIB COMMAND...: the same under a hard limit on locked memory, which holds for root too.
limited() { on "" "${unexempt[@]}" prlimit --memlock=$(($1 << 10)) "${@:2}"; }

# An ordinary user's usual 8 MiB keep a rank to one adapter.
affords_rails() { ((EUID == 0)) || [ "$(ulimit -Hl)" = unlimited ]; }

# most NAME: the largest value that a rank of the last job reported for one of the fake's counts.
most() { grep -oE "\b$1=[0-9]+" "$FAKE_VERBS_REPORT" | cut -d= -f2 | sort -n | tail -n 1; }

# sysfs FILE TEXT: writes a file under the fake's /sys/class/infiniband.
sysfs() {
	mkdir -p "$(dirname "$SYSFS_PATH/class/infiniband/$1")"
	echo "$2" >"$SYSFS_PATH/class/infiniband/$1"
}
