#!/bin/bash
# A crash explains itself.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
need g++
source=$ROOT/t/programs/crash.c
ulimit -Sc 0
ulimit -Ss 1024

if [ -n "$SANITIZE" ]; then
	run mpirun -n 2 crash store 1
	expect "a sanitizer's handler keeps priority" status failure err-has AddressSanitizer err-lacks "    in store at"
	done_testing
fi

# frame FUNCTION COMMENT: the pattern of a stack's line, for the line of the source with that comment.
frame() { echo "^    in $1 at .*crash.c:$(grep -n "/\* $2 \*/" "$source" | cut -d : -f 1)\$"; }
stacks() { grep -c '^    in main at' <<<"$err"; }

run env PATH="$BUILD:$BUILD/t" mpirun -n 4 crash store 2
expect "the stack has functions, files and lines, with no tool in PATH" status 139 err-lines 5 \
	err-like "^mpirun: rank 2 on .* was killed by SIGSEGV" err-has "address 0x10 is not mapped" \
	err-like "$(frame store 'the store')" err-like "$(frame crash 'the caller')" err-has "in main at"
expect "and an unfinished line is not lost" out "last words"
run mpirun -n 24 crash store
is "ranks that crash together give one stack, and all their words" "$(stacks) $(grep -c 'last words' stdout)" "1 24"
run mpirun -n 2 crash threads 0
expect "so do threads" status 139 err-like "$(frame store 'the store')"
is "once" "$(grep -c 'in store' stderr)" 1
run mpirun -n 2 crash early
expect "a crash before MPI_Init has its stack" status 139 err-like "$(frame store 'the store')"
run mpirun -n 2 sh -c 'crash store 1 2>/dev/null || exit 3'
expect "so has one under a wrapper, whose status stands" status 3 \
	err-like "its program, process [0-9]+, was killed by SIGSEGV" err-like "$(frame store 'the store')"
run crash store 2>/dev/null
expect "and one with no mpirun" status 139 out "last words" err-like "^skiff: .* in store at .*crash.c:"

run mpirun -n 2 crash overflow 1
expect "a stack that overflows" status 139 err-has "the stack overflowed (ulimit -s is 1024)" \
	err-like "in ping at .*, [0-9]{4} times" err-has "in main at"
run mpirun -n 2 crash mutual 1
expect "a deep one is shown by its ends" err-like '\.\.\. [0-9]{4,} more frames' err-has "in main at"
run mpirun -n 2 crash heap 1
expect "a crash inside malloc" status 134 err-like "$(frame damage_heap 'the allocation')"
run mpirun -n 2 crash call 1
expect "a call through a null pointer" status 139 err-has "at address 0x0" err-like "$(frame crash 'the call')"
run mpirun -n 2 crash divide 1
expect "a division by zero" status 136 err-has "divided by zero" err-has "in crash at"
run mpirun -n 2 crash send 1
expect "a bad buffer, inside MPI" status 139 err-has "MPI_Allreduce" err-has "in main at"
run mpirun -n 2 crash smash 1
expect "a stack that is overwritten gives what is left" status 139 err-like "$(frame store 'the store')"
run mpirun -n 2 crash held 1
expect "a lock on stdout does not hang it" status 139 err-has "in main at"
run mpirun -n 2 crash full 1
expect "with no descriptor left, it still says where" status 139 err-like "at crash\+0x[0-9a-f]+"

run mpirun -n 2 crash handled 1
expect "the program's handler keeps priority" status 61 err-lines 1
run mpirun -n 2 crash child
expect "a forked child's crash is the program's affair" status 0 out "" err ""
run mpirun -n 2 crash kill 1
expect "a rank that is killed outright loses no whole line" status 137 out "last words" err-lines 1

mpirun --cc -w -g -D_GNU_SOURCE -static "$source" -o static
run mpirun -n 2 ./static heap 1
expect "a static program, inside malloc" status 134 err-like "$(frame damage_heap 'the allocation')"
strip -g static
run mpirun -n 2 ./static store 1
expect "without -g, functions and offsets" err-like '^    in store at ./static\+0x[0-9a-f]+$'
mpirun --cxx -g -xc++ - -o thrower <<<'#include <mpi.h>
	namespace grid { template <class T> void refine(T) { throw 1; } }
	int main() { MPI_Init(0, 0); try { grid::refine(1); } catch (int) {} grid::refine(1.0); }'
run mpirun -n 1 ./thrower
expect "C++ names are as they were written" status 134 err-like 'grid::refine<double>\(double\) at .*:2$'

if [ "$(</proc/sys/kernel/core_pattern)" = core ] && ulimit -Sc unlimited; then
	need gdb
	run mpirun -n 2 crash store 1
	expect "a core file still appears" status 139 err-has "and dumped core"
	run gdb -q -nx -batch -ex 'bt 1' "$BUILD/t/crash" core*
	expect "and stops at the fault" out-like '^#0 .*store '
fi

done_testing
