#!/bin/bash
# Which way an access takes, who gets a lock, and what becomes of a window's memory.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"
unshare --ipc true || skip_all "namespaces are not allowed here"

SKIFF_PROGRESS=off on ,atomics=1 rma_ways rdma
expect "verbs puts and gets with no help from the target, but leaves it the atomics" status 0 out ok
rm -f met-*
SKIFF_PROGRESS=off on ,atomics=2 rma_ways rdma atomics
expect "unless the adapter's are coherent with the processor's" status 0 out ok

for btl in shm tcp; do
	run mpirun -n 3 --btl $btl rma_ways turns
	expect "$btl: nobody starves for a lock, or waits for one that could be shared" status 0 out ok
	run mpirun -n 3 --btl $btl rma_ways unfreed
	expect "$btl: a rank that finalizes lets go of its locks, and still serves" status 0 out $'42\n42' err ""
done

# apart SCRIPT: runs it where there are no other System V segments.
apart() { run unshare --ipc bash -c "$1"; }

apart 'mpirun -n 2 rma_ways shared; tail -n +2 /proc/sysvipc/shm'
expect "ranks on a host share allocated memory, and leave none" status 0 out "sum 2, 8 bytes in reach" err ""
apart 'mpirun -n 3 rma_absent holder; echo $?; tail -n +2 /proc/sysvipc/shm'
expect "nor does a job that is killed" out 137

run mpirun -n 2 unshare --ipc rma_ways shared
expect "in different IPC namespaces they use messages, and a shared window says why it fails" \
	status failure out "sum 2, 0 bytes in reach" err-has "a window will be slow" \
	err-has "different IPC namespaces?) (MPI_ERR_RMA_SHARED)"
apart 'echo 0 >/proc/sys/kernel/shmmni; mpirun -n 2 rma_ways shared'
expect "likewise when the host has no segment left" status failure out "sum 2, 0 bytes in reach" \
	err-has "(see ipcs -l) (MPI_ERR_NO_MEM)"

done_testing
