#!/bin/bash
# Nobody waits for a rank that is stopped or outside MPI, on the strict fake.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"

RANKS=$(scaled 80 12) limited 8192 verbs_stalls stopped
expect "ranks talk while more receivers are stopped than there are send buffers" status 0 out ok
ok "whose adapters were refusing frames" test "$(most not_ready)" -gt 0
ok "with no more locked than the pool and half the limit" \
	test "$(most locked_peak)" -le $(((2900 + 4096) << 10))
RANKS=12 on ,inline=0 verbs_stalls stopped
expect "so they do where every frame needs a buffer" status 0 out ok

on "" verbs_stalls away
expect "first contact, rendezvous, room and credit need no call by the other rank" status 0 out ok
on ,ordered verbs_stalls away 300
expect "nor when it went away with a ring open" status 0 out ok
ok "as it did" test "$(most ring_writes)" -gt 0
on "" verbs_stalls churn
expect "nor while it forks and unmaps" status 0 out ok

done_testing
