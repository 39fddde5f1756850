#!/bin/bash
# How jobs end, what mpirun says of it, and that nothing stays behind.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
who="on $(hostname) \(pid [0-9]+\)"

run mpirun -n 4 fate
expect "a job that succeeds adds nothing" status 0 lines 4 out-has "sum 6" err ""
run mpirun -n 4 fate signal 2 9
expect "a killed rank is the cause, not the peers that notice" \
	status 137 err-lines 1 err-like "^mpirun: rank 2 $who was killed by SIGKILL"
run mpirun -n 4 fate abort 1 42
expect "MPI_Abort gives its code" status 42 err-lines 1 err-like "rank 1 $who: .*MPI_Abort"
run mpirun -n 4 fate exit 3 0
expect "leaving without MPI_Finalize fails the job" \
	status 1 err-lines 1 err-like "rank 3 $who exited with status 0 without calling MPI_Finalize"
run mpirun -n 4 fate return 0 5
expect "a status after MPI_Finalize is passed on" status 5 lines 4 err-lines 1
run mpirun -n 2 fate : -n 1 true
expect "so does leaving before MPI_Init, if others wait" \
	status 1 err-lines 1 err-like "rank 2 $who exited before calling MPI_Init"
run mpirun -n 2 fate alone : -n 1 true
expect "but not if they do not" status 0 err ""
run mpirun -n 3 sh -c 'trap "exit 9" TERM; [ $PMI_RANK = 1 ] && exit 7; sleep 100 & wait'
expect "the status is never that of a rank that mpirun ended" status 7 err-lines 1
run mpirun -n 2 sh -c 'fate exit 1 0; sleep 100'
expect "a wrapper that lives on does not hide its program's end" status failure err-lines 1

run mpirun -n 4 --timeout 1.5 fate hang 3
expect "--timeout says what the ranks wait for" \
	status 110 err-has "ranks 0-2: MPI_Recv from 3, tag 3; rank 3: computing"
run mpirun -n 2 --timeout 1.5 fate signal 1 "$(kill -l STOP)"
expect "and which do not answer" status 110 err-has "rank 0: MPI_Recv from 1, tag 3; rank 1: not in MPI, or stopped"
MPIEXEC_TIMEOUT=0.1 run mpirun -n 1 sleep 100
expect "MPIEXEC_TIMEOUT is the same" status 110 err-has "time limit of 0.1 s"
start mpirun -n 3 fate hang 1
eventually has_lines 3
kill -QUIT "$job"
ok "SIGQUIT asks too" eventually grep -q 'ranks 0,2: MPI_Recv from 1' stderr
kill -TERM "$job"
finish
expect "and lets the job go on" status 143

catcher='for s in INT TERM HUP USR1 USR2; do trap "echo $s; case $s in USR*) ;; *) exit;; esac" $s; done
	echo ready; while :; do sleep 0.05; done 2>/dev/null'
for signal in INT TERM HUP; do
	start env --default-signal mpirun -n 2 sh -c "$catcher"
	eventually has_lines 2
	kill -USR1 "$job"
	eventually has_lines 4
	kill -USR2 "$job"
	eventually has_lines 6
	kill -"$signal" "$job"
	finish
	expect "USR1, USR2 and $signal arrive as themselves" status $((128 + $(kill -l "$signal"))) err "" \
		sorted "$(printf '%s\n' {,}ready {,}USR1 {,}USR2 {,}"$signal")"
done
start mpirun -n 1 sh -c '(trap "sleep 0.8; echo saved; exit" TERM; echo ready; sleep 100 & wait); true'
eventually has_lines 1
kill -TERM "$job"
finish
expect "a program under a wrapper has its grace too" out $'ready\nsaved'
start mpirun -n 2 --grace 0.2 sh -c 'trap "" TERM; echo ready; sleep 100'
eventually has_lines 2
kill -TERM "$job"
finish
expect "after which ranks are killed" status 143
ok "with all that they started" nothing_is_left

family='sleep 100 & setsid sleep 100 & (setsid sleep 100 >/dev/null 2>&1 &); echo ready'
start mpirun -n 2 sh -c "$family"
finish
expect "children in the background do not hold up a job" status 0 lines 2
ok "and end with it, though they left its session" nothing_is_left

mkdir elsewhere
echo data >elsewhere/sent
for victim in mpirun skiff-daemon skiff-keeper; do
	start mpirun -n 2 --preload-files elsewhere/sent sh -c "cat sent && { $family; }; sleep 100"
	eventually has_lines 4
	{
		kill -KILL "$(marked "$victim")"
		finish
	} 2>/dev/null
	[ $victim = mpirun ] || expect "a killed $victim fails the job" status 1 err-lines 1 err-has "lost $(hostname)"
	ok "no process outlives kill -9 of $victim" eventually nothing_is_left
	ok "nor does a file that was put in place" test "$(grep -c data stdout)" = 2 -a ! -e sent
done

names=(appended replaced rewritten linked untouched)
for name in "${names[@]}"; do echo data >"elsewhere/$name"; done
changes='echo more >>appended; cp replaced new; mv new replaced; ln -sf elsewhere/linked linked
	touch -r rewritten then; printf D 1<>rewritten; touch -r then rewritten; echo ready'
for victim in mpirun skiff-daemon; do
	start mpirun -n 1 --preload-files "$(printf 'elsewhere/%s\n' "${names[@]}" | paste -sd ,)" sh -c "$changes; sleep 100"
	eventually has_lines 1
	{
		kill -KILL "$(marked "$victim")"
		finish
	} 2>/dev/null
	eventually nothing_is_left
	is "files that the job changed outlive $victim, and the other goes" \
		"$(cat "${names[@]}" 2>/dev/null | xargs)" "data more data Data data"
	rm -f "${names[@]}"
done

done_testing
