#!/bin/bash
# The registration cache on the strict fake: what it keeps, and what it says when it cannot.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"
. "$ROOT/t/lib/user.sh"

MIB=$((1 << 20))

on "" verbs_trial bounce $MIB 1
once=$(most registrations)
on "" verbs_trial bounce $MIB 20
expect "a link says that the cache is on" status 0 out-has " cache=on" err ""
is "and a malloc'ed buffer is registered once" "$(most registrations)" "$once"
on "" verbs_freed
expect "memory that is freed outside MPI does not stay pinned" status 0 err ""
if [ -r /dev/userfaultfd ]; then
	on "" no_userfaultfd --but-device verbs_trial bounce $MIB 20
	is "/dev/userfaultfd serves in place of the call" "$status $(most registrations)" "0 $once"
else
	skip "/dev/userfaultfd serves in place of the call" "it cannot be opened"
fi

SKIFF_VERBS_CACHE=off on ,odp verbs_trial bounce $MIB 40
expect "a setting turns it off, quietly" status 0 out-has " cache=off cache_why=setting" err ""
ok "and each message is then registered" test "$(most registrations)" -gt 80
on "" no_userfaultfd verbs_trial bounce $MIB 40
expect "where the kernel will not report unmapping, the job is told once, with the cost" status 0 \
	out-has " cache=off cache_why=userfaultfd" err-lines 1 \
	err-like "$(hostname) has no registration cache.* [0-9]+ us a MiB: .*userfaultfd.*MPI_Alloc_mem"
on "" no_userfaultfd verbs_trial lasting $MIB 40
is "MPI_Alloc_mem needs no such reports" "$status $(most registrations)" "0 $once"
on "" no_userfaultfd verbs_trial bounce 100000 20
is "what is too short to register for one use is copied" "$status $(most bulk_writes)" "0 0"
on ,dontfork verbs_trial lasting $MIB 40
expect "where a child would lack pinned pages, none are kept" status 0 \
	out-has " cache=off cache_why=fork" err-has "it needs Linux 5.13, or an adapter with on-demand"

for case in ",odp no_userfaultfd" ",odp,dontfork env"; do
	read -ra words <<<"$case"
	on "${words[@]}" verbs_trial bounce $MIB 40
	expect "with '$case', on-demand paging stands in" status 0 out-has " cache=odp" err ""
	is "with a region each way, fetched ahead" "$(most registrations) $(most page_faults)" "$((once + 1)) 0"
done
on ,odp no_userfaultfd verbs_remap
expect "and follows a buffer that gets new pages" status 0 out ok

if setpriv --dump --dump | grep -q '^Effective.*ipc_lock'; then
	on "" prlimit --memlock=65536 verbs_trial bounce $MIB 20
	is "a rank that is exempt from the limit is not held to it" "$status $(most registrations)" "0 $once"
else
	skip "a rank that is exempt from the limit is not held to it" "it needs CAP_IPC_LOCK"
fi

settle_user verbs_trial libfake-verbs.so
SKIFF_VERBS_LIBRARY=$USER_HOME/bin/libfake-verbs.so FAKE_VERBS_FABRIC=$USER_HOME/fabric \
	FAKE_VERBS_PORTS=ib0 run as-user mpirun --btl verbs -n 2 verbs_trial bounce $MIB 2
expect "an ordinary user has the cache" status 0 out-has " cache=on" err ""

done_testing
