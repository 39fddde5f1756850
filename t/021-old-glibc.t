#!/bin/bash
# The shared library under the real loader and libc of CentOS 7.
. "$(dirname "$0")/lib/tap.sh"

plain_build_only
old=$OLD_GLIBC/$(uname -m)-conda-linux-gnu/sysroot
need "$old"

run mpirun --cc -O2 -std=gnu11 --sysroot "$old" -B "$old/usr/lib64" -L "$old/usr/lib64" -L "$old/lib64" \
	"-Wl,--dynamic-linker,$old/lib64/ld-2.17.so,-rpath-link,$old/lib64" \
	"$ROOT/src/tools/pingpong.c" -lm -o pingpong
expect "a program links against glibc 2.17" status 0

# shellcheck disable=SC2016 # the rank expands it
with_old_libc=(sh -c 'LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$0 exec "$@"' "$old/lib64")
for btl in shm tcp; do
	run mpirun -n 2 --btl $btl "${with_old_libc[@]}" ./pingpong --time 1ms --max-size 1M
	expect "and passes messages over $btl" status 0 out-has "over $btl" out-has "1 MiB"
done
LD_TRACE_LOADED_OBJECTS=1 LD_LIBRARY_PATH=$old/lib64 ./pingpong >loaded
ok "with the old libc loaded" grep -q "$old/lib64/libc.so.6" loaded

# shellcheck disable=SC2016 # the rank expands it
run mpirun -n 2 sh -c 'exec "$0/ld-2.17.so" --library-path "$LD_LIBRARY_PATH:$0" "$@"' "$old/lib64" \
	"$BUILD/kit/libexec/tools" --pingpong-rank --time 1ms --max-size 1K
expect "the dynamic form of the tools runs there too" status 0 out-has "1 KiB"

done_testing
