#!/bin/bash
# A program that is sent brings the shared libraries that a host lacks.
# shellcheck disable=SC2016 # $ORIGIN is the loader's
. "$(dirname "$0")/lib/tap.sh"
plain_build_only
in_lab cluster-lab 3
export SKIFF_AGENT=lab-rsh XDG_CACHE_HOME=$TMPDIR/cache

# Each host has a $TMPDIR of its own.
project="$TMPDIR/my (0x) project"
mkdir -p "$project"/{bin,lib} "$TMPDIR/system"
# library FILE SOURCE OPTION...
library() { cc -shared -fPIC -Wl,-soname,"${1##*/}" -o "$1" -xc - "${@:3}" <<<"$2"; }
inner() { library "$1/libinner.so.1" "const char *inner(void) { return \"$2\"; }" "${@:3}"; }
give() { lab-rsh "$1" "install -D $SCRATCH/libinner.so.1 $TMPDIR/system/libinner.so.1"; }

echo 'NEW { inner; };' >new.map
echo 'OLD { inner; };' >old.map
inner "$TMPDIR/system" head -Wl,--version-script,new.map
library "$project/lib/libouter.so.2" 'const char *inner(void); const char *outer(void) { return inner(); }' \
	-L"$TMPDIR/system" -l:libinner.so.1
export LD_LIBRARY_PATH=$TMPDIR/system
mpirun --cc -xc - -o "$project/bin/solver" -L"$project/lib" -l:libouter.so.2 -Wl,-rpath,'$ORIGIN/../lib' <<<'
	#include <mpi.h>
	#include <stdio.h>
	const char *outer(void);
	int main(void) { MPI_Init(0, 0); puts(outer()); return MPI_Finalize(); }'
solver=$project/bin/solver

run mpirun --fanout 1 -H 'head,node[1-3]:2' "$solver"
expect "libraries and theirs go down the tree" status 0 sorted "$(yes head | head -7)" err ""
is "and are gone afterwards" "$(lab-rsh node1 "find $TMPDIR -name 'libinner*' -o -name 'job-*'")" ""
ln -s "$solver" "$TMPDIR/link"
run mpirun -H node1 "$TMPDIR/link"
expect "a link to the program has its origin" status 0 out head
run env -C "$TMPDIR/system" -u LD_LIBRARY_PATH mpirun -H node1 -x LD_LIBRARY_PATH=. "$solver"
expect "the ranks' search path counts, from their folder" status 0 out head
run mpirun -H node1 env X=1 "$solver"
expect "they follow a wrapped program too" status 0 out head

inner . own -Wl,--version-script,new.map && give node2
inner . old -Wl,--version-script,old.map && give node3
run mpirun -l -H node1,node2,node3 "$solver"
expect "a host's own library serves, unless it is too old" status 0 sorted $'[0] head\n[1] own\n[2] head' err ""

cc -xc - -o shared -L"$project/lib" -l:libouter.so.2 -Wl,-rpath,"$project/lib" <<<'
	const char *outer(void); int main(void) { return *outer() != 104; }'
run mpirun -H node1 ./shared
expect "a program that a host has brings none, and the error says how" status 127 \
	err-like "on node1 .* cannot load libouter.so.2 .*--preload-binary"
run mpirun -H node1 --preload-binary ./shared
expect "which works" status 0 err ""
run env -u LD_LIBRARY_PATH mpirun -H node1 "$solver"
expect "one that is missing here too is named" status 127 err-like "on node1 .* cannot load libinner.so.1"

# It stands for a part of a newer glibc.
library "$project/lib/libanl.so.9" 'int newer(void) { return 0; }'
cc -xc - -o "$project/bin/modern" -L"$project/lib" -l:libanl.so.9 -l:libouter.so.2 -Wl,-rpath,"$project/lib" <<<'
	int newer(void); const char *outer(void); int main(void) { return !outer() + newer(); }'
run mpirun -H head,node1 "$project/bin/modern"
expect "the C library's own never go" status 127 err-like "rank 1 on node1 .* cannot load libanl.so.9"

done_testing
