#!/bin/bash
# A program gets the face that it asks for, or else its own library, or else one line.
# shellcheck disable=SC2016 # the ranks expand their own variables
. "$(dirname "$0")/lib/tap.sh"
plain_build_only
old=$OLD_GLIBC/$(uname -m)-conda-linux-gnu/sysroot
need mpicc.mpich mpicc.openmpi mpirun.mpich gdb valgrind "$MPICH5/bin/python" "$old"
whose=$ROOT/t/programs/whose.c
for mpi in mpich openmpi; do
	mpicc.$mpi -c -fPIC "$whose" -o $mpi.o
	mpicc.$mpi $mpi.o -o $mpi
done
with_rpath=(-L"$MPICH5/lib" "-Wl,--disable-new-dtags,-rpath,$MPICH5/lib")
cc mpich.o -o conda "${with_rpath[@]}" -lmpi
cc -DMPI_ABI -I"$MPICH5/include" "$whose" -o standard "${with_rpath[@]}" -lmpi_abi

run mpirun -v -n 1 ./mpich : -n 2 ./openmpi : -n 1 ./conda : -n 1 whose : -n 1 ./standard
expect "faces share a job, DT_RPATH or not, and -v names each" status 0 out "Skiff 6" \
	err-has "mpich gets the mpich face" err-has "openmpi gets the openmpi face" \
	err-has "conda gets the mpich face" err-has "whose gets the standard face" err-has "standard gets the standard face"
run mpirun -n 2 sh -c './mpich && env ./openmpi && ./standard'
expect "each program of a script gets its own" status 0 out $'Skiff 2\nSkiff 2\nSkiff 2' err ""
run mpirun -n 1 gdb -q -nx -batch -ex run ./openmpi : -n 1 ./mpich
expect "behind gdb" status 0 out-has "Skiff 2"
run mpirun -n 1 valgrind -q --error-exitcode=9 true
expect "valgrind finds no fault with the auditor" status 0 err ""
run mpirun -n 1 "$(readelf -l mpich | grep -o '/[^ ]*ld-[^]]*')" ./mpich
expect "a program that is given to the loader" status 0 out "Skiff 1" err ""
run mpirun -n 1 mpirun -n 2 sh -c './mpich; echo "$LD_AUDIT" | grep :; true'
expect "an inner mpirun replaces the outer one's auditor" status 0 out "Skiff 2" err ""
run mpirun -n 1 mpirun.mpich -n 2 ./mpich
expect "another MPI's launcher keeps its processes" status 0 out "MPICH 2"
run mpirun -n 1 "$MPICH5/bin/python" -c 'from mpi4py import MPI
MPI.COMM_SELF.Spawn("./openmpi", maxprocs=2)'
expect "a spawned child of another face" status 0 out "Skiff 2" err ""
run mpirun -n 1 env LD_LIBRARY_PATH="$MPICH5/lib" whose
expect "a wrapper may choose the standard ABI's library" status 0 out "MPICH 1"

for flag in "mpich Skiff" "native MPICH" "standard MPICH"; do
	run mpirun --abi "${flag% *}" -n 2 ./mpich
	expect "--abi ${flag% *} gives MPICH's program to ${flag#* }" status 0 out "${flag#* } 2" err ""
done
run mpirun --abi openmpi -n 2 ./openmpi
expect "--abi openmpi" status 0 out "Skiff 2" err ""
run mpirun --abi openmpi -n 2 ./mpich
expect "a face that is forced on another's program is refused" status 127 err-lines 1 err-has "asks for libmpich.so.12 too"

# with NAME MPI SYMBOL OPTION...: a program that needs the symbol through a library of its own.
with() {
	"mpicc.$2" -shared -fPIC -xc - -xnone -o "lib$1.so" "${@:4}" <<<"int $3(void); int use(void) { return $3(); }"
	"mpicc.$2" "$2.o" -o "$1" -Wl,--no-as-needed,--allow-shlib-undefined,-rpath,"$PWD" -L. -l"$1"
}
cc -shared -xc - -o libcudart.so.12 <<<'int cudaFree(void) { return 0; }'
with revokes mpich MPIX_Comm_revoke
with pries mpich MPII_Comm_get_attr
with draws mpich cudaFree -L. -l:libcudart.so.12 -Wl,-rpath,"$PWD"
with enqueues mpich MPIX_Isend_enqueue
with revokes-open openmpi MPIX_Comm_revoke
for case in "revokes MPIX_Comm_revoke" "pries MPII_Comm_get_attr" "draws libcudart.so.12"; do
	run mpirun -n 2 env "./${case% *}"
	expect "for ${case#* }, a program stays on MPICH, with one notice" status 0 out "MPICH 2" err-lines 1 err-has "${case#* }"
