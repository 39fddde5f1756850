#!/bin/bash
# Traffic by LID on the strict fake, which also counts what Skiff asks of an adapter.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"

MIB=$((1 << 20))

for options in "" ,ordered ,ordered,slow ,inline=0,reads=0,atomics=0 ,ordered,inline=48; do
	RANKS=4 on "$options" traffic 7 10
	expect "all pairs' traffic arrives on a port with options '$options'" status 0 err "" \
		out "verified: verbs verbs verbs"
	is "and no receive buffer is lost" "$(most lost_receives)" 0
done

on "" verbs_trial bounce 8 3200
is "with no promise of order, no ring is used" "$status $(most ring_writes)" "0 0"
ok "few sends are signalled" test "$(most signalled)" -lt 250
ok "credit rides on the replies" test "$(most sends)" -lt 3220
ok "receives are posted in batches" test "$(most receive_calls)" -lt 110
on ,ordered verbs_trial bounce 8 3200
ok "with that promise, a busy peer writes to a ring" test "$(most ring_writes)" -gt 1000
SKIFF_VERBS_RING=off on ,ordered verbs_trial bounce 8 3200
is "unless a setting forbids it" "$status $(most ring_writes)" "0 0"
on ,ordered verbs_trial idle 8 100
expect "a rank that waits beside a ring uses under 5% of a core" status 0 err ""
for case in drowsy unattended truncated "last-first 20000"; do
	read -ra words <<<"$case"
	on ,ordered strain "${words[@]}"
	expect "the strain of $case is borne" status 0 out ok
done
AWAY=1 RANKS=8 on "" verbs_trial flood 64 500
expect "senders wait for a receiver that is away" status 0 err ""
ok "even when together they exhaust its buffers" test "$(most not_ready)" -gt 0

limited 8192 verbs_trial once $((256 * MIB)) 1
expect "256 MiB arrive under a limit of 8 MiB" status 0 err ""
ok "by RDMA" test "$(most bulk_writes)" -ge 256
limited 3000 verbs_trial bounce $((4 * MIB)) 2
expect "with no room to register anything, they are copied" status 0 err ""
limited 64 verbs_trial bounce 8 1
expect "under 64 KiB the error gives host, limit and need" status failure \
	err-has "$(hostname) cannot register memory on ib0" \
	err-has "limited to 64 KiB there, and a rank needs 4096 KiB"
on "" "${unexempt[@]}" prlimit --memlock=65536: verbs_trial bounce $MIB 1
expect "a low soft limit is raised silently" status 0 err ""

run_verbs ib0,lid=7,cut-after=100 ib1,lid=9 verbs_trial endless 8 1
expect "a link that goes down ends the job, naming both ends" status failure \
	err-has "(ib0 port 1, LID 7)" err-has "(ib1 port 1, LID 9)" err-has "retries exceeded"
run_verbs ib0,fatal-after=100 ib1,lid=9 verbs_trial endless $MIB 1
expect "so does a device that fails" status failure err-has "the device failed"

done_testing
