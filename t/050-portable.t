#!/bin/bash
# What another processor might break. This and the unit tests are what runs under emulation.
. "$(dirname "$0")/lib/tap.sh"

plain_build_only

job() {
	run mpirun -n 3 --btl "$1" traffic 1 10
	expect "traffic over $1$2" status 0 out "verified: $1 $1"
	run mpirun -n 3 --btl "$1" rma_model 5 200000
	expect "windows agree with the model" status 0 out ok err ""
	run mpirun -n 2 --btl "$1" --oversubscribe family tree 1
	expect "ranks spawn" status 0 out "6 processes"
}

job shm ""
job tcp ""
run mpirun -n 3 rma_atomics 5 20000
expect "accumulates are atomic" status 0 out ok err ""
run mpirun -n 2 coll_reduce 100
expect "every type is reduced, char and long double too" status 0 out ok err ""
run mpirun -n 3 io_datareps
expect "external32 is the same bytes" status 0 err ""

ulimit -Sc 0
run mpirun -n 2 crash store 1
expect "a crash has its stack" status 139 err-like "in store at .*crash.c" err-has "in main at"
run mpirun -n 2 crash call 1
expect "so has a call through a null pointer" status 139 err-has "at address 0x0" err-like "in crash at .*crash.c"

if [ -n "${QEMU_LD_PREFIX:-}" ]; then
	for kib in 16 64; do
		QEMU_PAGESIZE=$((kib << 10)) job shm ", with pages of $kib KiB"
	done

	# The shell and its uname are the machine's own.
	# shellcheck disable=SC2016 # the agent expands it
	printf '#!/bin/sh\nshift\nXDG_CACHE_HOME=$PWD/far exec sh -c "$*"\n' >agent
	chmod +x agent
	run mpirun --agent ./agent -H localhost,far touch started
	expect "a host of the machine's own architecture gets a line that names both" status 1 \
		err-like "^mpirun: far: its CPU architecture is $(uname -m), but this mpirun is built for ${BUILD##*/}$"
	ok "before any rank starts" test ! -e started
fi

done_testing
