# shellcheck shell=bash
# For the tests that build the programs of t/programs/fortran.

SOURCES=$ROOT/t/programs/fortran

# works DESCRIPTION SOURCE COMPILER...: the program builds quietly, with attributes.o, and finds
# nothing wrong.
works() {
	rm -f program ./*.mod
	run "${@:3}" "$SOURCES/$2" attributes.o -o program
	if holds status 0 && holds err ""; then run mpirun -n 2 --oversubscribe ./program; fi
	expect "$1" status 0 out $'done\ndone' err ""
}
