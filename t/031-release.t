#!/bin/bash
# The release file needs nothing of the checkout, nor of the system.
. "$(dirname "$0")/lib/tap.sh"

plain_build_only
[ -n "${TAP_LAB:-}" ] || run env -u MAKEFLAGS make -C "$ROOT" -o build/mpirun dist ARCH="$(uname -m)"
in_lab cluster-lab 1

cd "$BUILD/dist" || exit
release=mpirun-$(mpirun --version | grep -om 1 '[0-9]*\.[0-9.]*')-linux-$(uname -m)
ok "make dist gives the file and its checksum" sha256sum --check "$release.sha256"
is "and its licences" "$(<"$release.licenses")" "$("./$release" --licenses)"
is "the checkout's place is in nothing that goes into it" \
	"$(grep -lF "$ROOT" "$BUILD/mpirun.debug" "$BUILD"/lib/* "$BUILD"/kit/libexec/*)" ""

# The lab's mounts are its own. This root has the one file, /proc and /dev.
empty=$TMPDIR/root
mkdir -p "$empty"/{proc,dev,tmp}
cp "$release" "$empty/mpirun"
mount --rbind /proc "$empty/proc"
mount --rbind /dev "$empty/dev"
run env -i /usr/sbin/chroot "$empty" /mpirun -n 2 --pingpong --max-size 1K --time 1ms
expect "it runs the ping-pong in an empty root" status 0 out-has "1 KiB"

done_testing