done
run mpirun -n 2 ./enqueues
expect "but not for a call that only a GPU could make use of" status 0 out "Skiff 2" err ""
run mpirun --abi mpich -n 2 ./revokes
expect "nor if the face is forced" status 0 out "Skiff 2" err ""
run mpirun -n 1 ./mpich : -n 1 ./revokes
expect "the job's other programs stay with it" status 0 out "MPICH 2" err-lines 1
run mpirun -n 1 env ./mpich : -n 1 env ./revokes
expect "and where that is seen too late, the job ends" status 1 err-has "cannot reach each other"
# As conda's libblas and liblapack are, these two are one file.
cc -shared -xc /dev/null -o libone.so && ln -s libone.so libtwo.so
with pries-open openmpi ompi_comm_invalid_use -Wl,--no-as-needed,-rpath,"$PWD" -L. -lone -ltwo
run mpirun -n 3 sh -c ./pries-open
expect "a program that can run on neither gets one line" status 127 out "" err-lines 1 \
	err-has "libpries-open.so needs ompi_comm_invalid_use, which Skiff lacks"
run mpirun -n 2 ./revokes-open
expect "one that may never call what is absent is served" status 0 out "Skiff 2" err ""

# load LIBRARY...: Python opens each, and says whose library is behind it.
load() {
	run mpirun -n 1 "$MPICH5/bin/python" -c 'import ctypes, sys
for name in sys.argv[1:]:
	version = ctypes.create_string_buffer(8192)
	try: ctypes.CDLL(name).MPI_Get_library_version(version, ctypes.byref(ctypes.c_int()))
	except OSError: version.value = b"failed"
	print(version.value.split()[0].decode())' "$@"
}
load libmpi.so "$MPICH5/lib/libmpi.so.12" libmpich.so.12
expect "dlopen, by any name" status 0 out $'Skiff\nSkiff\nSkiff' err ""
load libmpi.so.12 libmpi.so.40
expect "a process never has two faces" status 0 out $'Skiff\nfailed' err-lines 1 err-has "asks for libmpi.so.40 too"
mpicc.mpich -shared -fPIC -xc - -o libplugin.so <<<'int MPIX_Comm_agree(void); int use(void) { return MPIX_Comm_agree(); }'
load ./libplugin.so libmpich.so.12
expect "what dlopen loads is judged too" status 0 out $'MPICH\nMPICH' err-lines 1 err-has "libplugin.so needs MPIX_Comm_agree"

cache=$(mktemp -d)
XDG_CACHE_HOME=$cache run mpirun -n 1 ./mpich
is "only the face that is asked for is unpacked" "$(cd "$cache"/skiff/*/lib && echo *)" "libmpi.so.12 libmpich.so.12"
for folder in "$cache"/skiff/*/lib; do rm -r "$folder" && touch "$folder"; done
XDG_CACHE_HOME=$cache run mpirun -n 1 ./mpich
expect "one that cannot be is named" status 0 out "MPICH 1" err-lines 1 err-has "cannot write Skiff's libmpich.so.12"
rm -r "$cache"

# An auditor leaves glibc little room for this.
cc -shared -nostdlib -fPIC -ftls-model=initial-exec -xc - -o libroomy.so <<<'__thread char room[100000]; char *use(void) { return room; }'
mpicc.mpich mpich.o -o roomy -Wl,--no-as-needed,-rpath,"$PWD" -L. -lroomy
run mpirun -n 2 env ./roomy
expect "a library may have much thread-local storage" status 0 out "Skiff 2" err ""

ancient() {
	cc "$@" --sysroot "$old" -B "$old/usr/lib64" -L "$old/usr/lib64" -L "$old/lib64" -o ancient \
		"-Wl,--dynamic-linker,$old/lib64/ld-2.17.so,--allow-shlib-undefined,--disable-new-dtags,-rpath,$old/lib64:$PWD"
	run mpirun -n 2 ./ancient
}
ancient mpich.o "$BUILD/lib/libmpi.so.12"
expect "glibc 2.17 is served" status 0 out "Skiff 2" err ""
ancient -xc - -xnone -Wl,--no-as-needed libroomy.so <<<'int main(void) { return 0; }'
expect "and has room for such storage too" status 0 err ""

done_testing
