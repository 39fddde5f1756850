#!/bin/bash
# What the one file is, and what its libraries ask of a host.
. "$(dirname "$0")/lib/tap.sh"

plain_build_only
run mpirun --licenses
expect "--licenses covers everything that is linked in" status 0 out-has libuv out-has hwloc \
	out-has libsodium out-has rdma-core out-has libnl out-has zstd out-has libgcc \
	out-has "LESSER GENERAL PUBLIC LICENSE"

# shellcheck disable=SC2317 # run through ok
is_static() { ! readelf --program-headers --dynamic "$1" | grep -E 'INTERP|NEEDED'; }
ok "mpirun needs no loader and no library" is_static "$BUILD/mpirun"
ok "it is under 12 MB" test "$(stat -c %s "$BUILD/mpirun")" -lt 12000000

providers=$(pkg-config --static --libs-only-l libibverbs | xargs -n 1 | grep -cvE '^-l(ibverbs|pthread|nl-)')
for file in mpirun.debug lib/libmpi_abi.so.1; do
	is "$file has all of rdma-core's providers" \
		"$(nm "$BUILD/$file" | grep -c drv__register_driver)" "$providers"
done

for library in libmpi_abi.so.1 libmpi.so.12 libmpi.so.40; do
	run objdump -T "$BUILD/lib/$library"
	is "$library needs nothing of a glibc after 2.17" \
		"$(grep -E 'GLIBC_(2\.(1[89]|[2-9][0-9])|PRIVATE|ABI)' <<<"$out")" ""
	run nm --dynamic --defined-only --just-symbols "$BUILD/lib/$library"
	expect "$library exports MPI's functions" out-like '^MPI_Send$' out-like '^PMPI_Send$'
	is "and no name of its own" "$(grep -vE '^(P?MPI|OMPI_|ompi_|mpi_fortran_)' <<<"$out")" ""
	ok "its thread-local data fits beside other libraries' when it is loaded late" \
		test $(($(readelf -lW "$BUILD/lib/$library" | awk '$1 == "TLS" { print $6 }') + 0)) -le 256
done

run objdump -T "$BUILD"/lib/{libmpifort_abi.so.1,libmpifort.so.12,libmpi_mpifh.so.40}
is "nor do the Fortran libraries need a glibc after 2.17" \
	"$status$(grep -E 'GLIBC_(2\.(1[89]|[2-9][0-9])|PRIVATE|ABI)' <<<"$out")" 0

run objdump -T "$BUILD/kit/libexec/tools"
is "the tools, as a dynamic program, need nothing of a glibc after 2.17" \
	"$status$(grep -E 'GLIBC_(2\.(1[89]|[2-9][0-9])|PRIVATE|ABI)' <<<"$out")" 0

run nm --extern-only --defined-only --just-symbols "$BUILD/lib/libmpi.a"
is "libmpi.a has no global name but MPI's" "$(grep -vE '^P?MPI_' <<<"$out")" ""

done_testing
