#!/bin/bash
# Dynamic processes over verbs, on the strict fake, with rings.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/dynamic.sh"
. "$ROOT/t/lib/fake-verbs.sh"

export FAKE_VERBS_PORTS=ib0,ordered
mpirun=(mpirun --oversubscribe --btl verbs)
other=("${mpirun[@]}")

spawn_loops "$(scaled 150 30)"
ok "queue pairs do not pile up" test "$(most pairs_peak)" -lt 20
three_jobs_join 1 1 1 verbs
three_jobs_join 3 3 3 verbs
three_jobs_join 4 4 16 verbs
lopsided_endings
growth 16 10000
failing_children
failing_ports
is "no receive buffer is lost" "$(most lost_receives)" 0

done_testing
