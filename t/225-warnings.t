#!/bin/bash
# The signals with which batch systems warn a job, whichever of its processes they are sent to.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
. "$ROOT/t/lib/slurm.sh"
need slurmctld munged
in_lab cluster-lab -s 2

warnings=(ALRM URG XCPU ABRT PWR RTMIN+1)
cat >catcher <<END
#!/bin/bash
for name in ${warnings[*]} USR1; do trap "echo \$name" "\$name"; done
trap 'exit 0' USR2
trap 'trap "" TERM; sleep 0.3; echo saved; exit 0' TERM
echo ready
while :; do sleep 0.05; done 2>/dev/null
END
chmod +x catcher
heard() { grep -cxF "$1" stdout; }

start mpirun --agent lab-rsh -H node1,node2 ./catcher
eventually has_lines 2
lines=2
for name in "${warnings[@]}" ALRM; do
	kill -s "$name" "$job"
	eventually has_lines $((lines += 2))
done
kill -USR2 "$job"
finish
expect "warnings reach the ranks as themselves, and their handlers decide the status" status 0 err "" \
	sorted "$(printf '%s\n' {,}ready {,}ALRM "${warnings[@]}" "${warnings[@]}")"

start mpirun -H node1,node2 ./catcher
eventually has_lines 2
# shellcheck disable=SC2046 # one word for each process
kill -USR1 $(marked ssh) $(marked 'skiff-.*')
ok "one that is sent to the agents and a daemon reaches every rank" eventually has_lines 4
kill -USR2 "$job"
finish
expect "once, and harms nobody" status 0 lines 4 err ""

start mpirun -n 2 ./catcher
eventually has_lines 2
# shellcheck disable=SC2046
kill -TERM $(marked 'skiff-.*') "$job"
finish
expect "when all get SIGTERM, the ranks still have their grace" status 143 sorted $'ready\nready\nsaved\nsaved'
start mpirun -n 1 --grace 0.2 sh -c 'trap "" TERM; echo ready; sleep 100'
eventually has_lines 1
kill -TERM "$(marked skiff-daemon)"
finish
expect "a daemon that alone gets it ends after the grace" status 1 err-has "lost head"

start mpirun -n 1 --forward-signals none ./catcher
eventually has_lines 1
kill -USR1 "$job"
kill -TERM "$job"
finish
expect "--forward-signals none" out $'ready\nsaved'
run mpirun -n 1 -mca ess_base_forward_signals SIGXCPU,urg,10 true
expect "a list of those that are passed on is accepted" status 0 err ""
run mpirun -n 1 --forward-signals SIGKILL true
expect "and any other refused" status 1 err-has "SIGKILL cannot be passed on"

start_slurm
start salloc -Q -N 2 mpirun -N 1 ./catcher
eventually has_lines 2
scancel --signal USR1 "$(squeue -ho %i)"
both_heard() { (($(heard USR1) >= 2)); }
ok "Slurm's warning to the steps reaches the ranks" eventually both_heard
kill -USR2 "$(marked mpirun)"
finish
expect "and the job goes on" status 0

ok "nothing is left" eventually nothing_is_left
done_testing
