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

rank=(-n 1 env SKIFF_CROWDED=on)
trial=(verbs_trial bounce 100000 20)
run mpirun --btl verbs "${rank[@]}" FAKE_VERBS_PORTS="ib0 eth,gids=v2/10.0.0.1" "${trial[@]}" \
	: "${rank[@]}" FAKE_VERBS_PORTS=ib0,lid=2,slow "${trial[@]}" \
	: "${rank[@]}" FAKE_VERBS_PORTS=eth,gids=v2/10.0.0.2,slow "${trial[@]}"
expect "a rank with slow peers on two adapters is woken by either" status 0 \
	out-has device=ib0 out-has device=eth

RANKS=4 on ,ordered verbs_stalls still
expect "a progress thread sleeps on, whatever became of the peers that had rings" status 0 out ok
on ,ordered verbs_stalls alternate
ok "1,000 messages between spells away take few frames for rings" \
	test "$status" = 0 -a $(($(most sends) + $(most ring_writes))) -lt 1020

done_testing
