#!/bin/bash
# --check on a real kernel's Soft-RoCE: two hosts with two adapters each, and one with none.
. "$(dirname "$0")/lib/tap.sh"

plain_build_only
in_lab verbs-lab -n 3 -a 2
lab-adapter 3 1
lab-adapter 4 2

LIMIT=200 run mpirun --agent lab-ssh -H host1,host2,host3 --check --json
json "every active port is tested" '[[end["device"] for end in link["ends"]]
	for link in it["links"] if link["transport"] == "verbs"] == [["rxe1", "rxe2"], ["rxe3", "rxe4"]]'
expect "the host with no adapter fell back to TCP" status 1 \
	out-has '{"hosts": ["host3"], "kind": "fell back to TCP"' out-has "host3 has no active port"

done_testing
