#!/bin/bash
# The built-in ping-pong, on one host.
. "$(dirname "$0")/lib/tap.sh"

run mpirun -n 2 --pingpong --time 1ms
expect "it measures each size from 0 B to 4 MiB" status 0 err "" out-has "over shm" \
	out-like '^  rank 1: .*CPU [0-9]' out-like '^ +0 B( +[0-9.]+){4}$' out-like '^ +4 MiB( +[0-9.]+){4}$' \
	out-lacks █

run mpirun --btl tcp --pingpong --json --max-size 5 --time=1ms --stream --both-ways --rate
json "--json names the transport and the hosts" 'it["transport"] == "tcp" and len(it["hosts"]) == 2'
json "--max-size is the last size" '[row["bytes"] for row in it["results"]] == [0, 1, 2, 4, 5]'
json "the figures are in order" \
	'all(0 < row["min_us"] <= row["median_us"] <= row["p99_us"] for row in it["results"])'
json "streams are measured on request" 'all(it["results"][-1][key] > 0
	for key in ("stream_mb_per_s", "both_ways_mb_per_s", "messages_per_s"))'

for btl in shm tcp; do
	for mode in put get; do
		run mpirun --btl $btl --pingpong --$mode --json --max-size 100K --time 1ms --stream
		json "--$mode over $btl measures from 1 byte, singly and in streams" "it['mode'] == '$mode'
			and it['transport'] == '$btl' and [it['results'][end]['bytes'] for end in (0, -1)] == [1, 102400]
			and all(0 < row['min_us'] <= row['p99_us'] and row['stream_mb_per_s'] > 0 for row in it['results'])"
	done
	run mpirun --btl $btl -n 3 --pingpong --atomic --time 1ms --rate
	expect "--atomic over $btl has one row, and a third rank stands by" status 0 err "" lines 7 \
		out-has "Atomics over $btl" out-has "its flush" out-like '^ +8 B( +[0-9.]+){5}$'
done

run script -qec "stty cols 100; mpirun --pingpong --max-size 4K --time 1ms" /dev/null
expect "a terminal gets bars" status 0 out-has "log scale"

run mpirun --pingpong --help
expect "it has its own help" status 0 out-has --both-ways
run mpirun -H no-such-host --pingpong --max-size lots
expect "a bad value is refused before any launch" status 2 err "pingpong: --max-size needs a size up to 1G"
run mpirun --pingpong -n 2
expect "mpirun's options are not the ping-pong's" status 2 err-has "before --pingpong"
run mpirun --pingpong --put --get
expect "there is one mode at a time" status 2 err-has "--get is a second mode"
run mpirun --pingpong --both-ways --put
expect "one-sided operations go one way" status 2 err-has "--both-ways is only for messages"
run mpirun -n 1 --pingpong
expect "one rank is not enough" status 2 err-has "two ranks"

cat >flip.c <<'END'
#include <mpi.h>
int MPI_Recv(void *into, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status *status)
{
    int error = PMPI_Recv(into, count, type, from, tag, comm, status);
    if (count == 512)
        ((char *)into)[300] ^= 4;
    return error;
}
int MPI_Put(const void *from, int count, MPI_Datatype type, int to, MPI_Aint at, int n, MPI_Datatype as, MPI_Win win)
{
    return PMPI_Put(from, count - (count == 64), type, to, at, n - (n == 64), as, win);
}
int MPI_Get(void *into, int count, MPI_Datatype type, int from, MPI_Aint at, int n, MPI_Datatype as, MPI_Win win)
{
    return PMPI_Get(into, count - (count == 64), type, from, at, n - (n == 64), as, win);
}
int MPI_Fetch_and_op(const void *term, void *old, MPI_Datatype type, int to, MPI_Aint at, MPI_Op op, MPI_Win win)
{
    static int calls;
    return PMPI_Fetch_and_op(term, old, type, to, at, calls++ ? op : MPI_NO_OP, win);
}
END
# shellcheck disable=SC2086 # it is several flags
run mpirun --cc $SANITIZE "$ROOT/src/tools/pingpong.c" flip.c -lm -o flipping
run mpirun -n 2 ./flipping --time 1ms
expect "one wrong bit fails the run" status 1 err-has "512 bytes" err-has "arrived changed"
for mode in put get; do
	run mpirun -n 2 ./flipping --$mode --time 1ms
	expect "so does a $mode that is a byte short" status 1 err-has "a $mode of 64 bytes"
done
run mpirun -n 2 ./flipping --atomic --time 1ms
expect "and one lost addition" status 1 err-has "a fetch-and-add of 8 bytes"

if command -v mpicc.mpich >/dev/null; then
	run mpicc.mpich "$ROOT/src/tools/pingpong.c" -lm -o foreign
	run mpirun.mpich -n 2 ./foreign --json --max-size 2 --time 1ms
	json "the source works with another MPI" '"MPICH" in it["library"] and len(it["results"]) == 3'
else
	skip "the source works with another MPI" "MPICH is not installed"
fi

done_testing
