#!/bin/bash
# stdin, stdout and stderr.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"

both=(sh -c 'echo out; echo error >&2')
run mpirun -n 1 "${both[@]}"
expect "the streams stay apart" out "out" err "error"
run mpirun -n 1 --merge-stderr-to-stdout "${both[@]}"
expect "unless they are merged" out $'out\nerror' err ""
run mpirun -n 2 --tag-output "${both[@]}"
expect "--tag-output" sorted $'[1,0]<stdout>:out\n[1,1]<stdout>:out' err-has "[1,1]<stderr>:error"
run mpirun -n 1 --timestamp-output echo text
expect "--timestamp-output" out-like '^\w{3} \w{3} [ 0-9]{2} [0-9:]{8} [0-9]{4}<stdout>:text$'
run mpirun -n 2 --output-filename logs "${both[@]}"
is "--output-filename" "$(cat logs/1/rank.0/stdout logs/1/rank.1/stderr)" $'out\nerror'

# whole_lines COUNT WIDTH: whether stdout is so many lines, each of one repeated digit.
whole_lines() {
	[ "$(tr -s 0-9 <stdout | grep -cx '[0-9]') $(wc -lc <stdout | xargs)" = "$1 $1 $(($1 * ($2 + 1)))" ]
}
run mpirun -n 8 sh -c 'yes $(printf %077d 0 | tr 0 $PMI_RANK) | head -n 20000'
ok "lines that stdio cuts in blocks never mix" whole_lines 160000 77
run mpirun -n 6 sh -c 'for i in 1 2; do printf %03000000d 0 | tr 0 $PMI_RANK; echo; done'
ok "nor do very long ones" whole_lines 12 3000000
run mpirun -n 4 sh -c 'for i in 1 2; do printf $PMI_RANK; sleep 0.15; echo $PMI_RANK; done'
ok "nor those that are written slowly" whole_lines 8 2
run mpirun -n 3 sh -c 'printf $PMI_RANK'
expect "nor those that are never finished" sorted $'0\n1\n2'
run mpirun -n 1 sh -c 'seq 30000; printf last; kill -SEGV $$'
expect "the last words before a crash arrive" status 139 lines 30000 out-like '^last$'
run mpirun -n 1 bash -c 'exec > >(sleep 0.1; cat); echo late'
expect "so do those of a child that outlasts its rank" status 0 out "late"

head -c 3M /dev/urandom >random
run mpirun -n 3 cat <random
ok "rank 0 alone reads stdin, and binary data is unchanged" cmp stdout random
run mpirun -n 3 -l --stdin 2 cat <<<"text"
expect "--stdin picks another rank" out "[2] text"
run mpirun -n 1 --stdin none cat <<<"text"
expect "or none" status 0 out ""
run sh -c 'mpirun -n 1 cat <&-'
expect "a closed stdin is an empty one" status 0 out "" err ""

mkfifo answers
mpirun -n 2 sh -c '[ $PMI_RANK = 1 ] || { printf "name? "; read -r name; echo "hello $name"; }' \
	<answers >dialogue &
exec 5>answers
ok "a prompt shows before its answer" eventually grep -qs 'name? ' dialogue
echo you >&5
wait $!
exec 5>&-
is "and the line goes on from there" "$(<dialogue)" "name? hello you"

coproc mpirun -n 1 cat
printf %04096d 0 >&"${COPROC[1]}"
ok "a lone rank's output is never held back" read -r -t 20 -N 4096 -u "${COPROC[0]}"
kill "$COPROC_PID"
wait

run bash -c 'yes | mpirun -n 1 head -1'
expect "a rank may stop reading" status 0 out y err ""
run bash -c 'mpirun -n 2 yes | head -1; echo ${PIPESTATUS[0]}'
expect "and so may mpirun's reader" out $'y\n141' err ""
run sh -c 'mpirun -n 1 echo text >/dev/full'
expect "output that cannot be written is an error" status 1 err-has "No space left on device"
run bash -c 'mpirun -n 1 true; grep flags /proc/self/fdinfo/[01] >flags' < <(:)
ok "the caller's descriptors stay blocking" test -z "$(grep '[4-7]...$' flags)"

mkfifo blocked
: >ready
exec 5<>blocked
start sh -c 'exec mpirun -n 2 --grace 0 sh -c "echo >>ready; exec yes" >blocked'
eventually has_lines 2 ready
kill -TERM "$job"
no_ranks() { [ -z "$(marked yes)" ]; }
ok "a reader that is stuck does not delay a kill" eventually no_ranks
finish
expect "nor mpirun's exit" status 143

done_testing
