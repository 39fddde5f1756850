#!/bin/bash
# --check on a real kernel's Soft-RoCE: two hosts with two adapters each, and one with none.
. "$(dirname "$0")/lib/tap.sh"

plain_build_only
need "$RDMA_CORE"
in_lab verbs-lab -n 3 -a 2
lab-adapter 3 1
lab-adapter 4 2

LD_LIBRARY_PATH=$RDMA_CORE/lib LIMIT=200 run mpirun --agent lab-ssh -H host1,host2,host3 --check --json
json "every active port is tested" '[[end["device"] for end in link["ends"]]
	for link in it["links"] if link["transport"] == "verbs"] == [["rxe1", "rxe2"], ["rxe3", "rxe4"]]'
json "through the host's newer libibverbs, as programs would go" \
	'{end["library"] for link in it["links"] if link["transport"] == "verbs" for end in link["ends"]} == {"host"}'
expect "the host with no adapter fell back to TCP" status 1 \
	out-has '{"hosts": ["host3"], "kind": "fell back to TCP"' out-has "host3 has no active port"

done_testing
