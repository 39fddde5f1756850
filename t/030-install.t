#!/bin/bash
# --install, and the build systems that look for an MPI.
. "$(dirname "$0")/lib/tap.sh"

plain_build_only
need cmake meson ninja autoconf pkg-config c++
prefix=$SCRATCH/opt
cp "$ROOT/bench/programs/hello.c" .

greets() {
	run mpiexec -n 2 "$2"
	expect "$1" status 0 sorted $'rank 0 of 2\nrank 1 of 2'
}

cp "$BUILD/mpirun" release
run ./release --install opt
expect "--install needs only the one file" status 0 out "" err ""
rm release
PATH=$prefix/bin:$PATH
ok "it lays out programs, header, libraries and manuals" ls -L opt/bin/{mpirun,mpiexec,mpicc,mpicxx} \
	opt/include/mpi.h opt/lib/{libmpi_abi.so,libmpi.a} opt/share/man/{man1/{mpirun,mpicc}.1,man7/skiff.7}
ok "each wrapper has its manual" ls -L opt/share/man/man1/mpi{cxx,c++,fort,f90,f77}.1
run mpirun --install opt
expect "it can install over itself" status 0 err ""

run mpicc -showme:link
expect "an installed wrapper uses its own installation" out-has "-L$prefix/lib "

version=$(mpirun --version | grep -om 1 '[0-9]*\.[0-9.]*')
run ompi_info --version
expect "ompi_info gives Skiff's version" status 0 out "Skiff v$version"
run ompi_info
expect "and features, but none that it lacks" status 0 out-has "MPI_THREAD_MULTIPLE: yes" out-has "MCA btl: tcp" \
	out-has "Prefix: $prefix" out-lacks "Open MPI" out-lacks cuda out-lacks ucx
run ompi_info --parsable -l 9 --all
expect "it says that there is no CUDA" status 0 out-like '^mca:mpi:base:param:mpi_built_with_cuda_support:value:false$'
run ompi_info --path libdir --parseable
expect "and where things are" status 0 out "path:libdir:$prefix/lib"
run ompi_info --path pkglibdir
expect "if they are anywhere" status 1 out "" err-has pkglibdir
run mpichversion
expect "mpichversion answers too" status 0 out-like "^Skiff Version: +$version$" out-lacks MPICH
run mpichversion --device
expect "and takes its options" status 0 lines 1 out-has "shm verbs tcp"

cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.10)
project(hello C CXX)
find_package(MPI REQUIRED)
message(STATUS "MPI ${MPI_C_VERSION} with ${MPIEXEC_EXECUTABLE}")
add_executable(hello hello.c)
target_link_libraries(hello MPI::MPI_C)
END
run cmake -G Ninja -B cmake .
expect "CMake's FindMPI finds it" status 0 out-has "MPI 5.0 with $prefix/bin/mpiexec"
run ninja -C cmake
greets "and what CMake builds runs" cmake/hello

echo "project('hello', 'c')
executable('hello', 'hello.c', dependencies: dependency('mpi', method: 'config-tool'))" >meson.build
run meson setup meson
expect "Meson finds it" status 0 out-has "$prefix/bin/mpicc"
run ninja -C meson
greets "and what Meson builds runs" meson/hello

printf '%s\n' 'AC_INIT([hello], [1])' AC_PROG_CC 'AC_CHECK_HEADERS([mpi.h])' \
	'AC_CHECK_FUNCS([MPI_Init])' >configure.ac
run autoconf
CC=mpicc run ./configure
expect "configure takes it as CC" status 0 out-has "mpi.h... yes" out-has "MPI_Init... yes"

read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs skiff)
run cc hello.c "${flags[@]}" -o by-pkg-config
greets "pkg-config's flags build a program" ./by-pkg-config

staged=(env -u MAKEFLAGS make -C "$ROOT" -o build/mpirun DESTDIR="$SCRATCH/stage" PREFIX=/usr/skiff)
(umask 077 && run "${staged[@]}" install)
ok "make install stages under DESTDIR" grep -qx prefix=/usr/skiff stage/usr/skiff/lib/pkgconfig/skiff.pc
is "where nothing names that folder" "$(grep -rlF "$SCRATCH/stage" stage)" ""
is "and all can read all, whatever the umask" "$(find stage ! -perm -444)" ""
touch stage/usr/skiff/bin/other
run "${staged[@]}" uninstall
is "make uninstall removes that, and no more" "$(find stage ! -type d)" stage/usr/skiff/bin/other

run mpirun --install "$SCRATCH/a folder"
run cmake -G Ninja -B spaced -DMPI_HOME="$SCRATCH/a folder" .
expect "a prefix may have a space in it" status 0 out-has "a folder/lib/libmpi_abi.so"

run mpirun --install a:b
expect "but not what the loader would misread" status 1 err-has "library path"

run mpirun --install two words
expect "a second word is refused" status 1 err-has "takes one folder"
ok "before anything is written" test ! -e two

run mpirun --install hello.c/below
expect "a prefix that cannot be written is named" status 1 err-has hello.c/below err-has "Not a directory"

done_testing
