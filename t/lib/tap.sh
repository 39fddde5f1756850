# shellcheck shell=bash disable=SC2034 # the variables are for the tests
#
# What a shell test is written with. It reads like this:
#
#     #!/bin/bash
#     . "$(dirname "$0")/lib/tap.sh"
#
#     run mpirun -n 2 hello
#     expect "both ranks greet" status 0 lines 2 out-has "rank 1 of 2" err ""
#     done_testing
#
# A test starts in an empty folder, $SCRATCH, which is removed at its end. PATH has mpirun and the
# programs of t/programs. $ROOT is the checkout, and $BUILD its build folder.

set -u

TEST_FILE=$(realpath "$0")
ROOT=$(dirname "$(dirname "$TEST_FILE")")
BUILD=${SKIFF_BUILD:-$ROOT/build}
SANITIZE=${SANITIZE:-} # the flags of a sanitized build, which its programs need too
# conda-forge's MPICH 5 with mpi4py, its Open MPI 5 and its glibc 2.17, where .ci/run puts them.
MPICH5=${MPICH5:-/opt/mpich5}
OPENMPI5=${OPENMPI5:-/opt/openmpi5}
OLD_GLIBC=${OLD_GLIBC:-/opt/sysroot}
RDMA_CORE=${RDMA_CORE:-/opt/rdma-core}
tap_count=0
tap_failures=0

# The test runs a second time inside a lab, in the same folder.
if [ -z "${TAP_LAB:-}" ]; then
	mkdir -p "$BUILD/scratch"
	SCRATCH=$(mktemp -d "$BUILD/scratch/$(basename "$0" .t).XXXXXX")
	trap 'cd / && rm -rf "$SCRATCH"' EXIT
	export SCRATCH PATH=$BUILD:$BUILD/t:$PATH:/usr/sbin:/sbin LC_ALL=C
	export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache} XDG_DATA_HOME=$SCRATCH/.data
fi
cd "$SCRATCH" || exit

note() { printf '%s\n' "$*" | sed 's/^/# /'; }

pass() { echo "ok $((++tap_count)) - $1"; }

# fail DESCRIPTION [DETAIL...]
fail() {
	echo "not ok $((++tap_count)) - $1"
	((++tap_failures))
	local detail
	for detail in "${@:2}"; do note "$detail"; done
}

# skip DESCRIPTION REASON
skip() { echo "ok $((++tap_count)) - $1 # SKIP $2"; }

# ok DESCRIPTION COMMAND...: passes if the command succeeds.
ok() {
	if "${@:2}" >"$SCRATCH/.said" 2>&1; then
		pass "$1"
	else
		fail "$1" "failed: ${*:2}" "$(tail -n 30 "$SCRATCH/.said")"
	fi
}

# is DESCRIPTION GOT EXPECTED
is() {
	if [ "$2" = "$3" ]; then pass "$1"; else fail "$1" "     got: $2" "expected: $3"; fi
}

# run COMMAND...: runs a program for at most $LIMIT seconds (60). It leaves $status, $out and $err,
# and the exact bytes in the files $SCRATCH/stdout and $SCRATCH/stderr.
run() {
	last_command=$*
	status=0
	timeout --foreground --kill-after 5 "${LIMIT:-60}" "$@" \
		>"$SCRATCH/stdout" 2>"$SCRATCH/stderr" || status=$?
	out=$(head -c 4M "$SCRATCH/stdout" | tr -d '\0')
	err=$(head -c 4M "$SCRATCH/stderr" | tr -d '\0')
}

