#!/bin/bash
# Libraries are loaded only from a folder that no other user could have written.
. "$(dirname "$0")/lib/tap.sh"

((EUID == 0)) || skip_all "making another user's folders needs root"
in_lab cluster-lab 1

mount -t tmpfs -o mode=755 test /mnt
export XDG_CACHE_HOME=/mnt/cache
ours=/mnt/cache/skiff
spare=$TMPDIR/skiff-0

# library_is_under DESCRIPTION FOLDER: and it clears the way for the next.
library_is_under() {
	# shellcheck disable=SC2016 # the rank expands it
	run mpirun -n 1 sh -c 'ls "${LD_LIBRARY_PATH%%:*}"/libmpi_abi.so.1'
	expect "$1" status 0 out-like "^$2/"
	rm -rf /mnt/{cache,elsewhere,home} "$spare"
}

library_is_under "the cache is made where it belongs" $ours

install -d -m 700 -o nobody $ours
library_is_under "not in a folder that another user made" "$spare"

install -d -m 770 $ours
library_is_under "not in one that others can write" "$spare"

install -d -m 777 /mnt/cache
library_is_under "not below one that others can rearrange" "$spare"

mkdir /mnt/cache /mnt/elsewhere && ln -s /mnt/elsewhere $ours
library_is_under "not through a link" "$spare"

mkdir -m 700 /mnt/home && mkdir -m 775 /mnt/home/cache
XDG_CACHE_HOME=/mnt/home/cache library_is_under "but a private home shields what is in it" /mnt/home

install -d -o nobody /mnt/theirs
XDG_CACHE_HOME='' HOME=/mnt/theirs run mpirun -n 1 true
is "another user's home, as sudo leaves it, is not touched" "$status $(ls -A /mnt/theirs)" "0 "

run mpirun -n 1 true
truncate --size 1000 $ours/*/standard/libmpi_abi.so.1
run mpirun -n 1 true
ok "a half-written library is replaced" cmp $ours/*/standard/libmpi_abi.so.1 "$BUILD/kit/lib/libmpi_abi.so.1"

mount -o remount,noexec /mnt
library_is_under "a folder mounted noexec is passed over" "$spare"

for folder in "$TMPDIR" /var/tmp /dev/shm; do mount -t tmpfs -o ro test "$folder"; done
if [[ $ROOT == /tmp/* ]]; then
	skip "with no place left, each is named" "the checkout is under /tmp"
else
	mount -t tmpfs -o ro test /tmp
	XDG_DATA_HOME=/mnt run mpirun --cc -show
	expect "with no place left, each is named" status 1 err-has "/mnt/skiff: mounted noexec" \
		err-has "/var/tmp/skiff-0: Read-only file system" err-has "set TMPDIR"
fi

done_testing
