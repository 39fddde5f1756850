#!/bin/bash
# The wrapper for Fortran: when and where it builds its modules, and who finds it.
. "$(dirname "$0")/lib/tap.sh"

plain_build_only
need gfortran cmake meson ninja autoconf setpriv
mpirun --install opt
PATH=$SCRATCH/opt/bin:$PATH
cat >hello.f90 <<'END'
program hello
  use mpi_f08
  implicit none
  class(*), allocatable :: anything
  integer :: rank
  call MPI_Init()
  allocate(anything, source=MPI_COMM_WORLD)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  print '(a, i0)', 'rank ', rank
  call MPI_Finalize()
end program
END

greets() {
	run mpiexec -n 2 "$2"
	expect "$1" status 0 sorted $'rank 0\nrank 1'
}

run mpifort --version
expect "a call with no input goes to the compiler" status 0 out-has "GNU Fortran"
ok "and builds nothing" test ! -e opt/lib/skiff

cat >noting <<END
#!/bin/sh
echo "\$*" >>"$SCRATCH/calls"
exec gfortran "\$@"
END
chmod +x noting
for i in 1 2 3 4; do SKIFF_FC=./noting mpif90 hello.f90 -o "hello$i" & done
wait
is "four builds at once make the modules once" "$(grep -c mpi_f08.F90 calls)" 1
ok "and all succeed" ls hello{1,2,3,4}
greets "what they build runs" ./hello4

run mpif77 -fc=./absent hello.f90
expect "a missing compiler is named" status 1 err-has "./absent: No such file" err-has SKIFF_FC
SKIFF_FC=mpifort run mpifort hello.f90
expect "as is one that leads back" status 1 err-has "leads back to this wrapper"
is "and neither leaves anything" "$(find opt/lib/skiff -mindepth 1 -maxdepth 1 | wc -l)" 1

# Root could write it anyway.
unprivileged=()
((EUID != 0)) || unprivileged=(setpriv --bounding-set -dac_override)
chmod a-w opt/lib/skiff
run "${unprivileged[@]}" mpifort --showme:compile
expect "an installation that is read-only gives the modules that it has" out-has "-I$SCRATCH/opt/lib/skiff/"
run "${unprivileged[@]}" mpifort -fc="gfortran -O0" hello.f90 -o private
greets "and others are built elsewhere" ./private
is "and not there" "$(find opt/lib/skiff -mindepth 1 -maxdepth 1 | wc -l)" 1
chmod u+w opt/lib/skiff

printf '#!/bin/sh\nexec mpifort -fc=gfortran "$@"\n' >tracing
chmod +x tracing
run mpifort -fc="./tracing -O0" -c hello.f90
expect "the compiler may be a tool that calls the wrapper in turn" status 0 err ""

cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.10)
project(hello Fortran)
find_package(MPI REQUIRED)
message(STATUS "has ${MPI_Fortran_HAVE_F77_HEADER} ${MPI_Fortran_HAVE_F90_MODULE} ${MPI_Fortran_HAVE_F08_MODULE}")
add_executable(hello hello.f90)
target_link_libraries(hello MPI::MPI_Fortran)
END
run cmake -G Ninja -B cmake .
expect "CMake finds all three interfaces" status 0 out-has "has TRUE TRUE TRUE" out-has 'version "5.0"'
run ninja -C cmake
greets "and what it builds runs" cmake/hello

echo "project('hello', 'fortran')
mpi = dependency('mpi', language: 'fortran', method: 'config-tool')
executable('hello', 'hello.f90', dependencies: mpi)" >meson.build
run meson setup meson
expect "Meson finds it" status 0 out-has "$SCRATCH/opt/bin/mpif"
run ninja -C meson
greets "and what Meson builds runs" meson/hello

printf '%s\n' 'AC_INIT([hello], [1])' AC_PROG_FC 'AC_LANG([Fortran])' \
	'AC_SEARCH_LIBS([MPI_Init], [], [], [AC_MSG_ERROR([no MPI])])' >configure.ac
run autoconf
FC=mpifort run ./configure
expect "configure takes it as FC" status 0 out-has "MPI_Init... none required"

rm -r opt
hash -r
run mpirun -n 2 ./hello1
expect "a program needs no installation to run" status 0 sorted $'rank 0\nrank 1' err ""

done_testing
