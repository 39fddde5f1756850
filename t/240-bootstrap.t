#!/bin/bash
# How the binary reaches a host that has nothing but a shell, whatever state that host is in.
# shellcheck disable=SC2016 # the agent expands the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
need tcsh zsh busybox
in_lab cluster-lab 3
build=$(mpirun --version | sed -n 's/.*build //p')

# The nodes' home, /tmp and /var/tmp are private, and their login is a file that the test writes.
cat >agent <<-'END'
	#!/bin/sh
	exec nsenter -t "$(cat "/run/lab/$1.pid")" -n -m -u env -i HOME=/mnt PATH=/usr/bin \
		sh -c '. /run/lab/login; exec ${LOGIN_SHELL:-sh} -c "$0"' "$2"
END
chmod +x agent
export SKIFF_AGENT=$SCRATCH/agent
login() { echo "$1" >"$LAB/login"; }
on() { lab-rsh "$@"; }
fresh() { on "$1" 'mount -t tmpfs -o mode=755 home /mnt; mount -t tmpfs tmp /tmp; mount -t tmpfs tmp /var/tmp'; }
copies() { on "$1" 'find /mnt /tmp /var/tmp /dev/shm -type f ! -name "lib*" ! -path "*/libexec/*"'; }
cached=/mnt/.cache/skiff/$build/mpirun
cp "$BUILD/t/fate" "$TMPDIR"

for shell in sh bash tcsh zsh 'busybox sh'; do
	fresh node1
	login "LOGIN_SHELL='$shell'; printf 'Welcome\\nno newline'; echo noise >&2"
	run mpirun -H node1 hostname
	expect "a talkative $shell login gets the binary" status 0 out node1 err ""
done
is "it is kept in the user's cache" "$(copies node1)" "$cached"
login :
before=$(on node1 "stat -c %i $cached")
run mpirun -H node1 "$TMPDIR/fate"
is "and not sent again" "$status $(on node1 "stat -c %i $cached")" "0 $before"
is "a program that was sent is gone after the job" "$(copies node1)" "$cached"

on node1 "truncate -s 1M $cached"
run mpirun -H node1 hostname
expect "a half-written copy is replaced" status 0 out node1 err ""
on node1 "dd if=/dev/zero of=$cached bs=1M count=1 conv=notrunc status=none"
run mpirun -H node1 hostname
expect "so is one of the right size that does not run" status 0 out node1 err ""

plant="printf '#!/bin/sh\ntouch /mnt/planted\n' >$cached; truncate -s $(stat -c %s "$BUILD/mpirun") $cached"
for change in "chmod 777 /mnt/.cache/skiff/$build" "chmod 1777 /mnt/.cache/skiff" \
	"chown nobody /mnt/.cache/skiff" "chmod 777 /mnt/.cache" "chown nobody /mnt/.cache"; do
	fresh node1
	on node1 "mkdir -p ${cached%/*}; $plant; chmod 700 $cached; $change"
	run mpirun -H node1 sh -c 'test ! -e /mnt/planted && ls /tmp/skiff-0/*/mpirun'
	expect "the cache is not used after ${change%/"$build"}" status 0 lines 1
done

for change in "chmod g+w" "chown nobody"; do
	fresh node1
	on node1 "mkdir -p ${cached%/*}; $plant; chmod 700 $cached; $change $cached"
	run mpirun -H node1 test ! -e /mnt/planted
	expect "nor is the copy after $change" status 0
done
fresh node1
on node1 'mkdir -m 777 /mnt/.cache; chmod 700 /mnt'
run mpirun -H node1 true
is "but an open folder in a private home does no harm" "$status $(copies node1)" "0 $cached"

# Each row has the modes of the home, of .cache and of skiff in that, and whether the cache is used.
while read -r home cache base used; do
	on node1 "chmod $home /mnt; chmod $cache /mnt/.cache; chmod $base /mnt/.cache/skiff"
	run mpirun -H node1 sh -c 'readlink /proc/$PPID/exe' </dev/null
	expect "a cache of modes $home/$cache/$base is used: $used" status 0 \
		out "$([ "$used" = yes ] && echo "$cached" || echo "/tmp/skiff-0/$build/mpirun")"
done <<-END
	755 775 700 no
	755 757 700 no
	755 1777 755 yes
	710 777 700 no
	701 777 700 no
	744 777 700 yes
	1766 777 700 yes
	720 700 700 no
	700 700 720 no
	700 700 702 no
END

fresh node2
on node2 'mount -o remount,ro /mnt; mount -o remount,noexec /tmp'
run mpirun -H node2 "$TMPDIR/fate"
is "a read-only home and a noexec /tmp are passed over" "$status $(copies node2)" "0 /var/tmp/skiff-0/$build/mpirun"
fresh node2
on node2 'mount -o remount,size=64k /mnt'
run mpirun -H node2 true
is "so is a full home" "$status $(copies node2)" "0 /tmp/skiff-0/$build/mpirun"
fresh node2
on node2 'for folder in /mnt /tmp /var/tmp /dev/shm; do mount -o remount,noexec $folder; done'
run mpirun -H node2 true
expect "with no place at all, the error names each" status 1 err-like "node2: no folder .*/mnt/.cache/skiff /tmp/skiff-0"

fresh node3
pids=()
for i in {1..8}; do
	mpirun -H node3 "$TMPDIR/fate" >"at-once.$i" 2>&1 </dev/null &
	pids+=($!)
done
wait "${pids[@]}"
is "many first launches at once all work" "$(cat at-once.* | uniq -c | xargs)" "8 rank 0 of 1 on node3: sum 0"
is "and leave one copy" "$(copies node3)" "$cached"

fresh node3
on node3 'mkdir /mnt/bin; busybox --install -s /mnt/bin; mount --bind /bin/busybox /bin/sh'
login 'PATH=/mnt/bin'
run mpirun -H node3 "$TMPDIR/fate"
before=$(on node3 "stat -c %i $cached")
run mpirun -H node3 "$TMPDIR/fate"
is "a host with only busybox will do" "$status $(on node3 "stat -c %i $cached")" "0 $before"
nsenter -t "$(<"$LAB/node3.pid")" -m umount /bin/sh

fresh node3
on node3 'mkdir /mnt/bin; printf "#!/bin/sh\necho riscv64\n" >/mnt/bin/uname; chmod +x /mnt/bin/uname'
login 'PATH=/mnt/bin:$PATH'
run mpirun -H node3 true
expect "another architecture is an error that says so" status 1 err-has "node3: its CPU architecture is riscv64"

# As when it shares a home with a host of this architecture. Byte 18 of an ELF file names the machine.
on node3 "mkdir -p $(dirname "$cached") && cp $BUILD/mpirun $cached &&
	printf '\363' | dd of=$cached bs=1 seek=18 conv=notrunc status=none"
run mpirun -H node1,node3 touch "$TMPDIR/started"
expect "also where it finds this build in its cache" status 1 err-lines 2 \
	err-has "node3: its CPU architecture is riscv64, but this mpirun is built for $(uname -m)"
ok "and no rank starts" test ! -e "$TMPDIR/started"

done_testing
