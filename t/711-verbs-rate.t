#!/bin/bash
# How large messages cross the strict fake: pulled or written, and into memory of which order.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/fake-verbs.sh"

MIB=$((1 << 20))

on ,ordered verbs_trial bounce $((6 * MIB)) 4
is "a long message is written, with no immediate data" \
	"$status $(most bulk_reads) $(most immediates)" "0 0 0"
ok "to memory with relaxed ordering" test "$(most relaxed_bytes)" -ge $((24 * MIB))
on "" verbs_trial bounce 8000 100
ok "which frames have too" test "$(most relaxed_bytes)" -ge 800000
SKIFF_VERBS_RELAXED=off on "" verbs_trial bounce $MIB 1
is "unless a setting forbids it" "$status $(most relaxed_bytes)" "0 0"

on ,ordered verbs_pulls posted 40000 50
is "a shorter one is pulled, with one read" "$status $(most bulk_reads) $(most bulk_writes)" "0 50 0"
run_verbs ib0,reads=0,atomics=0 ib0,lid=2 verbs_pulls posted 40000 50
is "or written, if either adapter lacks reads" "$status $(most bulk_reads) $(most bulk_writes)" "0 0 50"

export SKIFF_PROGRESS=off
on "" verbs_pulls absent
expect "a receive finishes while its sender is outside MPI" status 0 out ok err ""
limited 8192 verbs_pulls cancels
expect "and after offers were cancelled, some too late, under a low limit" status 0 out ok err ""
limited 8192 verbs_pulls misfits
expect "and after receives that were short or scattered" status 0 out ok err ""
on ,slow verbs_pulls misfits
expect "on a slow adapter too" status 0 out ok err ""
on "" verbs_pulls spurned
expect "offers to a rank that finalizes fail" status 0 out ok err ""
unset SKIFF_PROGRESS

# reads_at GBPS SIZE [WRAPPER]: how many of 20 messages each way were pulled.
reads_at() {
	sysfs ib0/ports/1/rate "$1 Gb/sec"
	on "" "${@:3}" verbs_pulls posted "$2" 20 ${LASTING:+lasting}
	echo "$status $(most bulk_reads)"
}

is "at 56 Gbit/s, 32 KiB are copied" "$(reads_at 56 32768)" "0 0"
is "at 100, 16 KiB are pulled from a buffer's second use" "$(reads_at 100 16384)" "0 19"
is "but not 12 KiB" "$(reads_at 100 12288)" "0 0"
is "which at 400 they are" "$(reads_at 400 12288)" "0 19"
is "but not with no cache" "$(reads_at 400 12288 no_userfaultfd)" "0 0"
is "except from MPI_Alloc_mem" "$(LASTING=1 reads_at 400 12288 no_userfaultfd)" "0 19"
on "" verbs_pulls head-on 12288
expect "such sends still need no receive" status 0 out ok err ""

rm -f "$FAKE_VERBS_FABRIC" "$FAKE_VERBS_REPORT"
FAKE_VERBS_PORTS=ib0 run mpirun --btl verbs -n 1 verbs_pulls posted 12288 400 \
	: -n 1 no_userfaultfd verbs_pulls posted 12288 400
ok "few are offered to a receiver that cannot pull them" test $status = 0 -a "$(most sends)" -lt 2100

done_testing
