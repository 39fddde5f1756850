#!/bin/bash
# The release file needs nothing of the checkout, nor of the system.
. "$(dirname "$0")/lib/tap.sh"

plain_build_only
[ -n "${TAP_LAB:-}" ] || run env -u MAKEFLAGS make -C "$ROOT" -o build/mpirun dist
in_lab cluster-lab 1

cd "$BUILD/dist" || exit
ok "make dist gives the file and its checksum" sha256sum --check ./*.sha256
read -r _ release <./*.sha256

# The lab's mounts are its own. This root has the one file, /proc and /dev.
empty=$TMPDIR/root
mkdir -p "$empty"/{proc,dev,tmp}
cp "$release" "$empty/mpirun"
mount --rbind /proc "$empty/proc"
mount --rbind /dev "$empty/dev"
run env -i /usr/sbin/chroot "$empty" /mpirun -n 2 --pingpong --max-size 1K --time 1ms
expect "it runs the ping-pong in an empty root" status 0 out-has "1 KiB"

done_testing
