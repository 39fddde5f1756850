#!/bin/bash
# Other launchers' options for marking output and for sending it to files.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
. "$(dirname "$0")/lib/tap.sh"
. "$ROOT/t/lib/launch.sh"
both=(sh -c 'echo out $PMI_RANK; echo error $PMI_RANK >&2')
host=$(hostname)

run mpirun -n 1 --output-filename D:nojobid echo x
is "--output-filename with nojobid" "$out $(<D/rank.0/stdout)" "x x"
run mpirun -n 10 --output-filename D:NOCOPY,nojobid "${both[@]}"
is "and with nocopy, where ranks have zeros in front" "$out$err$(cat D/rank.03/std*)" $'error 3\nout 3'
run mpirun -n 1 --output-filename '12:30 %r' echo x
is "any other colon is part of the name" "$(<'12:30 %r/1/rank.0/stdout')" x
run mpirun -n 1 --output-filename D:nojob1d true
expect "but a misspelt modifier is refused" status 1 err-has nojob1d

run mpirun -n 1 --output tag "${both[@]}"
expect "--output tag" out "[1,0]<stdout>: out 0" err "[1,0]<stderr>: error 0"
run mpirun -n 1 --output RANK,merge "${both[@]}"
expect "--output rank,merge" out $'[0]<stdout>: out 0\n[0]<stdout>: error 0' err ""
run mpirun -n 1 --output tag-d,time sh -c 'echo $$'
expect "--output tag-detailed,timestamp" out-like "^\[[A-Z].* [0-9]{4}\]\[1,0\]\[$host:([0-9]+)\]<stdout>: \1$"
run mpirun -n 2 --output dir=E:nocopy "${both[@]}"
is "--output dir" "$out$err$(<E/1/rank.1/stderr)" "error 1"
run mpirun -n 1 --output file=logs/run "${both[@]}"
is "--output file" "$out $(cat logs/run.1.0.{out,err} | xargs)" "out 0 out 0 error 0"
run mpirun -n 1 --output-directory F:nojobid echo x
is "--output-directory" "$(<F/rank.0/stdout)" x

echo "a longer line from an earlier run" >out.0
run mpirun -n 2 -outfile-pattern out.%r "${both[@]}"
is "-outfile-pattern takes stdout away" "$out$(cat out.[01] | xargs)" "out 0 out 1"
expect "and leaves stderr" err-lines 2
run mpirun -n 2 -l -outfile all -errfile-pattern all "${both[@]}"
is "one file may take all, with its prefixes" "$out$err$(sort all | xargs)" "[0] error 0 [0] out 0 [1] error 1 [1] out 1"
run mpirun -n 4 -outfile-pattern on.%h sh -c 'yes $(printf %077d 0 | tr 0 $PMI_RANK) | head -n 5000; printf $PMI_RANK'
is "where lines do not mix" "$(tr -s 0-9 <"on.$host" | grep -cx '[0-9]') $(wc -c <"on.$host")" "20004 $((20000 * 78 + 8))"
run mpirun -n 1 -outfile-pattern job%g.%r spawner 1
is "%g tells jobs apart" "$(<job0.0) $(cut -d ' ' -f 1 job1.0)" "spawned 1 child"
run mpirun -n 1 -outfile /dev/full echo x
expect "a file that cannot be written is an error" status 1 err-lines 1 err-has "/dev/full: No space"
run mpirun -n 1 -outfile all/below touch ran
expect "before the launch, if it cannot be made" status 1 err-has "all/below: Not a directory"
ok "so nothing has run" test ! -e ran

run mpirun -n 2 -prepend-pattern '%g.%r@%h/%p 100%% ' echo x
expect "-prepend-pattern" sorted "0.0@$host/0 100% x"$'\n'"0.1@$host/0 100% x"
run mpirun -n 3 -output-from 1 "${both[@]}"
expect "-output-from" out "out 1" err "error 1"
run mpirun -n 3 --keep-going -print-all-exitcodes sh -c 'case $PMI_RANK in 1) exit 3 ;; 2) kill -9 $$ ;; esac'
expect "-print-all-exitcodes" out "[mpiexec@$host] Exit codes: [$host] 0,768,9"

start mpirun -n 1 --report-pid pid cat pid
finish
expect "--report-pid writes a file before the launch" out "$job"
start mpirun -n 1 --report-pid + true
finish
expect "or stderr" out "" err "$job"

for closing in '>&-' '>&- <&-'; do
	run sh -c "mpirun -n 1 yes $closing"
	expect "output to a closed stdout ends the job ($closing)" status 1 err-has "Bad file descriptor"
done
run sh -c 'mpirun -n 1 sh -c "echo x >&2" >&- 2>/dev/null'
expect "unless there is none" status 0

while IFS='|' read -r options advice; do
	read -ra words <<<"$options"
	run mpirun -n 1 "${words[@]}" true
	expect "$options is refused" status 1 err-lines 1 err-has "$advice"
done <<'END'
-prepend-pattern 100%|%r is the rank
-outfile-pattern out.%t|"%t" means nothing
--output tags|is not tag
--output dir=a,file=b|one dir=FOLDER
--output xml|no XML
--xml|--tag-output
--xterm 0|xterm -e
--stdin all|only one rank
--report-pid no/such|no/such: No such file
END

done_testing
