# shellcheck shell=bash disable=SC2034 # the variables are for the tests
#
# For tests of the launcher: jobs that run while the test goes on, and what they leave behind.

# start COMMAND...: like run, but in the background, as $job. Its processes all carry a mark.
start() {
	last_command=$*
	: >"$SCRATCH/stdout" 2>"$SCRATCH/stderr"
	LAUNCH_MARK=$SCRATCH "$@" >"$SCRATCH/stdout" 2>"$SCRATCH/stderr" </dev/null &
	job=$!
}

has_ended() { ! kill -0 "$1" 2>/dev/null; }

# finish: waits for $job, and leaves what run leaves.
finish() {
	eventually has_ended "$job" 2>/dev/null || kill -KILL "$job"
	status=0
	wait "$job" 2>/dev/null || status=$?
	out=$(<"$SCRATCH/stdout")
	err=$(<"$SCRATCH/stderr")
}

# has_lines COUNT [FILE]: whether the job has printed so many lines yet.
has_lines() { (($(wc -l <"${2:-$SCRATCH/stdout}") >= $1)); }

# marked PATTERN: the pids of the started jobs' processes whose names match.
marked() {
	local path
	{ grep -lzx "LAUNCH_MARK=$SCRATCH" /proc/[0-9]*/environ || true; } 2>/dev/null | while read -r path; do
		path=${path%/environ}
		if grep -qsx "$1" "$path/comm"; then echo "${path#/proc/}"; fi
	done
}

# In a lab, where all processes are the test's, daemons count too: an agent passes no mark on.
nothing_is_left() {
	[ -z "$(marked '.*')" ] && { [ -z "${TAP_LAB:-}" ] || ! pgrep -r D,R,S,T '^skiff-' >/dev/null; }
}

# state_is LETTER PID...
state_is() { [ "$(ps -o state= -p "${*:2}" | sort -u)" = "$1" ]; }

# peak_kib PID: the most memory that it has had.
peak_kib() { awk '/^VmHWM/ { print $2 }' "/proc/$1/status"; }

# The words of a rank that says who and where it is.
# shellcheck disable=SC2016
WHERE=(sh -c 'echo $PMI_RANK $(hostname)')

# places: the last run's hosts, in order of rank.
places() { sort -n <<<"$out" | cut -d ' ' -f 2 | xargs; }
