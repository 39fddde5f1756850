#!/bin/bash
# Daemons that die, and hosts that fall silent.
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
need /usr/sbin/sshd
in_lab cluster-lab -s 3

is_clear() { ! on_host "$1" 'skiff-.*|sleeper' >/dev/null; }
cp "$(command -v sleep)" sleeper
printf '#!/bin/sh\nsetsid %s 100 &\necho ready\nexec %s 100\n' "$SCRATCH/sleeper"{,} | install /dev/stdin "$TMPDIR/sent"

# The daemons keep their files in each host's own $TMPDIR.
for node in node1 node2 node3; do lab-rsh $node "mount -t tmpfs -o ro none $LAB/home"; done
job_folders() { for node in node1 node2 node3; do lab-rsh $node "find $TMPDIR -name 'job-*'"; done; }
chain=(--grace 0.1 --fanout 1 -H 'node1,node2,node3' "$TMPDIR/sent")

start mpirun "${chain[@]}"
eventually has_lines 3
is "each host has a folder for what it was sent" "$(job_folders | wc -l)" 3
kill -KILL "$(daemon_on node2)"
finish
expect "a killed daemon ends the job, by name" status 1 err-lines 1 err-like "lost node2.*killed by SIGKILL"
ok "no process remains, above it or below" eventually nothing_is_left
is "nor any file" "$(job_folders)" ""

start mpirun "${chain[@]}"
eventually has_lines 3
{
	kill -KILL "$job"
	finish
} 2>/dev/null
ok "no process outlives kill -9 of mpirun" eventually nothing_is_left
is "nor any file" "$(job_folders)" ""

start mpirun --dead-after 1.5 "${chain[@]}"
eventually has_lines 3
kill -TSTP "$job"
eventually state_is T "$job"
sleep 2
kill -CONT "$job"
mapfile -t sleepers < <(on_host node3 sleeper)
ok "a job may be suspended for longer than --dead-after" eventually state_is S "$job" "${sleepers[@]}"
ip link set v3 down
finish
expect "a host that falls silent ends the job, by name" status 1 err-lines 1 err-like "lost node3.*silent for 1.5 s"
ok "and the cut-off side ends itself" eventually is_clear node3

done_testing
