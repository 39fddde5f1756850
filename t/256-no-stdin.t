#!/bin/bash
# An agent that passes no stdin on, like Kubeflow's: its daemons stand by, and are called.
# shellcheck disable=SC2016 # the agent expands the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
need nft
in_lab cluster-lab 3
build=$(mpirun --version | sed -n 's/.*build //p')

# The hosts' names are no name server's. While the file "hold" is there, so is a daemon's invitation.
cat >kubexec <<-END
	#!/bin/sh
	cd $SCRATCH
	pod=\$1
	shift
	nsenter -t "\$(cat $LAB/node\${pod#pod}.pid)" -n -m -u env -i HOME=/mnt PATH=/mnt/bin:/usr/bin \
		/bin/sh -c "\$*" </dev/null | while IFS= read -r line; do
		case \$line in *"daemon at"*) echo "\${line##* }" >invitation; while [ -e hold ]; do sleep 0.05; done ;; esac
		printf '%s\n' "\$line"
	done
END
chmod +x kubexec
export OMPI_MCA_plm_rsh_agent=$SCRATCH/kubexec
for node in node1 node2 node3; do lab-rsh $node 'mount -t tmpfs -o mode=755 home /mnt; mkdir /mnt/bin'; done
mount -t tmpfs -o mode=755 image /mnt
mkdir /mnt/image
cp "$BUILD/mpirun" /mnt/image
mpirun=/mnt/image/mpirun
daemons=(sh -c 'echo $PMI_RANK $(readlink /proc/$PPID/exe)')

run $mpirun -H pod1 true
expect "a host that lacks this build is told where to put it" status 1 \
	err-has "pod1: the agent passes no input on" err-has "$build is not in its PATH or at $mpirun"
lab-rsh node1 "printf '#!/bin/sh\necho mpirun 4.1\n' >/mnt/bin/mpirun; chmod +x /mnt/bin/mpirun"
run $mpirun -H pod1 true
expect "another mpirun will not do" status 1 err-has "$build is not in its PATH"
lab-rsh node2 "mkdir -m 777 /mnt/image; cp $BUILD/mpirun /mnt/image"
run $mpirun -H pod2 true
expect "nor one that any user could have put there" status 1 err-has "$build is not in its PATH"

lab-rsh node1 "cp $BUILD/mpirun /mnt/bin"
lab-rsh node2 "chmod 755 /mnt/image"
lab-rsh node3 "umask 077; mkdir -p /mnt/.cache/skiff/$build; cp $BUILD/mpirun /mnt/.cache/skiff/$build"
run $mpirun -H pod1,pod2,pod3 "${daemons[@]}"
is "it may be in the PATH, where the head's is, or in the cache" "$status $(places)" \
	"0 /mnt/bin/mpirun $mpirun /mnt/.cache/skiff/$build/mpirun"
cp "$BUILD/t/fate" "$TMPDIR"
run $mpirun --fanout 1 -H pod1,pod2,pod3 "$TMPDIR/fate"
expect "such daemons start each other, and pass a program on" status 0 lines 3 err ""
head -c 1M /dev/urandom >random
run $mpirun -H pod1 cat <random
ok "stdin reaches a rank, and comes back" cmp stdout random

is_deaf() { [ -z "$(lab-rsh node1 ss -Hltn)" ]; }
hold() {
	rm -f invitation
	touch hold
	start $mpirun --tcp-ports 7000-7009 -H pod1 "$@"
	eventually test -s invitation
}

hold sh -c 'echo ready; until [ -e done ]; do sleep 0.05; done'
is "its key is in no command line and no variable" \
	"$(grep -lsF -f <(cut -c -64 invitation) -- /proc/[0-9]*/{cmdline,environ})" ""
# Callers that say nothing, a part of a turn, or a wrong one. The first two kinds stay on the line.
for i in {1..300}; do
	exec {stranger}<>/dev/tcp/node1/7000
	printf '%*s' $((i % 3 * 24)) '' >&"$stranger"
done
is "a stranger is told nothing" "$(timeout 20 cat <&$((stranger - 1)) || echo stalled)" ""
rm hold
ok "and 300 of them do not keep the parent out" eventually has_lines 1
ok "after whom nobody is let in" is_deaf
touch 'done'
finish
expect "the job runs as ever" status 0 out ready err ""

hold true
{
	kill -KILL "$job"
	finish
} 2>/dev/null
rm hold
ok "a daemon does not stand by for an mpirun that has gone" eventually nothing_is_left
ok "or listen" eventually is_deaf

start $mpirun --fanout 1 -H pod1,pod2 sh -c 'echo ready; exec sleep 100'
eventually has_lines 2
{
	kill -KILL "$job"
	finish
} 2>/dev/null
ok "no process outlives kill -9 of mpirun" eventually nothing_is_left

lab-rsh node1 "nft 'table ip wall { chain in { type filter hook input priority 0; tcp dport 7000 drop; }; }'"
run $mpirun --launch-timeout 4 --tcp-ports 7000-7000 -H pod1 true
expect "a firewall is an error that names the port" status 1 \
	err-has "pod1: its daemon cannot be reached by TCP (10.77.0.2:7000: Connection timed out)"

done_testing
