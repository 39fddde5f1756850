#!/bin/bash
# The choice between the built-in libibverbs and the host's, which the tools make as programs do.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"

meet() { run_verbs "$1" "$2" verbs_trial bounce 65536 2; }
pingpong() { FAKE_VERBS_PORTS=new0 run mpirun --btl verbs --pingpong --max-size 64 --time 1ms "$@"; }

# host_has VERSION: the fake becomes the host's library.
host_has() {
	rm -rf lib && mkdir lib
	cp "$BUILD/t/libfake-verbs.so" "lib/libibverbs.so.$1"
	[ "$1" = 1 ] || ln -s "libibverbs.so.$1" lib/libibverbs.so.1
}

export XDG_CACHE_HOME=$SCRATCH/cache
pingpong
expect "the ping-pong loads a library that a setting names" status 0 out-has library=chosen

unset SKIFF_VERBS_LIBRARY
export LD_LIBRARY_PATH=$PWD/lib
host_has 1.15.99.0
meet new0 new0,lid=2
expect "with no adapter in sysfs, the host's library is left alone" status failure \
	err-has "there is no RDMA adapter"

sysfs new0/ports/1/state "4: ACTIVE"
meet new0 new0,lid=2
expect "a newer one is used, and named" status 0 out-has "library=host rdma_core=99"
pingpong --json
json "by the ping-pong too" '[(end["library"], end["rdma_core"]) for end in it["links"]] == [("host", "99")] * 2'
meet "" ""
expect "if neither drives the adapter, that is said" status failure \
	err-has "the built-in rdma-core cannot use new0, and nor can libibverbs.so.1"

host_has 1.14.39.0
meet new0 new0,lid=2
expect "an older one is used for an adapter that only it drives" status 0 out-has "library=host rdma_core=39"
host_has 1
meet new0 new0,lid=2
expect "as is one of no known release" status 0 out-has library=host out-lacks rdma_core

if [ -z "$SANITIZE" ]; then
	# It stands for a host whose loader cannot run the dynamic tools.
	tools=$(find "$XDG_CACHE_HOME" -path '*/libexec/tools')
	head -c "$(stat -c %s "$tools")" /dev/zero >zeros && cat zeros >"$tools"
	pingpong
	expect "where only the static tools run, that is the reason" status failure err-has "linked statically"
	run mpirun --pingpong --max-size 64 --time 1ms
	expect "and they serve other transports" status 0 out-has "over shm" err ""
	rm "$tools"
fi

if [ -e "$RDMA_CORE/lib/libibverbs.so.1" ]; then
	LD_LIBRARY_PATH=$RDMA_CORE/lib pingpong
	expect "a current rdma-core has every function that is wanted" status failure \
		err-has "nor can libibverbs.so.1"
else
	skip "a current rdma-core has every function that is wanted" "$RDMA_CORE is not installed"
fi

done_testing
