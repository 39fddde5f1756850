#!/bin/bash
# Scripts that run one MPI program after another as the same rank, and what ranks ask of each other.
# shellcheck disable=SC2016 # the rank's shell expands the quoted variables
. "$(dirname "$0")/lib/tap.sh"
in_lab cluster-lab 2
export SKIFF_AGENT=lab-rsh
PATH=$PATH:$BUILD/t/unit

for hosts in node1:2 node1,node2; do
	pair() { rm -f ./*.mark && run mpirun -x PATH -H $hosts -n 1 sh -c "$1" : -n 1 sh -c "$2"; }

	pair 'inquiry await next.mark ask 1 1 touch asked.mark' 'inquiry ask 1 1 >/dev/null; inquiry touch next.mark await asked.mark'
	expect "on $hosts, a program is gone though its rank's next is listening" status 0 out gone
	pair 'inquiry key >/dev/null; inquiry ask 1 50000 touch asked.mark' 'inquiry await asked.mark'
	expect "one that has yet to start is not, however often that is asked" status 0 out alive
	pair 'inquiry look 1; inquiry touch next.mark await card.mark ask 1 1 stale' \
		'until [ -e next.mark ]; do sleep 0.02; done; inquiry ask 0 1 touch card.mark >/dev/null; inquiry key >/dev/null'
	expect "a card goes only to the program that asked for it" status 0 out-has "no card"
	LIMIT=20 pair 'fate && fate' 'fate'
	expect "nobody waits for a rank that ended in an earlier round" status failure err-has "rank 1" err-has "has exited"
done

run mpirun -n 2 sh -c 'inquiry key; inquiry key'
is "each round has a key of its own, so no link joins two" "$(sort <<<"$out" | uniq -c | awk '{ print $1 }' | xargs)" "2 2"

rounds=$(scaled 260 20)
LIMIT=150 run mpirun --btl tcp -n 2 sh -c "for i in \$(seq $rounds); do fate || exit; done"
expect "$rounds programs run in turn over TCP" status 0 lines $((2 * rounds)) err ""

done_testing
