#!/bin/bash
# What windows cost an ordinary user: in a wide job, and when there are many.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/user.sh"
settle_user rma_costs
LIMIT=150

for btl in shm tcp; do
	run as-user mpirun -n 2 --btl $btl rma_costs churn 1000
	expect "a thousand windows come and go over $btl" status 0 out "nothing grew" err ""
done

run as-user mpirun -n 2 rma_costs hold 1100
expect "more windows than descriptors are open at once" status 0 err ""

# A sanitizer's malloc keeps no count.
[ -z "$SANITIZE" ] || done_testing

run as-user mpirun -n 8 rma_costs hold 20
narrow=$out
run as-user mpirun -n 128 rma_costs hold 20
expect "128 ranks use windows of each flavor" status 0 err ""
note "a window takes $narrow bytes of each of 8 ranks, and $out of each of 128"
ok "and a window grows by under 6 bytes for each further rank" test $((out - narrow)) -lt $((6 * 120))

done_testing