# holds CONDITION VALUE: tests one thing about the last run.
holds() {
	case $1 in
	status) if [ "$2" = failure ]; then ((status != 0 && status != 124)); else ((status == $2)); fi ;;
	out) [ "$out" = "$2" ] ;;
	err) [ "$err" = "$2" ] ;;
	sorted) [ "$(sort <<<"$out")" = "$(sort <<<"$2")" ] ;;
	out-has) [[ $out == *"$2"* ]] ;;
	err-has) [[ $err == *"$2"* ]] ;;
	out-lacks) [[ $out != *"$2"* ]] ;;
	err-lacks) [[ $err != *"$2"* ]] ;;
	out-like) grep -Eq -- "$2" <<<"$out" ;;
	err-like) grep -Eq -- "$2" <<<"$err" ;;
	lines) (($(wc -l <"$SCRATCH/stdout") == $2)) ;;
	err-lines) (($(wc -l <"$SCRATCH/stderr") == $2)) ;;
	*) false ;;
	esac
}

# expect DESCRIPTION CONDITION VALUE...: passes if every condition holds for the last run.
expect() {
	local description=$1
	shift
	while
		if (($# < 2)) || ! holds "$1" "$2"; then
			fail "$description" "command: $last_command" "expected: $*" "status: $status" \
				"stdout: $(tail -n 30 <<<"$out")" "stderr: $(tail -n 60 <<<"$err")"
			return
		fi
		shift 2
		(($# > 0))
	do :; done
	pass "$description"
}

# json DESCRIPTION EXPRESSION: passes if the last run printed JSON, and that Python expression is
# true of it, as "it".
json() {
	local script='import json, sys; it = json.load(sys.stdin); sys.exit(not eval(f"({sys.argv[1]})"))'
	if python3 -c "$script" "$2" <"$SCRATCH/stdout"; then
		pass "$1"
	else
		fail "$1" "command: $last_command" "expected: $2" "stdout: $(head -n 40 <<<"$out")" "stderr: $err"
	fi
}

# eventually COMMAND...: succeeds as soon as the command does, or fails after $LIMIT seconds (20).
eventually() {
	local deadline=$((SECONDS + ${LIMIT:-20}))
	until "$@"; do
		((SECONDS < deadline)) || return 1
		sleep 0.05
	done
}

# skip_all REASON: for what this machine lacks. CI must lack nothing, so there it is a failure.
skip_all() {
	if [ -n "${CI:-}" ]; then
		fail "the test can run in CI" "$1"
		done_testing
	fi
	echo "1..0 # SKIP $1"
	exit 0
}

# plain_build_only: for a test that a sanitized build cannot pass, or would learn nothing from.
plain_build_only() {
	[ -z "$SANITIZE" ] || CI='' skip_all "this is a sanitized build"
}

# scaled FULL SMALL: prints the first, or the second for a sanitized build, which is slower.
scaled() { if [ -z "$SANITIZE" ]; then echo "$1"; else echo "$2"; fi; }

# need PROGRAM-OR-PATH...: skips the whole test unless all are there.
need() {
	local thing
	for thing in "$@"; do
		[ -e "$thing" ] || command -v "$thing" >/dev/null || skip_all "$thing is not installed"
	done
}

# in_lab LAB OPTION...: starts this test again inside t/lab/LAB, where the call returns at once.
# It comes before the first check.
in_lab() {
	[ -z "${TAP_LAB:-}" ] || return 0
	((EUID == 0)) || skip_all "$1 needs root"
	case $1 in
	cluster-lab) unshare --net --mount --pid --fork true || skip_all "namespaces are not allowed here" ;;
	verbs-lab) need qemu-system-x86_64 busybox cpio depmod rdma ;;
	esac
	TAP_LAB=$1 "$ROOT/t/lab/$1" "${@:2}" "$TEST_FILE"
	exit
}

# on_host NODE NAME [PGREP-OPTION...]: in the cluster lab, the pids of its processes of that name.
on_host() { pgrep --ns "$(<"$LAB/$1.pid")" --nslist net -r D,R,S,T "${@:3}" -x "$2"; }

# daemon_on NODE: its pid. A child has the same name until it calls exec.
daemon_on() { on_host "$1" skiff-daemon --oldest; }

# silence NODE: in the cluster lab, it stops answering, and closes no connection.
silence() { kill -STOP "$(daemon_on "$1")" && ip link set "v${1#node}" down; }

done_testing() {
	echo "1..$tap_count"
	exit $((tap_failures > 0))
}
